"""Threads for calls that may never return. Unlike an executor's, they do not hold up the exit of the process."""

import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

MOST_THREADS = 64


class Threads:
    """Runs each call in a thread, a bounded number at a time. The others wait for a place, in order.

    A thread cannot be stopped. So one whose future is cancelled runs on, but gives its place to the next call.
    """

    def __init__(self, most: float) -> None:
        self._most = most
        self._reset()
        after_fork(self._reset)

    def start(self, function: Callable[[], T]) -> "Future[T]":
        """If the system has no thread to give, the future fails at once."""
        call: _Call[T] = _Call(self, function)
        with self._lock:
            self._waiting.append(call)
        self._fill_places()
        return call

    def release(self, call: "Future[Any]") -> None:
        """Stop counting a call that has started."""
        with self._lock:
            self._counted.discard(call)
        self._fill_places()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._waiting: deque[_Call[Any]] = deque()
        self._counted: set[Future[Any]] = set()

    def _fill_places(self) -> None:
        while call := self._admit_next():
            try:
                start_thread(call.run)
            except RuntimeError as error:
                with self._lock:
                    self._counted.discard(call)
                call.set_exception(error)

    def _admit_next(self) -> "_Call[Any] | None":
        with self._lock:
            while self._waiting and len(self._counted) < self._most:
                if (call := self._waiting.popleft()).set_running_or_notify_cancel():
                    self._counted.add(call)
                    return call
        return None


class _Call(Future[T]):
    def __init__(self, threads: Threads, function: Callable[[], T]) -> None:
        super().__init__()
        self._threads, self._function = threads, function
        self._context = contextvars.copy_context()  # It carries the current span.

    def run(self) -> None:
        try:
            self.set_result(self._context.run(without_stop, self._function))
        except BaseException as error:
            self.set_exception(error)
        finally:
            self._threads.release(self)

    def cancel(self) -> bool:
        is_cancelled = super().cancel()
        self._threads.release(self)
        return is_cancelled


class DaemonExecutor(ThreadPoolExecutor):
    """For `asyncio.to_thread`, in which boto3 runs. A loop, and then the process, would wait for the usual one."""

    def __init__(self, threads: Threads) -> None:
        super().__init__()
        self._start = threads.start

    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> "Future[T]":
        return self._start(partial(function, *arguments, **keywords))


def start_thread(function: Callable[[], None]) -> None:
    threading.Thread(target=function, name="elbowroom", daemon=True).start()


def after_fork(reset: Callable[[], None]) -> None:
    """Have `reset` called in each child process, which inherits its parent's locks and counts but not its threads."""
    if hasattr(os, "register_at_fork"):  # Windows does not fork.
        os.register_at_fork(after_in_child=reset)


def without_stop(function: Callable[..., T], *arguments: Any) -> T:
    """An asyncio future cannot hold a StopIteration, and would wait for ever."""
    try:
        return function(*arguments)
    except StopIteration as error:
        raise RuntimeError("The function raised StopIteration.") from error


summary_threads = Threads(MOST_THREADS)
"""For the calls of all summaries that block, such as a sync summarizer's or boto3's."""
