"""What one room keeps for all its conversations: a cache for each, and the state that no framework keeps."""

from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any

from elbowroom.history.entries import fingerprint
from elbowroom.keeping.cache import ConversationCache
from elbowroom.keeping.keys import Key
from elbowroom.keeping.side_calls import WithSideCalls
from elbowroom.keeping.stores import Adopting, ByPrefix, ByteStore, InProcess, InStore, StateStore
from elbowroom.util.lru import LruCache
from elbowroom.util.run_mode import RunMode

MOST_STATES = 10_000
"""Conversations whose state is kept in the process."""

_MOST_CACHES = 1_000
_MOST_BYTES = 128_000_000
_IDLE_SECONDS = 900


class Keeper:
    def __init__(self, byte_store: ByteStore | None, on_outage: Callable[[], None]) -> None:
        """`on_outage` is called when a store fails during a model call, which goes on without it."""
        self._byte_store, self._on_outage = byte_store, on_outage
        self._states: LruCache[Any] = LruCache(MOST_STATES)
        self._caches: LruCache[ConversationCache] = LruCache(
            _MOST_CACHES, _MOST_BYTES, _IDLE_SECONDS, attrgetter("size")
        )

    def cache(self, key: Key) -> ConversationCache:
        """Conversations with no id that open alike share one. That costs time, but shows neither the other's text."""
        name = f"{key.path}#{fingerprint(key.opening)}" if key.conversation_id is None else key.path
        tracked_id = None if key.is_passing else key.conversation_id  # A turn may outlive a subagent that is cancelled.
        return self._caches.obtain(name, lambda: ConversationCache(tracked_id))

    def lasts(self, key: Key, spare: ByteStore | None) -> bool:
        """Whether another process would find the conversation's state. `spare` is used if the room has no store."""
        return key.conversation_id is not None and not key.is_passing and self._bytes(spare) is not None

    def has_in_process(self, key: Key) -> bool:
        return self._states.get(key.path) is not None

    def store(
        self, key: Key, spare: ByteStore | None, mode: RunMode, in_call: bool, is_remote: bool = False
    ) -> StateStore:
        """The place for a conversation's state, for the length of one call or one method of the handle."""
        if key.conversation_id is None:
            return ByPrefix(self._states, key.path, in_call)
        store: StateStore = InProcess(self._states, key.path)
        if (byte_store := self._bytes(spare)) is not None and not key.is_passing:
            on_outage = self._on_outage if in_call else None
            store = InStore(byte_store, key.path, self.cache(key).copies["store"], mode, on_outage)
            store = Adopting(store, self._states, key.path) if self.has_in_process(key) else store
        # Where the server holds the history, no call repeats another's messages, and a side call cannot be told.
        return WithSideCalls(store, ByPrefix(self._states, key.path, in_call)) if in_call and not is_remote else store

    def forget_relatives(self, key: Key) -> None:
        """Drop all that may quote a conversation, but for its own state and cache: its subagents' and side calls'."""
        if key.conversation_id is None:  # Then nothing can be told from other people's.
            return
        root = Key(key.conversation_id).path

        def is_relative(name: Hashable) -> bool:
            path = name[0] if isinstance(name, tuple) else name
            return name != key.path and f"{path}/".startswith(f"{root}/")

        self._states.discard(is_relative)
        for cache in self._caches.discard(is_relative):
            cache.clear()  # This stops a summary that is being written ahead.

    def _bytes(self, spare: ByteStore | None) -> ByteStore | None:
        return spare if self._byte_store is None else self._byte_store
