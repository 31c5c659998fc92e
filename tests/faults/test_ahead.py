"""A summary written ahead spares the wait, and is applied only to the history that it was written from."""

import asyncio
import gc
import subprocess
import sys
import threading
import time
import weakref

import pytest

from elbowroom import SummaryDiscarded
from elbowroom.call.ahead import MOST_JOBS
from tests.support import agents
from tests.support.agents import SUMMARY, agent_calls, asks_for_summary, prose, summary_calls
from tests.support.provider import Reply

AHEAD = {"auto_compact": True, "summarize_ahead": True, "auto_compact_threshold": 0.7}


class Slow:
    """A summarizer that numbers its summaries, and returns none until it is let go."""

    def __init__(self):
        self.requests, self.may_end = [], threading.Event()

    def __call__(self, request):
        self.requests.append(request)
        number = len(self.requests)
        assert self.may_end.wait(30)
        return f"Summary {number}."

    def end(self):
        self.may_end.set()
        settle()


@pytest.fixture
def slow():
    yield (summarizer := Slow())
    summarizer.end()


@pytest.fixture(params=agents.ENTRY_POINTS)
def start(request, provider):
    provider.script = agents.worker()
    return lambda *dialect, **settings: agents.start(request.param, provider, *dialect, **AHEAD | settings)


def background():
    return [thread for thread in threading.enumerate() if thread.name == "elbowroom"]


def settle():
    for thread in background():
        thread.join(10)


def talk(agent, until):
    for _ in range(60):
        if until():
            return
        agent.say(f"Walrus. {prose(200, len(agent.provider.requests))}")
    pytest.fail("The conversation never got there.")


def begin(agent):
    """Talks until a summary is being written."""
    talk(agent, lambda: agent.chat.status().utilization > 0.6)
    assert agent.chat.compactions() == []


@pytest.mark.parametrize("dialect", ["anthropic", "openai", "bedrock"])
def test_the_agents_model_writes_it_between_sync_turns(start, provider, slow, dialect):
    provider.script = lambda request: Reply(slow(request) if asks_for_summary(request) else "Done.")
    agent = start(dialect)
    talk(agent, lambda: agent.chat.status().utilization > 0.7)
    assert (len(slow.requests), agent.chat.compactions()) == (1, [])
    slow.end()
    assert agent.say("Go on.") == "Done."
    [report], [request] = agent.chat.compactions(), summary_calls(provider)
    assert (report.summarized_ahead, report.summary_wait, report.summarizer_input_tokens) == (True, 0, request.tokens)
    assert "Summary 1." in provider.requests[-1].text and "elbowroom-transcript" not in request.text


async def test_an_async_summarizer_runs_on_its_callers_loop(start):
    async def summarize(request):
        loops.append(asyncio.get_running_loop())
        await may_end.wait()
        return SUMMARY

    loops, may_end = [], asyncio.Event()
    agent = start(summarizer=summarize)
    while (await agent.chat.astatus()).utilization < 0.7:
        await agent.asay(prose(200, len(agent.provider.requests)))
    may_end.set()
    await asyncio.to_thread(settle)
    await agent.asay("Go on.")
    assert loops == [asyncio.get_running_loop()]
    assert [report.summarized_ahead for report in await agent.chat.acompactions()] == [True]


@pytest.mark.parametrize("is_sync", [True, False], ids=["sync turns", "a loop for each turn"])
def test_an_async_summarizer_outlives_its_callers_loop(start, slow, is_sync):
    async def summarize(request):
        slow.requests.append(request)
        while not slow.may_end.is_set():
            await asyncio.sleep(0.01)
        return SUMMARY

    agent = start(summarizer=summarize)
    while agent.chat.status().utilization < 0.7:
        text = prose(200, len(agent.provider.requests))
        agent.say(text) if is_sync else asyncio.run(agent.asay(text))
    slow.end()
    agent.say("Go on.")
    assert [report.summarized_ahead for report in agent.chat.compactions()] == [True]
    assert len(slow.requests) <= (1 if is_sync else 2)


def test_a_request_that_would_not_fit_waits_for_it_once(start, provider, slow):
    agent = start(summarizer=slow, summary_timeout=1.5)
    begin(agent)
    began = time.monotonic()
    agent.say(prose(2_500))
    [report] = agent.chat.compactions()
    assert (report.summary_failure, report.summarizer_calls) == ("timeout", 1)
    assert 0 < report.summary_wait <= time.monotonic() - began


