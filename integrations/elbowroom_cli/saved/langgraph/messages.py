"""Builds a thread's messages from the writes to its channel, as LangGraph's reducers for messages do."""

from collections.abc import Iterable
from typing import Any

from elbowroom.integration import LangChainFormat, fields, string

_OVERWRITE, _REMOVE_ALL = "__overwrite__", "__remove_all__"


def reduced(writes: Iterable[Any]) -> list[dict[str, Any]]:
    """A message replaces any with its id, and a `RemoveMessage` deletes it."""
    messages: dict[object, dict[str, Any]] = {}
    for write in writes:
        if _OVERWRITE in fields(write) or fields(write).get("type") == _OVERWRITE:
            messages, write = {}, write.get(_OVERWRITE, write.get("value"))
        for message in map(_message, write if isinstance(write, list) else [write] if write else []):
            key = string(message, "id") or object()
            if message["type"] != "remove":
                messages[key] = message
            elif key == _REMOVE_ALL:
                messages = {}
            else:
                messages.pop(key, None)
    return list(messages.values())


def _message(written: Any) -> dict[str, Any]:
    """A graph's input is stored as it was given, and LangChain takes text, a pair or a dict for a message."""
    match written:
        case str():
            written = {"role": "user", "content": written}
        case [str(role), content]:
            written = {"role": role, "content": content}
    if not isinstance(written, dict):
        raise ValueError(f"{written!r:.40} is not a message.")
    return LangChainFormat("kwargs" if "kwargs" in written else None).unwrapped(written)
