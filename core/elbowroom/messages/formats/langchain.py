"""LangChain's messages as plain data: the fields of a live one, or any of the forms in which one is saved."""

from dataclasses import dataclass, replace
from typing import Any

from elbowroom.messages.edits import SCREENSHOT_RESULT, Edit
from elbowroom.messages.formats.access import Fields, Json, at, fields, items, string
from elbowroom.messages.formats.authors import source_of
from elbowroom.messages.formats.json_format import JsonFormat
from elbowroom.messages.formats.rewriting import BLANK_SCREEN_URL
from elbowroom.messages.parts import Message, Other, Role, Text, ToolResult, to_json

ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}
"""The providers' role for each of LangChain's types of message."""
_TYPES = {role: kind for kind, role in ROLES.items()}
_MOSTLY_EMPTY = ("name", "tool_calls", "invalid_tool_calls", "additional_kwargs")
_USUAL_FIELDS = {"type", "content", "id", "response_metadata", "usage_metadata", *_MOSTLY_EMPTY}


@dataclass(frozen=True)
class LangChainFormat(JsonFormat):
    key: str | None = None
    """Where a message has its fields: `data` from `messages_to_dict`, `kwargs` from `dumpd`, or None if at the top."""

    def unwrapped(self, native: Fields) -> Json:
        """A message's own fields, with a `type` such as `ai` even for a chunk, or for a dict that has only a role."""
        body = fields(native.get(self.key)) if self.key else native
        name = str(items(native.get("id") or "")[-1]) if self.key == "kwargs" else string(native, "type")
        kind = name.lower().removesuffix("chunk").removesuffix("message")
        if self.key == "kwargs" and kind not in ROLES:  # A subclass has a name of its own.
            kind = string(body, "type") or kind
        return {**body, "type": kind or _TYPES.get(role := string(body, "role"), role)}

    def plain(self, native: Any) -> Fields:
        plain = self.unwrapped(native)
        kind = plain.pop("type")
        plain["role"] = ROLES.get(kind) or plain.get("role", kind)
        if kind == "tool":
            plain |= {"type": at(plain, "additional_kwargs", "type"), "content": plain.get("content") or None}
        elif kind == "ai":
            # With output_version="v0", ChatOpenAI keeps a computer's call apart from the content.
            outputs = items(at(plain, "additional_kwargs", "tool_outputs"))
            apart = [item for item in outputs if at(item, "type") == "computer_call"]
            calls = [*items(plain.get("tool_calls")), *items(plain.get("invalid_tool_calls")), *apart]
            plain |= {"content": plain.get("content") or None, "tool_calls": calls}
        return plain

    def read(self, native: Any) -> Message:
        if not (self.key or self.is_saved) and _is_only_text(native):  # Most are, and need none of the search below.
            role: Role = "user" if native["type"] == "human" else "assistant"
            parts = (Text(native["content"]),)
            return Message(role, parts, "", source_of({}, role, parts))
        message, body = super().read(native), fields(native.get(self.key)) if self.key else native
        # The old function calling has no ids to pair calls and results by, so both pass through as unknown blocks.
        if message.results and self.unwrapped(native)["type"] == "function":
            return replace(message, parts=(Other("function_result", _text_in(body)),))
        call = at(body, "additional_kwargs", "function_call")
        if call and not body.get("tool_calls") and "tool_call_id" not in body:
            part = Other("function_call", f"{_text_in(body)} {to_json(call)}")
            return replace(message, role="assistant", parts=(part,), name="", carried=())
        return message

    def edit(self, native: Any, edit: Edit) -> Any:
        body = native[self.key] if self.key else native
        if edit.drops_thinking and isinstance(body.get("content"), list):
            body = body | {"content": list(map(_without_item_id, body["content"]))}
        edited = self._edited(body, self.plain(native), edit)
        return native | {self.key: edited} if self.key else edited

    def _message(self, role: str, content: str | list[Any]) -> Json:
        return self._wrapped("AI" if role == "assistant" else "Human", content=content)

    def _result(self, result: ToolResult, text: str) -> Json:
        """The Responses API wants each kind of call answered in kind."""
        answer: Json = {"content": text}
        if result.kind == SCREENSHOT_RESULT:
            answer = {"content": BLANK_SCREEN_URL, "additional_kwargs": {"type": result.kind}}
        elif result.kind == "custom_tool_call_output":
            answer = {"content": [{"type": result.kind, "output": text}]}
        return self._wrapped("Tool", **answer, tool_call_id=result.call_id, status="error")

    def _wrapped(self, kind: str, **values: object) -> Json:
        body = {"type": kind.lower(), **values}
        if self.key == "kwargs":
            path = ["langchain", "schema", "messages", f"{kind}Message"]
            return {"lc": 1, "type": "constructor", "id": path, "kwargs": body}
        return {"type": kind.lower(), "data": body} if self.key else body


def _is_only_text(body: Fields) -> bool:
    is_speech = body.get("type") in ("human", "ai") and bool(string(body, "content"))
    return is_speech and _USUAL_FIELDS.issuperset(body) and not any(map(body.get, _MOSTLY_EMPTY))


def _text_in(body: Fields) -> str:
    """What `BaseMessage.text` gives."""
    blocks = (block for block in items(body.get("content")) if isinstance(block, str) or at(block, "type") == "text")
    return "".join(block if isinstance(block, str) else string(block, "text") for block in blocks)


def _without_item_id(block: Any) -> Any:
    """The Responses API refuses an item that it knows by its id, once the reasoning before it has gone."""
    if at(block, "type") in ("text", "function_call"):
        return {key: value for key, value in block.items() if key != "id"}
    return block
