"""What each of the last few compactions replaced, so that `undo` need not read the whole conversation.

It is a cache. Without it the core builds the digest again from the originals.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

from strands.types.content import Message

from elbowroom.integration import CompactionState, Digest, digest_id
from elbowroom_strands.archive.index import ArchiveIndex, is_segment, name, state_in
from elbowroom_strands.archive.stores import Store

KEYS = tuple(f"undo-{number}" for number in range(8))
_YOUNG = 3
"""Up to this many compactions, reading the whole conversation is as quick."""

logger = logging.getLogger("elbowroom")


async def keep(
    store: Store, before: CompactionState, after: CompactionState, index: ArchiveIndex, live: Sequence[Message]
) -> None:
    """`index` and `live` are as they were `before`."""
    if _count(after) <= _YOUNG or after.records[-2].report.id != before.epoch:
        return
    point = {
        "epoch": after.epoch,
        "digest": CompactionState(digest=before.digest).json,
        "segments": len(index.segments),
        "offset": index.offset,
        "window": {
            "order": list(map(name, live)),
            "messages": [each for each in index.head if name(each) != digest_id(before.epoch)],
        },
    }
    try:
        await store.write(_key(after), point)
    except Exception:
        logger.debug("An undo point could not be stored.", exc_info=True)


async def find(store: Store, state: CompactionState, index: ArchiveIndex) -> tuple[Digest, ArchiveIndex] | None:
    """The digest before the compaction in force, and the index of a conversation that begins with its window."""
    [point] = await store.read([_key(state)])
    if not (point and point.get("epoch") == state.epoch and (earlier := state_in(point.get("digest")))):
        return None
    match point:
        case {"segments": int(count), "offset": int(offset), "window": window} if is_segment(window):
            start = max(index.start, min(offset, index.offset))
            return earlier.digest, replace(index, start=start, segments=[window, *index.segments[count:]])
    return None


def _key(state: CompactionState) -> str:
    return KEYS[_count(state) % len(KEYS)]


def _count(state: CompactionState) -> int:
    return state.filed + len(state.records)
