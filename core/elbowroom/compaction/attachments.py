"""Brings a request under the limits that are not on tokens."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from elbowroom.compaction.stubs import Stubs
from elbowroom.history.entries import Entry
from elbowroom.messages.edits import attachment_key
from elbowroom.messages.parts import Media, walk
from elbowroom.request.caps import CAPS
from elbowroom.request.measurement import Measurement


def shed(
    measurement: Measurement[Any],
    stubs: Stubs,
    staying: Sequence[int],
    newest: Collection[int],
    pinned: Collection[int],
) -> None:
    """Go well under each cap, so that the next screenshot does not bring another compaction. Old files go first."""
    older = [place for place in staying if place not in newest and place not in pinned]
    newest = () if measurement.has_unconfirmed_belief else sorted(newest)
    caps = [(CAPS[kind].of_part, _allowed(measurement, kind)) for kind in measurement.window.caps]
    # First those that cannot pass even alone, or smaller ones would leave in vain.
    for place in (*older, *newest):
        for media in _media([stubs.shown(place)]):
            if any(measure(media) > allowed for measure, allowed in caps):
                stubs.stub((place, attachment_key(media)))
    for measure, allowed in caps:
        for places, goal in ((older, allowed // 2), (newest, allowed)):
            total = sum(measure(part) for place in staying for part in stubs.shown(place).message.parts)
            stubs.shed([piece for place in places for piece in stubs.bulky(place, 0)], total - goal, measure)


def count_new(measurement: Measurement[Any]) -> int:
    """How many files the request holds that the model has yet to see."""
    return len(_media(measurement.unanswered))


def _allowed(measurement: Measurement[Any], kind: str) -> int:
    limit = measurement.window.caps[kind]
    # Bytes are only estimated, and a digest may be added.
    return int(0.9 * (limit - measurement.head.size)) if kind == "bytes" else limit


def _media(entries: Iterable[Entry]) -> list[Media]:
    return [part for entry in entries for part in walk(entry.message.parts) if isinstance(part, Media)]
