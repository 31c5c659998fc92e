"""A saved conversation as the calls that its agent made."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from itertools import groupby
from typing import Any

from elbowroom import ElbowroomError, Settings
from elbowroom.integration import SYNC, Engine, Entry, Key, Room, Tool, Turn, Window, run, tools
from elbowroom_cli.saved.conversation import Saved, as_last_sent

USUAL_SECONDS = 8
"""Between two calls, where the recording does not say."""

_UNKNOWN_START = datetime(2026, 1, 1, tzinfo=timezone.utc).timestamp()
_LAST_SECOND = 10**10
"""A larger timestamp is in milliseconds."""


@dataclass(frozen=True, slots=True)
class Step:
    """One call to the model."""

    asked: int
    """How many messages came before its reply."""
    replied: int
    """How many there were after it. A reply may be several, or none if the conversation ends before it."""
    time: float


@dataclass(frozen=True)
class Recording:
    turn: Turn[Any]
    """With every message, and none of the state that was saved."""
    entries: Sequence[Entry]
    steps: Sequence[Step]
    head: int
    """The tokens of the system prompt and the tools, which each request has."""
    window: Window
    window_setting: int | None
    """The `context_window` that gives an agent this window. None if the model's name is enough."""

    @classmethod
    def of(cls, saved: Saved, model: str | None, settings: Settings) -> "Recording":
        """`model`, and a window in the settings, take the place of those that were saved."""
        messages = list(saved.all_messages or saved.turn.messages)
        saved.turn = replace(saved.turn, tools=_users_tools(saved.turn, messages))
        settings = as_last_sent(saved, model, settings).engine.settings
        turn = replace(saved.turn, messages=messages, key=Key("replay"), has_digest=False)
        room = Room(Engine(settings, {}))
        now = run(room.measure(turn, SYNC))
        setting = settings.context_window
        if not setting and turn.model.window:  # It was saved, and an agent may not know it by the model's name.
            by_name = run(room.measure(replace(turn, model=replace(turn.model, window=None)), SYNC)).window
            setting = None if by_name.size == now.window.size else now.window.size
        plain = [turn.format.plain(message) for message in turn.messages]  # type: ignore[attr-defined]
        if not (steps := list(_steps(now.entries, plain))):
            raise ElbowroomError("It has no message for a model to answer.")
        return cls(turn, now.entries, steps, now.head.tokens, now.window, setting)


def _users_tools(turn: Turn[Any], messages: Sequence[Any]) -> tuple[Tool, ...]:
    """Where none was saved, those that were called. Or Elbowroom's would seem to cost what the first tool does."""
    called = (call.name for message in messages for call in turn.format.read(message).calls)
    listed = turn.tools or [Tool(name, "", {}) for name in dict.fromkeys(called)]
    return tuple(tool for tool in listed if tool.name not in tools.NAMES)


def _steps(entries: Sequence[Entry], messages: Sequence[Mapping[str, Any]]) -> Iterator[Step]:
    runs = groupby(range(len(entries)), key=lambda place: entries[place].message.role == "assistant")
    replies = [(places[0], places[-1] + 1) for is_reply, run in runs if is_reply and (places := list(run))[0]]
    if entries and entries[-1].message.role != "assistant":
        replies.append((len(entries), len(entries)))
    stamps = [time_of(messages[start]) if start < end else None for start, end in replies]
    time = next(filter(None, stamps), _UNKNOWN_START) - USUAL_SECONDS
    for (start, end), stamp in zip(replies, stamps, strict=True):
        time = max(time, stamp) if stamp else time + USUAL_SECONDS
        yield Step(start, end, time)


def time_of(message: Mapping[str, Any]) -> float | None:
    """From its `timestamp`: ISO 8601, or seconds or milliseconds since the epoch. Any other is ignored."""
    stamp = message.get("timestamp")
    try:
        seconds = datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp() if isinstance(stamp, str) else stamp
        seconds = seconds / 1000 if seconds > _LAST_SECOND else float(seconds)  # type: ignore[operator, arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if math.isfinite(seconds) and 0 < seconds < _LAST_SECOND else None
