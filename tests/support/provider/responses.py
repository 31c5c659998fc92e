"""OpenAI's Responses API, for a model that always reasons. The shapes are those of `openai.types.responses`.

It keeps no history, so it knows no `previous_response_id`. An item's id holds what OpenAI would look up: the response
that it came from, its place there, and that response's thoughts in tokens.
"""

import json
import re
from dataclasses import replace
from itertools import takewhile

from . import sealed, wire
from .request import Block, Request, as_json

CALL_PREFIX = "call_"

_WORDING = {
    "overflow": "Your input exceeds the context window of this model. Please adjust your input and try again.",
    "too_many_bytes": "Request too large: {size} bytes exceeds the maximum of {limit} bytes.",
    "too_many_images": "Exceeded maximum number of images ({limit}) allowed in the request.",
    "malformed": "Invalid value for 'input[{message}]'.",
    "unknown_option": "Unknown parameter: '{name}'.",
    "reply_too_short": (
        "Invalid 'max_output_tokens': integer below minimum value. "
        "Expected a value >= {limit}, but got {reply} instead."
    ),
    "duplicate_item": "Duplicate item found with id {id}. Remove duplicate items from your input and try again.",
    "orphan_result": "No tool call found for function call output with call_id {id}.",
    "missing_result": "No tool output found for function call {id}.",
    "orphan_thinking": "Item '{id}' of type 'reasoning' was provided without its required following item.",
    "missing_thinking": "Item '{id}' of type '{type}' was provided without its required 'reasoning' item: '{needs}'.",
    "unstored_thinking": (
        "Item with id '{id}' not found. Items are not persisted when `store` is set to false. "
        "Try again with `store` set to true, or remove this item from your input."
    ),
    "bad_signature": (
        "The encrypted content for item {id} could not be verified. "
        "Reason: Encrypted content could not be decrypted or parsed."
    ),
    "tools_missing": "Tool choice '{choice}' must be specified with 'tools' parameter.",
}

_ITEM_ID = re.compile(r"[a-z]+_(?P<response>.+)_(?P<place>\d+)_(?P<tokens>\d+)")
_ERROR_CODES = {"overflow": "context_length_exceeded", "bad_signature": "invalid_encrypted_content"}
_INCOMPLETE_REASONS = {
    "max_tokens": "max_output_tokens",
    "model_context_window_exceeded": "max_output_tokens",
    "refusal": "content_filter",
}


def wording(request):
    return _WORDING


def items_of(body):
    """The input, with what a client may leave unsaid filled in."""
    given = body.get("input", [])
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [{"type": "message"} | item for item in items]


def reasoning_before(item):
    """The id of the reasoning that this item came straight after, if it did."""
    found = _ITEM_ID.fullmatch(item.get("id") or "")
    return f"rs_{found['response']}_0_{found['tokens']}" if found and found["place"] == "1" else None


def read(path, body):
    items, reasoning = items_of(body), body.get("reasoning") or {}
    blocks, _ = wire.read_messages([{"role": "assistant"} | item for item in items], _read_item)
    system = list(takewhile(lambda block: block.role == "system", blocks))
    blocks = tuple(_with_reasoning_folded(blocks[len(system) :]))
    if not _reads_earlier_turns(body["model"], reasoning):
        turn = max((index for index, item in enumerate(items) if item.get("role") == "user"), default=0)
        blocks = sealed.without_thoughts_before(turn, blocks)
    return Request(
        dialect="responses",
        model=body["model"],
        system="\n".join(filter(None, [body.get("instructions"), *(block.text for block in system)])),
        blocks=blocks,
        schemas={tool.get("name", tool["type"]): as_json(tool) for tool in body.get("tools") or []},
        body=body,
        max_tokens=body.get("max_output_tokens"),
        stream=body.get("stream", False),
        thinking=reasoning,
    )


def _reads_earlier_turns(model, reasoning):
    """Source: `context` in openai/types/shared_params/reasoning.py."""
    context = reasoning.get("context") or "auto"
    return context == "all_turns" or (context == "auto" and model.startswith("gpt-5.6"))


def _read_item(item):
    match item["type"]:
        case "message":
            role = "system" if item["role"] == "developer" else item["role"]
            return [_read_part(role, part) for part in wire.as_parts(item.get("content"))]
        case "function_call":
            return [Block("assistant", "call", _arguments(item["arguments"]), item["call_id"], item["name"])]
        case "function_call_output":
            return wire.tool_result(item["call_id"], (_read_part("user", p) for p in wire.as_parts(item["output"])))
        case "reasoning":
            return [Block("assistant", "thinking", signature=item.get("id", ""), thought_tokens=_thought_tokens(item))]
    return [Block("user" if item["type"].endswith("_output") else "assistant", "other", as_json(item))]


def _arguments(text):
    """They are a string to the API, which takes them even if they are not JSON."""
    try:
        return as_json(json.loads(text))
    except ValueError:
        return text


