"""Gemini's generateContent and streamGenerateContent.

Where signatures go: https://ai.google.dev/gemini-api/docs/thought-signatures
The stream, and that the thoughts behind a signature are in the next prompt, are as in this recording:
https://github.com/pydantic/pydantic-ai/blob/main/tests/models/cassettes/test_google/test_google_streaming_tool_call_thought_signature.yaml
"""

import json
from collections import Counter
from dataclasses import replace
from urllib.parse import unquote

from . import sealed, wire
from .request import Block, Request, as_json

CALL_PREFIX = ""  # Its calls have no ids.

_WORDING = {
    "overflow": "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({limit}).",
    "too_many_bytes": "Request payload size exceeds the limit: {limit} bytes.",
    # A gateway's words, since Google's are not on record: https://github.com/microsoft/vscode/issues/303825
    "too_many_images": (
        "The request contains too many images: {images} images were provided, "
        "but the model supports a maximum of {limit} images."
    ),
    "malformed": "Invalid JSON payload received. {problem}",
    "bad_role": "Please use a valid role: user, model.",
    "empty_message": "* GenerateContentRequest.contents[{message}].parts: contents.parts must not be empty.",
    "empty_text": "Unable to submit request because it must have a text parameter. Add a text parameter and try again.",
    "ends_with_assistant": "Please ensure that single turn requests end with a user role or the role field is empty.",
    "call_out_of_turn": (
        "Please ensure that function call turn comes immediately after a user turn or after a function response turn."
    ),
    "orphan_result": "Please ensure that function response turn comes immediately after a function call turn.",
    "missing_result": (
        "Please ensure that the number of function response parts is equal to the number of function call parts of "
        "the function call turn."
    ),
    "missing_thinking": (
        "Function call is missing a thought_signature in functionCall parts. This is required for tools to work "
        "correctly, and missing thought_signature may lead to degraded model performance. Additional data, "
        "function call `default_api:{name}` , position {position}."
    ),
    "bad_signature": "Corrupted thought signature.",
    "tools_missing": "Function calling config is set without function_declarations.",
}

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
_FINISH_REASONS = {
    "end_turn": "STOP",
    "tool_use": "STOP",
    "max_tokens": "MAX_TOKENS",
    "model_context_window_exceeded": "MAX_TOKENS",
    "refusal": "SAFETY",
}


def wording(request):
    return _WORDING


def read(path, body):
    model, operation = path.rpartition("/")[2].split(":")
    contents, config = body.get("contents", []), body.get("generationConfig", {})
    blocks, _ = wire.read_messages([{"role": "user"} | content for content in contents], _read_content)
    functions = [function for tool in body.get("tools", []) for function in tool.get("functionDeclarations", [])]
    return Request(
        dialect="gemini",
        model=unquote(model),
        system="\n".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", [])),
        blocks=sealed.without_thoughts_before(current_turn(contents), blocks),
        schemas={function["name"]: as_json(function) for function in functions},
        body=body,
        max_tokens=config.get("maxOutputTokens"),
        stream=operation == "streamGenerateContent",
        thinking=config.get("thinkingConfig", {}),
    )


def parts_with(key, content):
    return [part for part in content.get("parts", []) if key in part]


def current_turn(contents):
    """The index of the last content in which the user spoke, and did not just answer a call."""
    spoken = (
        index
        for index, content in enumerate(contents)
        if content.get("role") != "model" and not parts_with("functionResponse", content)
    )
    return max(spoken, default=0)


def _read_content(content):
    role = "assistant" if content["role"] == "model" else "user"
    blocks, seen = [], Counter()
    for part in _results_first(content):
        if part.get("text") != "":
            blocks += _read_part(role, part, seen)
        if signature := part.get("thoughtSignature"):
            # A stream signs its text in a last, empty part.
            signed = blocks.pop() if blocks else Block(role, "thinking")
            tokens = signed.thought_tokens + (sealed.tokens_in(signature) or 0)
            blocks.append(replace(signed, signature=signature, thought_tokens=tokens))
    return blocks


