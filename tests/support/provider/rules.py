"""What providers refuse. A rule yields a kind of violation and its facts; the dialect supplies the words."""

from itertools import pairwise, takewhile

from . import gemini_rules, responses_rules, thinking
from .reply import Refusal
from .request import Turn


def check(request, provider, wording):
    for rule in _OWN_RULES.get(request.dialect, _RULES):
        for kind, facts in rule(request, provider):
            if kind not in provider.waives:
                raise Refusal(413 if kind == "too_many_bytes" else 400, wording[kind].format(**facts), kind)


def _at(block):
    return {"message": block.message, "position": block.position, "id": block.call_id, "found": block.kind}


def _bytes(request, provider):
    if provider.max_bytes is not None and request.size > provider.max_bytes:
        yield "too_many_bytes", {"size": request.size, "limit": provider.max_bytes}


def _content(request, provider):
    for block in request.blocks:
        if block.kind == "empty":
            yield "empty_message", _at(block)
        elif block.kind == "text" and not block.text.strip():
            yield "blank_text" if block.text else "empty_text", _at(block)


def _roles(request, provider):
    if not request.turns or request.turns[0].role != "user":
        yield "opens_with_assistant", {}
    elif request.turns[-1].role != "user":
        yield "ends_with_assistant", {}


def _tool_pairs(request, provider):
    for before, turn in pairwise([Turn("assistant", ()), *request.turns]):
        unanswered = {call.call_id: call for call in before.of_kind("call")}
        for result in turn.of_kind("result"):
            if not unanswered.pop(result.call_id, None):
                yield "orphan_result", _at(result)
        for call in unanswered.values():
            yield "missing_result", _at(call)
        leading = sum(block.kind == "result" for block in takewhile(lambda block: block.call_id, turn.blocks))
        for result in turn.of_kind("result")[leading:]:
            yield "result_not_first", _at(result) | {"message": before.blocks[-1].message}


def _unique_calls(request, provider):
    seen = set()
    for block in request.blocks:
        if block.kind == "call":
            if block.call_id in seen:
                yield "duplicate_call", _at(block)
            seen.add(block.call_id)


def _converse_tools(request, provider):
    if request.dialect != "bedrock":
        return
    if not request.tools and any(block.call_id for block in request.blocks):
        yield "tools_missing", {}
    if not request.is_claude:
        for turn in request.turns:
            if turn.of_kind("result") and (texts := turn.of_kind("text")):
                yield "text_beside_result", _at(texts[0])


def _signatures(request, provider):
    for block in request.blocks:
        if block.kind == "thinking" and not thinking.is_authentic(block):
            yield "bad_signature", _at(block)
    if provider.binds_thinking:
        for index in thinking.stale_positions(request):
            yield "stale_thinking", _at(request.blocks[index])


def _thinking_opens_loop(request, provider):
    asked = request.thinking.get("type", "disabled") != "disabled"
    if not (asked and provider.thinking) or provider.binds_thinking:
        return
    # To the model, a whole tool loop is one assistant turn.
    loop = list(takewhile(lambda turn: turn.role == "assistant" or turn.of_kind("result"), reversed(request.turns)))
    if loop and (opening := loop[-1].blocks[0]).kind != "thinking":
        yield "missing_thinking", _at(opening) | {"found": "tool_use" if opening.kind == "call" else opening.kind}


def _images(request, provider):
    images = sum(block.kind == "image" for block in request.blocks)
    if provider.max_images is not None and images > provider.max_images:
        yield "too_many_images", {"images": images, "limit": provider.max_images}


def _window(request, provider):
    if request.tokens > provider.window:
        yield "overflow", {"tokens": request.tokens, "limit": provider.window}


def _room_for_reply(request, provider):
    reply = request.max_tokens or 0
    facts = {"tokens": request.tokens, "reply": reply, "total": request.tokens + reply, "limit": provider.window}
    if request.tokens <= provider.window < request.tokens + reply:
        yield "no_room_for_reply", facts


_RULES = (
    _bytes,
    _content,
    _roles,
    _unique_calls,
    _tool_pairs,
    _converse_tools,
    _signatures,
    _thinking_opens_loop,
    _images,
    _window,
    _room_for_reply,
)
# The window of these two limits the input alone.
_OWN_RULES = {
    "gemini": (_bytes, *gemini_rules.RULES, _images, _window),
    "responses": (_bytes, *responses_rules.RULES, _images, _window),
}
