"""A cancellation, wherever it lands, leaves the old state or the new one."""

import asyncio
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.faults import homes
from tests.faults.inspection import history, window
from tests.faults.scenario import LAST_STRAW, SMALL, assert_goes_on, fill, summarize
from tests.support.agents import SUMMARY


class Saboteur(ThreadPoolExecutor):
    """Elbowroom waits for worker threads, a listener or a summarizer. This cancels a task at the nth such wait."""

    def __init__(self):
        super().__init__()
        self._task = None

    def cancels(self, coroutine, nth):
        """Returns whether there was an nth wait. Threads that outlive the cancellation have ended by then."""

        async def main():
            asyncio.get_running_loop().set_default_executor(self)
            self._task, self._remaining = asyncio.ensure_future(coroutine), nth
            await asyncio.wait([self._task])
            task, self._task = self._task, None
            assert task.cancelled() or self._remaining >= 0, "the cancellation was swallowed"
            return task.cancelled() or task.result() is None

        return asyncio.run(main())

    def submit(self, *arguments, **keywords):
        self._count()
        return super().submit(*arguments, **keywords)

    async def wait(self, _):
        self._count()
        await asyncio.sleep(0)
        return SUMMARY

    def _count(self):
        if self._task:
            self._remaining -= 1
            if self._remaining == -1:
                self._task.cancel()


def at_each_wait(home, provider, tmp_path, prepare, action):
    """Yields the agent and its earlier history after each cancellation, until `action` gets to its end."""
    for nth in count():
        (folder := tmp_path / str(nth)).mkdir()
        saboteur = Saboteur()
        agent = homes.start(home, provider, folder, summarizer=saboteur.wait, on_event=saboteur.wait, **SMALL)
        before = prepare(agent)
        if not saboteur.cancels(action(agent), nth):
            assert nth > 0
            return
        yield agent, before


@pytest.mark.exhaustive
def test_a_turn_that_compacts_can_be_cancelled_at_each_wait(home, provider, tmp_path):
    compactions = set()
    for agent, before in at_each_wait(home, provider, tmp_path, fill, lambda agent: agent.asay(LAST_STRAW)):
        compactions.add(len(agent.chat.compactions()))
        assert_goes_on(agent, before)
    assert compactions == {0, 1}


def test_a_manual_compaction_can_be_cancelled_at_each_wait(home, provider, tmp_path):
    for agent, before in at_each_wait(home, provider, tmp_path, fill, lambda agent: agent.chat.acompact(keep=2)):
        assert window(agent) == window(agent.resumed()) == (before[-2:] if agent.chat.compactions() else before)
        assert_goes_on(agent, before)


@pytest.mark.exhaustive
def test_an_undo_can_be_cancelled_at_each_wait(home, provider, tmp_path):
    def compacted(agent):
        before = fill(agent)
        agent.chat.compact(keep=2)
        return before

    for agent, before in at_each_wait(home, provider, tmp_path, compacted, lambda agent: agent.chat.aundo()):
        assert window(agent) == window(agent.resumed()) == (before[-2:] if agent.chat.compactions() else before)
        assert_goes_on(agent, before)


@pytest.mark.parametrize("home", ["file", "snapshot"])
def test_strands_own_cancel_ends_a_summary_and_the_turn(start, provider):
    async def cancel_and_hang(request):
        agent.agent.cancel()
        await asyncio.Event().wait()

    agent = start(summarizer=cancel_and_hang, **SMALL)
    before = fill(agent)
    requests = len(provider.requests)
    assert agent.agent(LAST_STRAW).stop_reason == "cancelled"
    assert (len(provider.requests), agent.chat.compactions()) == (requests, [])
    assert_goes_on(agent.resumed(settings=SMALL | {"summarizer": summarize}), before)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_during_a_summary_changes_nothing(start):
    was_cancelled = threading.Event()

    async def press_ctrl_c(request):
        if was_cancelled.is_set():
            return SUMMARY
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            await asyncio.Event().wait()
        finally:
            was_cancelled.set()

    agent = start(summarizer=press_ctrl_c, **SMALL)
    before = fill(agent)
    # A process that was started in the background inherits a handler that ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            agent.chat.compact(keep=2)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert was_cancelled.wait(30), "the summarizer was left running"
    assert history(agent) == window(agent) == before
    assert_goes_on(agent, before)
