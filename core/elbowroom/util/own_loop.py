"""Lets sync code wait for something that needs an event loop, such as an async listener or storage.

The loop is in another thread, because the caller's may be running one already, as a notebook's is. It is never shared:
this wait has no time limit, so a neighbour that blocked the loop would stop the caller for good.
"""

import asyncio
import inspect
import math
from collections.abc import Awaitable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from typing import Any, TypeVar

from elbowroom.util.threads import DaemonExecutor, Threads

T = TypeVar("T")

MOST_WAITS = 16
"""At a time in the whole process. Others wait for a place."""
_PATIENCE_SECONDS = 2
"""A wait that lasts longer gives up its place, since it may never end, or be waiting for one that has no place yet."""

_loop_threads = Threads(MOST_WAITS)
_blocking_threads = Threads(math.inf)
"""For what the waits hand to `asyncio.to_thread`. There are few waits, so these need no bound of their own."""


def wait_on_own_loop(awaitable: Awaitable[T]) -> T:
    """If the system has no thread or file descriptor for the loop, its error is raised at once."""
    started: Future[asyncio.Future[T]] = Future()
    outcome: Future[T] = Future()

    async def main() -> None:
        asyncio.get_running_loop().set_default_executor(DaemonExecutor(_blocking_threads))
        try:
            started.set_result(task := asyncio.ensure_future(awaitable))
            outcome.set_result(await task)
        except BaseException as error:
            outcome.set_exception(error)

    def run_loop() -> None:
        with closing(main()) as coroutine:
            asyncio.run(coroutine)

    thread = _loop_threads.start(run_loop)
    either: list[Future[Any]] = [outcome, thread]
    try:
        while not wait(either, _PATIENCE_SECONDS, FIRST_COMPLETED).done:
            _loop_threads.release(thread)
        if not outcome.done():
            thread.result()  # Raises what kept the loop from starting.
        return outcome.result()
    finally:
        # For Ctrl-C.
        thread.cancel()
        started.add_done_callback(lambda _: _cancel(started.result()))
        if thread.done() and not started.done() and inspect.iscoroutine(awaitable):
            awaitable.close()  # Or Python would warn that it was never awaited.


def _cancel(task: "asyncio.Future[Any]") -> None:
    with suppress(RuntimeError):  # Its loop has ended.
        task.get_loop().call_soon_threadsafe(task.cancel)
