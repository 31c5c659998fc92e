"""Reads what a response says of its call: the tokens used, why the model stopped, and which model it was.

A response is a provider's own body, or a framework's message, live or saved.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from elbowroom.messages.formats.access import Fields, at, fields, items, string


class Tokens(NamedTuple):
    input: int = 0
    """The whole prompt, with the cache counted once. Zero if its size was not reported."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class _Form:
    """One way to spell usage. A figure is a path with dots, whose last step may have a `*` to sum several."""

    seen_in: str
    known_by: str
    """A key that usage in this form has. The first form that fits is taken."""
    input: str
    output: str
    cache_read: str
    cache_write: tuple[str, ...]
    """The first of these that is not zero counts."""
    cache: Literal["included", "apart", "either"] = "included"
    """Whether `input` includes the cache. If it may be either, `total` tells."""
    total: str = ""


_LANGCHAIN = _Form(
    seen_in="langchain-core, UsageMetadata",
    known_by="input_tokens",
    input="input_tokens",
    output="output_tokens",
    # On OpenAI's flex and priority tiers, each figure's name begins with the tier's.
    cache_read="input_token_details.*cache_read*",
    # Anthropic's and Bedrock's clients give writes by lifetime, and then may give no total.
    cache_write=("input_token_details.*cache_creation*", "input_token_details.*ephemeral_*"),
)
_PROVIDERS = (
    _Form(
        seen_in="Bedrock's Converse; strands-agents, types/event_loop.py",
        known_by="inputTokens",
        input="inputTokens",
        output="outputTokens",
        cache_read="cacheReadInputTokens",
        cache_write=("cacheWriteInputTokens",),
        cache="either",
        total="totalTokens",
    ),
    _Form(
        seen_in="openai, types/completion_usage.py",
        known_by="prompt_tokens",
        input="prompt_tokens",
        output="completion_tokens",
        cache_read="prompt_tokens_details.cached_tokens",
        cache_write=("prompt_tokens_details.cache_write_tokens",),
    ),
    _Form(
        seen_in="openai, types/responses/response_usage.py",
        known_by="input_tokens_details",
        input="input_tokens",
        output="output_tokens",
        cache_read="input_tokens_details.cached_tokens",
        cache_write=("input_tokens_details.cache_write_tokens",),
    ),
    _Form(
        seen_in="anthropic, types/beta/beta_usage.py",
        known_by="input_tokens",
        input="input_tokens",
        output="output_tokens",
        cache_read="cache_read_input_tokens",
        cache_write=("cache_creation_input_tokens",),
        cache="apart",
    ),
)
_FORMS_BY_PLACE = {("usage_metadata",): (_LANGCHAIN,), ("usage",): _PROVIDERS, ("metadata", "usage"): _PROVIDERS}

_REASON_FIELDS = ("stop_reason", "stopReason", "finish_reason", "normalized_finish_reason", "done_reason", "status")
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "incomplete", "content_filter", "refusal"}
_CUT_OFF_AT_ANTHROPIC = {"pause_turn", "server_timeout"}
_FINISHED_AT_CONVERSE = ("end_turn", "stop_sequence", "tool_use")
"""Converse and Strands have a fixed list of reasons, so any other is a failure. Elsewhere servers invent their own."""
_OUT_OF_WINDOW = {"model_context_window_exceeded", "context_exceeded"}


def tokens_in(response: Fields) -> Tokens:
    for place, forms in _FORMS_BY_PLACE.items():
        usage = fields(at(response, *place))
        if form := next((form for form in forms if form.known_by in usage), None):
            tokens = _read(usage, form)
            # Where Anthropic sampled several times in one call, its figures are sums, and not the prompt's size.
            is_summed = any(len(items(at(holder, "usage", "iterations"))) > 1 for holder in _holders(response))
            return tokens._replace(input=0) if is_summed else tokens
    return Tokens()


def is_cut_off(response: Fields) -> bool:
    """Whether something stopped the model before it had finished."""
    converse_reasons = filter(None, (holder.get("stopReason") for holder in _holders(response)))
    has_failed = any(reason not in _FINISHED_AT_CONVERSE for reason in converse_reasons)
    return has_failed or bool(_stop_reasons(response) & (_CUT_OFF | _CUT_OFF_AT_ANTHROPIC))


def ran_out_of_window(response: Fields) -> bool:
    return bool(_stop_reasons(response) & _OUT_OF_WINDOW)


def model_in(response: Fields) -> str:
    """The model that answered, in the provider's words. Empty if the response does not say."""
    details = fields(response.get("response_metadata"))
    return string(details, "model_name", "model", "model_id") or string(response, "model")


def _read(usage: Fields, form: _Form) -> Tokens:
    prompt, output, read = (_figure(usage, path) for path in (form.input, form.output, form.cache_read))
    written = next(filter(None, (_figure(usage, path) for path in form.cache_write)), 0)
    cached = read + written
    # A larger total alone does not show that the cache is counted apart: Grok's also holds its reasoning.
    seems_apart = form.cache == "either" and (cached > prompt or prompt + cached + output == usage.get(form.total))
    return Tokens(prompt + cached if form.cache == "apart" or seems_apart else prompt, output, read, written)


def _figure(usage: Fields, path: str) -> int:
    *way, pattern = path.split(".")
    counts = fields(at(usage, *way)).items()
    return sum(count for name, count in counts if isinstance(count, int) and fnmatchcase(name, pattern))


def _stop_reasons(response: Fields) -> set[str]:
    return {str(holder[name]).lower() for holder in _holders(response) for name in _REASON_FIELDS if name in holder}


def _holders(response: Fields) -> list[Fields]:
    """Where details are kept: at the top, in LangChain's metadata, or in the first choice of Chat Completions."""
    return [response, fields(response.get("response_metadata")), *map(fields, items(response.get("choices"))[:1])]
