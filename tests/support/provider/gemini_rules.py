"""What Gemini refuses in the shape of a request. It reads each content alone, and joins no neighbours."""

import base64
from functools import lru_cache
from itertools import pairwise

from . import sealed
from .gemini import current_turn, parts_with
from .request import as_json

# What Google tells a client to send for a call that Gemini did not write. Clients send it plain or encoded.
_PLACEHOLDER = "skip_thought_signature_validator"
_PLACEHOLDERS = (_PLACEHOLDER, base64.b64encode(_PLACEHOLDER.encode()).decode())


def _sdk_types(request, provider):
    body = request.body
    values = [
        *(("Content", content) for content in [*body.get("contents", []), body.get("systemInstruction", {})]),
        *(("Tool", tool) for tool in body.get("tools", [])),
        ("ToolConfig", body.get("toolConfig", {})),
        ("GenerationConfig", body.get("generationConfig", {})),
    ]
    for name, value in values:
        if problem := _problem(name, as_json(value)):
            yield "malformed", {"problem": problem}


@lru_cache(maxsize=4096)  # Each request repeats the one before.
def _problem(type_name, text):
    from google.genai import types
    from pydantic import ValidationError

    try:
        getattr(types, type_name).model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        return f"{first['msg']} at '{'.'.join(map(str, first['loc']))}'"
    return None


def _contents(request, provider):
    """The model's own stream ends in an empty text, which may come back. The user has to say something."""
    contents = request.body.get("contents", [])
    for index, content in enumerate(contents):
        role, parts = content.get("role", "user"), content.get("parts")
        if role not in ("user", "model"):
            yield "bad_role", {}
        if not parts:
            yield "empty_message", {"message": index}
        elif role == "user" and all(part == {"text": ""} for part in parts):
            yield "empty_text", {}
    if not contents or contents[-1].get("role") == "model":
        yield "ends_with_assistant", {}


def _call_turns(request, provider):
    """https://github.com/google-gemini/gemini-cli/issues/3814 and https://github.com/google-gemini/gemini-cli/pull/26691"""
    for before, content in pairwise([{"role": "model"}, *request.body.get("contents", [])]):
        calls, results = _names("functionCall", before), _names("functionResponse", content)
        if results and not calls:
            yield "orphan_result", {}
        elif calls != results:
            yield "missing_result", {}
        if parts_with("functionCall", content) and before.get("role") == "model":
            yield "call_out_of_turn", {}


def _names(key, content):
    return sorted(part[key].get("name", "") for part in parts_with(key, content))


def _signatures(request, provider):
    """From Gemini 3 on, the first call of each step in the current turn needs its signature.

    https://ai.google.dev/gemini-api/docs/thought-signatures
    """
    contents = request.body.get("contents", [])
    for content in contents:
        for part in parts_with("thoughtSignature", content):
            signature = part["thoughtSignature"]
            if signature not in _PLACEHOLDERS and sealed.tokens_in(signature) is None:
                yield "bad_signature", {}
    if request.model.startswith(("gemini-1", "gemini-2")):
        return
    for index in range(current_turn(contents), len(contents)):
        calls = parts_with("functionCall", contents[index])
        if calls and not calls[0].get("thoughtSignature"):
            yield "missing_thinking", {"name": calls[0]["functionCall"]["name"], "position": index + 1}


def _tool_options(request, provider):
    if request.body.get("toolConfig", {}).get("functionCallingConfig") and not request.tools:
        yield "tools_missing", {}


RULES = (_sdk_types, _contents, _call_turns, _signatures, _tool_options)
