"""Which of a model's options a summary request inherits. It works on plain mappings, and changes none.

A request for a summary either resumes the agent's conversation, to read its cache, or sends a transcript. Each
inherits every option that no table here names. A name matches in any case, and with or without underscores.

The names are from the SDKs' parameter types: Anthropic's beta `MessageCreateParamsBase`, OpenAI's
`CompletionCreateParamsBase` and `ResponseCreateParamsBase`, Google's `GenerateContentConfig` and botocore's `Converse`.
The others are from the models of Strands and LangChain, unless a row says otherwise.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from elbowroom.messages import cache_points
from elbowroom.messages.formats.access import fields, items, string

Options = Mapping[str, Any]


def _plain(name: object) -> str:
    return str(name).replace("_", "").lower()


def _names(*rows: str) -> frozenset[str]:
    return frozenset(_plain(name) for row in rows for name in row.split())


_HOLDERS = _names(
    "params model_kwargs extra_body additional_args additional_request_fields additional_model_request_fields",
    "output_config text inferenceConfig generation_config tool_config options",
)
"""Options that hold more options."""

_FORMATS = _names(
    "response_format output_format format textFormat ls_structured_output_format",
    "response_mime_type response_schema response_json_schema",
    "grammar json_schema",  # llama.cpp
    "guided_choice",  # https://docs.vllm.ai/en/v0.6.1/serving/openai_compatible_server.html
)
"""Changing one loses the cache: https://platform.claude.com/docs/en/build-with-claude/structured-outputs"""

_SHAPE_THE_REPLY = _FORMATS | _names(
    "stop stop_sequences n candidate_count logit_bias prediction background",
    "modalities audio response_modalities speech_config image_config",
)

_TOOL_CHOICES = _names("tool_choice function_call function_calling_config")
"""Changing one loses the cached messages: https://platform.claude.com/docs/en/build-with-claude/prompt-caching"""
_FREE_CHOICES = {"auto", "none", "validated"}

_HIDE_MESSAGES = _names(
    "context_management compaction truncation",
    "transforms",  # https://openrouter.ai/docs/features/message-transforms
)
_CLEARS_THINKING, _CLEARS_RESULTS = "clear_thinking", "clear_tool_uses"
"""Both lose the cache where they clear: https://platform.claude.com/docs/en/build-with-claude/context-editing"""
_DEFAULT_TRIGGER = {"type": "input_tokens", "value": 100_000}

_SERVER_TOOLS = _names("mcp_servers web_search_options search_parameters")
"""The last is xAI's: https://reference.langchain.com/javascript/langchain-xai/ChatXAICallOptions"""
_TOOL_LISTS = _names("tools functions anthropic_tools gemini_tools")
_CLIENT_TOOL_TYPES = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|computer(_.*)?|(bash|text_editor|memory)_\d+"
)
"""A tool of any other type is taken to run on the provider's server."""
_CLIENT_TOOL_FIELDS = _names("toolSpec cachePoint function_declarations computer_use")
"""The same for Bedrock and Gemini, whose tools have no type."""

_NEED_TOOLS = _names("tool_config parallel_tool_calls max_tool_calls strict container")
"""OpenAI refuses some of these without tools: https://github.com/openai/openai-openapi/pull/287"""

_STORED_PREFIXES = _names("cached_content conversation previous_response_id thread")
"""They put messages and tools that the server keeps ahead of the request's own."""

_CACHE_MARKERS = _names("cache_control cachePoint cache_config cache_prompt cache_tools")
_CACHE_MODE = _plain("prompt_cache_options")
"""The models that take it charge for a write. In the explicit mode, a request without breakpoints makes none."""
_SYSTEM = "system"

_NOT_IN_A_TRANSCRIPT = (
    _SHAPE_THE_REPLY | _HIDE_MESSAGES | _TOOL_LISTS | _TOOL_CHOICES | _NEED_TOOLS | _SERVER_TOOLS | _STORED_PREFIXES
)


@dataclass(frozen=True, slots=True)
class SentMessages:
    """What the agent's last request held, as far as it bears on the cache."""

    tokens: int
    """At most, and before the server cleared anything."""
    tool_calls: int
    has_cache_marker: bool


def for_transcript(options: Options) -> dict[str, Any]:
    """The options for a request that has no tools, and that no later request will begin with."""
    return _rewritten(options, _in_transcript)


