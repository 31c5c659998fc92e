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

_SHRINKS_BY = 6
_LEAST, _MOST = 150, 5_000
"""Tokens of one summary. A model would take minutes over a longer one."""
_CHUNK_SHARE = 0.5
"""Of the summaries' room. A chunk must leave room for others."""
_TIGHTEST = 0.75
"""Of the length that messages deserve. With less room than that left for them, earlier summaries must give some up."""
_LEAST_TO_SHARE = 600
"""A smaller room is better spent on one summary."""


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
    later: tuple[Summary, ...] = ()
    """The summaries that follow those which are to be condensed."""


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
        """`entries` begin at `stop`. `room` is for all the summaries together.

        One call is enough where the new messages fit beside the earlier summaries, or can be told with the newest of
        them. Only otherwise does a second call condense the oldest.
        """
        earlier, longest = self._summaries, min(_MOST, self._measurement.data.model.reply_cap or _MOST)
        times, places = self._measurement.usage.times, self._measurement.places
        start, end = (timestamps.time_of(places[entry.id], times, places) for entry in (entries[0], entries[-1]))
        chunk = Summary("", len(entries), start, end, through=entries[-1].id)
        wanted = max(sum(entry.tokens for entry in entries) // _SHRINKS_BY, _LEAST)

        def cost(summaries: Sequence[Summary]) -> int:
            return sum(self._cost(summary) for summary in summaries if summary.text)

        def task(read: Sequence[Entry], previous: tuple[Summary, ...], most: int) -> SummaryTask:
            blank = _joined([*previous, chunk] if read else previous, len(previous), bool(read and previous))
            # What the earlier ones say must fit again, though a summary seldom fills its room.
            tokens = min((wanted if read else 0) + cost(previous) * 3 // 2, most - self._cost(blank), _MOST)
            return SummaryTask(read, previous, max(tokens, 0), is_in_view and bool(read), blank)

        if self._method == "summarize" or room < _LEAST_TO_SHARE:
            return (task(entries, earlier, room),)
        most = int(_CHUNK_SHARE * room)
        deserved = min(wanted + self._cost(chunk), most, _MOST)
        if (spare := room - cost(earlier)) >= _TIGHTEST * deserved:
            return (task(entries, (), min(spare, most)),)

        # As few as possible are written again, since each rewriting loses a little. But they get their fair share.
        messages = sum(summary.messages for summary in (*earlier, chunk))
        for staying in reversed(range(1, len(earlier))):
            spare = room - cost(earlier[:staying])
            fair = room * sum(summary.messages for summary in (*earlier[staying:], chunk)) // messages
            if min(spare, longest) >= _TIGHTEST * max(fair, deserved):
                return (task(entries, earlier[staying:], spare),)

        # Where there is room for many, enough are condensed that the next compactions need only one call.
        for oldest in range(1, len(earlier) + 1):
            if (spare := room - cost(earlier[oldest:]) - deserved) >= longest + deserved:
                break
        return task(entries, (), deserved), replace(task((), earlier[:oldest], spare), later=earlier[oldest:])


def due(units: Sequence[range], stays: Collection[int], stubs: Stubs) -> int:
    """How far summaries must reach. The newest exchange is in no cached request, so only a cut result adds it."""
    *older, newest = units
    if any(map(stubs.hides_result, newest)):
        return newest.stop
    hidden = (unit for unit in older if any(place not in stays or stubs.hides_work(place) for place in unit))
    return max((unit.stop for unit in hidden), default=0)


def _joined(summaries: Sequence[Summary], replaces: int, replaces_newest: bool) -> Summary:
    """A summary without text, that covers what these do."""
    first, last, messages = summaries[0], summaries[-1], sum(summary.messages for summary in summaries)
    return Summary("", messages, first.start, last.end, last.through, replaces, replaces_newest)
