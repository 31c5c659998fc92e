"""Strands' messages, to and from the core's form."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from strands.types.content import ContentBlock, Message
from strands.types.session import encode_bytes_values
from strands.types.tools import ToolSpec

from elbowroom.integration import (
    DIGEST,
    INHERITED,
    REMINDER,
    Edit,
    Format,
    Other,
    ProviderSummary,
    Request,
    Text,
    Tool,
    ToolResult,
    cache_points,
    read_content,
    rewrite,
    signatures_in,
)
from elbowroom.integration import Message as CoreMessage
from elbowroom_strands.answers import answers_in
from elbowroom_strands.sources import source_of


@dataclass(frozen=True, slots=True)
class StrandsAdapter(Format[Message]):
    summary_id: str | None = None
    """The message in which Strands' own summarizing manager left its summary."""
    keeps_names: bool = True

    def name(self, native: Message) -> str | None:
        return native.get("tracking_id")

    def shapes(self, natives: Sequence[Message]) -> list[object]:
        return list(natives)

    def read(self, native: Message) -> CoreMessage:
        parts, name = read_content(native["content"]), native.get("tracking_id", "")
        if answers := answers_in(native):
            parts = tuple(
                replace(part, answer=answers.get(part.call_id, "")) if isinstance(part, ToolResult) else part
                for part in parts
            )
        # A summary has the user's role, but it is not what the user said. Only a provider's own hides what precedes it.
        is_digest = name.startswith(DIGEST)
        is_summary = is_digest or name == self.summary_id
        is_providers = any(block["summary"].get("provider") for block in native["content"] if "summary" in block)
        kinds = (Text,) * is_summary + (ProviderSummary,) * (not is_providers)
        kind = INHERITED if is_digest else "summary"
        return CoreMessage(
            native["role"],
            tuple(Other(kind, part.text) if isinstance(part, kinds) else part for part in parts),
            source=source_of(native),
            cache_point=cache_points.first_in(native["content"]),
            carried=signatures_in(native["content"]),
        )

    def is_pinned(self, native: Message) -> bool:
        return ((native.get("metadata") or {}).get("custom") or {}).get("pinned") is True

    def edit(self, native: Message, edit: Edit) -> Message:
        return {**native, "content": rewrite(native["content"], edit, _text)}

    def write(self, message: CoreMessage, id: str) -> Message:
        results = [_result(result) for result in message.results]
        content = results or cache_points.after(_text(message.said), message.cache_point)
        return {"role": "assistant" if message.role == "assistant" else "user", "content": content, "tracking_id": id}

    def dump(self, native: Message) -> Any:
        return encode_bytes_values(native)


def tool_spec(tool: Tool) -> ToolSpec:
    schema = deepcopy(tool.schema)  # Strands completes a schema in place.
    return {"name": tool.name, "description": tool.description, "inputSchema": {"json": schema}}


def joined(request: Request[Message]) -> list[Message]:
    """Join Elbowroom's own user messages to their neighbours, where Strands needs them to be one.

    All of a step's tool results must be in one message. A reminder joins the user's message, because guardrails and
    injected blocks act on the latest one alone. It stays apart from tool results, where some models take no text.
    """
    messages = list(request.messages)
    for place in reversed(request.added):
        own, previous = messages[place], messages[place - 1]
        if not place or previous["role"] != "user":
            continue
        keys = {key for block in previous["content"] for key in block}
        is_reminder = own.get("tracking_id", "").startswith(REMINDER)
        if "toolResult" in own["content"][0]:
            messages[place - 1 : place + 1] = [{**previous, "content": own["content"] + previous["content"]}]
        elif is_reminder and ("toolResult" not in keys or "injected" in keys):
            messages[place - 1 : place + 1] = [{**previous, "content": previous["content"] + own["content"]}]
    return messages


def _text(text: str) -> ContentBlock:
    return {"text": text}


def _result(result: ToolResult) -> ContentBlock:
    text = CoreMessage("user", result.parts).said
    return {"toolResult": {"toolUseId": result.call_id, "status": "error", "content": [{"text": text}]}}
