"""What summarizers are to read at a compaction, and how much they may write.

Each summary takes up where the last one ended, so every message is read once, before it leaves or becomes a stub.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from elbowroom.compaction.stubs import Stubs
from elbowroom.history import timestamps
from elbowroom.history.compaction_state import Summary
from elbowroom.history.entries import Entry
from elbowroom.request.measurement import Measurement
from elbowroom.settings import Method

_SHRINKS_BY = 8
_LEAST, _MOST = 150, 4_000
_CHUNK_SHARE = 0.4
"""Of the summaries' room. A chunk must leave room for those before it."""
_FIRST_SHARE = 0.6


@dataclass(frozen=True)
class SummaryTask:
    entries: Sequence[Entry]
    """The messages to read. There are none where summaries are only to be condensed."""
    previous: tuple[Summary, ...]
    """The summaries that the new one replaces."""
    tokens: int
    """The longest that it may be."""
    is_in_view: bool
    """Whether the model has been sent all of `entries` whole, so that it can be asked on its cached prefix."""
    blank: Summary
    """What the summary covers."""

    def done(self, text: str) -> Summary:
        return replace(self.blank, text=text)


class Coverage:
    """How far the summaries reach into one window of messages."""

    def __init__(
        self, measurement: Measurement[Any], written: Sequence[Summary], method: Method, cost: Callable[[Summary], int]
    ) -> None:
        """`written` are summaries that no digest holds yet."""
        self._measurement, self._method, self._cost = measurement, method, cost
        self._summaries = measurement.compaction.digest.summaries
        for summary in written:
            self._summaries = summary.added_to(self._summaries)
        through = measurement.places.get(self._summaries[-1].through, -1) if self._summaries else -1
        self.stop = sum((entry.index or 0) <= through for entry in measurement.kept)
        """The place in the window of the first message that no summarizer has read."""

    def tasks(self, entries: Sequence[Entry], is_in_view: bool, room: int) -> tuple[SummaryTask, ...]:
        """`entries` begin at `stop`. `room` is for all the summaries together."""
        earlier, cost = self._summaries, self._cost
        times, places = self._measurement.usage.times, self._measurement.places
        start, end = (timestamps.time_of(places[entry.id], times, places) for entry in (entries[0], entries[-1]))
        chunk = Summary("", len(entries), start, end, through=entries[-1].id)
        wanted = max(sum(entry.tokens for entry in entries) // _SHRINKS_BY, _LEAST)

        def task(read: Sequence[Entry], previous: tuple[Summary, ...], most: float) -> SummaryTask:
            blank = _joined([*previous, chunk] if read else previous, replaces=len(previous))
            tokens = min((wanted if read else 0) + sum(map(cost, previous)), int(most) - cost(blank), _MOST)
            return SummaryTask(read, previous, max(tokens, 0), is_in_view and bool(read), blank)

        # A room too small to share is better spent on one summary.
        if self._method == "summarize" or room * _CHUNK_SHARE < _LEAST:
            return (task(entries, earlier, room),)
        new = task(entries, (), room * (_CHUNK_SHARE if earlier else _FIRST_SHARE))
        spare = room - new.tokens - cost(chunk)
        if sum(map(cost, earlier)) <= spare:
            return (new,)
        # The newest stay as they are, while they leave the oldest the greater part.
        oldest = len(earlier)
        while oldest > 2 and sum(map(cost, earlier[oldest - 1 :])) <= spare // 3:
            oldest -= 1
        return new, task((), earlier[:oldest], (spare - sum(map(cost, earlier[oldest:]))) * 3 // 4)


def due(units: Sequence[range], stays: Collection[int], stubs: Stubs) -> int:
    """How far summaries must reach. The newest exchange is in no cached request, so only a cut result adds it."""
    *older, newest = units
    if any(map(stubs.hides_result, newest)):
        return newest.stop
    hidden = (unit for unit in older if any(place not in stays or stubs.hides_work(place) for place in unit))
    return max((unit.stop for unit in hidden), default=0)


def _joined(summaries: Sequence[Summary], replaces: int) -> Summary:
    messages = sum(summary.messages for summary in summaries)
    return replace(summaries[-1], text="", messages=messages, start=summaries[0].start, replaces=replaces)
