"""Lets one piece of logic serve sync and async callers.

The logic is written as coroutines that wait only through a `RunMode`. In `SYNC` mode nothing ever suspends, so
`run` finishes the coroutine in the caller's thread, with no event loop. In `ASYNC` mode nothing blocks the loop.
"""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from elbowroom.util.own_loop import wait_on_own_loop
from elbowroom.util.threads import summary_threads, without_stop

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class RunMode:
    is_sync: bool

    async def work(self, function: Callable[..., T], *arguments: Any) -> T:
        """Do something slow that blocks. It is done even if the caller is cancelled, since it may be a write."""
        if self.is_sync:
            return function(*arguments)
        job = partial(contextvars.copy_context().run, without_stop, function, *arguments)
        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, job))

    async def wait(self, awaitable: Awaitable[T]) -> T:
        """Wait for something that needs an event loop."""
        return wait_on_own_loop(awaitable) if self.is_sync else await awaitable

    async def either(self, sync: Callable[..., T], twin: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Call whichever of a framework's two forms suits the caller."""
        return sync(*arguments) if self.is_sync else await twin(*arguments)


SYNC = RunMode(is_sync=True)
ASYNC = RunMode(is_sync=False)


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Finish a coroutine that runs in `SYNC` mode."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    coroutine.close()
    raise RuntimeError("A coroutine waited without going through its RunMode. This is a bug in Elbowroom.")


async def detached(function: Callable[[], T]) -> T:
    """Call a function that may never return. Unlike an executor's thread, its thread does not hold up the exit."""
    return await asyncio.wrap_future(summary_threads.start(function))


class CallerLoop:
    """An async caller's event loop, for background work that uses the caller's async clients, which are bound to it."""

    def __init__(self, mode: RunMode) -> None:
        self._loop = None if mode.is_sync else asyncio.get_running_loop()

    async def run(self, start: Callable[[], Awaitable[T]], instead: Callable[[], Awaitable[T]] | None = None) -> T:
        """Await `start()` there. If the caller is sync, or its loop ends first, await `instead()` or `start()` here."""

        async def work() -> T:
            return await start()

        if (loop := self._loop) and loop.is_running():
            there = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work(), loop))
            try:
                # A loop that is closed without cancelling its tasks tells nobody.
                while not (there.done() or loop.is_closed()):
                    await asyncio.wait([there], timeout=1)
                if there.done() and not there.cancelled():
                    return there.result()
            finally:
                there.cancel()
        return await (instead or start)()
