"""Restores what the last compaction took."""

from dataclasses import replace

from elbowroom.compaction.digest.replay import replay
from elbowroom.conversation import storing
from elbowroom.errors import ElbowroomError, storage_errors
from elbowroom.history.compaction_state import boundary
from elbowroom.history.entries import N, places_of
from elbowroom.host import Host
from elbowroom.recall import originals
from elbowroom.reports import CompactionReport
from elbowroom.request import view
from elbowroom.request.measurement import Measurement


async def undo(host: Host[N], measurement: Measurement[N]) -> CompactionReport | None:
    if not measurement.compaction.records:
        return None
    with storage_errors():
        digest, natives = await host.previous_window(measurement.compaction) or (None, ())
    if digest is None or len(measurement.compaction.records) <= 2:  # Or too few would be left at hand.
        measurement = await originals.with_all_records(host, measurement, must_be_whole=True)
    if digest is None:
        natives, entries = await originals.load(host, measurement, must_be_whole=True)
    else:
        entries = await originals.entries_of(host, measurement, natives)

    *records, undone = measurement.compaction.records
    places = places_of(entries)
    had_left = undone.report.messages_after < undone.report.messages_before
    were_pinned_back = (boundary(undone.cut, places) or 0) > len(undone.cut.held)
    if had_left and len(entries) == len(measurement.kept) and not were_pinned_back:
        raise ElbowroomError(
            "The messages to restore are no longer in the conversation's storage, so nothing was undone."
        )
    compaction = replace(measurement.compaction, records=tuple(records))
    if digest is None:
        quotable = await host.mode.work(measurement.data.quotable, natives, entries)
        compaction = await host.mode.work(replay, compaction, quotable, places, measurement.reader)
    else:
        compaction = replace(compaction, digest=digest)

    window = view.in_window(entries, places, compaction.cut, compaction.pins)
    await storing.rearrange(host, measurement, compaction, view.originals(window, natives), "undo")
    return undone.report
