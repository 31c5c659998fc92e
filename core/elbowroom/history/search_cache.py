"""The search index of one conversation, kept in step with what has left its window."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from elbowroom.messages.parts import ToolCall

if TYPE_CHECKING:
    from elbowroom.history.search import Index

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Origin:
    """Where an item comes from."""

    id: str
    """That of its message or summary."""
    source: str
    """Who wrote it, or the tool that returned it."""
    time: float | None = None
    tokens: int = 0
    """Those of its message, or of the message that called for it if that has more."""
    is_whole: bool = True
    """Whether its text is all that its message holds."""
    is_from_tool: bool = False
    call: ToolCall | None = None
    caller: str = ""
    """For a tool's result: its call, and the id of the message that made it."""


@dataclass(frozen=True, slots=True)
class Item:
    mark: int
    """A fingerprint of the text."""
    text: Callable[[], tuple[str, str]]
    """Gives the call, if it is a tool's result, and its own text."""
    origin: Origin
    place: int | None = None
    """Where it stands in the conversation, if it is a message."""


Catalogue = Mapping[str, Item]
Origins = Mapping[str, Origin]


class SearchCache:
    """The searchable copy of what has left the window."""

    def __init__(self) -> None:
        self._index: Index | None = None
        self._marks: dict[str, int] = {}
        self._origins: Origins = {}
        self._version: object = None
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return self._index.size if self._index else 0

    def query(
        self, question: "Callable[[Index, Origins], T]", version: object, catalogue: Catalogue | None = None
    ) -> T | None:
        """Put a question to one version of the archive. None if that takes its catalogue, and none was given.

        Indexing and asking are one step, so two histories that share a cache never see each other's text.
        """
        from elbowroom.history.search import Index  # Here, so that SQLite is loaded only by those who recall.

        with self._lock:
            if self._index is None:
                self._index = Index()
            if version != self._version:
                if catalogue is None:
                    return None
                self._version = None
                marks = {id: item.mark for id, item in catalogue.items()}
                self._index.discard([id for id, mark in self._marks.items() if marks.get(id) != mark])
                self._marks, self._origins = marks, {id: item.origin for id, item in catalogue.items()}
                new = {id: item.text() for id, item in catalogue.items() if id not in self._index}
                self._index.add(
                    ((id, text) for id, (_, text) in new.items()), calls={id: call for id, (call, _) in new.items()}
                )
                self._index.arrange({id: item.place for id, item in catalogue.items() if item.place is not None})
                self._version = version
            return question(self._index, self._origins)
