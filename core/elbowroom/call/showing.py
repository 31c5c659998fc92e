"""Tells the conversation's witness what a model call has shown the model."""

from collections.abc import Sequence
from operator import is_

from elbowroom.history.compaction_state import boundary
from elbowroom.history.entries import Entry, N
from elbowroom.history.state import State
from elbowroom.request.measurement import Measurement
from elbowroom.turn import ConversationData, Request
from elbowroom.visibility.sight import last_called
from elbowroom.visibility.witness import Witness


def note_prepared(measurement: Measurement[N]) -> None:
    """Where no filter comes after Elbowroom, the window has been through them all."""
    if (sight := measurement.data.sight) and not sight.is_filtered_after:
        sight.witness.note_shown(measurement.kept, since="")


def needs_checking(measurement: Measurement[N], request: Request[N], final: Sequence[N], system: str) -> bool:
    """Whether what the model got, `final` and `system`, may lack something. That may be so with no filter known of."""
    data = measurement.data
    if data.watch_only_reason:
        return False
    is_untouched = len(final) == len(request.messages) and all(map(is_, final, request.messages))
    return bool(data.sight and data.sight.is_filtered_after) or not (is_untouched and data.system in system)


def note_final(witness: Witness[N], measurement: Measurement[N], final: Sequence[N], system: str) -> None:
    data, changed = measurement.data, measurement.outgoing.changed.values()
    is_intact = not changed and measurement.reader.has_copies(final, measurement.entries)
    hidden = [] if is_intact else witness.hidden_in(final, measurement.view, data.format)
    if hidden or data.system not in system:
        witness.note_hidden(_versions(measurement, hidden, final))
    if witness.seen.filters.after or witness.seen.is_bypassed:
        shortened = [entry for entry in changed if entry.edit and entry.edit.shares]
        whole = (entry.mark for entry in measurement.view)
        witness.note_shortened(_versions(measurement, shortened, final), whole)
        start = boundary(measurement.compaction.cut, measurement.places)
        witness.note_shown(measurement.kept, since=measurement.entries[start].id if start else "")


def _versions(measurement: Measurement[N], sent: Sequence[Entry], final: Sequence[N]) -> dict[int, N | None]:
    """What the model got of these messages, by the marks of their originals."""
    data = measurement.data
    by_name = {name: native for native in final if (name := data.format.name(native))} if sent else {}
    places = (entry.index for entry in sent if entry.index is not None)
    return {measurement.entries[at].mark: by_name.get(data.format.name(data.messages[at]) or "") for at in places}


def changes_request(state: State) -> bool:
    """Whether the state makes a request differ from the history."""
    return bool(state.compaction.records or state.usage.reminders)


def was_window_screened(data: ConversationData[N]) -> bool:
    """Whether the request differs from the history, and only in messages that the last call had exactly as they are."""
    compaction, history = data.state.compaction, data.history
    if history is None or not changes_request(data.state):
        return False
    screened = len(last_called(history, data.state))
    return screened > 0 and (boundary(compaction.cut, history.places) or 0) <= screened


def are_new_messages_whole(measurement: Measurement[N]) -> bool:
    """Whether the request holds, unchanged, every message that has come since the last call."""
    last = measurement.places.get(measurement.usage.last, -1)
    whole = (entry.index for entry in measurement.view if entry.index is not None and entry.edit is None)
    return sum(index > last for index in whole) == len(measurement.entries) - last - 1
