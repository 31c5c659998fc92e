"""Elbowroom's state as two keys of a graph's own, which its checkpoints store."""

from collections.abc import Mapping
from typing import Any

from elbowroom.integration import GAUGE, MEMORY, History, State, StateCopy, StateStore, changes

CHECKPOINT = "checkpoint"
"""The name of a conversation's copy of what its checkpoint holds."""


def read_values(values: Mapping[str, Any], copy: StateCopy) -> tuple[State, State]:
    """The state that is stored, and the one to go on from."""
    return copy.read(values.get(MEMORY), values.get(GAUGE), f"the checkpoint, under {MEMORY} and {GAUGE}")


class InGraphState:
    """For a model call in a checkpointed graph, which writes the state with the reply, or not at all."""

    def __init__(self, values: Mapping[str, Any], copy: StateCopy, spare: StateStore | None = None) -> None:
        """`spare` is for a graph whose own state may start empty at each turn, as a subgraph's does."""
        self._copy, self._spare = copy, spare
        self._stored, self._state = read_values(values, copy)
        self._is_new = GAUGE not in values

    async def load(self, history: History) -> State:
        spare = await self._spare.load(history) if self._spare else None
        if spare and self._is_new:
            self._state, self._is_new = spare, False
        return self._state

    async def save(self, state: State, before: State) -> None:
        # With what it is newer than, since another branch of the graph may have been read meanwhile.
        self._copy.stored, self._copy.unsaved = self._stored, state
        self._state, self._is_new = state, False
        if self._spare:
            await self._spare.save(state, before)

    def update(self) -> dict[str, str]:
        """What to write now that the call has succeeded."""
        self._copy.stored, self._copy.unsaved = self._state, None
        return changes(self._state, self._stored)
