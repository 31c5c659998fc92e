"""The request that a history and a state add up to: the digest, the messages that stay, their stubs, the reminders."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from elbowroom.history.compaction_state import AS_TEXT, UNSENT, CompactionState, Cut, boundary
from elbowroom.history.cut_points import newest_summary
from elbowroom.history.entries import Entry, N
from elbowroom.history.reader import Reader
from elbowroom.history.state import State
from elbowroom.history.tool_rules import ToolRules
from elbowroom.messages.edits import Edit
from elbowroom.messages.parts import Message, ProviderSummary, Text
from elbowroom.providers.rules import Rules
from elbowroom.request import withheld
from elbowroom.request.repair import RequestMessages
from elbowroom.request.retelling import retold

DIGEST = "elbowroom-digest"
REMINDER = "elbowroom-reminder"


def digest_id(epoch: str) -> str:
    return f"{DIGEST}-{epoch}"


def in_window(
    entries: Sequence[Entry], places: Mapping[str, int], cut: Cut | None, pins: Collection[str]
) -> list[Entry]:
    start = boundary(cut, places) or 0
    held = sorted({places[id] for id in (*(cut.held if cut else ()), *pins) if places.get(id, start) < start})
    return [*map(entries.__getitem__, held), *entries[start:]]


def stubbed(entry: Entry, shares: Mapping[str, float] | None, reader: Reader[N]) -> Entry:
    return reader.edited(entry, Edit(entry.id, tuple(sorted(shares.items())))) if shares else entry


def summary_alone(entry: Entry, reader: Reader[N]) -> Entry:
    """The provider's summary in a message, as a message of its own."""
    return entry if _is_only_summary(entry) else reader.edited(entry, Edit(entry.id, keeps_only_summary=True))


def build(
    kept: list[Entry],
    state: State,
    reader: Reader[N],
    unbound: int,
    rules: Rules,
    tool_rules: ToolRules,
    remedies: frozenset[str],
) -> RequestMessages:
    """`unbound` is the place of the last message whose thinking must go, or -1.

    A provider reads nothing ahead of its own summary, and refuses a signed one that does not come first. So the digest
    and the held messages follow it. Sources: BetaCompactionConfigParam in Anthropic's SDK, and
    `_from_last_compaction` in strands/models/anthropic.py.
    """
    compaction, additions = state.compaction, state.usage.additions
    cache_point = _digests_cache_point(compaction.cut, kept)
    summary = newest_summary(kept) if compaction.digest.text else None
    inputs = (compaction, additions, unbound, rules, tool_rules.given, cache_point, summary, remedies)
    outgoing, start = _resumed(kept, reader, inputs, rules)
    layout = _Layout(outgoing, kept, compaction, additions, reader, unbound, tool_rules, remedies)
    places: Sequence[int] = range(start, len(kept))
    if not start and summary is not None:
        unread = {place for place in range(summary) if kept[place].id not in layout.held}
        layout.add(sorted(unread), drops_summaries=False)
        outgoing.add(summary_alone(kept[summary], reader))
        places = [place for place in places if place not in unread]
    if not start and compaction.digest.text:
        digest = Message("user", (Text(compaction.digest.text),), cache_point=cache_point)
        outgoing.add(reader.own(digest_id(compaction.epoch), digest))
    layout.add(places, drops_summaries=summary is not None)
    reader.last_view = (inputs, kept, outgoing)
    return outgoing.closed()