def _read_part(role, part):
    match part:
        case {"text": text}:
            return Block(role, "text", text)
        case {"type": "input_image"}:
            return wire.media(role, "image", part)
        case {"type": "input_file"}:
            return wire.media(role, "document", part)
    return Block(role, "other", as_json(part))


def _thought_tokens(item):
    if item.get("encrypted_content"):
        return sealed.tokens_in(item["encrypted_content"]) or 0
    stored = _ITEM_ID.fullmatch(item.get("id", ""))
    return int(stored["tokens"]) if stored else 0


def _with_reasoning_folded(blocks):
    """Reasoning goes with the block that it led to, as a signature does on Gemini. Its summary is not read."""
    thought = None
    for block in blocks:
        if block.kind == "thinking":
            thought = block
        else:
            yield (
                replace(block, signature=thought.signature, thought_tokens=thought.thought_tokens) if thought else block
            )
            thought = None


def write(request, completion):
    reason = _INCOMPLETE_REASONS.get(completion.stop)
    response = _envelope(request, completion.id) | {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": _output(request, completion),
        "usage": _usage(completion),
    }
    if not request.stream:
        return wire.json_response(response)
    items = (event for index, item in enumerate(response["output"]) for event in _item_events(index, item))
    return _stream(request, completion.id, [*items, (f"response.{response['status']}", {"response": response})])


def _envelope(request, id):
    options = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    echoed = {name: request.body.get(name, default) for name, default in options.items()}
    return {"id": f"resp_{id}", "object": "response", "created_at": 0, "model": request.model, "output": []} | echoed


def _output(request, completion):
    reasoning = {"type": "reasoning", "summary": []}
    if "reasoning.encrypted_content" in (request.body.get("include") or []):
        reasoning["encrypted_content"] = sealed.seal(completion)
    items = [("rs", reasoning)]
    for block in completion.blocks:
        if block.kind == "call":
            call = {"type": "function_call", "call_id": block.call_id, "name": block.name, "arguments": block.text}
            items.append(("fc", call | {"status": "completed"}))
        elif block.kind == "text":
            content = [{"type": "output_text", "text": block.text, "annotations": []}]
            items.append(("msg", {"type": "message", "role": "assistant", "content": content, "status": "completed"}))
        elif request.thinking.get("summary"):
            reasoning["summary"].append({"type": "summary_text", "text": block.text})
    tokens = sealed.thought_tokens(completion)
    return [{"id": f"{prefix}_{completion.id}_{place}_{tokens}"} | item for place, (prefix, item) in enumerate(items)]


def _usage(completion):
    usage = completion.usage
    return usage and {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": 0},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": sealed.thought_tokens(completion)},
        "total_tokens": usage.total,
    }


def _stream(request, id, events):
    opening = ("response.created", {"response": _envelope(request, id) | {"status": "in_progress"}})
    return wire.server_sent_events(
        (name, json.dumps({"type": name, "sequence_number": number} | fields))
        for number, (name, fields) in enumerate([opening, *events])
    )


def _item_events(index, item):
    blank = {"summary": [], "content": [], "arguments": "", "status": "in_progress"}
    opening = {key: blank.get(key, value) for key, value in item.items() if key != "encrypted_content"}
    yield "response.output_item.added", {"output_index": index, "item": opening}
    place = {"output_index": index, "item_id": item["id"]}
    for part in item.get("summary", []):
        yield from _part_events("reasoning_summary_part", "reasoning_summary_text", part, place | {"summary_index": 0})
    for part in item.get("content", []):
        yield from _part_events("content_part", "output_text", part, place | {"content_index": 0, "logprobs": []})
    if item["type"] == "function_call":
        for half in wire.halves(item["arguments"]):
            yield "response.function_call_arguments.delta", place | {"delta": half}
        yield "response.function_call_arguments.done", place | {"name": item["name"], "arguments": item["arguments"]}
    yield "response.output_item.done", {"output_index": index, "item": item}


def _part_events(part_name, text_name, part, place):
    yield f"response.{part_name}.added", place | {"part": part | {"text": ""}}
    for half in wire.halves(part["text"]):
        yield f"response.{text_name}.delta", place | {"delta": half}
    yield f"response.{text_name}.done", place | {"text": part["text"]}
    yield f"response.{part_name}.done", place | {"part": part}


def write_refusal(refusal, request=None):
    error = {"message": refusal.message, "type": "invalid_request_error", "param": None, "code": None}
    if refusal.kind in _ERROR_CODES:
        error |= {"param": "input", "code": _ERROR_CODES[refusal.kind]}
    elif refusal.status == 429:
        error |= {"type": "tokens", "code": "rate_limit_exceeded"}
    elif refusal.status >= 500:
        error |= {"type": "server_error"}
    if refusal.kind == "overflow" and request and request.stream:
        # The stream has begun by the time that the input is counted, so this error has no HTTP status.
        failed = _envelope(request, "failed") | {"status": "failed", "error": error}
        return _stream(request, "failed", [("error", {"error": error}), ("response.failed", {"response": failed})])
    return wire.json_response({"error": error}, 404 if refusal.kind == "unstored_thinking" else refusal.status)
