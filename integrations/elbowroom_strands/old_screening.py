"""Reads `screening`, the record of what the model was shown that release 0.2.0 stored beside the state."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import replace

from strands.types.content import ContentBlock, Message

from elbowroom.integration import Filters, History, State, seen_through

_DIGITS = 8
"""The length of each fingerprint. They were stored end to end, one for each block that reached the model."""


def with_screening(state: State, screening: object, messages: Sequence[Message], history: History) -> State:
    """The state with that record as its evidence. `history` is the core's reading of the messages."""
    match screening:
        case {"screens": [int(before), int(after)], "is_bypassed": bool(is_bypassed), "cleared": str(text)}:
            shown = {text[start : start + _DIGITS] for start in range(0, len(text), _DIGITS)}
            pairs = zip(messages, history.entries, strict=False)
            cleared = [entry for message, entry in pairs if shown.issuperset(map(_fingerprint, message["content"]))]
            seen = seen_through(Filters(before, after), cleared, is_bypassed)
            return State(state.compaction, replace(state.usage, seen=seen))
    return state


def _fingerprint(block: ContentBlock) -> str:
    text = json.dumps(block, skipkeys=True, default=lambda each: zlib.crc32(each) if isinstance(each, bytes) else "")
    return f"{zlib.crc32(text.encode()):0{_DIGITS}x}"
