"""Summaries and other waits share few threads and loops. One that hangs or cannot start costs only itself."""

import asyncio
import errno
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from elbowroom.call.ahead import MOST_JOBS
from elbowroom.util.background import MOST_LOOPS
from elbowroom.util.own_loop import MOST_WAITS
from elbowroom.util.threads import MOST_THREADS
from tests.faults.scenario import summarize
from tests.faults.test_ahead import AHEAD, background, settle
from tests.support import agents
from tests.support.agents import SUMMARY, prose

PATIENCE = 60


@pytest.fixture
def chats(provider):
    """Makes the handles of conversations that are worth compacting."""
    agent = agents.start("trimmer", provider, "openai")
    for turn in range(2):
        agent.say(prose(400, turn))
    agent.say("Thanks.")

    def make(count, **settings):
        trimmer = agent.resumed(settings=settings, storage=agent.new_storage()).trimmer
        configs = ({"configurable": {"thread_id": str(number)}} for number in range(count))
        return [trimmer.conversation(agent.history, config) for config in configs]

    settle()
    return make


@pytest.fixture
def over():
    """Whatever waits for it hangs until the test is over."""
    yield (event := threading.Event())
    event.set()
    settle()


def failure_of(chat):
    report = chat.compact("summarize", keep=2)
    assert not report.skipped
    return report.summary_failure


def failures_at_once(chats):
    with ThreadPoolExecutor(len(chats)) as callers:
        return set(callers.map(failure_of, chats))


def test_a_crowd_shares_the_loops_and_none_is_left_afterwards(chats):
    crowd, loops, older = 2 * MOST_LOOPS, [], set(background())

    async def wait_for_all(request):
        loops.append(asyncio.get_running_loop())
        while len(loops) < crowd:
            await asyncio.sleep(0.01)
        return SUMMARY

    assert failures_at_once(chats(crowd, summarizer=wait_for_all)) == {None}
    assert len(set(loops)) == MOST_LOOPS
    settle()
    assert set(background()) <= older
    assert all(loop.is_closed() for loop in loops)


def test_a_crowd_of_sync_summarizers_takes_turns(chats):
    running, counts, is_full = set(), [], threading.Event()

    def wait_until_full(request):
        running.add(threading.current_thread())
        counts.append(len(running))
        if len(running) == MOST_THREADS:
            threading.Timer(0.5, is_full.set).start()  # Time for one too many to show.
        is_full.wait(PATIENCE)
        running.remove(threading.current_thread())
        return SUMMARY

    assert failures_at_once(chats(MOST_THREADS + 8, summarizer=wait_until_full)) == {None}
    assert max(counts) == MOST_THREADS


@pytest.mark.parametrize("kind", ["blocks its thread", "blocks its loop", "ignores being cancelled"])
def test_summarizers_that_never_return_leave_room_for_others(chats, over, kind):
    async def block(request):
        over.wait()

    async def ignore(request):
        while not over.is_set():
            try:
                await asyncio.sleep(0.05)
            except asyncio.CancelledError:
                continue

    summarizer, count = {
        "blocks its thread": (lambda request: over.wait(), MOST_THREADS),
        "blocks its loop": (block, MOST_LOOPS),
        "ignores being cancelled": (ignore, MOST_LOOPS),
    }[kind]
    assert failures_at_once(chats(count, summarizer=summarizer, summary_timeout=0.5)) == {"timeout"}
    assert failures_at_once(chats(2, summarizer=summarize, summary_timeout=PATIENCE)) == {None}


def test_summaries_ahead_that_block_their_loops_give_up_their_places(provider, over):
    async def block(request):
        over.wait()

    def begin(**settings):
        agent = agents.start("trimmer", provider, **AHEAD | settings)
        agent.say(prose(2_700))
        agent.say("Go on.")
        return agent

    for _ in range(MOST_JOBS):
        begin(summarizer=block, summary_timeout=0.1).say(prose(1_200))
    agent = begin(summarizer=summarize)
    agent.say(prose(1_200))
    for _ in range(PATIENCE * 10):  # The turn does not wait for a summary that is still being written.
        if agent.chat.compactions():
            break
        time.sleep(0.1)
        agent.say("Go on.")
    assert [report.summarized_ahead for report in agent.chat.compactions()] == [True]


