"""Reads the keywords of an Anthropic Messages, OpenAI Chat, OpenAI Responses or Bedrock Converse call."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from elbowroom.messages.formats.access import Fields, fields, first, items, string
from elbowroom.messages.formats.blocks import read_content
from elbowroom.messages.formats.turns import read_message
from elbowroom.messages.parts import Message, Other, Tool, walk

_SCHEMA_PATH = ("format", "textFormat", "structure", "jsonSchema", "json_schema")


@dataclass(frozen=True, slots=True)
class ParsedRequest:
    """What a call puts in the prompt."""

    model: str | None
    system: str
    tools: tuple[Tool, ...]
    messages: tuple[Message, ...]
    forces_tool: bool
    thinks: bool
    output_schema: object
    """The JSON schema of a structured reply, or None."""
    is_chat: bool
    """The history came as `messages`, and not as the `input` of OpenAI's Responses."""
    tool_additions: int


def read_request(keywords: Fields) -> ParsedRequest:
    model = first(keywords, "model", "modelId")
    if not isinstance(model, str | None):
        raise TypeError(f"model must be an id such as 'claude-sonnet-4-5', not a {type(model).__name__}.")
    history = first(keywords, "messages", "input")
    if isinstance(keywords.get("input"), str):
        history = [{"role": "user", "content": keywords["input"]}]
    turns = _listed("messages", history)
    # A Responses item of this type adds tools in the middle of a conversation.
    additions = [turn for turn in turns if turn.get("type") == "additional_tools"]
    messages = tuple(read_message(turn) for turn in turns if turn.get("type") != "additional_tools")

    options = {**keywords, **fields(keywords.get("toolConfig")), **fields(keywords.get("additionalModelRequestFields"))}
    specs = [spec for raw in (options, *additions) for spec in _listed("tools", first(raw, "tools", "functions"))]
    return ParsedRequest(
        model=model,
        system=Message("system", read_content(first(keywords, "system", "instructions"))).said,
        tools=tuple(_tools(specs, messages)),
        messages=messages,
        forces_tool=_forces_tool(first(options, "tool_choice", "toolChoice")),
        thinks=fields(options.get("thinking")).get("type") in ("enabled", "adaptive"),
        output_schema=_output_schema(options),
        is_chat="messages" in keywords,
        tool_additions=len(additions),
    )


def read_tool(raw: Fields) -> Tool:
    """A tool's definition, in any of these dialects."""
    spec = fields(first(raw, "toolSpec", "function", "custom", "systemTool")) or raw
    schema = fields(first(spec, "input_schema", "inputSchema", "parameters", "format"))
    kind = string(raw, "type")
    return Tool(
        name=string(spec, "name") or kind,
        description=string(spec, "description"),
        schema=fields(schema.get("json")) or schema,
        builtin="systemTool" in raw or (not schema and kind not in ("", "function", "custom")),
        deferred=raw.get("defer_loading") is True,
    )


def _listed(name: str, value: object) -> list[Fields]:
    if value is None:
        return []
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise TypeError(f"{name} must be a list of dicts, as the provider takes them, not a {type(value).__name__}.")
    found = []
    for index, item in enumerate(value):
        if not (raw := fields(item)):
            raise TypeError(f"{name}[{index}] must be a dict, as the provider takes it, not {item!r:.60}.")
        found.append(raw)
    return found


def _tools(specs: list[Fields], messages: tuple[Message, ...]) -> Iterator[Tool]:
    """The tools, with those that a tool search has found no longer deferred."""
    found = {
        part.text
        for message in messages
        for part in walk(message.parts)
        if isinstance(part, Other) and part.kind in ("tool_reference", "tool_addition")
    }
    for spec in specs:
        members = items(spec.get("tools")) if spec.get("type") == "namespace" else [spec]
        for tool in (read_tool(fields(member)) for member in members if "cachePoint" not in spec):
            yield replace(tool, deferred=False) if tool.name in found else tool


def _forces_tool(choice: object) -> bool:
    raw = fields(choice)
    mode = string(raw, "type") or next(iter(raw), choice)
    return mode in ("any", "required", "tool", "function")


def _output_schema(options: Fields) -> object:
    for key in ("response_format", "output_format", "output_config", "outputConfig", "text", "text_format"):
        value = options.get(key)
        if isinstance(value, type) and hasattr(value, "model_json_schema"):
            return value.model_json_schema()
        found = fields(value)
        for step in _SCHEMA_PATH:
            found = fields(found.get(step)) or found
        if "schema" in found:
            return found["schema"]
    return None
