"""Full-text search over what one conversation has said.

Two searches run for each query. SQLite's FTS5 ranks passages by their words. A plain scan finds the query as it
was typed, which no tokenizer can promise for a piece of a path or an id, and costs a few milliseconds for ten
million characters.
"""

import heapq
import logging
import math
import sqlite3
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache
from itertools import count, islice

from elbowroom.history.search_terms import Query, densest, excerpt, fold, holds, indexable, locate, root

_PASSAGE_SIZE = 2_000
"""Long texts are ranked by their best passage, so that length alone neither buries nor lifts them."""
_MAX_RANKED = 4_000
"""The most passages that one query scores. Scoring is what takes the time."""
_MAX_COMMON_TERMS = 4
_MAX_HOLDERS = 1_000
"""A scan, which goes from new to old, stops at this many texts: a string so common tells few apart."""
_SHORTLIST = 200
_NEIGHBOURS = {-2: 0.2, -1: 0.3, 1: 0.4, 2: 0.2}
"""The share of a message's score that goes to the one so many places after it."""
_SHORT_CALL = 160
"""Characters. A longer call is a text in its own right, such as a file's."""
_ALIKE = 0.85
_RARE = 5
"""A term in no more texts than this, or than a fiftieth of them, tells which are meant."""
_OFFSET_BITS = 32
"""A passage's row id is its text's serial number, followed by this many bits for its offset in that text."""

_SCHEMA = """CREATE VIRTUAL TABLE passages USING fts5(
    body, content='', tokenize="porter unicode61 remove_diacritics 2 categories 'L* M* N*'"
)"""


@dataclass(frozen=True, slots=True)
class Match:
    id: str
    text: str
    """An excerpt. That of a tool's result opens with its call."""
    verbatim: str
    """A little of the text from the match on, just as it stands there."""
    is_in_call: bool
    """Whether the match is only in a call that is too long to be shown whole."""
    coverage: float
    """The share of the query's terms, by their rarity, that the excerpt holds."""
    terms: int
    """How many of them it holds."""
    rare_terms: tuple[str, ...]
    """Those among them that few other texts have."""
    is_named: bool
    """Whether it holds an identifier from the query."""
    earlier: tuple[str, ...] = ()
    """Earlier answers to the same call that were much the same, newest first."""


@dataclass(frozen=True, slots=True)
class _Entry:
    id: str
    text: str
    """It opens with the call, if it has one."""
    folded: str
    body: int
    """Where the call ends."""


@dataclass(frozen=True, slots=True)
class _Ranking:
    weights: Mapping[str, float]
    """Of each term that occurs at all. Rare ones weigh more."""
    scores: Mapping[int, float]
    """By serial number. Higher is better."""
    offsets: Mapping[int, int]
    """Where each text's best passage starts."""


