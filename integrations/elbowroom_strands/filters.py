"""The user's middleware and hooks, which may keep text from the model. The core follows what they let through."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import replace

from strands import Agent
from strands.hooks import BeforeModelCallEvent
from strands.types.content import ContentBlock, Message

from elbowroom.integration import WITHHELD, Filters, History, State, seen_through
from elbowroom_strands import private
from elbowroom_strands.archive.index import name

_MARK_LENGTH = 8


def filters_of(agent: Agent) -> Filters:
    handlers = [*agent.hooks.get_callbacks_for(BeforeModelCallEvent(agent=agent)), *private.model_middleware(agent)]
    modules = [getattr(getattr(each, "func", each), "__module__", None) or "" for each in handlers]
    ours = modules.index("elbowroom_strands.middleware")
    return Filters(sum(map(_is_users, modules[:ours])), sum(map(_is_users, modules[ours:])))


def name_by_place(messages: Sequence[Message], originals: Sequence[Message]) -> None:
    """Middleware that builds its messages anew drops their names."""
    if len(messages) == len(originals) and not all(map(name, messages[-1:])):
        for message, original in zip(messages, originals, strict=True):
            message.setdefault("tracking_id", name(original))


def withheld(message: Message) -> Message:
    """What the archive stores for a message that the model never got. Calls and results still pair up."""

    def blank(block: ContentBlock) -> ContentBlock:
        if "toolUse" in block:
            return {"toolUse": {**block["toolUse"], "input": {}}}
        if "toolResult" in block:
            return {"toolResult": {**block["toolResult"], "content": [{"text": WITHHELD}]}}
        return {"text": WITHHELD}

    return {**message, "content": list(map(blank, message["content"]))}


def with_screening(state: State, screening: object, messages: Sequence[Message], history: History) -> State:
    """Release 0.2.0 stored what the model was shown beside the state, as a fingerprint of each block."""
    match screening:
        case {"screens": [int(before), int(after)], "is_bypassed": bool(is_bypassed), "cleared": str(text)}:
            marks = {text[start : start + _MARK_LENGTH] for start in range(0, len(text), _MARK_LENGTH)}
            pairs = zip(messages, history.entries, strict=False)
            cleared = [entry for message, entry in pairs if marks.issuperset(map(_mark, message["content"]))]
            seen = seen_through(Filters(before, after), cleared, is_bypassed)
            return State(state.compaction, replace(state.usage, seen=seen))
    return state


def _is_users(module: str) -> bool:
    # An intervention's Transform is the user's code, run by Strands.
    return module.partition(".")[0] not in ("strands", "elbowroom_strands") or ".interventions" in module


def _mark(block: ContentBlock) -> str:
    text = json.dumps(block, skipkeys=True, default=lambda each: zlib.crc32(each) if isinstance(each, bytes) else "")
    return f"{zlib.crc32(text.encode()):0{_MARK_LENGTH}x}"
