"""How Anthropic's Messages and OpenAI's Chat Completions and Responses differ, from their SDKs' types."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from elbowroom.integration import AnthropicFormat, JsonFormat, ResponsesFormat, Tool, fields

Json = dict[str, Any]
Fields = Mapping[str, Any]

_NOT_IN_PIECES = ("type", "role", "id", "name")
"""Some servers repeat these in every delta."""


@dataclass(frozen=True, kw_only=True)
class Api:
    name: str
    """As `Chat.tools` takes it."""
    path: str
    format: JsonFormat
    history: str = "messages"
    """The parameter that holds the messages."""
    write_tool: Callable[[Tool], Json]
    read_reply: Callable[[Fields], Fields | None]
    """Gives all that the model said in a response, as one message."""
    join: Callable[[Sequence[Fields]], Fields]
    """Gives the response that a stream's events add up to."""
    is_reference: Callable[[Fields], bool] = lambda message: False
    """Whether a message only points to one that the server holds."""
    opening_events: tuple[str, ...] = ()
    """The types of those that may still be followed by a refusal."""
    closing_events: tuple[str, ...] = ()
    """Callers may stop reading at one of these."""
    refusing_events: tuple[str, ...] = ()
    """The SDK raises no error for these."""


def _join_messages(events: Sequence[Fields]) -> Fields:
    response: Json = {"usage": {}}
    blocks: dict[int, Json] = {}
    for event in events:
        if "index" in event:
            _add_delta(blocks.setdefault(event["index"], {}), event.get("content_block") or event.get("delta") or {})
        else:
            news = {**event.get("message", {}), **event.get("delta", {})}
            response |= news | {"usage": response["usage"] | news.get("usage", {}) | event.get("usage", {})}
    for block in blocks.values():
        if "partial_json" in block:
            block["input"] = block.pop("partial_json")
    return response | {"content": list(blocks.values())}


def _join_chat(events: Sequence[Fields]) -> Fields:
    response: Json = {}
    choice: Json = {}
    message: Json = {"role": "assistant"}
    calls: dict[int, Json] = {}
    for event in events:
        response |= event
        for news in (each for each in event.get("choices", ()) if not each.get("index")):
            choice |= news
            _add_delta(message, delta := news.get("delta", {}))
            for call in delta.get("tool_calls", ()):
                _add_delta(calls.setdefault(call.get("index", 0), {}), call)
    return response | {"choices": [choice | {"message": message | {"tool_calls": list(calls.values())}}]}


def _add_delta(total: Json, delta: Fields) -> None:
    for name, value in delta.items():
        if name in _NOT_IN_PIECES:
            total.setdefault(name, value)
        elif isinstance(value, str):
            total[name] = total.get(name, "") + value
        elif isinstance(value, dict):
            _add_delta(total.setdefault(name, {}), value)
        else:
            total[name] = value


def _responses_reply(response: Fields) -> Fields:
    items = response.get("output", ())
    blocks = [block for item in items for block in (item["content"] if item.get("type") == "message" else [item])]
    return {"role": "assistant", "content": blocks}


def _function(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


APIS = (
    Api(
        name="anthropic",
        path="/v1/messages",
        format=AnthropicFormat(),
        write_tool=lambda tool: {"name": tool.name, "description": tool.description, "input_schema": tool.schema},
        read_reply=lambda response: {"role": "assistant", "content": response.get("content", [])},
        join=_join_messages,
        closing_events=("message_stop",),
    ),
    Api(
        name="openai",
        path="/chat/completions",
        format=JsonFormat(),
        write_tool=lambda tool: {"type": "function", "function": _function(tool)},
        read_reply=lambda response: next((choice.get("message") for choice in response.get("choices", ())), None),
        join=_join_chat,
    ),
    Api(
        name="responses",
        path="/responses",
        format=ResponsesFormat(),
        history="input",
        # A strict tool can have no optional arguments.
        write_tool=lambda tool: {"type": "function", **_function(tool), "strict": False},
        read_reply=_responses_reply,
        join=lambda events: next((fields(each["response"]) for each in reversed(events) if "response" in each), {}),
        is_reference=lambda item: "role" not in item and item.get("type") in (None, "item_reference"),
        refusing_events=("response.failed", "error"),
        opening_events=("response.created", "response.in_progress"),
        closing_events=("response.completed", "response.incomplete"),
    ),
)