def test_a_summarizer_that_exits_does_not_take_its_neighbours_along(chats):
    begun, has_exited = threading.Semaphore(0), threading.Event()

    async def outlast(request):
        begun.release()
        while not has_exited.is_set():
            await asyncio.sleep(0.01)
        return SUMMARY

    [quitter] = chats(1, summarizer=lambda request: sys.exit())
    with ThreadPoolExecutor(MOST_LOOPS) as callers:
        others = callers.map(failure_of, chats(MOST_LOOPS, summarizer=outlast))
        assert all(begun.acquire(timeout=PATIENCE) for _ in range(MOST_LOOPS))
        failure = failure_of(quitter)
        has_exited.set()
        assert (failure, set(others)) == ("error", {None})


@pytest.fixture(params=["threads", "files"])
def run_out(request, monkeypatch):
    def no_thread(thread):
        raise RuntimeError("can't start new thread")

    def no_file(*arguments):
        raise OSError(errno.EMFILE, "Too many open files")

    if request.param == "threads":
        return lambda: monkeypatch.setattr(threading.Thread, "start", no_thread)
    return lambda: [monkeypatch.setattr(module, "new_event_loop", no_file) for module in (asyncio, asyncio.events)]


def test_a_summary_that_cannot_start_fails_without_waiting(chats, run_out, monkeypatch):
    first, second = chats(2, summarizer=summarize)
    run_out()
    report = first.compact("summarize", keep=2)
    assert (report.summary_failure, report.summary_wait) == ("error", 0)
    assert "no thread or file descriptor" in report.fallback
    monkeypatch.undo()
    assert failure_of(second) is None


def test_an_async_listener_that_cannot_start_stops_nothing(chats, run_out, caplog):
    [chat] = chats(1, on_event=lambda event: asyncio.sleep(0))
    run_out()
    assert not chat.compact("rolling", keep=2).skipped
    assert "on_event raised" in caplog.text


def test_async_listeners_that_hang_leave_room_for_others(chats, over):
    hanging, heard = threading.Semaphore(0), []

    async def block(event):
        hanging.release()
        over.wait()

    async def listen(event):
        heard.append(event)

    with ThreadPoolExecutor(MOST_WAITS) as callers:
        callers.map(failure_of, chats(MOST_WAITS, on_event=block, summarizer=summarize))
        try:
            assert all(hanging.acquire(timeout=PATIENCE) for _ in range(MOST_WAITS))
            assert failure_of(*chats(1, on_event=listen, summarizer=summarize)) is None
        finally:
            over.set()
    assert heard


FORK = """
import os, threading
from tests.faults.test_bounds import AHEAD, MOST_JOBS, SUMMARY, agents, prose
from tests.support.provider import StrictProvider

def summarize(request):
    if os.getpid() == parent:
        begun.release()
        threading.Event().wait()
    return SUMMARY

parent, begun, crowd = os.getpid(), threading.Semaphore(0), []
server = StrictProvider(script=agents.worker()).__enter__()
for _ in range(MOST_JOBS):
    crowd.append(agents.start("trimmer", server, summarizer=summarize, summary_timeout=600, **AHEAD))
    crowd[-1].say(prose(2_700))
    crowd[-1].say("Go on.")
    begun.acquire()
if os.fork() == 0:
    crowd[0].say("Go on.")
    crowd[0].say(prose(2_200))  # It would not fit, so the call waits for the summary.
    print([(report.summary_failure, report.summarized_ahead) for report in crowd[0].chat.compactions()], flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.exhaustive
def test_a_fork_waits_for_none_of_its_parents_summaries():
    child = subprocess.run([sys.executable, "-c", FORK], check=True, timeout=120, capture_output=True, text=True)
    assert child.stdout.strip() == "[(None, True)]", child.stderr
