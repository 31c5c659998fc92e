"""Brings stored state into line with the history as it is now, whatever other code has done to either."""

import re
from dataclasses import replace

from elbowroom.call.learning import lessons
from elbowroom.compaction.digest import stale
from elbowroom.compaction.digest.replay import replay
from elbowroom.history import notes
from elbowroom.history.answers import place_of_call
from elbowroom.history.compaction_state import CompactionState, Digest, boundary
from elbowroom.history.entries import N
from elbowroom.history.reader import History, Reader, Unsent
from elbowroom.history.state import State
from elbowroom.history.usage_state import UsageState
from elbowroom.keeping.side_calls import belongs
from elbowroom.recall import unasked
from elbowroom.request.measurement import Measurement
from elbowroom.settings import Settings
from elbowroom.turn import ConversationData

_ID = re.compile(r"\b[0-9a-f]{10}\b")


def reconcile(
    data: ConversationData[N], settings: Settings, reader: Reader[N], asked_window: int | None = None
) -> Measurement[N]:
    history = data.history or reader.history(data.messages)
    entries, places = history.entries, history.places
    is_same = data.is_remote or data.has_digest or belongs(data.state, places, data.is_whole)
    state = data.state if is_same else State(usage=_carried(data.state.usage))
    measurement = lessons.applied(Measurement(data, settings, reader, entries, places, state, asked_window))
    if data.watch_only_reason:
        return _continued(measurement) if data.is_remote else measurement
    if data.is_whole and state.compaction.records:
        if not (data.sight and data.sight.is_blind):  # Or these may not be the messages that the digest was built from.
            measurement = measurement.with_compaction(_following_history(measurement))
    elif not data.has_digest and state.usage.last not in places and boundary(state.compaction.cut, places) is None:
        # The window was put back to an earlier copy, and the digest tells of turns that were abandoned.
        measurement = measurement.with_compaction(replace(state.compaction, records=(), filed=0, digest=Digest()))
    elif written := state.compaction.digest.summaries:
        measurement = measurement.with_compaction(stale.without_stale(measurement, state.compaction, written))
    if data.is_whole and reader.unsent.key is not measurement.compaction:
        reader.unsent = _unsent(measurement.compaction, history)
    unread = max(places.get(state.usage.last, -1), places.get(state.compaction.noted, -1)) + 1
    if (noted := notes.absorb(measurement.compaction, entries, unread)) is not measurement.compaction:
        measurement = measurement.with_compaction(noted)
    return after_prefix_change(unasked.still_true(measurement))


def after_prefix_change(measurement: Measurement[N]) -> Measurement[N]:
    """Update the usage state after a compaction, an undo or any other change to the prefix."""
    newest = measurement.entries[-1].id if measurement.entries else ""
    if measurement.usage.epoch != measurement.compaction.epoch:
        # Old reminders would now be untrue, and the cache is lost anyway.
        usage = replace(
            measurement.usage,
            epoch=measurement.compaction.epoch,
            reminders=(),
            recalled=(),
            unbound=newest,
            is_stuck=False,
            sent=None,
        )
        measurement = lessons.at_new_prefix(measurement.with_usage(usage))
        if measurement.settings.rearm_warnings:
            passed = tuple(threshold for threshold in usage.warned if threshold <= measurement.utilization)
            measurement = measurement.with_usage(replace(measurement.usage, warned=passed))
    elif measurement.usage.sent and not measurement.extends:
        measurement = measurement.with_usage(replace(measurement.usage, unbound=newest, sent=None))
    return measurement


def _continued(measurement: Measurement[N]) -> Measurement[N]:
    """At a new turn, all that went before is on the server, beneath what looks like an empty history."""
    known, sent = measurement.calibration, measurement.usage.sent
    if not (known and sent) or measurement.usage.last in measurement.places:
        return measurement
    beneath = replace(known, reported=sent.used, estimated=measurement.head.tokens)
    return measurement.with_learnt(replace(measurement.learnt, calibration=beneath))


def _carried(usage: UsageState) -> UsageState:
    """A model's limits outlive a conversation. Its calibration is anchored in one."""
    return UsageState(models={id: replace(learnt, calibration=None) for id, learnt in usage.models.items()})


def _unsent(compaction: CompactionState, history: History) -> Unsent:
    """A digest keeps the id of each message that it draws on, in one field or another."""
    cut, length = compaction.cut, boundary(compaction.cut, history.places) or 0
    ids = {*compaction.pins, *(cut.held if cut else ()), *_ID.findall(repr(compaction.digest))} if length else set()
    places = {place for id in ids if (place := history.places.get(id, length)) < length}
    calls = {place_of_call(history.entries, place) for place in places}
    return Unsent(length, tuple(sorted(places | calls)), compaction)


def _following_history(measurement: Measurement[N]) -> CompactionState:
    """Drop compactions that the history was rewound past, and tell nothing of what was edited or removed."""
    compaction, places = measurement.compaction, measurement.places
    records = list(compaction.records)
    if (start := boundary(compaction.cut, places)) is None:
        if measurement.usage.last in places and measurement.usage.origin not in places:
            return compaction  # Other code has removed the older messages, so the digest is all that is left of them.
        while records and boundary(records[-1].cut, places) is None:
            records.pop()
    elif not start or measurement.entries[start - 1].chain == compaction.digest.seal:
        return stale.without_stale(measurement, compaction, compaction.digest.summaries)
    written = [summary for record in records for summary in record.summaries]
    compaction = stale.without_stale(measurement, replace(compaction, records=tuple(records)), written)
    quotable = measurement.data.quotable(measurement.data.messages, measurement.entries)
    return replay(compaction, quotable, places, measurement.reader)
