"""Decides whether a turn that was stored as begun is still alive. One that is cancelled or killed stores no end."""

import gc
import time
import weakref
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from elbowroom.util.lru import LruCache

ABANDONED_AFTER_MINUTES = 60
"""A turn that has stored nothing for this long is taken for dead. It is well above a slow model call or tool."""

_MOST_CONVERSATIONS = 10_000


@dataclass(frozen=True, slots=True)
class _Call:
    """A model call or a tool call that this process made."""

    began_at: float
    run: "weakref.ref[Any] | None"
    """Refers to something that the framework holds for as long as the turn runs."""
    was_cancelled: bool = False

    def has_turn_ended(self) -> bool:
        """A framework may drop a turn and let its call finish, as LangGraph does when a web client hangs up."""
        if self.was_cancelled or self.run is None:
            return self.was_cancelled
        if self.run() is not None:
            gc.collect()  # What is left of a run refers to itself.
        return self.run() is None


# These belong to the process and not to a room, since a server may build a new entry point for each request.
_running: dict[object, str] = {}
"""The conversation id of each call that is running."""
_last_calls: LruCache[_Call] = LruCache(_MOST_CONVERSATIONS)
"""By conversation id."""


@dataclass(frozen=True, slots=True)
class OpenTurn:
    """A turn whose beginning the framework has stored, and not its end."""

    stored_at: float
    """When its newest step was stored, in seconds since the epoch."""
    is_waiting: bool
    """Whether it is paused for a person, who may take any time."""
    how_to_end: str
    """The code with which a user ends it by hand."""

    def is_alive(self, conversation_id: str | None) -> bool:
        if self.is_waiting or conversation_id in _running.copy().values():
            return True
        if time.time() - self.stored_at >= ABANDONED_AFTER_MINUTES * 60:
            return False
        # A step that was stored after this process's last call began may be another worker's.
        call = _last_calls.get(conversation_id)
        return call is None or self.stored_at > call.began_at or not call.has_turn_ended()

    @property
    def advice(self) -> str:
        expiry = (
            f" One that was cancelled or killed counts as ended {ABANDONED_AFTER_MINUTES} minutes after its last step."
        )
        return f"{'' if self.is_waiting else expiry} If it will not go on, end it now with {self.how_to_end}."


@contextmanager
def track_call(conversation_id: str, run: object) -> Iterator[None]:
    """Record that a model call or a tool call is running, and whether it is cancelled. `run` is as in `Turn`."""
    token, call = object(), _Call(time.time(), None)
    with suppress(TypeError):  # Not every object can be referred to weakly, nor can None.
        call = replace(call, run=weakref.ref(run))
    _last_calls.put(conversation_id, call)
    _running[token] = conversation_id
    try:
        yield
    except (CancelledError, KeyboardInterrupt):
        _last_calls.put(conversation_id, replace(call, was_cancelled=True))
        raise
    finally:
        del _running[token]
