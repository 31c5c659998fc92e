"""Chooses which pieces of the messages that stay become stubs. A call is never one: see `request/retelling`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from copy import copy
from dataclasses import replace
from typing import Any

from elbowroom.history.compaction_state import AS_TEXT, UNSENT
from elbowroom.history.entries import Entry, turn_start
from elbowroom.history.tool_rules import DROP, USER, Rule, ToolRules
from elbowroom.messages.edits import BARE, CALL, MEDIA, TEXT, TEXT_OF, Edit, piece_of
from elbowroom.messages.parts import Media, Part, ProviderSummary, Text, ToolCall, ToolResult, walk
from elbowroom.request import view, withheld
from elbowroom.request.measurement import Measurement
from elbowroom.request.retelling import retold

Measure = Callable[[Part], int]
Piece = tuple[int, str]
"""A message's place, and the name of a piece of it."""


class Stubs:
    """The stubs chosen so far for one window of messages. A stub only ever gets smaller."""

    def __init__(self, measurement: Measurement[Any], pinned: Collection[int]) -> None:
        self._entries = entries = measurement.kept
        self._reader, rules = measurement.reader, ToolRules(measurement.settings.tool_rules)
        self._turn_start = turn_start(entries)
        free = [place for place in range(len(entries)) if place not in pinned]
        known = measurement.compaction.cut.stubs if measurement.compaction.cut else {}
        self._shares = {
            place: _with_whole_calls(known[entries[place].id]) for place in free if entries[place].id in known
        }
        self._on_arrival = {place: rules.cuts(entries, place, self._reader) for place in free}
        for place, entry in enumerate(entries):
            if refused := withheld.shares(entry, measurement.remedies):
                self._on_arrival[place] = self._on_arrival.get(place, {}) | refused
        self._by_piece: dict[int, dict[str, list[Part]]] = {}
        self._sizes: dict[tuple[int, Edit, Measure], int] = {}
        self._rules: dict[Piece, Rule | None] = {}
        callers: dict[str, tuple[int, ToolCall]] = {}
        for place, entry in enumerate(entries):
            callers |= {call.id: (place, call) for call in entry.message.calls}
            for result in entry.message.results:
                if result.call_id in callers:
                    caller, call = callers[result.call_id]
                    pieces = [(place, piece_of(result)), (place, TEXT_OF + piece_of(result)), (caller, piece_of(call))]
                    self._rules |= dict.fromkeys(pieces, rules.of(call))

    def copy(self) -> "Stubs":
        twin = copy(self)
        twin._shares = {place: dict(shares) for place, shares in self._shares.items()}
        return twin

    def shown(self, place: int) -> Entry:
        entry = view.stubbed(self._entries[place], shares := self._all_shares(place), self._reader)
        return retold([entry], self._reader) if AS_TEXT in shares else entry

    def is_sent_as_message(self, place: int) -> bool:
        return self._shares.get(place, {}).keys().isdisjoint((AS_TEXT, UNSENT))

    def for_summary(self, place: int) -> Entry:
        """A message as the tool rules let a summarizer read it."""
        dropped = (name for name in self._parts(place) if self._rules.get((place, name)) == DROP)
        shares = self._on_arrival.get(place, {}) | dict.fromkeys(dropped, BARE)
        return view.stubbed(self._entries[place], shares, self._reader)

    def hides_work(self, place: int) -> bool:
        """Whether a stub stands for a call or a result that a summarizer should have read."""
        rules = (self._rules.get((place, name), DROP) for name in self._shares.get(place, ()))
        return any(rule != DROP for rule in rules) and self._changes(place)

    def hides_result(self, place: int) -> bool:
        return bool(self._entries[place].results) and self.hides_work(place)

    def dropped(self, places: Iterable[int]) -> list[Piece]:
        return [piece for piece in self.pieces(places) if self._rules.get(piece) == DROP]

    def tokens(self, places: Iterable[int]) -> int:
        """Without any summary of the provider's, for which room is set aside."""
        return sum(map(self._tokens, places))

    def pieces(self, places: Iterable[int]) -> Iterator[Piece]:
        return ((place, name) for place in places for name in self._parts(place) if not name.startswith(CALL))

    def has_media(self, piece: Piece) -> bool:
        return any(isinstance(part, Media) for part in walk(tuple(self._parts(piece[0])[piece[1]])))

    def texts(self, pieces: Iterable[Piece]) -> list[Piece]:
        """The text of each piece that has any, apart from its attachments."""
        texts = ((place, name) for place, name in pieces if name != MEDIA)
        return [(place, TEXT_OF + name if self.has_media((place, name)) else name) for place, name in texts]

    def bulky_calls(self, places: Iterable[int], least: int) -> int:
        """The tokens of those calls in these messages that have more than `least`."""
        calls = (
            call
            for place in places
            if self._entries[place].tokens > least and self.is_sent_as_message(place)
            for call in self._entries[place].message.calls
            if self._rules.get((place, piece_of(call))) != USER  # Its result is the user's words, and must stay so.
        )
        return sum(size for size in map(self._reader.counter.part, calls) if size > least)

    def retell(self, exchange: range) -> None:
        """Have an exchange sent as plain text, in which its arguments can be shortened."""
        for place in exchange:
            for name in (AS_TEXT, *map(piece_of, self._entries[place].message.calls)):
                self.stub((place, name))

    def size(self, piece: Piece, measure: Measure) -> int:
        # One piece is edited alone, or a step with thousands of calls would be edited whole for each of them.
        place, name = piece
        pieces, shares = self._parts(place), {name: self._share(piece)}
        parts = pieces[name.removeprefix(TEXT_OF)]
        if name.startswith(TEXT_OF):
            parts = _without_media(parts)
        elif self.has_media(piece):
            shares |= {key: share for key, share in self._all_shares(place).items() if key not in pieces}
        if (key := (place, edit := Edit(self._entries[place].id, tuple(shares.items())), measure)) not in self._sizes:
            self._sizes[key] = sum(map(measure, filter(None, edit.apply(parts))))
        return self._sizes[key]

    def bulky(self, place: int, least: int) -> list[Piece]:
        """Results and media. What people and the model said is never stubbed to keep more messages."""
        if self.shown(place).tokens <= least:
            return []
        count = self._reader.counter.part
        pieces = (piece for piece in self.pieces([place]) if piece[1] != TEXT and self._rules.get(piece) != USER)
        return [piece for piece in pieces if self.size(piece, count) > least]

    def stub(self, piece: Piece, share: float = 0.0) -> None:
        self._shares.setdefault(piece[0], {})[piece[1]] = round(share, 6)

    def shed(self, pieces: Iterable[Piece], excess: int, measure: Measure, most: float = float("inf")) -> int:
        """Shrink pieces in turn, each to `most` at most, until `excess` is gone. Returns what is left of it."""
        for piece in pieces:
            if excess <= 0:
                break
            if not (before := self.size(piece, measure)):
                continue
            goal, size = min(before - excess, most), before
            share = self._share(piece)
            # A text is not evenly dense, so the first guess may miss.
            while size > goal and share > 0:
                share = share * 0.95 * goal / size if goal > 0 and share > 1e-6 else 0.0
                self.stub(piece, share)
                size = self.size(piece, measure)
            excess -= before - size
        return excess

    def of(self, places: Iterable[int]) -> dict[str, dict[str, float]]:
        """The stubs of these messages, leaving out any that change nothing."""
        return {self._entries[place].id: dict(self._shares[place]) for place in places if self._changes(place)}

    def _tokens(self, place: int) -> int:
        entry = self.shown(place)
        summaries = (part for part in entry.message.parts if isinstance(part, ProviderSummary))
        thinking = entry.passing_thinking if place < self._turn_start else 0
        return entry.tokens - thinking - sum(map(self._reader.counter.part, summaries))

    def _changes(self, place: int) -> bool:
        return place in self._shares and self.shown(place).mark != self._entries[place].mark

    def _share(self, piece: Piece) -> float:
        place, name = piece
        return self._shares.get(place, {}).get(name, self._on_arrival.get(place, {}).get(name, 1.0))

    def _parts(self, place: int) -> dict[str, list[Part]]:
        if place not in self._by_piece:
            pieces = self._by_piece[place] = {}
            for part in self._entries[place].message.parts:
                if isinstance(part, Text | Media | ToolCall | ToolResult):
                    pieces.setdefault(piece_of(part), []).append(part)
        return self._by_piece[place]

    def _all_shares(self, place: int) -> dict[str, float]:
        return self._on_arrival.get(place, {}) | self._shares.get(place, {})


def _with_whole_calls(shares: dict[str, float]) -> dict[str, float]:
    """Release 0.2.0 and earlier made stubs of calls. The next compaction shows those whole, or lets them leave."""
    return {name: share for name, share in shares.items() if AS_TEXT in shares or not name.startswith(CALL)}


def _without_media(parts: Iterable[Part]) -> list[Part]:
    return [
        replace(part, parts=tuple(_without_media(part.parts))) if isinstance(part, ToolResult) else part
        for part in parts
        if not isinstance(part, Media)
    ]
