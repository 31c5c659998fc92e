"""How each API and framework spells a message in JSON. The core's reader takes them all, so this is mostly writing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from elbowroom import transcript
from elbowroom.edits import Edit
from elbowroom.formats import read_message
from elbowroom.formats.values import fields, items, string
from elbowroom.messages import Message
from elbowroom.rewriting import rewrite, typed_text

Json = dict[str, Any]

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}


class Spelling:
    """OpenAI's Chat Completions. Plain text is spelt the same for Anthropic, so this is also the default."""

    def plain(self, native: Json) -> Json:
        """The message out of any wrapping, as the core's reader takes it."""
        return native

    def is_pinned(self, native: Json) -> bool:
        return False

    def edit(self, native: Json, edit: Edit) -> Json:
        return self._edited(native, read_message(native), edit)

    def write(self, message: Message, id: str) -> Json:
        if message.results:
            result = message.results[0]
            return self._result(result.call_id, replace(message, parts=result.parts).said)
        return self._text(message.role, message.said)

    def arranged(self, messages: list[Json]) -> list[Json]:
        """The messages as the API needs them grouped."""
        return messages

    def _text(self, role: str, text: str) -> Json:
        return {"role": role, "content": text}

    def _result(self, call_id: str, text: str) -> Json:
        return {"role": "tool", "tool_call_id": call_id, "content": text}

    def _block(self, text: str, role: str) -> Json:
        return typed_text(text)

    def _edited(self, body: Json, message: Message, edit: Edit) -> Json:
        def block(text: str) -> Json:
            return self._block(text, message.role)

        content, calls = body.get("content"), body.get("tool_calls")
        content = content if isinstance(content, str) else items(content)
        if message.results and "tool_call_id" in body:
            return body | {"content": rewrite(content, edit.inside(message.results[0]), block)}
        if not calls:
            return body | {"content": rewrite(content, edit, block)}
        # The type by which the core knows a call when it stands alone. Each call then gets its own back.
        edited = rewrite([{**call, "type": "tool_call"} for call in calls], edit, block)
        calls = [new | {"type": old.get("type", "tool_call")} for old, new in zip(calls, edited, strict=True)]
        content = rewrite(content, edit, block, may_be_empty=True) if content else body.get("content")
        return body | {"content": content, "tool_calls": calls}


class Responses(Spelling):
    """OpenAI's Responses, where a call, its output and reasoning are each an item of the list."""

    def edit(self, native: Json, edit: Edit) -> Json:
        if native.get("type", "message") == "message":
            return super().edit(native, edit)
        item: Json = rewrite([native], edit, lambda text: self._block(text, "user"))[0]
        # Where nothing is left of an item, its stand-in is text, which needs a message around it.
        return self._text("assistant", item["text"]) if item["type"] == "input_text" else item

    def _result(self, call_id: str, text: str) -> Json:
        return {"type": "function_call_output", "call_id": call_id, "output": text}

    def _block(self, text: str, role: str) -> Json:
        return {"type": "output_text" if role == "assistant" else "input_text", "text": text}


class Anthropic(Spelling):
    def arranged(self, messages: list[Json]) -> list[Json]:
        """All of a step's results go in one message, those that the core supplied for unanswered calls too."""
        arranged: list[Json] = []
        for message in messages:
            if arranged and read_message(message).results and read_message(arranged[-1]).results:
                arranged[-1] = arranged[-1] | {"content": [*arranged[-1]["content"], *message["content"]]}
            else:
                arranged.append(message)
        return arranged

    def _result(self, call_id: str, text: str) -> Json:
        result = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": True}
        return {"role": "user", "content": [result]}


class Converse(Anthropic):
    """Bedrock's Converse, which is also Strands' own form."""

    def plain(self, native: Json) -> Json:
        plain: Json = _without_byte_wrappers(native)
        return plain

    def is_pinned(self, native: Json) -> bool:
        return fields(fields(native.get("metadata")).get("custom")).get("pinned") is True

    def _text(self, role: str, text: str) -> Json:
        return {"role": role, "content": [{"text": text}]}

    def _result(self, call_id: str, text: str) -> Json:
        result = {"toolUseId": call_id, "status": "error", "content": [{"text": text}]}
        return {"role": "user", "content": [{"toolResult": result}]}

    def _block(self, text: str, role: str) -> Json:
        return {"text": text}