def edit(agent):
    first = agent.messages[0]
    if agent.entry_point == "client":
        first["content"] = "Narwhal."
    elif isinstance(first, dict):
        first["content"] = [{"text": "Narwhal."}]
    elif agent.entry_point == "trimmer":
        first.content = "Narwhal."
    else:
        agent.agent.update_state(agent.config, {"messages": [first.model_copy(update={"content": "Narwhal."})]})


def switch_model(agent):
    if agent.entry_point in agents.STRANDS:
        agent.model.update_config(model_id="claude-opus-4-5")
    elif agent.entry_point == "client":
        agent.calls.options["model"] = "claude-opus-4-5"
    else:
        agent.model.model = "claude-opus-4-5"


CHANGES = {
    "edit": edit,
    "redact": lambda agent: agent.chat.redact("Walrus"),
    "manual compaction": lambda agent: agent.chat.compact("rolling", keep=20),
    "model": switch_model,
}


@pytest.mark.parametrize("is_written", [False, True], ids=["being written", "written"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_discards_it(start, provider, slow, change, is_written):
    begin(agent := start(summarizer=slow))
    if is_written:
        slow.end()
    CHANGES[change](agent)
    agent.say("Go on.")
    slow.end()
    talk(agent, lambda: settle() or "Summary " in agent_calls(provider)[-1].text)
    assert not any("Summary 1." in request.text for request in provider.requests)
    assert [(event.reason, event.summarizer_calls) for event in agent.seen(SummaryDiscarded)] == [("changed", 1)]
    assert agent.resumed().chat.status().summaries_unused == 1


def test_undo_discards_it(start, provider, slow):
    agent = start(summarizer=slow)
    talk(agent, lambda: len(provider.requests) == 6)
    assert not agent.chat.compact("rolling", keep=2).skipped
    talk(agent, lambda: slow.requests)
    slow.end()
    agent.chat.undo()
    talk(agent, lambda: settle() or agent.chat.compactions())
    assert "Summary 1." not in agent.chat.digest() and "Summary 2." in agent.chat.digest()


def test_another_worker_takes_the_turn(start, provider, slow):
    begin(first := start(summarizer=slow))
    slow.end()
    second = first.resumed()
    talk(second, lambda: settle() or second.chat.compactions())
    assert "Summary 2." in second.chat.digest()
    if first.entry_point == "middleware":  # The others hold a history of their own.
        first.say("Back again.")
        assert "Summary 1." not in provider.requests[-1].text
        assert len(first.seen(SummaryDiscarded)) == 1


async def test_a_cancelled_turn_leaves_it_running(start, slow):
    agent = start(summarizer=slow)
    await asyncio.to_thread(begin, agent)
    with pytest.raises(asyncio.TimeoutError):
        await asyncio.wait_for(agent.asay(prose(2_500)), 0.5)
    assert await agent.chat.acompactions() == []
    await asyncio.to_thread(slow.end)
    await agent.asay(prose(1_000))
    assert [report.summarized_ahead for report in await agent.chat.acompactions()] == [True]
    assert agent.seen(SummaryDiscarded) == []


def test_one_that_fails_is_tried_again_but_not_on_every_call(start, provider):
    agent = start(summarizer=lambda request: 1 / 0)
    talk(agent, lambda: settle() or agent.chat.compactions())
    assert {(event.reason, event.summary_failure) for event in agent.seen(SummaryDiscarded)} == {("failed", "error")}
    assert len(agent.seen(SummaryDiscarded)) == 2
    assert agent.chat.compactions()[0].summary_failure == "error"


def test_a_process_runs_a_bounded_number(provider, slow):
    for _ in range(MOST_JOBS + 2):
        agent = agents.start("trimmer", provider, summarizer=slow, **AHEAD)
        agent.say(prose(2_700))
        agent.say("Go on.")
    slow.end()
    assert len(slow.requests) == MOST_JOBS


def test_it_does_not_keep_a_dropped_agent_alive(provider, slow):
    provider.script = lambda request: Reply(slow(request) if asks_for_summary(request) else "Done.")
    begin(driver := agents.start("plugin", provider, **AHEAD))
    agent = weakref.ref(driver.agent)
    del driver
    gc.collect()
    assert agent() is None
    slow.end()


PROGRAM = """
import threading
from tests.faults.test_ahead import AHEAD, talk
from tests.support import agents, provider

def script(request):
    if agents.asks_for_summary(request):
        asked.set()
        threading.Event().wait()
    return provider.Reply("Done.")

asked = threading.Event()
server = provider.StrictProvider(script=script).__enter__()
talk(agents.start("plugin", server, "bedrock", **AHEAD), asked.is_set)
"""


def test_one_that_hangs_does_not_hold_up_the_exit():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True, timeout=90, capture_output=True)
