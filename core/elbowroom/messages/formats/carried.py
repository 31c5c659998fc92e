"""Reads what a reply carries besides its content, which clients send back with it and the model reads again."""

from collections.abc import Iterator

from elbowroom.messages.formats.access import Fields, fields, items, string
from elbowroom.messages.formats.blocks import read_block
from elbowroom.messages.parts import Part, Thinking

_SIGNATURES = ("signature", "thought_signature", "thoughtSignature", "reasoningSignature")
"""Gemini's thoughts travel, encrypted, in a signature on a call or a text."""
_SIGNATURE_HOLDERS = ("toolUse", "extras", "extra_content", "google")
"""Where Strands, LangChain and Gemini's Chat Completions endpoint nest it."""

_THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
"""From langchain-ollama, ChatOpenAI with output_version="v0", and OpenRouter. Two of them say the same."""
_SIGNATURES_BY_CALL = "__gemini_function_call_thought_signatures__"
"""From langchain-google-genai."""
_SERVER_TOOLS = "tool_outputs"
"""From ChatOpenAI with output_version="v0"."""


def signatures_in(blocks: object) -> tuple[Thinking, ...]:
    """The thinking that is sealed in blocks or calls which are not themselves thinking."""
    sizes = ((block, _signature_size(block)) for block in items(blocks) if isinstance(block, dict))
    return tuple(Thinking("", size) for block, size in sizes if size and not isinstance(read_block(block), Thinking))


def in_extra_fields(extra: Fields) -> Iterator[Part]:
    """What is in a LangChain message's `additional_kwargs`."""
    thinking = next(filter(None, map(extra.get, _THINKING_FIELDS)), None)
    for item in items(thinking):
        block = {"reasoning": item} if isinstance(item, str) else fields(item)
        yield from filter(None, [read_block({**block, "type": "reasoning"})])
    signatures = fields(extra.get(_SIGNATURES_BY_CALL)).values()
    yield from (Thinking("", len(signature)) for signature in signatures if isinstance(signature, str | bytes))
    # A computer's call is answered by the user's code, so it is read as one of the message's calls.
    outputs = (item for item in items(extra.get(_SERVER_TOOLS)) if fields(item).get("type") != "computer_call")
    yield from filter(None, map(read_block, outputs))


def _signature_size(block: Fields) -> int:
    nested = (_signature_size(inner) for key in _SIGNATURE_HOLDERS if isinstance(inner := block.get(key), dict))
    return len(string(block, *_SIGNATURES)) or max(nested, default=0)
