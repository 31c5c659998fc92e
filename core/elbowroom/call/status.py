"""Says what takes the room: for `status()`, and for the error when nothing can fit."""

import time
from collections import Counter as Tally
from typing import Any

from elbowroom.errors import ContextTooLargeError
from elbowroom.history import timestamps
from elbowroom.history.compaction_state import boundary
from elbowroom.history.cut_points import with_pairs
from elbowroom.history.entries import Entry, turn_start
from elbowroom.messages.parts import Media, Thinking, ToolCall, walk
from elbowroom.reports import Status
from elbowroom.request import retelling, view
from elbowroom.request.caps import CAPS
from elbowroom.request.measurement import Measurement
from elbowroom.request.window import TOKEN_BELIEFS
from elbowroom.signals import thresholds
from elbowroom.util import wording

_PINNED = "pinned messages"
_FEWER_CALLS = "have the model make fewer tool calls at once"
_FIXES = {
    _PINNED: "unpin a message",
    "system prompt": "shorten the system prompt",
    "tool schemas": "offer fewer tools",
    "tool calls": _FEWER_CALLS,
    "tool results": _FEWER_CALLS,
    "thinking": "lower the budget for thinking",
}
_LAST_FIXES = {TOKEN_BELIEFS["allowance"]: "ask the provider for a higher rate limit"}
_WORTH_A_FIX = 0.15


def status(measurement: Measurement[Any]) -> Status:
    data, compaction, levels = measurement.data, measurement.compaction, measurement.settings.warning_thresholds
    stubs = compaction.cut.stubs if compaction.cut else {}
    stubbed = sum(entry.id in stubs and entry.id not in compaction.pins for entry in measurement.kept)
    archived = 0 if data.is_whole else compaction.digest.passed - (boundary(compaction.cut, measurement.places) or 0)
    oldest = (
        timestamps.time_of(measurement.kept[0].index or 0, measurement.usage.times, measurement.places)
        if measurement.kept
        else None
    )
    estimator = measurement.reader.counter.source
    return Status(
        used=measurement.used,
        window=measurement.window.size,
        severity=thresholds.severity_at(measurement.utilization, levels),
        conversation_id=data.conversation_id,
        agent_name=data.agent_name,
        model=data.model.id,
        messages=len(measurement.entries) + archived,
        messages_whole=len(measurement.kept) - stubbed,
        messages_stubbed=stubbed,
        summaries=compaction.digest.summaries_shown,
        compactions=compaction.filed + len(compaction.records),
        summaries_unused=measurement.usage.summaries_unused,
        pins=pins(measurement),
        notes={note.key: note.text for note in compaction.notes},
        oldest_age=oldest and max(0.0, time.time() - oldest),
        breakdown=breakdown(measurement),
        count_source=f"the provider's last report, plus {estimator} since" if measurement.calibration else estimator,
        window_source=measurement.window.source,
    )


def pins(measurement: Measurement[Any]) -> tuple[str, ...]:
    return tuple(entry.id for entry in measurement.kept if entry.is_pinned or entry.id in measurement.compaction.pins)


def breakdown(measurement: Measurement[Any]) -> dict[str, int]:
    """Estimates, scaled to add up to the one measured number."""
    pinned = {measurement.kept[place].id for place in with_pairs(measurement.kept, set(pins(measurement)))}
    sizes = Tally(
        {
            "system prompt": measurement.head.system_tokens if measurement.data.system else 0,
            "tool schemas": measurement.head.tool_tokens - measurement.data.unsaved_tokens,
            "what was not saved, such as tools": measurement.data.unsaved_tokens,
        }
    )
    read = view.as_read(measurement.view)
    for entry in read:
        if entry.id in pinned:
            sizes[_PINNED] += entry.tokens
        else:
            sizes.update(_sizes(entry, measurement))
    for entry in read[: turn_start(read)]:
        sizes[_PINNED if entry.id in pinned else "thinking"] -= entry.passing_thinking
    sizes = +sizes or Tally({"earlier turns" if measurement.data.is_remote else "request": 1})
    total = sum(sizes.values())
    scaled = {name: measurement.used * size // total for name, size in sizes.most_common()}
    scaled[next(iter(scaled))] += measurement.used - sum(scaled.values())
    return {name: size for name, size in scaled.items() if size}


def too_large(measurement: Measurement[Any]) -> ContextTooLargeError:
    window, sizes = measurement.window, breakdown(measurement)
    if kind := measurement.exceeded_cap:
        excess = f"{measurement.load(kind):,} {CAPS[kind].unit}, and the provider has refused as many"
    else:
        excess = (
            f"{measurement.used:,} tokens, and there is room for {window.limit:,} (the window is from {window.source})"
        )
    taken = ", ".join(f"{name} {wording.tokens(size)}" for name, size in sizes.items())
    large = [name for name, size in sizes.items() if size >= _WORTH_A_FIX * measurement.used or name == _PINNED]
    fixes = [_FIXES[name] for name in large if name in _FIXES]
    if measurement.is_too_heavy:
        fixes.append("raise any limit that a proxy puts on requests" if kind == "bytes" else "send fewer files")
    else:
        if window.limit < (1 - _WORTH_A_FIX) * window.size:
            fixes.append("lower the cap on the reply")
        fixes.append(_LAST_FIXES.get(window.source, "use a model with a larger window"))
    advice = ", or ".join(dict.fromkeys(fixes))
    return ContextTooLargeError(
        f"Even fully compacted, the request has {excess}. The room is taken by: {taken}. "
        f"{advice[0].upper()}{advice[1:]}. No message was lost.",
        sizes,
    )


def _sizes(entry: Entry, measurement: Measurement[Any]) -> dict[str, int]:
    for id, name in ((view.DIGEST, "digest"), (retelling.STEP, "tool calls"), (view.REMINDER, "reminders")):
        if entry.index is None and entry.id.startswith(id):
            return {name: entry.tokens}
    sizes: Tally[str] = Tally()
    for part in walk(entry.message.parts):
        for kind, name in ((Media, "media"), (Thinking, "thinking"), (ToolCall, "tool calls")):
            if isinstance(part, kind):
                sizes[name] += measurement.reader.counter.part(part)
    rest = "tool results" if entry.results else f"{entry.message.role} messages"
    return {**sizes, rest: max(0, entry.tokens - sum(sizes.values()))}
