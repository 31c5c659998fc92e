"""Reads content blocks. Converse and Strands name a block by its key, and the others by its `type`."""

import json
from collections.abc import Callable
from functools import partial

from elbowroom.messages.formats.access import Fields, fields, first, items, payload, readable, spelled, string
from elbowroom.messages.formats.media import read_media
from elbowroom.messages.formats.unknown import read_unknown
from elbowroom.messages.parts import Media, Other, Part, ProviderSummary, Text, Thinking, ToolCall, ToolResult

Reader = Callable[[Fields], Part | None]


def read_content(content: object) -> tuple[Part, ...]:
    """The parts of a string or a list of blocks. Cache points are no part of the prompt, and yield none."""
    return tuple(part for block in items(content) if (part := read_block(block)) is not None)


def read_block(block: object) -> Part | None:
    if isinstance(block, str):
        return Text(block)
    try:
        return _read(block)
    except RecursionError:
        return Other("unreadable")


def _read(block: object) -> Part | None:
    raw = fields(block)
    if kind := string(raw, "type"):
        reader = _BY_TYPE.get(kind)
        return reader(raw) if reader else read_unknown(kind, raw)
    for key in raw:
        if reader := _BY_KEY.get(key):
            return reader(raw)
    return read_unknown(str(next(iter(raw), "unknown")), raw or block)


def read_call(raw: Fields) -> ToolCall:
    # Chat Completions nests the name and the arguments.
    call = fields(first(raw, "function", "custom")) or raw
    arguments = first(call, "input", "args", "arguments", "action")
    name = string(call, "name") or string(raw, "type").removesuffix("_call")
    return ToolCall(string(raw, "toolUseId", "call_id", "id"), name, _parsed(arguments), string(raw, "type"))


def _parsed(arguments: object) -> object:
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        try:
            return json.loads(arguments)
        except (ValueError, RecursionError):
            return arguments
    return {} if arguments is None else arguments


def read_result(raw: Fields) -> ToolResult:
    kind, parts = string(raw, "type"), read_content(first(raw, "content", "output"))
    return ToolResult(
        string(raw, "toolUseId", "tool_use_id", "tool_call_id", "call_id"),
        tuple(map(_as_screenshot, parts)) if kind == "computer_call_output" else parts,
        is_error=raw.get("is_error") is True or raw.get("status") == "error",
        kind=kind,
        is_running=raw.get("status") == "running",
    )


def _as_screenshot(part: Part) -> Part:
    """LangChain takes a bare URL for a computer's output. It is kept whole, since stored marks were made from it."""
    if isinstance(part, Text) and part.text.startswith("data:image/"):
        return Media("image", part.text)
    if isinstance(part, Text) and part.text.startswith(("https://", "http://")):
        return Media("image", name=part.text)
    return part


def _text(raw: Fields) -> Text:
    text = first(raw, "text", "refusal")
    return Text("" if text is None else spelled(text))


def _json(raw: Fields) -> Text:
    return Text(spelled(raw.get("json")))


def _thinking(raw: Fields) -> Thinking:
    found = {**raw, **fields(raw.get("extras")), **fields(raw.get("reasoningText"))}
    text = string(found, "thinking", "reasoning", "text") or readable(found.get("content") or found.get("summary"))
    return Thinking(text, _hidden_size(found))


def _summary(raw: Fields) -> ProviderSummary:
    return ProviderSummary(readable(first(raw, "text", "content")), _hidden_size(raw))


def _hidden_size(raw: Fields) -> int:
    hidden = payload(first(raw, "encrypted_content", "redactedContent", "redacted_content", "data", "signature"))
    if isinstance(hidden, bytes):
        return len(hidden) * 4 // 3
    return len(hidden) if isinstance(hidden, str) else 0


def _guarded(raw: Fields) -> Part:
    return read_media("image", raw) if "image" in raw else _text(fields(raw.get("text")) or raw)


def _cited(raw: Fields) -> Text:
    return Text("".join(string(fields(piece), "text") for piece in items(raw.get("content"))))


def _inside(key: str, reader: Reader) -> Reader:
    return lambda raw: reader(fields(raw.get(key)) or raw)


_image = partial(read_media, "image")
_document = partial(read_media, "document")
_audio = partial(read_media, "audio")
_video = partial(read_media, "video")

_BY_KEY: dict[str, Reader] = {
    "text": _text,
    "json": _json,
    "image": _image,
    "document": _document,
    "audio": _audio,
    "video": _video,
    "toolUse": _inside("toolUse", read_call),
    "toolResult": _inside("toolResult", read_result),
    "reasoningContent": _inside("reasoningContent", _thinking),
    "summary": _inside("summary", _summary),
    "guardContent": _inside("guardContent", _guarded),
    "citationsContent": _inside("citationsContent", _cited),
    # Not Text, or it would pass for the user's own words.
    "injected": _inside("injected", lambda raw: Other("injected", string(raw, "text"))),
    "cachePoint": lambda raw: None,
}

_TYPES: dict[tuple[str, ...], Reader] = {
    ("text", "input_text", "output_text", "refusal"): _text,
    ("json",): _json,
    ("image", "image_url", "input_image", "computer_screenshot"): _image,
    ("document", "file", "input_file", "text-plain", "media"): _document,
    ("audio", "input_audio"): _audio,
    ("video", "video_url"): _video,
    ("tool_use", "tool_call", "tool_call_chunk", "invalid_tool_call"): read_call,
    ("function_call", "custom_tool_call", "computer_call"): read_call,
    ("tool_result", "function_call_output", "custom_tool_call_output", "computer_call_output"): read_result,
    ("thinking", "redacted_thinking", "reasoning"): _thinking,
    ("reasoning_content",): _inside("reasoning_content", _thinking),
    ("compaction",): _summary,
    ("guard_content",): _inside("guard_content", _guarded),
    ("non_standard",): lambda raw: _read(raw.get("value")),
}
_BY_TYPE = {kind: reader for kinds, reader in _TYPES.items() for kind in kinds}
