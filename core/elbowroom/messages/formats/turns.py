"""Reads a whole message, or an item of OpenAI's Responses API."""

from elbowroom.messages.formats.access import Fields, fields, items, string
from elbowroom.messages.formats.blocks import read_call, read_content, read_result
from elbowroom.messages.formats.carried import signatures_in
from elbowroom.messages.parts import Message, Part, Role, Text, Thinking, ToolCall

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
}


def read_message(raw: Fields) -> Message:
    role, kind = string(raw, "role"), string(raw, "type")
    if role in ("tool", "function"):
        return Message("user", (read_result(raw),))
    if kind not in ("", "message") and not (role and "content" in raw):
        # A Responses item is a block that stands alone.
        speaker = _ROLES.get(role, "user" if kind.endswith("_output") else "assistant")
        return Message(speaker, read_content(raw))
    carried = signatures_in(raw.get("content")) + signatures_in(raw.get("tool_calls"))
    return Message(_ROLES.get(role, "user"), _parts(raw), string(raw, "name"), carried=carried)


def _parts(raw: Fields) -> tuple[Part, ...]:
    parts = list(read_content(raw.get("content")))
    if reasoning := string(raw, "reasoning_content", "reasoning"):
        parts.insert(0, Thinking(reasoning))
    if refusal := string(raw, "refusal"):
        parts.append(Text(refusal))
    if listed := raw.get("tool_calls") or raw.get("function_call"):
        # LangChain holds a call both in the content and beside it.
        known = {part.id for part in parts if isinstance(part, ToolCall)}
        calls = (read_call(fields(call)) for call in items(listed))
        parts.extend(call for call in calls if call.id not in known)
    return tuple(parts)
