"""One conversation, for the length of one model call, one tool call or one method of the handle.

It joins what the integration's `Turn` says with what the room keeps, so the rest of the core need not know which is
which.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar

from elbowroom.errors import ElbowroomError
from elbowroom.history.compaction_state import CompactionState, Digest
from elbowroom.history.entries import N
from elbowroom.history.reader import Format, History
from elbowroom.history.state import State
from elbowroom.keeping.cache import ConversationCache
from elbowroom.keeping.keeper import Keeper
from elbowroom.keeping.side_calls import WithSideCalls
from elbowroom.keeping.stores import ByPrefix, StateStore
from elbowroom.turn import Change, ConversationData, Turn
from elbowroom.util.run_mode import RunMode
from elbowroom.visibility.sight import Sight, last_called

T = TypeVar("T")

ReadTurn = Callable[[RunMode], Awaitable[Turn[N]]]
"""Finds a conversation as it now stands. It waits only through the mode that it is given."""


class Host(Generic[N]):
    turn: Turn[N]
    cache: ConversationCache
    """Where the turn has to be read, these two are there once `read` has been called."""

    def __init__(self, keeper: Keeper, mode: RunMode, source: Turn[N] | ReadTurn[N], in_call: bool = False) -> None:
        self.mode, self.in_call = mode, in_call
        self._keeper, self._source = keeper, source
        self._kept_by_room: StateStore | None = None
        self._sight: Sight[N] | None = None
        if isinstance(source, Turn):
            self._take(source)

    @property
    def format(self) -> Format[N]:
        return self.turn.format

    @property
    def is_busy(self) -> bool:
        """Whether a turn is under way that this is no part of."""
        if self.in_call:
            return False
        turn = self.turn
        is_open = turn.open_turn is not None and turn.open_turn.is_alive(turn.key.conversation_id)
        return turn.is_busy or self.cache.in_turn or is_open

    @property
    def is_aside(self) -> bool:
        return isinstance(self._kept_by_room, WithSideCalls) and self._kept_by_room.is_aside

    def busy_error(self, action: str) -> ElbowroomError:
        advice = self.turn.open_turn.advice if self.turn.open_turn else ""
        return ElbowroomError(
            f"Cannot {action} while a turn is under way or waiting for approval. Try again when it has ended.{advice}"
        )

    @property
    def not_kept_warning(self) -> str | None:
        return None if self._keeper.lasts(self.turn.key, self.turn.byte_store) else self.turn.not_kept_warning

    async def compute(self, function: Callable[..., T], *arguments: Any) -> T:
        """Do work that only takes CPU time. A loop that ends with the turn is not worth a thread to keep free."""
        if self.turn.summarizing.has_brief_loop:
            return function(*arguments)
        return await self.mode.work(function, *arguments)

    async def peek_state(self) -> State:
        """The state as far as it can be found without reading the messages again."""
        state = await self._store.load(self.cache.last_history)
        self._kept_by_room = None  # It may have filed the state under the messages as they were.
        return state

    async def read(self) -> ConversationData[N]:
        if not isinstance(self._source, Turn):
            self._take(await self._source(self.mode))
        turn = self.turn
        messages, history = await self.compute(self._read_messages, turn.messages)
        state = await self._store.load(history)
        if not self.in_call and turn.stored and not last_called(history, state):  # Another worker has called since.
            self.turn = turn = replace(turn, messages=turn.stored, stored=None)
            messages, history = await self.mode.work(self._read_messages, turn.messages)
            state = await self._store.load(history)
        self._sight = self._sight_of(history, state)
        fields: dict[str, Any] = {**vars(turn), "messages": messages}
        return ConversationData(**fields, state=state, history=history, sight=self._sight)

    async def save(self, state: State, before: State) -> None:
        if self.is_busy and not self.turn.can_save_while_busy:
            raise self.busy_error("change pins or notes")
        await self._store.save(self._with_evidence(state), before)

    async def rearrange(self, state: State, before: State, window: Sequence[N]) -> bool:
        """Store a state in which other messages are in the window. False if the history is no longer the same."""
        if (archive := self.turn.archive) is None:
            await self.save(state, before)
            return True
        if (sight := self._sight) is None:
            return await archive.rearrange(state, before, window, lambda native: native)
        await self.mode.work(sight.note_returns, window)
        return await archive.rearrange(self._with_evidence(state), before, window, sight.as_shown)

    async def originals(self, compaction: CompactionState, must_be_whole: bool) -> Sequence[N]:
        """The conversation in order. A part that cannot be read is left out, or is an error if it must be whole."""
        archive = self.turn.archive
        return await archive.originals(compaction, must_be_whole) if archive else self.turn.messages

    async def with_all_records(self, compaction: CompactionState, must_be_whole: bool) -> CompactionState:
        archive = self.turn.archive
        return await archive.with_all_records(compaction, must_be_whole) if archive else compaction

    async def previous_window(self, compaction: CompactionState) -> tuple[Digest, Sequence[N]] | None:
        return await self.turn.archive.previous_window(compaction) if self.turn.archive else None

    async def replace_originals(self, change: Change[N], state: State, before: State) -> bool:
        """Change every copy of every message and store the state, or do neither. False if the history has moved on."""
        if (replace_messages := self.turn.replace_messages) is None:
            raise ElbowroomError(
                "These messages cannot be changed from here. Give the handle their list, or edit them where they are "
                "stored."
            )
        commit = partial(replace_messages, change, state)
        pending = commit() if self.turn.store else self._with_state_apart(commit, change, state, before)
        return await (pending if self.mode.is_sync else asyncio.shield(pending))

    def forget_text(self) -> None:
        """Drop all that the process holds of the conversation's words."""
        self._keeper.forget_relatives(self.turn.key)
        self.cache.clear()

    async def _with_state_apart(
        self, replace_messages: Callable[[], Awaitable[bool]], change: Change[N], state: State, before: State
    ) -> bool:
        store, is_done = self._store, False
        if isinstance(store, ByPrefix):  # It cannot fail, and it files the state under the messages.
            _, history = await self.mode.work(lambda: self._read_messages(list(map(change, self.turn.messages))))
            if is_done := await replace_messages():
                store.refile(history)
                await store.save(state, before)
            return is_done
        await store.save(state, before)
        try:
            return (is_done := await replace_messages())
        finally:
            if not is_done:
                await store.save(before, state)

    def _take(self, turn: Turn[N]) -> None:
        self.turn, self.cache = turn, self._keeper.cache(turn.key)

    @property
    def _store(self) -> StateStore:
        if self.turn.store is not None:
            return self.turn.store
        if self._kept_by_room is None:
            turn = self.turn
            self._kept_by_room = self._keeper.store(turn.key, turn.byte_store, self.mode, self.in_call, turn.is_remote)
        return self._kept_by_room

    def _read_messages(self, messages: Sequence[N]) -> tuple[Sequence[N], History]:
        """After a resume this reads the whole history, which must not hold up an event loop."""
        turn, cache = self.turn, self.cache
        if not self.in_call:
            messages = cache.witness.as_last_given(messages, turn.format)
        is_as_stored = self.in_call and turn.stored is None
        may_skip, cache.may_skip = is_as_stored and cache.may_skip, is_as_stored
        history = cache.reader(turn.format, turn.model).history(messages, may_skip)
        if self.in_call:
            cache.witness.expect(turn.filters)
            cache.witness.note_arrival(turn.stored, messages, history.entries, turn.format)
        return messages, history

    def _sight_of(self, history: History, state: State) -> Sight[N] | None:
        turn, witness = self.turn, self.cache.witness
        # Only a call can count the filters, unless the framework's live agent is at hand, as it is with an archive.
        knows_filters = self.in_call or turn.archive is not None
        if not knows_filters or state.usage.seen.filters == turn.filters:
            witness.load(state.usage.seen)
        if knows_filters:
            witness.expect(turn.filters)
        sight = Sight(witness, turn.format, turn.filters, history, state, self.in_call, self._archived())
        is_past_filters = turn.filters.before == 0 or (self.in_call and turn.archive is None)
        return None if turn.watch_only_reason or (is_past_filters and not sight.is_filtered_after) else sight

    def _archived(self) -> Callable[[N], N | None] | None:
        turn, live = self.turn, set[str | None]()
        if (archive := turn.archive) is None:
            return None

        def as_shown(native: N) -> N | None:
            if not live:
                live.update(map(turn.format.name, (*turn.messages, *(turn.stored or ()))))
            return None if turn.format.name(native) in live else archive.as_shown(native)

        return as_shown

    def _with_evidence(self, state: State) -> State:
        seen = self.cache.witness.seen
        return state if seen == state.usage.seen else State(state.compaction, replace(state.usage, seen=seen))
