"""Anthropic's Messages API."""

import json
from dataclasses import replace

from . import wire
from .reply import Usage
from .request import Block, Request, as_json

CALL_PREFIX = "toolu_"

_MISSING_RESULT = (
    "messages.{message}: `tool_use` ids were found without `tool_result` blocks immediately after: {id}. "
    "Each `tool_use` block must have a corresponding `tool_result` block in the next message."
)
_BAD_SIGNATURE = "messages.{message}.content.{position}: Invalid `signature` in `thinking` block"

WORDING = {
    "overflow": "prompt is too long: {tokens} tokens > {limit} maximum",
    "no_room_for_reply": (
        "input length and `max_tokens` exceed context limit: {tokens} + {reply} > {limit}, "
        "decrease input length or `max_tokens` and try again"
    ),
    "too_many_bytes": "Request exceeds the maximum size",
    "too_many_images": "Too much media: 0 document pages + {images} images > {limit}",
    "empty_message": (
        "messages.{message}: all messages must have non-empty content except for the optional final assistant message"
    ),
    "empty_text": "messages: text content blocks must be non-empty",
    "blank_text": "messages: text content blocks must contain non-whitespace text",
    "opens_with_assistant": 'messages: first message must use the "user" role',
    "ends_with_assistant": (
        "This model does not support assistant message prefill. The conversation must end with a user message."
    ),
    "duplicate_call": "messages.{message}.content.{position}: `tool_use` ids must be unique",
    "orphan_result": (
        "messages.{message}.content.{position}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. "
        "Each `tool_result` block must have a corresponding `tool_use` block in the previous message."
    ),
    "missing_result": _MISSING_RESULT,
    "result_not_first": _MISSING_RESULT,
    "bad_signature": _BAD_SIGNATURE,
    "stale_thinking": (
        f"{_BAD_SIGNATURE}. The block is bound to a different conversation. "
        'Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
    ),
    "missing_thinking": (
        "messages.{message}.content.0.type: Expected `thinking` or `redacted_thinking`, but found `{found}`. "
        "When `thinking` is enabled, a final `assistant` message must start with a thinking block."
    ),
}

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def wording(request):
    return WORDING


def read(path, body):
    system, tools = wire.as_parts(body.get("system")), body.get("tools", [])
    blocks, cache_points = wire.read_messages(body["messages"], _read_content)
    if any(part.get("cache_control") for part in [*system, *tools]):
        cache_points = (0, *cache_points)
    if body.get("cache_control"):
        cache_points = (*cache_points, len(blocks))
    return Request(
        dialect="anthropic",
        model=body["model"],
        system="\n".join(part["text"] for part in system),
        blocks=blocks,
        schemas={tool["name"]: _unmarked_json(tool) for tool in tools},
        body=body,
        max_tokens=body.get("max_tokens"),
        stream=body.get("stream", False),
        thinking=body.get("thinking") or {},
        cache_points=cache_points,
    )


def _unmarked_json(part):
    return as_json({key: value for key, value in part.items() if key != "cache_control"})


def _read_content(message):
    for part in wire.as_parts(message["content"]):
        if part["type"] == "tool_result":
            content = (_read_part("user", inner) for inner in wire.as_parts(part.get("content")))
            yield from wire.tool_result(part["tool_use_id"], content)
        else:
            yield _read_part(message["role"], part)
        if part.get("cache_control"):
            yield wire.CACHE_POINT


def _read_part(role, part):
    match part:
        case {"type": "text", "text": text} | {"type": "document", "source": {"type": "text", "data": text}}:
            return Block(role, "text", text)
        case {"type": "tool_use"}:
            return Block(role, "call", as_json(part["input"]), part["id"], part["name"])
        case {"type": "thinking"}:
            return Block(role, "thinking", part["thinking"], signature=part.get("signature", ""))
        case {"type": "image" | "document" as kind}:
            return wire.media(role, kind, part["source"])
    return Block(role, "other", _unmarked_json(part))


def write(request, completion):
    if request.stream:
        events = _events(request, completion)
        return wire.server_sent_events((name, json.dumps({"type": name, **fields})) for name, fields in events)
    return wire.json_response(_message(request, completion))


def _message(request, completion):
    usage = completion.usage or Usage()
    return {
        "id": f"msg_{completion.id}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": [_part(block) for block in completion.blocks],
        "stop_reason": completion.stop,
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.uncached,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
        },
    }


def _part(block):
    if block.kind == "call":
        return {"type": "tool_use", "id": block.call_id, "name": block.name, "input": json.loads(block.text or "{}")}
    if block.kind == "thinking":
        return {"type": "thinking", "thinking": block.text, "signature": block.signature}
    return {"type": "text", "text": block.text}


def _events(request, completion):
    message = _message(request, completion)
    usage = message["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
    yield "message_start", {"message": message | opening}
    for index, block in enumerate(completion.blocks):
        yield "content_block_start", {"index": index, "content_block": _part(replace(block, text="", signature=""))}
        for delta in _deltas(block):
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": {"stop_reason": completion.stop, "stop_sequence": None}, "usage": usage}
    yield "message_stop", {}


def _deltas(block):
    kind, key = ("input_json", "partial_json") if block.kind == "call" else (block.kind, block.kind)
    for half in wire.halves(block.text):
        yield {"type": f"{kind}_delta", key: half}
    if block.signature:
        yield {"type": "signature_delta", "signature": block.signature}


def write_refusal(refusal, request=None):
    error = {"type": _ERROR_TYPES.get(refusal.status, "api_error"), "message": refusal.message}
    return wire.json_response({"type": "error", "error": error}, refusal.status)


def write_count(request):
    return wire.json_response({"input_tokens": request.tokens})


def write_model(model, window):
    return wire.json_response(
        {
            "type": "model",
            "id": model,
            "display_name": model,
            "created_at": "1970-01-01T00:00:00Z",
            "lifecycle": "active",
            "max_input_tokens": window,
            "max_tokens": window // 4,
        }
    )
