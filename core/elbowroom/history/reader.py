"""Reads a framework's messages into entries, each of them once."""

import threading
from collections import Counter as Tally
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol

from elbowroom.history.entries import Entry, N, fingerprint, places_of, short_id, wire_size
from elbowroom.messages.edits import Edit
from elbowroom.messages.parts import Message, Role, Text, Tool, to_json
from elbowroom.providers.counting.counter import Counter
from elbowroom.util.prefixes import ListPrefix, PlacesPrefix

_SHORT = 500
"""Up to this many unsent messages are all checked on every call."""
_SWEEP = 32
_CHAIN_PRIME = 1_099_511_628_211
_CHAIN_MASK = 2**63 - 1


class Format(Protocol[N]):
    """Reads, edits and writes one framework's messages."""

    @property
    def keeps_names(self) -> bool:
        """Whether a message has the same name on every call. If not, or if it has none, it is known by its content."""

    def name(self, native: N) -> str | None:
        """The framework's id for it."""

    def shapes(self, natives: Sequence[N]) -> list[object]:
        """For each, a value that differs whenever the message does. It is asked for far more often than the rest."""

    def read(self, native: N) -> Message: ...

    def is_pinned(self, native: N) -> bool: ...

    def edit(self, native: N, edit: Edit) -> N:
        """An edited copy."""

    def write(self, message: Message, id: str) -> N:
        """A message of Elbowroom's own, which holds either text or tool results."""

    def dump(self, native: N) -> Any:
        """The whole message as JSON data."""

    def with_fields(self, native: N, change: Callable[[Any], Any]) -> N:
        """The message with its fields changed. `change` takes a mapping, and returns it to change nothing."""

    def message(self, given: Any) -> Any:
        """The framework's message for any form of one that it accepts."""


@dataclass(frozen=True, slots=True)
class SystemAndTools:
    """All of a request that is not a message."""

    system_tokens: int
    tool_tokens: int
    mark: int
    size: int

    @property
    def tokens(self) -> int:
        return self.system_tokens + self.tool_tokens


@dataclass(frozen=True, slots=True)
class History:
    """Never changed once it is read, so that threads can share it."""

    entries: Sequence[Entry] = ()
    places: Mapping[str, int] = field(default_factory=dict)
    size: int = 0
    """About how many bytes its messages take."""


@dataclass(slots=True)
class _Log:
    """The messages read so far. It is only added to, so each `History` can be a prefix of it."""

    entries: list[Entry] = field(default_factory=list)
    shapes: list[object] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)
    repeats: dict[str, int] = field(default_factory=dict)
    """How often each key occurs."""
    size: int = 0

    def up_to(self, length: int) -> "_Log":
        entries, keys = self.entries[:length], self.keys[:length]
        size = sum(entry.size for entry in entries)
        return _Log(entries, self.shapes[:length], keys, places_of(entries), dict(Tally(keys)), size)

    def add(self, key: str, shape: object, entry: Entry, is_pinned: bool) -> None:
        """Append an entry that nothing else holds yet, and set the fields that depend on its place."""
        index, repeats = len(self.entries), self.repeats.get(key, 0)
        entry.id, entry.index, entry.is_pinned = short_id(f"{key}/{repeats}" if repeats else key), index, is_pinned
        entry.chain = ((self.entries[-1].chain if index else 0) * _CHAIN_PRIME + entry.mark) & _CHAIN_MASK
        self.entries.append(entry)
        self.shapes.append(shape)
        self.keys.append(key)
        self.places[entry.id], self.repeats[key] = index, repeats + 1
        self.size += entry.size


@dataclass(frozen=True, slots=True)
class Unsent:
    """The opening messages of a history, which a request leaves out."""

    length: int = 0
    quoted: tuple[int, ...] = ()
    """The places of those that it holds or draws on all the same."""
    key: object = None
    """What this was worked out from."""


