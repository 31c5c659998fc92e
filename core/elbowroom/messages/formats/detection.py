"""Tells which dialect a list of saved messages is in."""

from collections.abc import Sequence

from elbowroom.messages.formats.access import Fields, items, string
from elbowroom.messages.formats.dialects import AnthropicFormat, ConverseFormat, ResponsesFormat
from elbowroom.messages.formats.json_format import JsonFormat
from elbowroom.messages.formats.langchain import ROLES, LangChainFormat


def format_of(messages: Sequence[Fields], summary_id: str | None = None) -> JsonFormat:
    """`summary_id` is for `ConverseFormat`. Plain text is spelt alike in most dialects, and reads as the default."""
    first = messages[0] if messages else {}
    key = next((key for key in ("data", "kwargs") if "role" not in first and isinstance(first.get(key), dict)), None)
    if key or string(first, "type") in (*ROLES, "chat", "developer"):
        return LangChainFormat(key, is_saved=True)
    blocks = [block for message in messages for block in items(message.get("content")) if isinstance(block, dict)]
    kinds = {string(block, "type") for block in blocks}
    if kinds & {"input_text", "output_text"} or any("role" not in message for message in messages):
        return ResponsesFormat(is_saved=True)
    if kinds == {""}:
        return ConverseFormat(summary_id, is_saved=True)
    return AnthropicFormat(is_saved=True) if kinds & {"tool_use", "tool_result"} else JsonFormat(is_saved=True)