def _results_first(content):
    """LangChain puts a result's media ahead of it. They follow it here, as in the other dialects."""
    return sorted(content.get("parts", []), key=lambda part: "functionResponse" not in part)


def _read_part(role, part, seen):
    match part:
        case {"text": text}:
            return [Block(role, "thinking" if part.get("thought") else "text", text)]
        case {"functionCall": call}:
            return [Block(role, "call", as_json(call.get("args", {})), _call_id(call, seen), call["name"])]
        case {"functionResponse": result}:
            text = Block(role, "text", _result_text(result.get("response", {})))
            media = [block for inner in result.get("parts", []) for block in _read_part(role, inner, seen)]
            return wire.tool_result(_call_id(result, seen), [text, *media])
        case {"inlineData": source} | {"inline_data": source} | {"fileData": source}:
            media_type = source.get("mimeType") or source.get("mime_type", "")
            return [wire.media(role, "image" if media_type.startswith("image/") else "document", source)]
    return [Block(role, "other", as_json(part))]


def _call_id(function, seen):
    """Without ids, a function's second result answers its second call."""
    name = function.get("name")
    seen[name] += 1
    return function.get("id") or f"{name}-{seen[name]}"


def _result_text(response):
    """The words of a result, which both frameworks wrap in an object."""
    output = response["output"] if list(response) == ["output"] else response
    texts = (
        item if isinstance(item, str) else item["text"] if isinstance(item, dict) and "text" in item else as_json(item)
        for item in (output if isinstance(output, list) else [output])
    )
    return "\n".join(texts)


def write(request, completion):
    parts = _parts(request, completion)
    finish = {"finishReason": _FINISH_REASONS[completion.stop]}
    last = _response(request, completion, parts[-1:] if request.stream else parts, finish)
    if not request.stream:
        return wire.json_response(last)
    chunks = [*(_response(request, completion, [part], {}) for part in parts[:-1]), last]
    return wire.server_sent_events((None, json.dumps(chunk)) for chunk in chunks)


def _parts(request, completion):
    """The first call has the signature, or else the last part."""
    shows_thoughts = request.thinking.get("includeThoughts") or request.thinking.get("include_thoughts")
    parts = []
    for block in completion.blocks:
        if block.kind == "call":
            parts.append({"functionCall": {"name": block.name, "args": json.loads(block.text)}})
        elif block.kind == "text":
            parts += [{"text": text} for text in (wire.halves(block.text) if request.stream else [block.text])]
        elif shows_thoughts:
            parts.append({"text": block.text, "thought": True})
    if request.stream or not parts:
        parts.append({"text": ""})
    signed = next((part for part in parts if "functionCall" in part), parts[-1])
    signed["thoughtSignature"] = sealed.seal(completion)
    return parts


def _response(request, completion, parts, finish):
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0} | finish
    response = {"candidates": [candidate], "modelVersion": request.model, "responseId": completion.id}
    return response | ({"usageMetadata": _usage(completion)} if completion.usage else {})


def _usage(completion):
    """Every chunk has the figures so far, and a figure of zero is left out."""
    usage, thoughts = completion.usage, sealed.thought_tokens(completion)
    figures = {
        "promptTokenCount": usage.input,
        "cachedContentTokenCount": usage.cache_read,
        "candidatesTokenCount": max(0, usage.output - thoughts),
        "thoughtsTokenCount": thoughts,
        "totalTokenCount": usage.total,
    }
    return {name: figure for name, figure in figures.items() if figure}


def write_refusal(refusal, request=None):
    code = 400 if refusal.kind == "too_many_bytes" else refusal.status
    status = _STATUSES.get(code, "INVALID_ARGUMENT" if code < 500 else "INTERNAL")
    return wire.json_response({"error": {"code": code, "message": refusal.message, "status": status}}, code)
