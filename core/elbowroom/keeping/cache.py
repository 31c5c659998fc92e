"""What the process keeps at hand for a conversation. All of it can be rebuilt from what the framework stores."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from elbowroom.history.entries import N
from elbowroom.history.reader import Format, History, Reader
from elbowroom.history.search_cache import SearchCache
from elbowroom.history.state import StateCopy
from elbowroom.keeping.activity import track_call
from elbowroom.providers.counting.counter import counter_for
from elbowroom.providers.models import Model
from elbowroom.visibility.witness import Witness


class ConversationCache:
    def __init__(self, tracked_id: str | None = None) -> None:
        """`tracked_id` is the id under which the whole process is told of the conversation's calls."""
        self._tracked_id = tracked_id
        self.search = SearchCache()
        self.compacting = threading.Lock()
        self._readers: tuple[Reader[Any], ...] = ()
        self.last_request: Any = None
        """Kept for `call/last_request`, which goes on from it after an internal error."""
        self.ahead: Any = None
        """Kept for `call/ahead`: the summary that is being written ahead, if any."""
        self.witness: Witness[Any] = Witness()
        self.copies: defaultdict[str, StateCopy] = defaultdict(StateCopy)
        """The state as it was last read, by the kind of place that it was read from."""
        self.may_skip = False
        """Whether the reader last had the messages as a call has them, so that the next need not look at them all."""
        self.last_call: Any = None
        """For the integration: what it wants to know of the last call, between calls."""
        self._turns: set[object] = set()

    def reader(self, format: Format[N], model: Model) -> Reader[N]:
        counter, known = counter_for(model.id), self._readers
        fitting = (each for each in known if each.format == format and each.counter.name == counter.name)
        reader = next(fitting, None) or Reader(format, counter)
        # Two are kept, since calls alternate between two models for as long as a fallback is in use.
        self._readers = (reader, *(each for each in known if each is not reader))[:2]
        return reader

    @property
    def last_history(self) -> History:
        """The messages as they were last read, for whichever model."""
        return self._readers[0].last if self._readers else History()

    def clear(self) -> None:
        """Forget all that holds the conversation's text."""
        if self.ahead:
            self.ahead.forget()
        self.search, self._readers, self.last_request = SearchCache(), (), None
        self.witness, self.copies, self.last_call = Witness(), defaultdict(StateCopy), None

    @contextmanager
    def turn(self, run: object) -> Iterator[None]:
        """Marks the conversation as busy, for frameworks that cannot say so themselves."""
        self._turns.add(token := object())
        try:
            with nullcontext() if self._tracked_id is None else track_call(self._tracked_id, run):
                yield
        finally:
            self._turns.discard(token)

    @property
    def in_turn(self) -> bool:
        return bool(self._turns)

    @property
    def size(self) -> int:
        return self.search.size + sum(reader.last.size for reader in self._readers)
