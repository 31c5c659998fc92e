"""Calls for a summary. They stay out of the user's streams and callbacks, and their tokens are still on the bill."""

import contextvars
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, UsageMetadataCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import Runnable, RunnableConfig, RunnableParallel, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import ensure_config, var_child_runnable_config

from elbowroom.integration import (
    CallerLoop,
    Reply,
    Request,
    RunMode,
    Summarizing,
    SummaryModel,
    detached,
    summary_options,
)
from elbowroom_langchain.call_setup import CallSetup, Prefix, cache_marker
from elbowroom_langchain.models import BoundModel, model_step, read_reply, resolved
from elbowroom_langchain.options import option_sets, with_options

SOURCE = "elbowroom"
"""The `lc_source` of the summarizer's calls."""

_STRUCTURED = "ls_structured_output_format"
"""The option by which `with_structured_output` marks a model that it has put a parser after."""


@dataclass(frozen=True)
class LangChainSummarizing(Summarizing[BaseMessage]):
    setup: CallSetup
    config: RunnableConfig
    mode: RunMode
    around_later: tuple[contextvars.Context, contextvars.Context] | None = None
    """The context before the middleware that is listed after Elbowroom, and within it."""

    def model(self, given: Any) -> SummaryModel[BaseMessage] | None:
        setup = self.setup
        if given:
            model = _bare(given) if _STRUCTURED in BoundModel.of(given).options else given
        elif setup.runnable:
            model = _bare(setup.runnable.bind(**setup.options) if setup.options else setup.runnable)
        else:
            return None
        caller, described = CallerLoop(self.mode), BoundModel.of(model).describe()
        ask = partial(_send_transcript, caller, model)
        if given or not setup.prefix:
            return SummaryModel(described, ask)
        return SummaryModel(
            described, ask, partial(_resume, caller, setup.prefix), partial(_agents_options, setup.prefix)
        )

    def new_context(self) -> contextvars.Context:
        """In it, a model call is no part of the agent's run, and only its usage is reported."""
        context = now = contextvars.copy_context()
        if self.around_later:  # What that middleware has set is about the agent's own call.
            context, within = self.around_later[0].copy(), self.around_later[1]
            for variable, value in now.items():
                if variable not in within or within[variable] is not value:
                    context.run(variable.set, value)
        entries = (self.config.get("configurable") or {}).items()
        muted: RunnableConfig = {
            "callbacks": _usage_handlers(self.config),
            "tags": ["nostream"],
            "metadata": {"lc_source": SOURCE},
            # The user's own entries may choose the model.
            "configurable": {key: value for key, value in entries if not key.startswith(("__", "checkpoint"))},
        }
        context.run(var_child_runnable_config.set, muted)
        return context

    def bill(self, reply: Reply[BaseMessage]) -> None:
        for handler in {*_usage_handlers(self.config), *_usage_variables().values()} if reply.message else ():
            result = LLMResult(generations=[[ChatGeneration(message=reply.message)]])  # type: ignore[arg-type]
            handler.on_llm_end(result, run_id=None)  # type: ignore[arg-type]


async def _send_transcript(
    caller: CallerLoop, model: Runnable[Any, Any], messages: list[BaseMessage]
) -> Reply[BaseMessage]:
    return await _ask(caller, with_options(resolved(model, ensure_config()), summary_options.for_transcript), messages)


async def _resume(caller: CallerLoop, prefix: Prefix, request: Request[BaseMessage]) -> Reply[BaseMessage]:
    model = with_options(_bare(prefix.bind(request.tools)), summary_options.for_resuming)
    return await _ask(caller, model, [*prefix.system, *_marked(request.messages, prefix.cache_marker)])


def _agents_options(prefix: Prefix) -> list[Mapping[str, Any]]:
    prompts = ({"system": message.content} for message in prefix.system)
    return [*option_sets(_bare(prefix.bind(()))), *prompts, prefix.cache_marker or {}]


async def _ask(caller: CallerLoop, model: Runnable[Any, Any], messages: list[BaseMessage]) -> Reply[BaseMessage]:
    # `bill` reports the usage, to whoever listens when the summary is ready. That may be in a later turn.
    var_child_runnable_config.set(config := ensure_config({"callbacks": []}))
    for variable in _usage_variables():
        variable.set(None)
    invoke = partial(model.invoke, messages, config)
    return read_reply(await caller.run(partial(model.ainvoke, messages, config), partial(detached, invoke)))


def _usage_handlers(config: RunnableConfig) -> list[BaseCallbackHandler]:
    callbacks = config.get("callbacks") or []
    handlers = callbacks if isinstance(callbacks, list) else callbacks.handlers
    return [handler for handler in handlers if isinstance(handler, UsageMetadataCallbackHandler)]


def _usage_variables() -> dict[contextvars.ContextVar[Any], BaseCallbackHandler]:
    """Each `get_usage_metadata_callback()` keeps its handler in a context variable of its own."""
    found = contextvars.copy_context().items()
    return {variable: value for variable, value in found if isinstance(value, UsageMetadataCallbackHandler)}


def _bare(runnable: Runnable[Any, Any]) -> Runnable[Any, Any]:
    """The model, its fallbacks and the steps before it, without their callbacks and what parses their output."""
    if isinstance(runnable, RunnableBindingBase):
        config = {"configurable": runnable.config.get("configurable", {})}
        return runnable.model_copy(update={"bound": _bare(runnable.bound), "config": config})
    if isinstance(runnable, RunnableWithFallbacks):
        main, *others = map(_bare, runnable.runnables)
        return main.with_fallbacks(others, exceptions_to_handle=runnable.exceptions_to_handle)
    if isinstance(runnable, RunnableSequence):
        *before, step = runnable.steps[: model_step(runnable) + 1]
        return RunnableSequence(*before, _bare(step)) if before else _bare(step)
    if isinstance(runnable, RunnableParallel) and "raw" in runnable.steps__:
        return _bare(runnable.steps__["raw"])
    return runnable


def _marked(messages: Sequence[BaseMessage], marker: Mapping[str, Any] | None) -> Sequence[BaseMessage]:
    """A provider reads its cache only up to a marker, and the messages that had one may not be among these.

    One on the first message may be the digest's, which covers next to nothing.
    """
    *earlier, question = messages
    if not marker or cache_marker(messages[1:]) or not isinstance(question.content, str):
        return messages
    text = {"type": "text", "text": question.content}
    content = [text, dict(marker)] if "cachePoint" in marker else [{**text, **marker}]
    return [*earlier, question.model_copy(update={"content": content})]
