"""Strands' messages, to and from the core's form."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from strands.types.content import Message
from strands.types.session import encode_bytes_values
from strands.types.tools import ToolSpec

from elbowroom.integration import DIGEST, REMINDER, ConverseFormat, Request, Tool


@dataclass(frozen=True, kw_only=True)
class StrandsAdapter(ConverseFormat):
    """A live agent's messages, each of which has an id."""

    keeps_names: bool = True

    def is_digest(self, native: Message) -> bool:
        return native.get("tracking_id", "").startswith(DIGEST)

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
