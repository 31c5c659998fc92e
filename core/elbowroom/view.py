"""The request that a history and a state add up to: the digest, the messages that stay, their stubs, the reminders."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from elbowroom.edits import Edit
from elbowroom.history import Dialect, Entry, N, Reader
from elbowroom.messages import Message, Role, Text, ToolResult
from elbowroom.state import Cut, Reminder, State

DIGEST = "elbowroom-digest"
REMINDER = "elbowroom-reminder"

_OPENING = "(The conversation begins.)"
_NO_RESULT = "No result was recorded for this call. It may not have run."
_BRIDGE = "Noted."


def boundary(cut: Cut | None, places: Mapping[str, int]) -> int | None:
    """Where a cut's recent messages begin. None if none of its first few is left."""
    if cut is None:
        return 0
    return next((max(0, places[id] - back) for back, id in enumerate(cut.tail) if id in places), None)


def in_window(
    entries: Sequence[Entry], places: Mapping[str, int], cut: Cut | None, pins: Collection[str]
) -> list[Entry]:
    start = boundary(cut, places) or 0
    held = sorted({places[id] for id in (*(cut.held if cut else ()), *pins) if places.get(id, start) < start})
    return [*(entries[place] for place in held), *entries[start:]]


def stubbed(entry: Entry, shares: Mapping[str, float] | None, reader: Reader[N]) -> Entry:
    return reader.edited(entry, Edit(entry.id, tuple(sorted(shares.items())))) if shares else entry


def spoken(reader: Reader[N], id: str, role: Role, text: str) -> Entry:
    return reader.own(id, Message(role, (Text(text),)))


def build(kept: Sequence[Entry], state: State, reader: Reader[N], unbound: int, needs_bridges: bool) -> list[Entry]:
    """`unbound` is the place of the last message whose thinking must go, or -1."""
    memory = state.memory
    stubs = memory.cut.stubs if memory.cut else {}
    reminders: dict[str, Reminder] = {reminder.after: reminder for reminder in state.gauge.reminders}
    view = [spoken(reader, f"{DIGEST}-{memory.epoch}", "user", memory.digest.text)] if memory.digest.text else []
    for entry in kept:
        shares = stubs.get(entry.id) if entry.id not in memory.pins else None
        drops_thinking = entry.thinks and (entry.index or 0) <= unbound
        if shares or drops_thinking or entry.has_blank:
            edit = Edit(entry.id, tuple(sorted((shares or {}).items())), drops_thinking=drops_thinking)
            entry = reader.edited(entry, edit)
        view.append(entry)
        if entry.id in reminders:
            view.append(spoken(reader, f"{REMINDER}-{entry.id}", "user", reminders[entry.id].text))
    return mend(view, kept, reader, needs_bridges)


def mend(view: Sequence[Entry], kept: Sequence[Entry], reader: Reader[N], needs_bridges: bool) -> list[Entry]:
    """Repair what every provider would refuse, as other code's edits and abandoned turns leave it.

    Repairs depend only on the messages up to the fault, so each request still extends the one before. Calls that
    end the history are waiting for their results, and are left alone.
    """
    mended: list[Entry] = []
    waiting: list[str] = []
    made: set[str] = set()
    for entry in view:
        if entry.results:
            if orphans := frozenset(entry.results).difference(made):
                if len(orphans) == len(entry.message.parts):
                    continue
                original = next(other for other in kept if other.index == entry.index)
                entry = reader.edited(original, replace(entry.edit or Edit(entry.id), orphans=orphans))
            waiting = [id for id in waiting if id not in entry.results]
        if waiting and (entry.is_prompt or not entry.results) and not (entry.calls and mended[-1].calls):
            mended += [_missing_result(id, reader) for id in waiting]
            made.difference_update(waiting)
            waiting = []
        if needs_bridges and entry.is_prompt and not entry.results and mended and mended[-1].results:
            mended.append(spoken(reader, f"elbowroom-bridge-{entry.id}", "assistant", _BRIDGE))
        if entry.calls:
            waiting += entry.calls
            made.update(entry.calls)
        mended.append(entry)
    if mended and mended[-1].results:
        mended += [_missing_result(id, reader) for id in waiting]
    if mended and mended[0].message.role == "assistant" and not mended[0].restarts:
        mended.insert(0, spoken(reader, "elbowroom-opening", "user", _OPENING))
    return mended


def as_read(view: Sequence[Entry]) -> Sequence[Entry]:
    """The part of a request that the provider reads."""
    restarts = [place for place, entry in enumerate(view) if entry.restarts]
    return view[restarts[-1] :] if restarts else view


def render(view: Sequence[Entry], natives: Sequence[N], dialect: Dialect[N]) -> list[N]:
    return [
        dialect.write(entry.message, entry.id)
        if entry.index is None
        else dialect.edit(natives[entry.index], entry.edit)
        if entry.edit
        else natives[entry.index]
        for entry in view
    ]


def _missing_result(call_id: str, reader: Reader[N]) -> Entry:
    result = ToolResult(call_id, (Text(_NO_RESULT),), is_error=True)
    return reader.own(f"elbowroom-result-{call_id}", Message("user", (result,)))
