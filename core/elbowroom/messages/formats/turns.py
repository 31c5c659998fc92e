"""Reads a whole message, or an item of OpenAI's Responses API."""

from elbowroom.messages import cache_points
from elbowroom.messages.formats import authors
from elbowroom.messages.formats.access import Fields, fields, items, string
from elbowroom.messages.formats.blocks import read_call, read_content, read_result
from elbowroom.messages.formats.carried import in_extra_fields, signatures_in
from elbowroom.messages.parts import Message, Part, Role, Text, Thinking, ToolCall

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
}


def read_message(raw: Fields) -> Message:
    given_role, kind = string(raw, "role"), string(raw, "type")
    role, name = _ROLES.get(given_role, "user"), ""
    carried: tuple[Part, ...] = ()
    parts: tuple[Part, ...]
    if given_role in ("tool", "function"):
        parts = (read_result(raw),)
    elif kind not in ("", "message") and not (given_role and "content" in raw):
        # A Responses item is a block that stands alone.
        role, parts = _ROLES.get(given_role, "user" if kind.endswith("_output") else "assistant"), read_content(raw)
    else:
        parts, name = authors.with_answers(raw, _parts(raw)), string(raw, "name")
        carried = signatures_in(raw.get("content")) + signatures_in(raw.get("tool_calls"))
        if role == "assistant" and (extra := raw.get("additional_kwargs")):
            carried += tuple(in_extra_fields(fields(extra)))
    source = authors.source_of(raw, role, parts)
    return Message(role, parts, name, source, cache_points.first_in(raw.get("content")), carried)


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
