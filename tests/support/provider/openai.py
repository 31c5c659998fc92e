"""OpenAI's Chat Completions API.

OpenAI itself lets blank text and an assistant message at either end pass. Other servers of its protocol do not, so
this dialect is held to those rules too.
"""

import json
from itertools import takewhile

from . import wire
from .request import Block, Request, as_json

CALL_PREFIX = "call_"

_MISSING_RESULT = (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. "
    "The following tool_call_ids did not have response messages: {id}"
)
_EMPTY = "Invalid 'messages[{message}].content': string too short. Expected a string with minimum length 1."

_WORDING = {
    "overflow": (
        "This model's maximum context length is {limit} tokens. However, your messages resulted in {tokens} tokens. "
        "Please reduce the length of the messages."
    ),
    "no_room_for_reply": (
        "This model's maximum context length is {limit} tokens. However, you requested {total} tokens "
        "({tokens} in the messages, {reply} in the completion). Please reduce the length of the messages or completion."
    ),
    "too_many_bytes": "Request too large: {size} bytes exceeds the maximum of {limit} bytes.",
    "too_many_images": "Too many images in request: {images}, maximum allowed: {limit}.",
    "empty_message": _EMPTY,
    "empty_text": _EMPTY,
    "blank_text": _EMPTY,
    "opens_with_assistant": "After the optional system message, the first message must have the role 'user'.",
    "ends_with_assistant": "Expected last role User or Tool but got assistant",
    "duplicate_call": "Invalid parameter: Duplicate value for 'tool_call_id' of '{id}', in messages[{message}].",
    "orphan_result": (
        "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."
    ),
    "missing_result": _MISSING_RESULT,
    "result_not_first": _MISSING_RESULT,
}

_ROLES = {"developer": "system", "tool": "user"}
_FINISH_REASONS = {
    "end_turn": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}


def wording(request):
    return _WORDING


def read(path, body):
    blocks, _ = wire.read_messages(body["messages"], _read_content)
    system = list(takewhile(lambda block: block.role == "system", blocks))
    return Request(
        dialect="openai",
        model=body["model"],
        system="\n".join(block.text for block in system),
        blocks=blocks[len(system) :],
        schemas={tool["function"]["name"]: as_json(tool["function"]) for tool in body.get("tools") or []},
        body=body,
        max_tokens=body.get("max_completion_tokens") or body.get("max_tokens"),
        stream=body.get("stream", False),
    )


def _read_content(message):
    role = _ROLES.get(message["role"], message["role"])
    content = (_read_part(role, part) for part in wire.as_parts(message.get("content")))
    yield from wire.tool_result(message["tool_call_id"], content) if message["role"] == "tool" else content
    for call in message.get("tool_calls") or []:
        function = call["function"]
        yield Block(role, "call", as_json(json.loads(function["arguments"])), call["id"], function["name"])


def _read_part(role, part):
    match part["type"]:
        case "text":
            return Block(role, "text", part["text"])
        case "image_url":
            return wire.media(role, "image", part)
        case "file":
            return wire.media(role, "document", part)
    return Block(role, "other", as_json(part))


def write(request, completion):
    envelope = {"id": f"chatcmpl-{completion.id}", "created": 0, "model": request.model}
    text = "".join(block.text for block in completion.blocks if block.kind == "text")
    calls = [_call(block) for block in completion.blocks if block.kind == "call"]
    finish, usage = _FINISH_REASONS[completion.stop], _usage(completion.usage)
    if not request.stream:
        message = {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        return wire.json_response(envelope | {"object": "chat.completion", "choices": choices, "usage": usage})
    chunks = [_chunk(delta) for delta in _deltas(text, calls)] + [_chunk({}, finish)]
    if usage and (request.body.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    lines = [json.dumps(envelope | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    return wire.server_sent_events((None, line) for line in [*lines, "[DONE]"])


def _call(block):
    return {"id": block.call_id, "type": "function", "function": {"name": block.name, "arguments": block.text}}


def _usage(usage):
    return usage and {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.total,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
    }


def _chunk(delta, finish=None):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def _deltas(text, calls):
    yield {"role": "assistant", "content": ""}
    for half in wire.halves(text):
        yield {"content": half}
    for index, call in enumerate(calls):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for half in wire.halves(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": half}}]}


def write_refusal(refusal, request=None):
    error = {"message": refusal.message, "type": "invalid_request_error", "param": None, "code": None}
    if refusal.kind in ("overflow", "no_room_for_reply"):
        error |= {"param": "messages", "code": "context_length_exceeded"}
    elif refusal.status == 429:
        error |= {"type": "tokens", "code": "rate_limit_exceeded"}
    elif refusal.status >= 500:
        error |= {"type": "server_error"}
    return wire.json_response({"error": error}, refusal.status)
