"""What a model takes in one request."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from elbowroom.providers.models import O_SERIES, Model, look_up, on_bedrock, plain_name


@dataclass(frozen=True, slots=True)
class Limits:
    """None stands for a limit that is not known."""

    window: int | None = None
    """The prompt and the reply together."""
    max_input: int | None = None
    """Set only where the prompt has a cap of its own."""
    max_images: int | None = None
    max_bytes: int | None = None
    binds_thinking: bool = False
    """A thinking block is valid only while everything before it is unchanged."""


_MB = 1_000_000
_CLAUDE = Limits(200_000, max_images=100, max_bytes=32 * _MB)
_CLAUDE_1M = replace(_CLAUDE, window=1_000_000, max_images=600)
_GPT = Limits(128_000, max_images=1_500, max_bytes=512 * _MB)
_GPT_400K = replace(_GPT, window=400_000, max_input=272_000)
_BEDROCK_BYTES = 20 * _MB
_BEDROCK_IMAGES = 100

# Open-weight models are listed only under a host's own id: run locally, their window is the server's setting.
_LIMITS = {
    r"claude-(5-[1-9]-(fable|mythos)|5-[5-9]|[6-9]-\d)": replace(_CLAUDE_1M, binds_thinking=True),
    r"claude-(4-[6-9]-(opus|sonnet)|5-\d|mythos)": _CLAUDE_1M,
    r"claude-[34]-\d": _CLAUDE,
    r"openai[-/]gpt-oss": Limits(128_000),
    r"gpt-5(-\d)?-chat": _GPT,
    r"gpt-5-[4-9]-(mini|nano)": _GPT_400K,
    r"gpt-5-[4-9]|gpt-6": replace(_GPT, window=1_050_000, max_input=922_000),
    r"gpt-5": _GPT_400K,
    r"gpt-4-1": replace(_GPT, window=1_047_576),
    r"(chat)?gpt-4o|gpt-4-(5|turbo|1106|0125)|o1-(mini|preview)": _GPT,
    r"gpt-4-32k": Limits(32_768),
    r"gpt-4": Limits(8_192),
    r"gpt-3-?5-turbo": Limits(16_385),
    O_SERIES: replace(_GPT, window=200_000),
    r"gemini-.*(image|tts|live|audio)": Limits(),
    r"gemini-[2-4]": Limits(1_048_576, max_input=1_048_576, max_images=3_000),
    r"nova-(premier|2-lite|2-pro)": Limits(1_000_000),
    r"nova-(pro|lite)": Limits(300_000),
    r"nova-micro": Limits(128_000),
    r"meta-llama3-[123]": Limits(128_000),
    r"meta-llama4": Limits(1_000_000),
}

# From the tables in genai-prices 0.4.0, which follow each maker's documentation (for Qwen, OpenRouter's catalogue),
# and the profiles in langchain-xai 1.4.1, langchain-mistralai 1.2.1, langchain-deepseek 1.2.1 and langchain-aws 1.10.4.
# Where they differ, the larger is here: a window that is too large costs one refusal, and one too small costs history.
_HOSTED_WINDOWS = {
    r"grok-4(-1)?-fast": 2_000_000,
    r"grok-4-(20|3)": 1_000_000,
    r"grok-4-[5-7]": 500_000,
    r"grok-4(-0709|-latest)?$|grok-code-fast|grok-build-0-1": 256_000,
    r"grok-3": 131_072,
    r"kimi-k3": 1_048_576,
    r"kimi-k2-([5-7]|0905|thinking|turbo)": 262_144,
    r"kimi-k2-0711|moonshot-v1-128k": 131_072,
    r"moonshot-v1-32k": 32_768,
    r"moonshot-v1-8k": 8_192,
    r"qwen-plus|qwen3-(coder|[5-8])-(plus|flash)|qwen3-[78]-max": 1_000_000,
    r"qwen3(-6)?-max|qwen-qwen3-(coder-(next|30b)|next|vl-235b|235b-a22b-2507)": 262_144,
    r"mistral-large-(4|latest)": 1_048_576,
    r"mistral-(large-(3|2512)|medium-(3-5|2604|latest)|small-(2603|latest))": 262_144,
    r"magistral-medium-latest|devstral-(2|2512)|ministral-(8|14)b-(2512|latest)": 262_144,
    r"codestral-(2508|latest)": 256_000,
    r"mistral-medium-3|ministral-3b-(2512|latest)": 131_072,
    r"glm-5-[2-4]": 1_048_576,
    r"glm-(4-7|5v?(-1)?(-turbo)?$)": 202_752,
    r"glm-4-(5|6v)": 131_072,
    r"deepseek-(v4|flash|(chat|reasoner)$)": 1_048_576,
}
_SELF_HOSTED = re.compile(r":(latest|[\d.]+b|q\d)|^ollama|gguf|awq|gptq|mlx", re.IGNORECASE)
"""An Ollama tag or a quantized build, such as `mistral-large:latest`."""

# Names that their makers move on to newer models. deepseek-chat went from 128,000 tokens to V4 Flash's million: see
# the recording of its overflow in github.com/crmne/ruby_llm, spec/fixtures/vcr_cassettes. Claude's name a version.
_ALIAS = re.compile(r"-latest$|(^|/)(deepseek-(chat|reasoner|flash)|qwen-(plus|max|flash|turbo))$")

# Anthropic's release notes retire this flag on its own API from 30 April 2026. There, a refusal gives the usual window.
_LONG_CONTEXT_FLAG = "context-1m-"
_LONG_CONTEXT = {r"claude-4-[05]-sonnet": 1_000_000}
_BETA_OPTIONS = (
    *("betas", "anthropic_beta", "extra_headers", "default_headers", "extra_body"),
    *("additional_model_request_fields", "additionalModelRequestFields", "additional_args"),
)


@lru_cache(maxsize=256)
def limits_for(model: str | None) -> Limits:
    """The limits of a model, by any host's id for it. An application profile's ARN names no model, and has none."""
    limits = look_up(_LIMITS, model) or Limits(_hosted_window(model))
    if limits.window and on_bedrock(model):
        is_claude = plain_name(model).startswith("claude")
        return replace(limits, max_bytes=_BEDROCK_BYTES, max_images=_BEDROCK_IMAGES if is_claude else None)
    return limits


def is_alias(model: str | None) -> bool:
    """Whether the model behind this name changes over time, so that no table can be sure of its limits."""
    return bool(_ALIAS.search(plain_name(model))) and not _SELF_HOSTED.search(model or "")


def _hosted_window(model: str | None) -> int | None:
    return None if _SELF_HOSTED.search(model or "") else look_up(_HOSTED_WINDOWS, model)


def beta_window(model: Model) -> int | None:
    """The window that the model's settings ask for with a beta flag. Frameworks state the usual one all the same."""
    places = [*map(model.options.get, _BETA_OPTIONS), getattr(model.anthropic, "default_headers", None)]
    return look_up(_LONG_CONTEXT, model.id) if _LONG_CONTEXT_FLAG in str(places) else None