@dataclass(frozen=True)
class _Layout:
    """Adds messages of the window to a request, each with its stubs and its reminder."""

    outgoing: RequestMessages
    kept: Sequence[Entry]
    compaction: CompactionState
    additions: Mapping[str, str]
    """Reminders and recalled excerpts, by the id of the message that they follow."""
    reader: Reader[Any]
    unbound: int
    tool_rules: ToolRules
    remedies: frozenset[str]

    @cached_property
    def held(self) -> set[str]:
        return {*self.compaction.cut.held, *self.compaction.pins} if self.compaction.cut else set()

    def add(self, places: Iterable[int], drops_summaries: bool) -> None:
        shares = {place: self._shares(place) for place in places}
        sent = (place for place in shares if UNSENT not in shares[place])
        for is_text, run in groupby(sent, key=lambda place: AS_TEXT in shares[place]):
            entries = [(self.kept[place], shares[place]) for place in run]
            if is_text:
                text = retold([stubbed(entry, stubs, self.reader) for entry, stubs in entries], self.reader)
                self._add(text, None, after=entries[-1][0].id)
                continue
            for entry, stubs in entries:
                if not (drops_summaries and _is_only_summary(entry)):
                    self._add(entry, self._edit(entry, stubs, drops_summaries and entry.restarts), after=entry.id)

    def _shares(self, place: int) -> dict[str, float]:
        id, cut = self.kept[place].id, self.compaction.cut
        refused = withheld.shares(self.kept[place], self.remedies) if self.remedies else {}
        if id in self.compaction.pins:
            return refused
        return self.tool_rules.cuts(self.kept, place, self.reader) | (cut.stubs.get(id, {}) if cut else {}) | refused

    def _edit(self, entry: Entry, shares: Mapping[str, float], drops_summary: bool) -> Edit | None:
        drops_thinking = entry.thinks and (entry.index or 0) <= self.unbound
        if not (shares or drops_thinking or drops_summary):
            return None
        return Edit(entry.id, tuple(sorted(shares.items())), drops_thinking=drops_thinking, drops_summary=drops_summary)

    def _add(self, entry: Entry, edit: Edit | None, after: str) -> None:
        """`after` is the id under which its reminder is stored."""
        if after in self.additions:
            reminder = self.reader.spoken(f"{REMINDER}-{after}", "user", self.additions[after])
            _add_reminded(self.outgoing, entry, edit, self.held, reminder)
        else:
            self.outgoing.add(entry, edit, self.held)


def _is_only_summary(entry: Entry) -> bool:
    return entry.restarts and all(isinstance(part, ProviderSummary) for part in entry.message.parts)


def as_is(entries: list[Entry], reader: Reader[N]) -> RequestMessages:
    """For a request that Elbowroom only watches."""
    outgoing, start = _resumed(entries, reader, None, Rules())
    outgoing.append(*entries[start:])
    reader.last_view = (None, entries, outgoing)
    return outgoing


def _digests_cache_point(cut: Cut | None, kept: Sequence[Entry]) -> str:
    """Providers take only a few, so it gives way as soon as the user has placed as many as before."""
    points = cut.cache_points if cut else ()
    return points[0] if points and sum(bool(entry.message.cache_point) for entry in kept) < len(points) else ""


def _add_reminded(
    outgoing: RequestMessages, entry: Entry, edit: Edit | None, held: Collection[str], reminder: Entry
) -> None:
    """Where turns alternate, a reminder after the message would need a bridge, which would seem to be the reply."""
    if not outgoing.rules.alternates:
        outgoing.add(entry, edit, held)
        outgoing.add(reminder)
    elif entry.results:
        postscript = (entry.results[-1], reminder.message.said)
        outgoing.add(entry, replace(edit or Edit(entry.id), postscript=postscript), held)
    else:
        outgoing.add(reminder)
        outgoing.add(entry, edit, held)


def _resumed(kept: list[Entry], reader: Reader[N], inputs: object, rules: Rules) -> tuple[RequestMessages, int]:
    """The last request, and how many of these messages it has, if this one only adds to it."""
    if last := reader.last_view:
        last_inputs, last_kept, outgoing = last
        if last_kept and last_inputs == inputs and kept[: len(last_kept)] == last_kept:
            return outgoing.copy(), len(last_kept)
    return RequestMessages(reader, rules), 0


def as_read(view: Sequence[Entry]) -> Sequence[Entry]:
    """The part of a request that the provider reads."""
    restarts = [place for place, entry in enumerate(view) if entry.restarts]
    return view[restarts[-1] :] if restarts else view


def originals(entries: Sequence[Entry], natives: Sequence[N]) -> list[N]:
    return [natives[entry.index] for entry in entries if entry.index is not None]
