"""Keeps chosen messages in the window, each with the rest of its exchange."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from elbowroom.conversation import storing
from elbowroom.errors import ElbowroomError
from elbowroom.history.cut_points import with_pairs
from elbowroom.history.entries import Entry, N, places_of
from elbowroom.history.reader import Reader
from elbowroom.host import Host
from elbowroom.recall import originals
from elbowroom.request import view
from elbowroom.request.measurement import Measurement


async def pin(host: Host[N], measurement: Measurement[N], target: Any) -> str:
    natives, entries = measurement.data.messages, measurement.entries
    if (entry := _find(host, measurement, target, natives, entries)) is None:
        natives, entries = await originals.load(host, measurement)
        entry = _find(host, measurement, target, natives, entries)
    if entry is None:
        if isinstance(target, str):
            raise originals.unknown_id(target)
        raise ElbowroomError("That message is not in this conversation. Pin it once it has been added.")
    ids = [entries[place].id for place in with_pairs(entries, {entry.id})]
    compaction = replace(measurement.compaction, pins=tuple(dict.fromkeys([*measurement.compaction.pins, *ids])))
    if {each.id for each in measurement.kept}.issuperset(ids):
        await storing.save(host, measurement, compaction)
    else:
        window = view.in_window(entries, places_of(entries), compaction.cut, compaction.pins)
        await storing.rearrange(
            host, measurement, compaction, view.originals(window, natives), "pin a message that has left the window"
        )
    return entry.id


async def unpin(host: Host[N], measurement: Measurement[N], target: Any) -> bool:
    entry = _find(host, measurement, target, measurement.data.messages, measurement.entries)
    if entry is None:
        return False
    if entry.is_pinned:
        raise ElbowroomError("That message is pinned by its own metadata.custom.pinned flag. Clear the flag.")
    ids = {measurement.entries[place].id for place in with_pairs(measurement.entries, {entry.id})}
    pins = tuple(id for id in measurement.compaction.pins if id not in ids)
    if pins != measurement.compaction.pins:
        await storing.save(host, measurement, replace(measurement.compaction, pins=pins))
    return pins != measurement.compaction.pins


def _find(
    host: Host[N], measurement: Measurement[N], target: Any, natives: Sequence[N], entries: Sequence[Entry]
) -> Entry | None:
    if isinstance(target, str):
        return originals.find(natives, entries, target, host.format)
    try:
        twin = Reader(host.format, measurement.reader.counter).read([host.format.message(target)])[0]
    except (AttributeError, KeyError, TypeError, ValueError, NotImplementedError):
        raise ElbowroomError(f"Give a message or its id, not a {type(target).__name__}.") from None
    same = [entry for native, entry in zip(natives, entries, strict=True) if native is target]
    alike = [entry for entry in entries if entry.mark == twin.mark]
    return next(iter(same or [entry for entry in alike if entry.id == twin.id] or alike[-1:]), None)
