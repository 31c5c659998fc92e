"""What the Responses API refuses in the shape of a request. It takes roles in any order, and blank text."""

import json
from collections import Counter
from functools import cache, lru_cache
from itertools import pairwise

from . import sealed
from .request import as_json
from .responses import items_of, reasoning_before

_FEWEST_OUTPUT_TOKENS = 16


def _options(request, provider):
    for name in request.body.keys() - _option_names():
        yield "unknown_option", {"name": name}
    if request.max_tokens is not None and request.max_tokens < _FEWEST_OUTPUT_TOKENS:
        yield "reply_too_short", {"reply": request.max_tokens, "limit": _FEWEST_OUTPUT_TOKENS}
    choice = request.body.get("tool_choice") or "auto"
    if choice not in ("auto", "none") and not request.tools:
        yield "tools_missing", {"choice": choice if isinstance(choice, str) else choice["type"]}


@cache
def _option_names():
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    return set(ResponseCreateParamsStreaming.__annotations__)


def _sdk_types(request, provider):
    for index, item in enumerate(items_of(request.body)):
        if not _is_valid(as_json(item)):
            yield "malformed", {"message": index}


@lru_cache(maxsize=4096)  # Each request repeats the one before.
def _is_valid(text):
    from jsonschema import ValidationError

    from tests.rules.validators import openai_item_types

    try:
        openai_item_types([_with_defaults(json.loads(text))])
    except ValidationError:
        return False
    return True


def _with_defaults(item):
    """The SDK's types require a few fields that the API fills in."""
    parts = item.get("content")
    if item["type"] != "message" or not isinstance(parts, list):
        return item
    defaults = {"input_image": {"detail": "auto"}, "output_text": {"annotations": []}}
    item = item | {"content": [defaults.get(part.get("type"), {}) | part for part in parts]}
    return {"id": "msg_1", "status": "completed"} | item if item.get("role") == "assistant" else item


def _unique_items(request, provider):
    for id, count in Counter(item.get("id") for item in items_of(request.body)).items():
        if id and count > 1:
            yield "duplicate_item", {"id": id}


def _tool_pairs(request, provider):
    """An output may come anywhere after its call."""
    called, answered = [], set()
    for block in request.blocks:
        if block.kind == "call":
            called.append(block.call_id)
        elif block.kind == "result":
            answered.add(block.call_id)
            if block.call_id not in called:
                yield "orphan_result", {"id": block.call_id}
    for id in called:
        if id not in answered:
            yield "missing_result", {"id": id}


def _reasoning_is_readable(request, provider):
    for item in items_of(request.body):
        if item["type"] != "reasoning":
            continue
        if item.get("encrypted_content"):
            if sealed.tokens_in(item["encrypted_content"]) is None:
                yield "bad_signature", {"id": item.get("id")}
        elif not _is_stored(request):
            yield "unstored_thinking", {"id": item.get("id")}


def _reasoning_pairs(request, provider):
    """Reasoning needs the model's next item. Where OpenAI stores them, each of the two needs the other by its id.

    https://github.com/openai/openai-dotnet/issues/1050 and https://github.com/OpenHands/software-agent-sdk/pull/1754
    """
    for before, item in pairwise([{}, *items_of(request.body), {}]):
        needs = reasoning_before(item)
        if before.get("type") == "reasoning":
            is_the_models = item.get("role") == "assistant" or item.get("type", "").endswith("_call")
            if not is_the_models or (_is_stored(request) and needs != before.get("id")):
                yield "orphan_thinking", {"id": before.get("id")}
        elif needs and _is_stored(request):
            yield "missing_thinking", {"id": item["id"], "type": item["type"], "needs": needs}


def _is_stored(request):
    return request.body.get("store") is not False


RULES = (_options, _sdk_types, _unique_items, _tool_pairs, _reasoning_is_readable, _reasoning_pairs)
