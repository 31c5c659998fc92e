"""The searchable copy of what has left one conversation's window."""

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from elbowroom.search import Index

T = TypeVar("T")

Catalogue = Mapping[str, tuple[int, Callable[[], str]]]
"""For each id, a fingerprint and a way to get the text."""


class Library:
    def __init__(self) -> None:
        self._index: Index | None = None
        self._marks: dict[str, int] = {}
        self._edition: object = None
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return self._index.size if self._index else 0

    def consult(
        self, question: "Callable[[Index], T]", edition: object, catalogue: Catalogue | None = None
    ) -> T | None:
        """Put a question to one edition of the archive. None if that takes its catalogue, and none was given.

        Stocking and asking are one step, so two histories that share a library never see each other's text.
        """
        from elbowroom.search import Index  # Here, so that SQLite is loaded only by those who recall.

        with self._lock:
            if self._index is None:
                self._index = Index()
            if edition != self._edition:
                if catalogue is None:
                    return None
                self._edition = None
                marks = {id: mark for id, (mark, _) in catalogue.items()}
                self._index.discard([id for id, mark in self._marks.items() if marks.get(id) != mark])
                self._marks = marks
                new = [(id, text) for id, (_, text) in catalogue.items() if id not in self._index]
                self._index.add((id, text()) for id, text in new)
                self._edition = edition
            return question(self._index)