class Index:
    """An index in memory, for one conversation. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[int, _Entry] = {}
        self._serials: dict[str, int] = {}
        self._places: dict[int, int] = {}
        self._by_place: dict[int, int] = {}
        self._next_serial = count()
        self._size = 0
        self._db: sqlite3.Connection | None = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close).atexit = False  # At exit, a daemon thread may still be searching.
        try:
            self._db.execute(_SCHEMA)
        except sqlite3.OperationalError:  # This SQLite was built without FTS5.
            self._db = None
            _say_unranked()

    def __contains__(self, id: object) -> bool:
        return id in self._serials

    def text(self, id: str) -> str:
        entry = self._entries[self._serials[id]]
        return entry.text[entry.body :]

    def __len__(self) -> int:
        return len(self._serials)

    @property
    def size(self) -> int:
        """The characters of all the texts held."""
        return self._size

    def add(self, items: Iterable[tuple[str, str]], calls: Mapping[str, str] | None = None) -> None:
        """Index each `(id, text)`, oldest first. An id that is already here keeps the text that it has.

        `calls` has the call of each text that is a tool's result. It is found by the words of either.
        """
        items = list(items)  # A generator may itself consult the index.
        with self._lock:
            for id, text in items:
                if id not in self._serials:
                    serial, call = next(self._next_serial), f"{calls[id]}\n" if calls and calls.get(id) else ""
                    text = call + text
                    self._write("INSERT INTO passages(rowid, body) VALUES (?, ?)", serial, text)
                    self._entries[serial] = _Entry(id, text, fold(text), len(call))
                    self._serials[id] = serial
                    self._size += len(text)
            self._commit()

    def discard(self, ids: Iterable[str]) -> None:
        ids = list(ids)
        with self._lock:
            for id in ids:
                if (serial := self._serials.pop(id, None)) is not None:
                    text = self._entries.pop(serial).text
                    self._write("INSERT INTO passages(passages, rowid, body) VALUES ('delete', ?, ?)", serial, text)
                    self._size -= len(text)
            self._commit()

    def arrange(self, places: Mapping[str, int]) -> None:
        """Say where texts stand in the conversation, so that each is also found by what its neighbours say."""
        with self._lock:
            self._places = {self._serials[id]: place for id, place in places.items()}
            self._by_place = {place: serial for serial, place in self._places.items()}

    def search(self, query: str, limit: int) -> list[Match]:
        """The best matches first: texts that hold the query itself, then its identifiers, then its words.

        Among equals, the one added later wins. Of several that say nearly the same, only the newest is given.
        """
        parsed = Query.parse(query)
        if not parsed.literal or limit <= 0:
            return []
        limit = min(limit, len(self))
        needle = fold(parsed.literal)
        with self._lock:
            ranking = self._rank(self._db, parsed.terms) if self._db else _Ranking({}, {}, {})
            scores = ranking.scores
            named = Counter(serial for name in parsed.names for serial in self._scan(name, scores, limit))
            if parsed.names and len(named) < _MAX_HOLDERS:
                verbatim = set(self._holding(needle, named))  # Whatever holds the query holds its names.
            else:
                verbatim = self._scan(needle, scores, limit)
            if len(parsed.terms) > 1 and not verbatim:
                scores = self._with_neighbours(scores)

            def rough(serial: int) -> tuple[bool, int, float, int]:
                literal = serial in verbatim and (serial in scores or not parsed.is_prose)
                return literal, named.get(serial, 0), scores.get(serial, 0.0), serial

            @cache
            def match(serial: int) -> Match:
                return self._match(self._entries[serial], parsed, ranking.offsets.get(serial), ranking.weights)

            def fine(serial: int) -> tuple[object, ...]:
                literal, names, *rest = rough(serial)
                closeness = _closeness(self._entries[serial], parsed, needle) if serial in verbatim else ()
                # Many texts may name a thing. The best is one that also holds what is asked about it.
                return closeness, literal, names, match(serial).coverage if serial in about else 0, rest

            candidates = sorted(verbatim.union(named, scores), reverse=True)
            shortlist = heapq.nlargest(limit + _SHORTLIST, candidates, key=rough)
            about = {serial for serial in shortlist[: _SHORTLIST // 4] if serial in named}
            groups: list[list[int]] = []
            for serial in sorted(shortlist, key=fine, reverse=True):
                if group := next((each for each in groups if self._repeats(serial, each[0], match)), None):
                    group.append(serial)
                elif len(groups) < limit:
                    groups.append([serial])
            newest_first = (sorted(group, reverse=True) for group in groups)
            return [
                replace(
                    match(newest), earlier=tuple(self._entries[each].id for each in rest if self._entries[each].body)
                )
                for newest, *rest in newest_first
            ]

    def _repeats(self, serial: int, other: int, match: Callable[[int], Match]) -> bool:
        """Two texts that differ in a word may be about two things, unless they answer the very same call."""
        one, two = self._entries[serial], self._entries[other]
        if one.body != two.body or one.text[: one.body] != two.text[: two.body]:
            return False
        if not one.body:
            return one.folded == two.folded
        first, second = match(serial), match(other)
        is_alike = SequenceMatcher(None, first.text.split(), second.text.split()).ratio() >= _ALIKE
        return is_alike and first.coverage == second.coverage

    def _match(self, entry: _Entry, query: Query, offset: int | None, weights: Mapping[str, float]) -> Match:
        call, body = entry.text[: entry.body], entry.text[entry.body :]
        # What the call says is known, so the result is searched for the rest.
        start, end = _span(entry, query, offset, weights, skipped=entry.body)
        text, opening = excerpt(body, start - entry.body, end - entry.body), (0, 0)
        if is_long_call := entry.body > _SHORT_CALL:
            opening = _span(
                replace(entry, text=call, folded=entry.folded[: entry.body]),
                query,
                offset if (offset or 0) < entry.body else 0,
                weights,
                skipped=0,
            )
        if is_in_call := is_long_call and start == end:
            start, text = opening[0], f"{excerpt(call, *opening)}\n[result] {excerpt(body, 0, 0, _SHORT_CALL)}"
        elif call.count("\n") > 1:  # It has arguments.
            text = f"{excerpt(call, *opening, _SHORT_CALL)}\n[result] {text}"
        searched = fold(f"{call[:_SHORT_CALL]} {indexable(text)}")
        held = [term for term in query.terms if term in weights and holds(searched, term)]
        whole = sum(weights.get(term, self._weight(1)) for term in query.terms)
        rare = self._weight(max(_RARE, len(self._entries) // 50))
        return Match(
            id=entry.id,
            text=text,
            verbatim=entry.text[start : min(start + _SHORT_CALL, entry.body - 1 if is_in_call else len(entry.text))],
            is_in_call=is_in_call,
            coverage=sum(map(weights.__getitem__, held)) / whole if whole else 0,
            terms=len(held),
            rare_terms=tuple(term for term in held if weights[term] >= rare),
            is_named=any(name in searched for name in query.names),
        )

    def _write(self, statement: str, serial: int, text: str) -> None:
        if self._db:
            rows = ((serial << _OFFSET_BITS | offset, indexable(passage)) for offset, passage in _passages(text))
            self._db.executemany(statement, rows)

    def _commit(self) -> None:
        if self._db:
            self._db.commit()

    def _holding(self, needle: str, serials: Iterable[int]) -> Iterator[int]:
        entries = self._entries
        return (serial for serial in serials if needle in entries[serial].folded)

    def _scan(self, needle: str, ranked: Iterable[int], limit: int) -> set[int]:
        """The texts that hold `needle`. Where there are very many, the newest and those that have a rank."""
        most = max(limit, _MAX_HOLDERS)
        found = set(islice(self._holding(needle, reversed(self._entries)), most))
        return found if len(found) < most else found.union(self._holding(needle, ranked))

    def _with_neighbours(self, scores: Mapping[int, float]) -> dict[int, float]:
        """An answer often shares no word with a question that the message before it matches."""
        shared = dict(scores)
        for serial, score in scores.items():
            for distance, share in _NEIGHBOURS.items() if serial in self._places else ():
                if (other := self._by_place.get(self._places[serial] + distance, -1)) in self._entries:
                    shared[other] = shared.get(other, 0.0) + share * score
        return shared

    def _weight(self, frequency: int) -> float:
        return math.log(1 + len(self._entries) / frequency)

    def _rank(self, db: sqlite3.Connection, terms: Iterable[str]) -> _Ranking:
        counting = "SELECT count(*) FROM (SELECT 1 FROM passages WHERE passages MATCH ? LIMIT ?)"
        counted = ((db.execute(counting, (_any_of([term]), _MAX_RANKED)).fetchone()[0], term) for term in terms)
        frequencies = {term: frequency for frequency, term in sorted(counted) if frequency}

        # The rarest terms choose the passages to score. Commoner ones only help to order them.
        rare: list[str] = []
        common: list[str] = []
        total = 0
        for term, frequency in frequencies.items():
            total += frequency
            (rare if total <= _MAX_RANKED else common).append(term)
        scores: dict[int, float] = {}
        offsets: dict[int, int] = {}
        if rare:
            match = _any_of(rare)
            if common:
                match = f"({match}) AND ({_any_of(rare + common[:_MAX_COMMON_TERMS])})"
            scoring = "SELECT rowid, -bm25(passages) FROM passages WHERE passages MATCH ? ORDER BY rowid DESC LIMIT ?"
            for row, score in db.execute(scoring, (match, _MAX_RANKED)):
                serial, offset = divmod(row, 1 << _OFFSET_BITS)
                if score >= scores.get(serial, 0.0):
                    scores[serial], offsets[serial] = score, offset
        return _Ranking({term: self._weight(frequency) for term, frequency in frequencies.items()}, scores, offsets)


@cache
def _say_unranked() -> None:
    logging.getLogger("elbowroom").warning(
        "This Python's SQLite lacks FTS5, so recall finds only exact phrases and identifiers. Use a build that has it."
    )


def _passages(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while start < len(text):
        end = following = start + _PASSAGE_SIZE
        if end < len(text):
            gap = max(text.rfind(space, end - _PASSAGE_SIZE // 4, end) for space in " \n。")
            # With no gap to cut at, the passages overlap, so that the word on the cut is whole in one of them.
            end, following = (gap, gap) if gap >= 0 else (end, end - 50)
        yield start, text[start:end]
        start = following


def _any_of(terms: Iterable[str]) -> str:
    """Terms hold only letters, marks and digits, so in quotes none can be read as FTS5 syntax."""
    return " OR ".join(f'"{term}"' for term in terms)


def _closeness(entry: _Entry, query: Query, needle: str) -> tuple[bool, ...]:
    """How exactly a text holds the query. It sorts above `()`, which is for no match worth the name."""
    _, whole = locate(needle, entry.folded)
    if query.is_prose:
        return (True,) if whole else ()
    return query.literal in entry.text, whole


def _span(
    entry: _Entry, query: Query, offset: int | None, weights: Mapping[str, float], skipped: int
) -> tuple[int, int]:
    """The stretch of a text that its excerpt must show, past the first `skipped` characters."""
    shown = entry.folded[:skipped]
    literals = [
        (fold(query.literal), entry.folded),
        *((name, entry.folded) for name in query.names if name not in shown),
    ]
    if not query.is_prose:
        literals.insert(0, (query.literal, entry.text))
    for literal, text in literals:
        start, whole = locate(literal, text, skipped)
        if start >= 0 and (whole or offset is None or not query.is_prose):
            return start, start + len(literal)
    if skipped:
        weights = {term: weight for term, weight in weights.items() if not holds(shown, term)}
        # The passage that matched best may have done so only by the call.
        found = (
            place
            for term in sorted(weights, key=weights.__getitem__, reverse=True)
            if (place := entry.folded.find(root(term), skipped)) >= 0
        )
        offset = offset if offset and offset >= skipped else max(skipped, next(found, 0) - _PASSAGE_SIZE // 4)
    offset = offset or 0
    start, end = densest(entry.folded[offset : offset + _PASSAGE_SIZE], weights)
    return (offset + start, offset + end) if end or not skipped else (skipped, skipped)
