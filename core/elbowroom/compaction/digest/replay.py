"""Builds a digest again, after an undo, an edit or a redaction.

Each digest is built on the one before. So that this need not start from the first message, a state whose history stays
whole keeps two earlier digests as checkpoints. They only save time: without them the result is the same.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from elbowroom.compaction.digest.builder import DigestBuilder
from elbowroom.history.compaction_state import CompactionState, Digest, Record, boundary
from elbowroom.history.entries import Entry
from elbowroom.history.reader import Reader

_SPACING = 4
"""Compactions from one checkpoint to the next. So many digests at most are built again, for so many undos at least."""


def with_checkpoint(state: CompactionState, before: CompactionState) -> CompactionState:
    """The state after a compaction, which keeps the digest from `before` it if a checkpoint is due."""
    if len(before.records) % _SPACING or not before.digest.seal:
        return state
    newest = list(state.checkpoints.items())[-1:]
    # The next digest is built on the contents, and never on the text.
    return replace(state, checkpoints=dict([*newest, (before.epoch, replace(before.digest, text=""))]))


def replay(
    state: CompactionState, entries: Sequence[Entry], places: Mapping[str, int], reader: Reader[Any]
) -> CompactionState:
    """The state with the digest that its records make of this whole history, and the checkpoints that still hold."""
    records = [record for record in state.records if boundary(record.cut, places) is not None]
    digest, cut, done, checkpoints = Digest(), None, 0, {}
    for count, record in enumerate(records[:-1], 1):
        checkpoint = state.checkpoints.get(record.report.id)
        if checkpoint and _is_unedited(checkpoint, record, entries, places):
            checkpoints[record.report.id] = checkpoint
            digest, cut, done = checkpoint, record.cut, count
    builder = DigestBuilder(entries, places, reader)
    for record in records[done:]:
        digest, cut = builder.compose(digest, cut, record), record.cut
    return replace(state, digest=digest, checkpoints=checkpoints)


def _is_unedited(digest: Digest, record: Record, entries: Sequence[Entry], places: Mapping[str, int]) -> bool:
    """Whether the messages before the record's cut are still those from which its digest was built."""
    start = boundary(record.cut, places)
    return bool(start and entries[start - 1].chain == digest.seal)