class Reader(Generic[N]):
    """Remembers the last history that it read, so that the work of a call follows what is new in it."""

    def __init__(self, format: Format[N], counter: Counter) -> None:
        self.format = format
        self.counter = counter
        self.last = History()
        self.last_view: Any = None
        """Kept for `view.build`, which goes on from it."""
        self.unsent = Unsent()
        self._log, self._swept, self._lock = _Log(), 0, threading.Lock()
        self._head: tuple[object, SystemAndTools] | None = None
        self._derived: dict[Hashable, Entry] = {}
        self._shared_types: set[type] = set()

    def read(self, natives: Sequence[N]) -> list[Entry]:
        return list(self.history(natives).entries)

    def history(self, natives: Sequence[N], for_request: bool = False) -> History:
        """If it is only `for_request`, an edit that cannot show in one may go unnoticed for some calls."""
        with self._lock:
            last, start = self._log, self._skippable(natives) if for_request else 0
            # Even a copy of a long list is costly, since it touches every item.
            shapes = self.format.shapes(natives[start:] if start else natives)
            same = start + common_length(shapes, last.shapes[start:] if start else last.shapes)
            if same == len(natives) == len(last.entries) == len(self.last.entries):
                return self.last
            moved = {last.keys[i]: (last.shapes[i], last.entries[i]) for i in range(same, len(last.keys))}
            log = self._log = last if same == len(last.entries) else last.up_to(same)
            if same < self.unsent.length:
                self.unsent = Unsent()
            for index in range(same, len(natives)):
                native = natives[index]
                name = self.format.name(native) if self.format.keeps_names else None
                shape, entry = moved.get(name or "", (None, None))
                if entry is None or shape != shapes[index - start]:
                    shape, entry = snapshot(shapes[index - start], self._shared_types), None
                entry = replace(entry) if entry else Entry.of("", self.format.read(native), self.counter)
                log.add(name or f"#{entry.mark}", shape, entry, self.format.is_pinned(native))
            self.last = History(ListPrefix(log.entries), PlacesPrefix(log.places, len(log.entries)), log.size)
            return self.last

    def has_copies(self, natives: Sequence[N], entries: Sequence[Entry]) -> bool:
        """Whether `entries` were read from messages equal to `natives` in every field. Only plain data can tell."""
        with self._lock:
            return entries is self.last.entries and not self._shared_types and natives == self._log.shapes

    def _skippable(self, natives: Sequence[N]) -> int:
        """How many opening messages need no further look. Each call checks another stretch of them, too."""
        unsent, known = self.unsent, self._log.shapes
        if not _SHORT < unsent.length <= min(len(natives), len(known)):
            return 0
        first = self._swept if self._swept < unsent.length else 0
        self._swept = min(first + _SWEEP, unsent.length)
        # The last of them shows whether any were added or removed.
        places = [0, *unsent.quoted, *range(first, self._swept), unsent.length - 1]
        is_same = self.format.shapes(list(map(natives.__getitem__, places))) == list(map(known.__getitem__, places))
        return unsent.length if is_same else 0

    def head(self, system: str, tools: tuple[Tool, ...]) -> SystemAndTools:
        known = self._head
        if known is None or known[0] != (system, tools):
            bare = self.counter.head(system, ())
            written = [system, *(to_json([tool.name, tool.description, tool.schema]) for tool in tools)]
            size = sum(map(wire_size, written))
            head = SystemAndTools(bare, self.counter.head(system, tools) - bare, fingerprint(*written), size)
            known = self._head = ((system, tools), head)
        return known[1]

    def edited(self, entry: Entry, edit: Edit) -> Entry:
        def build() -> Entry:
            message = replace(entry.message, parts=edit.parts(entry.message.parts))
            return replace(Entry.of(entry.id, message, self.counter), index=entry.index, edit=edit)

        return self._derive((entry.mark, entry.index, edit), build)

    def own(self, id: str, message: Message) -> Entry:
        """An entry for a message that Elbowroom adds."""
        return self._derive((id, message), lambda: Entry.of(id, message, self.counter))

    def spoken(self, id: str, role: Role, text: str) -> Entry:
        return self.own(id, Message(role, (Text(text),)))

    def _derive(self, key: Hashable, build: Callable[[], Entry]) -> Entry:
        entry = self._derived.get(key)
        if entry is None:
            if len(self._derived) > 64 + len(self.last.entries):
                self._derived = {}
            entry = self._derived[key] = build()
        return entry


def common_length(new: list[object], old: list[object]) -> int:
    """How many items at the start of two lists are equal."""
    shorter, longer = sorted((new, old), key=len)
    if shorter == longer[: len(shorter)]:
        return len(shorter)
    return next(index for index, item in enumerate(shorter) if item != longer[index])


def snapshot(value: Any, shared: set[type]) -> Any:
    """Copies containers, so that a change made in place is noticed. The types of other objects go in `shared`."""
    if value is None or isinstance(value, (str, bytes, int, float)):
        return value
    if isinstance(value, dict):
        return {key: snapshot(item, shared) for key, item in value.items()}
    if isinstance(value, list):
        return [snapshot(item, shared) for item in value]
    if type(value) is tuple:
        return tuple([item if type(item) is str else snapshot(item, shared) for item in value])
    shared.add(type(value))
    return value
