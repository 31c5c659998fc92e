"""What a LangChain model says of itself and of a call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig, RunnableParallel, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable, RunnableConfigurableFields
from langchain_core.utils.function_calling import convert_to_openai_tool

from elbowroom.integration import (
    LruCache,
    Model,
    Reply,
    Tool,
    first,
    holds_history,
    limits_for,
    read_tool,
    reply_cap,
    reply_from,
)
from elbowroom_langchain import private

_ID_FIELDS = ("base_model_id", "model_name", "model", "model_id", "deployment_name")
_URL_FIELDS = ("azure_endpoint", "openai_api_base", "anthropic_api_url", "base_url", "endpoint_url", "endpoint")

_schemas: LruCache[tuple[object, Tool]] = LruCache(1024)


@dataclass(frozen=True)
class BoundModel:
    """A chat model, and the options that are bound to it."""

    model: Any
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, runnable: Any, options: Mapping[str, Any] | None = None) -> "BoundModel":
        options = options or {}
        if isinstance(runnable, RunnableBindingBase):
            return cls.of(runnable.bound, {**runnable.kwargs, **options})
        if isinstance(runnable, RunnableWithFallbacks):
            return cls.of(runnable.runnable, options)
        if isinstance(runnable, RunnableSequence):  # Such as with_structured_output makes.
            return cls.of(runnable.steps[model_step(runnable)], options)
        if isinstance(runnable, RunnableParallel) and "raw" in runnable.steps__:  # And with include_raw.
            return cls.of(runnable.steps__["raw"], options)
        return cls(runnable, options)

    def describe(self, with_client: bool = False) -> Model:
        model = self.model
        fields = vars(model) if isinstance(model, BaseChatModel) else {}
        own, given = _id_in(fields), _id_in(self.options)
        profile = getattr(model, "profile", None) if given in (None, own) else None  # It tells of its own model.
        return Model(
            id=given or own,
            window=fields.get("num_ctx") or (profile or {}).get("max_input_tokens"),
            reply_cap=reply_cap(self.options, fields, fields.get("model_kwargs") or {}),
            anthropic=private.anthropic_client(model) if with_client else None,
            client=type(model).__name__,
            endpoint=endpoint_in(fields),
            options=flattened(fields, self.options),
        )

    @property
    def takes_tools(self) -> bool:
        is_unable = getattr(type(self.model), "bind_tools", None) is BaseChatModel.bind_tools
        return not is_unable and (getattr(self.model, "profile", None) or {}).get("tool_calling") is not False

    @property
    def watch_only_reason(self) -> str | None:
        return holds_history(self.describe())


def resolved(runnable: Any, config: RunnableConfig) -> Any:
    """The runnable with the models that this config picks in the place of those that can be configured."""
    if isinstance(runnable, RunnableBindingBase):
        bound = resolved(runnable.bound, merge_configs(runnable.config, config) if runnable.config else config)
        return runnable if bound is runnable.bound else runnable.model_copy(update={"bound": bound})
    if isinstance(runnable, RunnableWithFallbacks):
        main, *others = (resolved(model, config) for model in runnable.runnables)
        return runnable.model_copy(update={"runnable": main, "fallbacks": others})
    if isinstance(runnable, RunnableSequence):
        return RunnableSequence(*(resolved(step, config) for step in runnable.steps))
    if not isinstance(runnable, DynamicRunnable):
        return private.configured_model(runnable, config)
    model, default = resolved(*runnable.prepare(config)), runnable.default
    is_renamed = isinstance(runnable, RunnableConfigurableFields) and _id_in(vars(model)) != _id_in(vars(default))
    # A model whose fields are configured is a copy of the default one, with that one's profile.
    return model.model_copy(update={"profile": None}) if is_renamed else model


def alternatives(runnable: Any) -> tuple[list[Any], tuple[type[BaseException], ...]]:
    """The models of `with_fallbacks`, each with what is bound to them all, and the errors that lead to the next."""
    if isinstance(runnable, RunnableWithFallbacks) and not runnable.exception_key:
        return list(runnable.runnables), runnable.exceptions_to_handle
    if isinstance(runnable, RunnableBindingBase):
        models, errors = alternatives(runnable.bound)
        if len(models) > 1:
            return [runnable.model_copy(update={"bound": model}) for model in models], errors
    return [runnable], ()


def takes_overflows(handled: object) -> bool:
    """Whether a fallback that handles these errors is tried when a request is too large."""
    return isinstance(handled, tuple) and issubclass(ContextOverflowError, handled)


def with_fallbacks_noted(model: Model, fallbacks: Sequence[Any]) -> Model:
    """Notes whether a request that is too large for a model may yet be answered whole by one of its fallbacks."""
    if not fallbacks:
        return model
    models = (model, *(BoundModel.of(fallback).describe() for fallback in fallbacks))
    own, *others = (each.window or limits_for(each.id).window for each in models)
    return replace(model, has_fallbacks=any(not (own and other) or other > own for other in others))


def flattened(*sources: Mapping[str, Any]) -> dict[str, Any]:
    """A model's settings and a call's, with those that they hold for the provider. Later ones outrank earlier ones."""
    options: dict[str, Any] = {}
    for source in sources:
        inner = (source.get(name) for name in ("model_kwargs", "extra_body"))
        options |= {**source, **flattened(*(each for each in inner if isinstance(each, Mapping)))}
    return options


def model_step(sequence: RunnableSequence[Any, Any]) -> int:
    """The place of the chat model, among steps that prepare its input and parse its output."""
    models = (BoundModel.of(step).model for step in sequence.steps)
    return next((place for place, model in enumerate(models) if isinstance(model, BaseChatModel)), 0)


def prepares_input(runnable: Any) -> bool:
    """Whether other steps have the messages before the chat model does."""
    if isinstance(runnable, RunnableBindingBase):
        return prepares_input(runnable.bound)
    return isinstance(runnable, RunnableSequence) and model_step(runnable) > 0


def endpoint_in(fields: Mapping[str, Any]) -> str:
    return str(first(fields, *_URL_FIELDS) or "")


def read_tools(tools: Sequence[Any] | None) -> tuple[Tool, ...]:
    return tuple(map(_read_tool, tools or ()))


def read_reply(message: object) -> Reply[BaseMessage]:
    """From what a model returned: a message, text, or structured output with the message under `raw`."""
    if isinstance(message, str):
        message = AIMessage(message)
    if isinstance(message, Mapping):
        message = message.get("raw")
    return reply_from(message, vars(message)) if isinstance(message, AIMessage) else Reply(None)


def _id_in(fields: Mapping[str, Any]) -> str | None:
    return next((id for id in map(fields.get, _ID_FIELDS) if id and isinstance(id, str)), None)


def _read_tool(tool: Any) -> Tool:
    if isinstance(tool, Mapping):
        return read_tool(tool)
    # Building a schema is slow, and caching middleware copies a tool for each call, with the same arguments.
    # The tool is kept beside its schema, so that the id is not reused.
    key = (
        id(getattr(tool, "args_schema", None) or tool),
        *(getattr(tool, name, None) for name in ("name", "description")),
    )
    return _schemas.obtain(key, lambda: (tool, read_tool(convert_to_openai_tool(tool))))[1]
