"""Work that outlives its caller, on a bounded number of event loops that the whole process shares.

Each piece of work has a loop to itself until there are `MOST_LOOPS`, and only then do they share. A loop ends with its
last task, so an idle process holds none.
"""

import asyncio
import math
import os
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from typing import Any

from elbowroom.util.run_mode import RunMode
from elbowroom.util.threads import DaemonExecutor, after_fork, start_thread, summary_threads

MOST_LOOPS = 16
"""Each takes a thread and three file descriptors."""

_PULSE_SECONDS = 0.25
_BLOCKED_AFTER_SECONDS = 2 * _PULSE_SECONDS
_CLEANUP_SECONDS = 2
"""How long the tasks that work leaves behind may take to close their connections, before they are cancelled."""


class CannotStartError(Exception):
    """The system has no thread or file descriptor for a loop, and there is no loop to share."""


class Background:
    """It starts when it is made, or raises `CannotStartError`. `work` must end by the `deadline`, a monotonic time."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, None]], deadline: float) -> None:
        self._process = os.getpid()
        self._future = _loops.start(work, deadline)

    @property
    def is_lost(self) -> bool:
        """Whether this process is a fork of the one in which the work runs."""
        return self._process != os.getpid()

    @property
    def has_ended(self) -> bool:
        return self.is_lost or self._future.done()

    def cancel(self) -> None:
        if not self.is_lost:
            self._future.cancel()

    async def wait(self, mode: RunMode, seconds: float) -> None:
        """Until it has ended, or the time is up. The time is kept here, since the work may block its own loop."""
        if self.has_ended:
            return
        # Waiting on the work's own future would not notice that it was cancelled from another thread.
        ended: Future[None] = Future()
        self._future.add_done_callback(lambda _: ended.set_result(None))
        if mode.is_sync:
            wait([ended], seconds)
        else:
            await asyncio.wait([asyncio.wrap_future(ended)], timeout=seconds)


class _Loop:
    """An event loop in a thread. It runs until it has no task left and `retire` agrees."""

    def __init__(self, retire: "Callable[[_Loop], bool]") -> None:
        self._retire, self._pulse = retire, time.monotonic()
        self._deadlines: dict[Future[None], float] = {}
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(DaemonExecutor(summary_threads))
        try:
            start_thread(self._run)
        except RuntimeError:
            self._loop.close()
            raise

    @property
    def load(self) -> int:
        return len(self._deadlines)

    @property
    def is_blocked(self) -> bool:
        return time.monotonic() - self._pulse > _BLOCKED_AFTER_SECONDS

    @property
    def is_stuck(self) -> bool:
        """Whether it has failed to end some work on time, as when a coroutine calls something that never returns."""
        return time.monotonic() > min(self._deadlines.copy().values(), default=math.inf)

    def start(self, work: Callable[[], Coroutine[Any, Any, None]], deadline: float) -> "Future[None]":
        future = asyncio.run_coroutine_threadsafe(work(), self._loop)
        self._deadlines[future] = deadline
        # Only the loop strikes it off, so work that is cancelled while it blocks the loop stays on the list.
        future.add_done_callback(lambda _: self._loop.call_soon_threadsafe(self._deadlines.pop, future))
        return future

    def _run(self) -> None:
        with closing(self._loop) as loop:
            serving = loop.create_task(self._serve())
            while not serving.done():
                # asyncio lets these two out of any task. That task has failed, and the others must go on.
                with suppress(SystemExit, KeyboardInterrupt):
                    loop.run_until_complete(serving)
            loop.run_until_complete(loop.shutdown_asyncgens())

    async def _serve(self) -> None:
        last_busy = time.monotonic()
        while (tasks := asyncio.all_tasks() - {asyncio.current_task()}) or not self._retire(self):
            self._pulse = time.monotonic()
            if self.load:
                last_busy = self._pulse
            elif self._pulse - last_busy > _CLEANUP_SECONDS:
                for task in tasks:
                    task.cancel()
            await (asyncio.wait(tasks, timeout=_PULSE_SECONDS) if tasks else asyncio.sleep(0))


class _Loops:
    def __init__(self) -> None:
        self._reset()
        after_fork(self._reset)

    def start(self, work: Callable[[], Coroutine[Any, Any, None]], deadline: float) -> "Future[None]":
        with self._lock:
            return self._choose().start(work, deadline)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._running: list[_Loop] = []

    def _choose(self) -> _Loop:
        # A stuck loop cannot be stopped. If it counted, a few summarizers that hang would end summaries for good.
        usable = [loop for loop in self._running if not loop.is_stuck]
        if len(usable) < MOST_LOOPS:
            try:
                self._running.append(_Loop(self._retire))
                return self._running[-1]
            except (OSError, RuntimeError) as error:
                if not usable:
                    raise CannotStartError from error
        return min(usable, key=lambda loop: (loop.is_blocked, loop.load))

    def _retire(self, loop: _Loop) -> bool:
        """Give the loop no more work, unless some is already on its way there."""
        with self._lock:
            if loop.load:
                return False
            self._running.remove(loop)
            return True


_loops = _Loops()
