"""Amazon Bedrock's Converse API."""

import json
from urllib.parse import unquote

from . import anthropic, wire
from .reply import Usage
from .request import Block, Request, as_json

CALL_PREFIX = "tooluse_"

_FROM_MODEL = "The model returned the following errors: "
_BLANK = (
    "The text field in the ContentBlock object at messages.{message}.content.{position} is blank. "
    "Add text to the text field, and try again."
)

# Bedrock checks some things itself, and passes on what the model says of the rest.
_CLAUDE_WORDING = {kind: _FROM_MODEL + words for kind, words in anthropic.WORDING.items()} | {
    "too_many_bytes": "Request body is too large.",
    "empty_message": (
        "The content field in the Message object at messages.{message} is empty. "
        "Add a ContentBlock object to the content field and try again."
    ),
    "empty_text": _BLANK,
    "blank_text": _BLANK,
    "opens_with_assistant": (
        "A conversation must start with a user message. Try again with a conversation that starts with a user message."
    ),
    "orphan_result": (
        "The number of toolResult blocks at messages.{message}.content exceeds the number of toolUse blocks of "
        "previous turn."
    ),
    "tools_missing": "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
}
_OTHER_WORDING = _CLAUDE_WORDING | {
    "overflow": (
        f"{_FROM_MODEL}Input Tokens Exceeded: Number of input tokens exceeds maximum length. "
        "Please update the input to try again."
    ),
    "no_room_for_reply": "Input is too long for requested model.",
    "text_beside_result": (
        "messages.{message}.content: Conversation blocks and tool result blocks cannot be provided in the same turn."
    ),
}

_ERROR_TYPES = {
    400: "ValidationException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    413: "ValidationException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}


def wording(request):
    return _CLAUDE_WORDING if request.is_claude else _OTHER_WORDING


def read(path, body):
    model, operation = path.removeprefix("/model/").rsplit("/", 1)
    system, tools = body.get("system", []), body.get("toolConfig", {}).get("tools", [])
    blocks, cache_points = wire.read_messages(body.get("messages", []), _read_content)
    if any("cachePoint" in part for part in [*system, *tools]):
        cache_points = (0, *cache_points)
    return Request(
        dialect="bedrock",
        model=unquote(model),
        system="\n".join(part["text"] for part in system if "text" in part),
        blocks=blocks,
        schemas={spec["name"]: as_json(spec) for tool in tools if (spec := tool.get("toolSpec"))},
        body=body,
        max_tokens=body.get("inferenceConfig", {}).get("maxTokens"),
        stream=operation == "converse-stream",
        thinking=body.get("additionalModelRequestFields", {}).get("thinking") or {},
        cache_points=cache_points,
    )


def _read_content(message):
    for part in message["content"]:
        if "cachePoint" in part:
            yield wire.CACHE_POINT
        elif result := part.get("toolResult"):
            yield from wire.tool_result(result["toolUseId"], (_read_part("user", inner) for inner in result["content"]))
        else:
            yield _read_part(message["role"], part)


def _read_part(role, part):
    match part:
        case {"text": text}:
            return Block(role, "text", text)
        case {"json": value}:
            return Block(role, "text", as_json(value))
        case {"toolUse": call}:
            return Block(role, "call", as_json(call["input"]), call["toolUseId"], call["name"])
        case {"reasoningContent": {"reasoningText": thought}}:
            return Block(role, "thinking", thought["text"], signature=thought.get("signature", ""))
        case {"image": source}:
            return wire.media(role, "image", source)
        case {"document": source}:
            return wire.media(role, "document", source)
    return Block(role, "other", as_json(part))


def write(request, completion):
    if request.stream:
        return wire.aws_event_stream(_events(completion))
    message = {"role": "assistant", "content": [_part(block) for block in completion.blocks]}
    return wire.json_response({"output": {"message": message}, "stopReason": completion.stop} | _metadata(completion))


def _part(block):
    if block.kind == "call":
        return {"toolUse": {"toolUseId": block.call_id, "name": block.name, "input": json.loads(block.text)}}
    if block.kind == "thinking":
        return {"reasoningContent": {"reasoningText": {"text": block.text, "signature": block.signature}}}
    return {"text": block.text}


def _metadata(completion):
    usage = completion.usage or Usage()
    return {
        "usage": {
            "inputTokens": usage.uncached,
            "cacheReadInputTokens": usage.cache_read,
            "cacheWriteInputTokens": usage.cache_write,
            "outputTokens": usage.output,
            "totalTokens": usage.total,
        },
        "metrics": {"latencyMs": 1},
    }


def _events(completion):
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(completion.blocks):
        place = {"contentBlockIndex": index}
        if block.kind == "call":
            yield "contentBlockStart", place | {"start": {"toolUse": {"toolUseId": block.call_id, "name": block.name}}}
        for delta in _deltas(block):
            yield "contentBlockDelta", place | {"delta": delta}
        yield "contentBlockStop", place
    yield "messageStop", {"stopReason": completion.stop}
    yield "metadata", _metadata(completion)


def _deltas(block):
    for half in wire.halves(block.text):
        if block.kind == "call":
            yield {"toolUse": {"input": half}}
        elif block.kind == "thinking":
            yield {"reasoningContent": {"text": half}}
        else:
            yield {"text": half}
    if block.signature:
        yield {"reasoningContent": {"signature": block.signature}}


def write_refusal(refusal, request=None):
    error_type = _ERROR_TYPES.get(refusal.status, "InternalServerException")
    return wire.json_response({"message": refusal.message}, refusal.status, {"x-amzn-ErrorType": error_type})
