"""Reads, edits and writes messages that are plain data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from elbowroom.messages import cache_points, markup
from elbowroom.messages.edits import Edit
from elbowroom.messages.formats.access import Fields, Json, as_data, fields, items, string
from elbowroom.messages.formats.blocks import read_result
from elbowroom.messages.formats.rewriting import rewrite
from elbowroom.messages.formats.turns import read_message
from elbowroom.messages.parts import INHERITED, Message, Other, Text, ToolResult

_DIGEST_OPENING = markup.tag("digest", "").partition("\n")[0]
_CALL_FIELDS = {"tool_calls": "tool_call", "invalid_tool_calls": "invalid_tool_call"}
"""The fields that list calls beside a message's content, with the type of a call in each."""


@dataclass(frozen=True, kw_only=True)
class JsonFormat:
    """The `Format` of OpenAI's Chat Completions. Other dialects override what they spell differently.

    A message, or a block in one, may also be an SDK's object, since callers append replies as they came.
    """

    keeps_names: bool = False
    is_saved: bool = False
    """Whether the messages come from a file. Nothing changes those in place, and they may hold earlier digests."""

    def plain(self, native: Any) -> Fields:
        """The message out of any wrapping, as `read_message` takes it."""
        return fields(native)

    def name(self, native: Any) -> str | None:
        return string(self.plain(native), "id") or None

    def shapes(self, natives: Sequence[Any]) -> list[object]:
        return list(map(id, natives)) if self.is_saved else list(natives)

    def read(self, native: Any) -> Message:
        message = read_message(self.plain(native))
        return with_text_as(INHERITED, message) if self.is_digest(native) else message

    def is_digest(self, native: Any) -> bool:
        """Whether Elbowroom wrote this digest. A live conversation's text is no proof, as a user could type it."""
        if not self.is_saved:
            return False
        message = read_message(self.plain(native))
        return message.role == "user" and len(message.parts) == 1 and message.said.startswith(_DIGEST_OPENING)

    def is_pinned(self, native: Any) -> bool:
        """A digest in a file stays, as the file no longer has the originals to build it from."""
        return self.is_saved and self.is_digest(native)

    def edit(self, native: Any, edit: Edit) -> Any:
        return self._edited(as_data(native), self.plain(native), edit)

    def write(self, message: Message, id: str) -> Any:
        if message.results:
            result = message.results[0]
            return self._result(result, Message("user", result.parts).said)
        if message.cache_point:
            blocks = cache_points.after(self._text_block(message.role, message.said), message.cache_point)
            return self._message(message.role, blocks)
        return self._message(message.role, message.said)

    def grouped(self, messages: list[Any]) -> list[Any]:
        """A request's messages, joined where the API needs several to be one."""
        return messages

    def dump(self, native: Any) -> Any:
        return as_data(native)

    def with_fields(self, native: Any, change: Callable[[Any], Any]) -> Any:
        data = as_data(native)
        changed = change(data)
        return native if changed is data else changed

    def message(self, given: Any) -> Any:
        if not fields(given):
            raise TypeError("A message is a dict, or an SDK's object.")
        return given

    def _message(self, role: str, content: str | list[Any]) -> Json:
        return {"role": role, "content": content}

    def _result(self, result: ToolResult, text: str) -> Json:
        """A message in which the call failed with this text."""
        return {"role": "tool", "tool_call_id": result.call_id, "content": text}

    def _text_block(self, role: str, text: str) -> Json:
        return {"type": "text", "text": text}

    def _edited(self, body: Json, plain: Fields, edit: Edit) -> Json:
        """An edited copy of a message's own fields, which are `body`."""
        text_block = partial(self._text_block, plain["role"])
        content = body["content"] if isinstance(body.get("content"), str) else items(body.get("content"))
        if plain["role"] == "tool" and "tool_call_id" in body:
            return body | {"content": rewrite(content, edit.inside(read_result(plain)), text_block)}
        changes: Json = {}
        for field, kind in _CALL_FIELDS.items():
            if calls := body.get(field):
                # A call is known as a block only by this type. Each then gets its own type back.
                edited = rewrite([{**call, "type": kind} for call in calls], edit, text_block, may_be_empty=True)
                pairs = zip(calls, edited, strict=False)  # An edit keeps every call, or none.
                changes[field] = [new | {"type": old.get("type", kind)} for old, new in pairs]
        if content or not changes:
            changes["content"] = rewrite(content, edit, text_block, may_be_empty=bool(changes))
        return body | changes


def with_text_as(kind: str, message: Message, part_type: type[Any] = Text) -> Message:
    """The message with its text in parts of this kind, so that a summary cannot pass for the user's words."""
    parts = (Other(kind, part.text) if isinstance(part, part_type) else part for part in message.parts)
    return replace(message, parts=tuple(parts))
