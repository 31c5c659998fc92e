"""The time of day, which a replay sets to that of its recording."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_stopped_at: ContextVar[float | None] = ContextVar("elbowroom_clock", default=None)


def now() -> float:
    """In seconds since the epoch."""
    stopped = _stopped_at.get()
    return time.time() if stopped is None else stopped


@contextmanager
def stopped_at(seconds: float) -> Iterator[None]:
    token = _stopped_at.set(seconds)
    try:
        yield
    finally:
        _stopped_at.reset(token)
