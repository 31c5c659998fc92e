"""What a Strands model says of itself and of a call."""

import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from strands import InvocationContext
from strands.agent import AgentMetadata
from strands.event_loop.streaming import stream_messages
from strands.middleware import ModelStopReason
from strands.models import Model
from strands.models.routing import ModelRouter
from strands.types.content import Message, SystemPrompt, split_system_prompt
from strands.types.tools import ToolSpec

from elbowroom.integration import Model as ModelInfo
from elbowroom.integration import Reply, reply_cap, reply_from
from elbowroom_strands import private


def describe(model: Model, router: ModelRouter | None = None) -> ModelInfo:
    config = _config(model)
    params = config.get("params") or {}
    client = getattr(model, "client", None)
    is_anthropic = type(client).__module__.startswith("anthropic")
    limits = model.model_info.limits
    # Anthropic's API needs a cap, so Strands sends the model's largest when none is set.
    cap = reply_cap(params, config) or (limits.max_output_tokens if is_anthropic else None)
    return ModelInfo(
        id=config.get("model_id"),
        window=model.context_window_limit,
        reply_cap=cap,
        has_server_tools=bool(config.get("anthropic_tools") or params.get("tools")),
        has_fallbacks=has_larger_candidate(model, router),
        anthropic=client if is_anthropic else None,
        client=type(model).__name__,
        endpoint=_endpoint(model),
        options={**config, **params, **(params.get("extra_body") or config.get("additional_request_fields") or {})},
    )


def read_reply(event: ModelStopReason) -> Reply[Message]:
    stop, message, usage, _ = event["stop"]
    return reply_from(message, {"usage": usage, "stopReason": stop})


async def ask(
    model: Model,
    messages: list[Message],
    system: SystemPrompt = None,
    tools: list[ToolSpec] | None = None,
    agent: AgentMetadata | None = None,
) -> Reply[Message]:
    """One call, outside the agent's loop and its stream. `Model.summarize` would not say if the reply was cut off."""
    text, blocks = split_system_prompt(system)
    reply: Reply[Message] = Reply(None)
    ended = threading.Event()  # It stops Bedrock's thread from reading on after a timeout.
    try:
        async for event in stream_messages(
            model, text, messages, tools or [], system_prompt_content=blocks, agent_metadata=agent, cancel_signal=ended
        ):
            if isinstance(event, ModelStopReason):
                _, message, usage, _ = event["stop"]
                message["metadata"] = {"usage": usage, "custom": {"model": private.usage_key(model)}}
                reply = read_reply(event)
    finally:
        ended.set()
    return reply


def add_usage(invocation: InvocationContext, reply: Reply[Message]) -> None:
    """Add a call that `ask` made to an invocation's usage, in the provider's own terms."""
    if reply.message and (metadata := reply.message.get("metadata")):
        private.record_usage(invocation, metadata["usage"], metadata["custom"]["model"])


def options(model: Model) -> dict[str, Any]:
    """The model's config, but for a `cache_config` that marks nothing and only names the key of OpenAI's cache."""
    module = type(model).stream.__module__
    takes_no_markers = module == "strands.models.openai" or (
        module == "strands.models.openai_responses" and model.model_info.capabilities.prompt_caching != "cache_points"
    )
    config = private.stored_config(model)
    return {name: value for name, value in config.items() if not (name == "cache_config" and takes_no_markers)}


def with_options(model: Model, change: Callable[[Mapping[str, Any]], dict[str, Any]]) -> Model:
    """A copy with its `options` changed. A model that needs no change is not copied, as it may hold state."""
    own = options(model)
    if (changed := change(own)) == own:
        return model
    others = {name: value for name, value in private.stored_config(model).items() if name not in own}
    return private.with_config(model, others | changed)


def unguarded(model: Model, summarizer: Model) -> str | None:
    """Why the summarizer may not be shown what the agent's model is sent, if it may not."""
    guardrail = _config(model).get("guardrail_id")
    if guardrail and guardrail != _config(summarizer).get("guardrail_id"):
        return "the agent's model has a guardrail that the summarizer's lacks. Give both the same guardrail_id"
    return None


def anthropic_request(
    model: Model, messages: list[Message], system: SystemPrompt, tools: list[ToolSpec]
) -> Mapping[str, Any] | None:
    text, blocks = split_system_prompt(system)
    format_request = getattr(model, "format_request", None)
    return format_request(messages, tools, text, system_prompt_content=blocks) if format_request else None


def has_larger_candidate(model: Model, router: ModelRouter | None) -> bool:
    """Whether a request that is too large for the model may yet be answered whole by a later candidate."""
    candidates = list(_candidates(router)) if router else []
    later = candidates[candidates.index(model) + 1 :] if model in candidates else []
    return 0 < (model.context_window_limit or 0) < max((each.context_window_limit or 0 for each in later), default=0)


def _candidates(router: ModelRouter) -> Iterator[Model]:
    for candidate in router.candidates:
        yield from _candidates(candidate.model) if isinstance(candidate.model, ModelRouter) else [candidate.model]


def _endpoint(model: Model) -> str:
    client = private.lasting_client(model)
    url = getattr(client, "base_url", None) or getattr(getattr(client, "meta", None), "endpoint_url", None)
    arguments = getattr(model, "client_args", None) or {}
    options = arguments.get("http_options") or arguments  # Google's client has it one level down.
    given = options.get("base_url") if isinstance(options, Mapping) else getattr(options, "base_url", None)
    return str(url or given or getattr(model, "host", None) or "")


def _config(model: Model) -> Mapping[str, Any]:
    config = model.get_config()
    return config if isinstance(config, Mapping) else getattr(config, "__dict__", {})
