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


@dataclass(frozen=True, slots=True)
class _CacheFigures:
    """How one form of usage names the cache's figures. A name with a `*` sums all that match it."""

    seen_in: str
    holder: tuple[str, ...]
    """The path from the usage to the object that has them."""
    read: str
    written: tuple[str, ...]
    """The first of these that is not zero counts."""
    counted: Literal["within", "apart", "either"] = "within"
    """Whether they are part of the input's figure."""


_PLACES = (("usage_metadata",), ("usage",), ("metadata", "usage"))
"""Where LangChain, a provider and Strands keep usage."""
_INPUT = ("input_tokens", "inputTokens", "prompt_tokens")
_OUTPUT = ("output_tokens", "outputTokens", "completion_tokens")
# The first row with a figure counts, since a gateway may give the same figures in two forms.
_CACHE = (
    # On OpenAI's flex and priority tiers, each figure's name begins with the tier's.
    # Anthropic's and Bedrock's clients give writes by lifetime, and then may give no total.
    _CacheFigures("langchain-core", ("input_token_details",), "*cache_read*", ("*cache_creation*", "*ephemeral_*")),
    _CacheFigures("openai, completion_usage.py", ("prompt_tokens_details",), "cached_tokens", ("cache_write_tokens",)),
    _CacheFigures("openai, response_usage.py", ("input_tokens_details",), "cached_tokens", ("cache_write_tokens",)),
    _CacheFigures("anthropic, beta_usage.py", (), "cache_read_input_tokens", ("cache_creation_input_tokens",), "apart"),
    _CacheFigures("strands, types/event_loop.py", (), "cacheReadInputTokens", ("cacheWriteInputTokens",), "either"),
)

_REASON_FIELDS = ("stop_reason", "stopReason", "finish_reason", "normalized_finish_reason", "done_reason", "status")
_CUT_OFF = {
    *("length", "max_tokens", "max_output_tokens", "incomplete"),
    *("content_filter", "refusal", "pause_turn", "server_timeout"),
}
_FINISHED_AT_CONVERSE = ("end_turn", "stop_sequence", "tool_use")
"""Converse and Strands have a fixed list of reasons, so any other is a failure. Elsewhere servers invent their own."""
_OUT_OF_WINDOW = {"model_context_window_exceeded", "context_exceeded"}


def tokens_in(response: Fields) -> Tokens:
    usage = next(filter(None, (fields(at(response, *place)) for place in _PLACES)), {})
    prompt, output = _figure(usage, *_INPUT), _figure(usage, *_OUTPUT)
    for row in _CACHE:
        figures = fields(at(usage, *row.holder))
        read, written = _figure(figures, row.read), _figure(figures, *row.written)
        if cached := read + written:
            # A larger total alone does not show that the cache is counted apart: Grok's also holds its reasoning.
            seems_apart = cached > prompt or prompt + cached + output == usage.get("totalTokens")
            if row.counted == "apart" or (row.counted == "either" and seems_apart):
                prompt += cached
            break
    # Where Anthropic sampled several times in one call, its figures are sums, and not the prompt's size.
    is_summed = any(len(items(at(holder, "usage", "iterations"))) > 1 for holder in _holders(response))
    return Tokens(0 if is_summed else prompt, output, read, written)


def is_cut_off(response: Fields) -> bool:
    """Whether something stopped the model before it had finished."""
    converse_reasons = filter(None, (holder.get("stopReason") for holder in _holders(response)))
    has_failed = any(reason not in _FINISHED_AT_CONVERSE for reason in converse_reasons)
    return has_failed or bool(_stop_reasons(response) & _CUT_OFF)


def ran_out_of_window(response: Fields) -> bool:
    return bool(_stop_reasons(response) & _OUT_OF_WINDOW)


def model_in(response: Fields) -> str:
    """The model that answered, in the provider's words. Empty if the response does not say."""
    details = fields(response.get("response_metadata"))
    return string(details, "model_name", "model", "model_id") or string(response, "model")


def _figure(figures: Fields, *names: str) -> int:
    """The count under the first of these names that has one."""
    for name in names:
        if total := sum(count for key, count in figures.items() if isinstance(count, int) and fnmatchcase(key, name)):
            return total
    return 0


def _stop_reasons(response: Fields) -> set[str]:
    return {str(holder[name]).lower() for holder in _holders(response) for name in _REASON_FIELDS if name in holder}


def _holders(response: Fields) -> list[Fields]:
    """Where details are kept: at the top, in LangChain's metadata, or in the first choice of Chat Completions."""
    return [response, fields(response.get("response_metadata")), *map(fields, items(response.get("choices"))[:1])]