@dataclass(frozen=True)
class LangChain(Spelling):
    key: str | None
    """Where a message has its fields: `data` from `messages_to_dict`, `kwargs` from `dumpd`, or None if at the top."""

    def plain(self, native: Json) -> Json:
        body = fields(native.get(self.key)) if self.key else native
        name = str(items(native.get("id") or "")[-1]) if self.key == "kwargs" else string(native, "type")
        kind = name.lower().removesuffix("chunk").removesuffix("message")
        role = _LANGCHAIN_ROLES.get(kind) or body.get("role", kind)
        calls = [*items(body.get("tool_calls")), *items(body.get("invalid_tool_calls"))]
        return {**body, "type": "message", "role": role, "content": body.get("content") or None, "tool_calls": calls}

    def edit(self, native: Json, edit: Edit) -> Json:
        edited = self._edited(native[self.key] if self.key else native, read_message(self.plain(native)), edit)
        return native | {self.key: edited} if self.key else edited

    def _text(self, role: str, text: str) -> Json:
        return self._wrapped("AI" if role == "assistant" else "Human", content=text)

    def _result(self, call_id: str, text: str) -> Json:
        return self._wrapped("Tool", content=text, tool_call_id=call_id, status="error")

    def _wrapped(self, kind: str, **values: str) -> Json:
        body = {"type": kind.lower(), **values}
        if self.key == "kwargs":
            path = ["langchain", "schema", "messages", f"{kind}Message"]
            return {"lc": 1, "type": "constructor", "id": path, "kwargs": body}
        return {"type": kind.lower(), "data": body} if self.key else body


@dataclass(frozen=True)
class Export(Spelling):
    """Elbowroom's own, which holds each framework's message under `original`."""

    inner: Spelling

    def plain(self, native: Json) -> Json:
        return self.inner.plain(dict(fields(native.get("original"))))

    def is_pinned(self, native: Json) -> bool:
        return native.get("pinned") is True

    def edit(self, native: Json, edit: Edit) -> Json:
        return native | self._around(self.inner.edit(native["original"], edit))

    def write(self, message: Message, id: str) -> Json:
        return {"id": id, "pinned": False} | self._around(self.inner.write(message, id))

    def arranged(self, messages: list[Json]) -> list[Json]:
        return [message | {"in_window": True} for message in messages]

    def _around(self, original: Json) -> Json:
        message = read_message(self.inner.plain(original))
        return {"role": transcript.speaker(message), "text": transcript.spell(message), "original": original}


def spelling_of(messages: Sequence[Json]) -> Spelling:
    first = messages[0] if messages else {}
    if isinstance(first.get("original"), dict):
        return Export(spelling_of([dict(fields(message.get("original"))) for message in messages]))
    if "role" not in first:
        key = next((key for key in ("data", "kwargs") if isinstance(first.get(key), dict)), None)
        if key or string(first, "type") in _LANGCHAIN_ROLES:
            return LangChain(key)
    blocks = [block for message in messages for block in items(message.get("content")) if isinstance(block, dict)]
    kinds = {string(block, "type") for block in blocks}
    if kinds & {"input_text", "output_text"} or any("role" not in message for message in messages):
        return Responses()
    if kinds == {""}:
        return Converse()
    return Anthropic() if kinds & {"tool_use", "tool_result"} else Spelling()


def _without_byte_wrappers(value: Any) -> Any:
    """Strands stores bytes as base64 in an object. The reader takes base64 as it is."""
    if isinstance(value, list):
        return list(map(_without_byte_wrappers, value))
    if not isinstance(value, dict):
        return value
    if value.get("__bytes_encoded__") is True:
        return value.get("data")
    return {key: _without_byte_wrappers(item) for key, item in value.items()}
