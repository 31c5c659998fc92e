"""Elbowroom's state as two keys of a graph's own, which its checkpoints store."""

from collections.abc import Mapping, Sequence
from typing import Any

from elbowroom.integration import GAUGE, MEMORY, History, State, StateCopy, StateStore, changes

CHECKPOINT = "checkpoint"
"""The name of a conversation's copy of what its checkpoint holds."""


def read_values(values: Mapping[str, Any], copy: StateCopy) -> tuple[State, State]:
    """The state that is stored, and the one to go on from."""
    memory = values.get(MEMORY)
    is_unwritten = isinstance(memory, PatchedText) and not memory
    return copy.read(None if is_unwritten else memory, values.get(GAUGE), f"the checkpoint, under {MEMORY} and {GAUGE}")


class PatchedText(str):
    """The compaction state in a channel that takes patches, as `DeltaState` has. It is empty until first written."""

    __slots__ = ()


def apply_patches(text: str, writes: Sequence[Any]) -> PatchedText:
    """Each write is a whole text, or puts new `text` in place of the characters from `start` up to `stop`."""
    for write in writes:
        text = write if isinstance(write, str) else text[: write["start"]] + write["text"] + text[write["stop"] :]
    return PatchedText(text)


def as_writes(documents: Mapping[str, str], values: Mapping[str, Any]) -> Mapping[str, Any]:
    """What a node whose state is `values` returns to store these documents.

    The compaction state opens with a record of each compaction so far, and ends with earlier digests and the notes.
    A patch need repeat neither.
    """
    old, new = values.get(MEMORY), documents.get(MEMORY)
    if new is None or not isinstance(old, PatchedText):
        return documents
    head = _count_shared(old, new)
    tail = _count_shared(old[head:][::-1], new[head:][::-1])
    return {**documents, MEMORY: {"start": head, "stop": len(old) - tail, "text": new[head : len(new) - tail]}}


def _count_shared(one: str, other: str) -> int:
    """How many characters the two texts open with alike."""
    differences = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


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