def for_resuming(options: Options) -> dict[str, Any]:
    """The options for a request that repeats the agent's prompt, tools and messages. Ask `can_resume` first."""
    return _rewritten(options, _in_resumed)


def can_resume(option_sets: Iterable[Options], sent: SentMessages) -> bool:
    """False if a resumed request could run the server's tools, or would miss the cache and pay to write another."""
    options = [option for each in option_sets for option in _flattened(each)]
    if any(_offers_server_tools(name, value) for name, value in options):
        return False
    pays_to_write = sent.has_cache_marker or any(_asks_for_cache(name, value) for name, value in options)
    return not (pays_to_write and any(_cache_depends_on(name, value, sent) for name, value in options))


def _in_transcript(name: str, value: Any) -> Any:
    if name in _NOT_IN_A_TRANSCRIPT or _is_cache_marker(name, value):
        return None
    if name == _CACHE_MODE:
        return {"mode": "explicit"}
    if name == _SYSTEM and isinstance(value, list):
        return cache_points.removed_from(value)
    return value


def _in_resumed(name: str, value: Any) -> Any:
    if name in _HIDE_MESSAGES:
        # Old thinking is no loss to a summary, and the cached prefix lacks it too.
        edits = _edits(value, _CLEARS_THINKING)
        return {"edits": edits} if edits else None
    return None if name in _SHAPE_THE_REPLY or _forces_a_tool(name, value) else value


def _rewritten(options: Options, inherit: Callable[[str, Any], Any]) -> dict[str, Any]:
    """`inherit` gives an option's value in the summary request, or None to leave it out."""
    result = {}
    for name, value in options.items():
        kept = inherit(_plain(name), value) if _is_set(value) else value
        if _plain(name) in _HOLDERS and (held := fields(kept)) and (inner := _rewritten(held, inherit)) != held:
            kept = inner or None
        if kept is not None or value is None:
            result[name] = kept
    return result


def _flattened(options: Options) -> Iterator[tuple[str, Any]]:
    for name, value in options.items():
        if _plain(name) in _HOLDERS:
            yield from _flattened(fields(value))
        elif _is_set(value):
            yield _plain(name), value


def _is_set(value: object) -> bool:
    """An empty mapping is: `web_search_options={}` turns searching on."""
    return value is not None and not (isinstance(value, list | tuple) and not value)


def _forces_a_tool(name: str, choice: Any) -> bool:
    if name not in _TOOL_CHOICES or not choice:
        return False
    mode = choice if isinstance(choice, str) else string(fields(choice), "mode", "type")
    # Bedrock's choice is the name of its only field.
    return _FREE_CHOICES.isdisjoint([mode.lower(), *fields(choice)])


def _offers_server_tools(name: str, value: Any) -> bool:
    return name in _SERVER_TOOLS or (name in _TOOL_LISTS and any(map(_runs_on_server, items(value))))


def _runs_on_server(tool: object) -> bool:
    definition = fields(tool)
    if kind := string(definition, "type"):
        return not _CLIENT_TOOL_TYPES.fullmatch(kind)
    present = {_plain(name) for name, value in definition.items() if value is not None}
    return "name" not in present and not present <= _CLIENT_TOOL_FIELDS


def _is_cache_marker(name: str, value: Any) -> bool:
    return name in _CACHE_MARKERS and not isinstance(value, bool)  # llama.cpp's `cache_prompt` is a free switch.


def _asks_for_cache(name: str, value: Any) -> bool:
    if name == _SYSTEM or name in _TOOL_LISTS:
        return bool(cache_points.first_in(value))
    return name == _CACHE_MODE or _is_cache_marker(name, value)


def _cache_depends_on(name: str, value: Any, sent: SentMessages) -> bool:
    """Whether a resumed request leaves this option out, and so differs from what the agent has cached."""
    if name in _HIDE_MESSAGES:
        return any(_has_cleared(edit, sent) for edit in _edits(value, _CLEARS_RESULTS))
    return name in _FORMATS or _forces_a_tool(name, value)


def _edits(context_management: object, kind: str) -> list[Any]:
    edits = items(fields(context_management).get("edits"))
    return [edit for edit in edits if string(fields(edit), "type").startswith(kind)]


def _has_cleared(edit: object, sent: SentMessages) -> bool:
    trigger = fields(fields(edit).get("trigger")) or _DEFAULT_TRIGGER
    reached, threshold = sent.tool_calls if trigger.get("type") == "tool_uses" else sent.tokens, trigger.get("value")
    return not isinstance(threshold, int) or reached >= threshold
