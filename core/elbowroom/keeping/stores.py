"""The places where a conversation's state is kept between calls, if its framework does not keep it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Protocol

from elbowroom.errors import storage_error
from elbowroom.history.notes import put
from elbowroom.history.reader import History
from elbowroom.history.state import GAUGE, MEMORY, State, StateCopy, changes
from elbowroom.util.lru import LruCache
from elbowroom.util.run_mode import RunMode


class StateStore(Protocol):
    """Loads and saves the two documents of one conversation."""

    async def load(self, history: History) -> State: ...

    async def save(self, state: State, before: State) -> None:
        """Store whichever documents have changed.

        If storage fails, it raises. During a model call it first keeps the new state in the process, so that the
        agent can go on. At any other time it leaves the old one.
        """


class ByteStore(Protocol):
    """Bytes by key. Its methods may block."""

    def mget(self, keys: Sequence[str], /) -> list[bytes | None]: ...

    def mset(self, pairs: Sequence[tuple[str, bytes]], /) -> None: ...


class InProcess:
    """For a conversation with an id, where there is no store."""

    def __init__(self, states: LruCache[Any], key: str) -> None:
        self._states, self.key, self._loaded = states, key, State()

    async def load(self, history: History) -> State:
        self._loaded = self._states.get(self.key) or State()
        return self._loaded

    async def save(self, state: State, before: State) -> None:
        # A pin that was made during a call must outlast the call's own save.
        compaction = (
            (self._states.get(self.key) or state).compaction
            if state.compaction is self._loaded.compaction
            else state.compaction
        )
        self._states.put(self.key, State(compaction, state.usage))
        self._loaded = state


class Adopting:
    """For a lasting store that a conversation gets only after something was kept for it in the process.

    That happens where a handle is used before the first call has shown which store the framework has.
    """

    def __init__(self, store: StateStore, states: LruCache[Any], key: str) -> None:
        self._store, self._states, self._key = store, states, key

    async def load(self, history: History) -> State:
        stored: State = await self._store.load(history)
        if (early := self._states.get(self._key)) is None or stored == State():
            return early or stored
        notes = reduce(put, early.compaction.notes, stored.compaction.notes)
        pins = tuple(dict.fromkeys((*stored.compaction.pins, *early.compaction.pins)))
        return State(replace(stored.compaction, notes=notes, pins=pins), stored.usage)

    async def save(self, state: State, before: State) -> None:
        await self._store.save(state, before)
        self._states.pop(self._key)


class ByPrefix:
    """For a conversation with no id. State is filed under the history that it was made from.

    A history therefore finds only what was learnt from its own beginning, and never another conversation's.
    """

    def __init__(self, states: LruCache[Any], scope: object, in_call: bool) -> None:
        self._states, self._scope, self._in_call = states, scope, in_call
        self._state: State | None = None
        self.key: object = None
        self._ancestors: tuple[object, ...] = ()

    async def load(self, history: History) -> State:
        if self._state is None:
            self._state, entries = State(), history.entries
            self.key = self._key_of(history)
            for entry in reversed(entries):
                key = (self._scope, entry.chain)
                found = self._states.get(key)
                # A call that repeats another may be someone else's, who is owed the same warnings.
                if found and (
                    key != self.key or found[0].compaction.records or found[0].compaction.pins or not self._in_call
                ):
                    self._state, ancestors = found
                    self._ancestors = ancestors if key == self.key else (key, *ancestors)
                    break
        return self._state

    async def save(self, state: State, before: State) -> None:
        self._state = state
        # The last two are kept, for a reply that is regenerated or a message that is edited.
        self._states.put(self.key, (state, self._ancestors[:2]))
        for key in self._ancestors[2:]:
            self._states.pop(key)

    def refile(self, history: History) -> None:
        """Forget what was filed for the history as it was loaded. The next state is filed under this one."""
        for key in (self.key, *self._ancestors):
            self._states.pop(key)
        self.key, self._ancestors = self._key_of(history), ()

    def _key_of(self, history: History) -> object:
        return self._scope, history.entries[-1].chain if history.entries else None


class InStore:
    """For a conversation with an id, in a store of bytes that any worker can reach."""

    def __init__(
        self,
        store: ByteStore,
        key: str,
        copy: StateCopy,
        mode: RunMode,
        on_outage: Callable[[], None] | None,
    ) -> None:
        """With `on_outage`, which is for model calls, a store that fails does not stop the agent."""
        self._store, self._copy, self._mode, self._on_outage = store, copy, mode, on_outage
        self._prefix = f"elbowroom/{key}/"
        self._stored: State | None = None

    async def load(self, history: History) -> State:
        try:
            compaction, usage = await self._mode.work(self._store.mget, [self._name(MEMORY), self._name(GAUGE)])
        except Exception as error:
            if self._on_outage is None:
                raise storage_error(error) from error
            self._on_outage()
            self._stored = None
            return self._copy.unsaved or self._copy.stored
        self._stored, state = self._copy.read(compaction, usage, f"the store, under {self._prefix}")
        return state

    async def save(self, state: State, before: State) -> None:
        if self._on_outage:
            self._copy.unsaved = state
        if self._stored is None:
            return  # What could not be read must not be overwritten.
        await self._mode.work(self._write, changes(state, self._stored))
        self._stored = self._copy.stored = state
        self._copy.unsaved = None

    def _write(self, documents: Mapping[str, str]) -> None:
        """A store's batch is not atomic. The compaction state is the commit, and usage that lags is put right."""
        for key, text in documents.items():
            try:
                self._store.mset([(self._name(key), text.encode())])
            except Exception:
                if key == MEMORY or self._on_outage or MEMORY not in documents:
                    raise

    def _name(self, key: str) -> str:
        return f"{self._prefix}{key.removeprefix('elbowroom_')}.json"
