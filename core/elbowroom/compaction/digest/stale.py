"""Takes back the summaries that tell of messages which were since removed or edited."""

import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from elbowroom.compaction.digest import summaries
from elbowroom.history.compaction_state import CompactionState, Summary, with_summaries
from elbowroom.history.entries import Entry, short_id
from elbowroom.messages.parts import Message
from elbowroom.request.measurement import Measurement


def as_seen(measurement: Measurement[Any], shown: Iterable[Entry]) -> dict[str, int]:
    """What a summary that is written from these messages depends on, for `Summary.saw`."""
    natives, format = measurement.data.messages, measurement.reader.format

    def is_watched(entry: Entry) -> bool:
        # One that is known only by its content would seem to be gone once its result or image was cleared.
        has_id = format.keeps_names and format.name(natives[entry.index or 0])
        return bool(has_id or not (entry.calls or entry.results or entry.images or entry.documents))

    originals = (measurement.entries[measurement.places[entry.id]] for entry in shown if entry.id in measurement.places)
    return _fingerprints(measurement, {entry.id for entry in originals if is_watched(entry)})


def _fingerprints(measurement: Measurement[Any], ids: Collection[str]) -> dict[str, int]:
    """A fingerprint of what each of these messages says now, for those that are still there.

    Results, arguments and media are not in it, since other code often clears old ones to save room. And where a filter
    ahead of Elbowroom changes requests, it is taken from the messages as they are stored.
    """
    stored, format, places = measurement.data.stored, measurement.reader.format, measurement.places
    if stored is None or not format.keeps_names:
        messages = {id: measurement.entries[places[id]].message for id in ids if id in places}
    else:
        # Only the newest are needed on each call, so the search ends as soon as it has them all.
        messages = {}
        for native in reversed(stored):
            if len(messages) == len(ids):
                break
            if (id := short_id(format.name(native) or "")) in ids:
                messages[id] = format.read(native)
    return {id: _fingerprint(message) for id, message in messages.items()}


def _fingerprint(message: Message) -> int:
    return zlib.crc32(message.said.encode(errors="replace"))


def without_stale(measurement: Measurement[Any], state: CompactionState, written: Iterable[Summary]) -> CompactionState:
    """The state itself if all that the `written` summaries saw is still the same, and else without the stale ones."""
    seen = {pair for summary in written for pair in summary.saw.items()}
    changed = seen - _fingerprints(measurement, {id for id, _ in seen}).items() if seen else None
    return _withdrawn(state, changed, measurement.reader.counter.text) if changed else state


def _withdrawn(state: CompactionState, changed: set[tuple[str, int]], count: Callable[[str], int]) -> CompactionState:
    """The state without what was written from the changed messages, in its records and in its digest.

    A summary that replaced others gives way to their text again, and one that took in a stale one is stale too.
    Each keeps its place, so that later summaries still replace the right ones.
    """
    standing: tuple[Summary, ...] = ()
    stale: list[Summary] = []
    records, checkpoints = [], {}
    for record in state.records:
        added = []
        for summary in record.summaries:
            sources = summary.sources_in(standing)
            if not changed.isdisjoint(summary.saw.items()) or any(source in stale for source in sources):
                stale.append(summary := replace(summary, text=Summary.joined_text(sources), saw={}, lasting=()))
            standing = summary.added_to(standing)
            added.append(summary)
        records.append(with_summaries(record, added))
        if not stale and record.report.id in state.checkpoints:
            checkpoints[record.report.id] = state.checkpoints[record.report.id]

    carried = tuple(_given_way(summary, changed) for summary in state.digest.summaries)
    text, shown = summaries.exchanged(state.digest.text, carried, count)
    digest = replace(state.digest, text=text, summaries=carried, summaries_shown=shown)
    return replace(state, records=tuple(records), checkpoints=checkpoints, digest=digest)


def _given_way(summary: Summary, changed: set[tuple[str, int]]) -> Summary:
    """A summary in a digest, or if it is stale, what is still true of those that it replaced."""
    if changed.isdisjoint(summary.saw.items()):
        return summary
    sources = tuple(_given_way(source, changed) for source in summary.replaced)
    saw = {id: mark for source in sources for id, mark in source.saw.items()}
    return replace(summary, text=Summary.joined_text(sources), saw=saw, replaced=sources if saw else ())


def with_new_fingerprints(state: CompactionState, before: Sequence[Entry], after: Sequence[Entry]) -> CompactionState:
    """For a redaction, which erases the same words from the summaries as from the messages."""
    now = {
        (new.id, _fingerprint(old.message)): _fingerprint(new.message)
        for old, new in zip(before, after, strict=True)
        if old.mark != new.mark
    }

    def updated(summary: Summary) -> Summary:
        return replace(
            summary,
            saw={id: now.get((id, mark), mark) for id, mark in summary.saw.items()},
            replaced=tuple(map(updated, summary.replaced)),
        )

    records = tuple(with_summaries(record, list(map(updated, record.summaries))) for record in state.records)
    digest = replace(state.digest, summaries=tuple(map(updated, state.digest.summaries)))
    return replace(state, records=records, digest=digest)
