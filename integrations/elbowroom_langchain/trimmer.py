"""A Runnable that stands where the model stood, and sends it a view of the history that fits."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage, BaseMessageChunk
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from elbowroom import Conversation
from elbowroom.integration import ASYNC, SYNC, Call, Engine, Reply, Request, RunMode, Turn, run
from elbowroom_langchain.call_setup import CallSetup, Prefix, cache_marker
from elbowroom_langchain.lists import Lists, as_messages
from elbowroom_langchain.messages import split_system
from elbowroom_langchain.models import (
    BoundModel,
    alternatives,
    prepares_input,
    read_reply,
    read_tools,
    resolved,
    takes_overflows,
    with_fallbacks_noted,
)
from elbowroom_langchain.watching import Watcher

MARK = "elbowroom_trimmer"
"""The key in a call's metadata by which a handler knows that its own trimmer has measured the call."""

_BYPASSED = "the summarizer would bypass the steps ahead of the model. Put those ahead of the trimmer"

Deliver = Callable[[list[BaseMessage], RunnableConfig], Awaitable[Any]]
Send = Callable[[Request[BaseMessage]], Awaitable[Any]]


@dataclass(frozen=True)
class _Found:
    """A call's input, taken apart."""

    turn: Turn[BaseMessage]
    system: Sequence[BaseMessage]
    config: RunnableConfig


class Trimmer(Runnable[LanguageModelInput, Any]):
    """Get one from `ElbowroomCallbackHandler.trimmer(model)`, and pass it the whole history on each call."""

    def __init__(self, model: Runnable[Any, Any], engine: Engine, find_host: Lists) -> None:
        """The parameters' names are released. `find_host` finds the conversation that a call belongs to."""
        self._model = self._summarizing = model
        self._lists, self._engine = find_host, engine
        self._fallbacks: Sequence[Runnable[Any, Any]] = ()
        # Each model of with_fallbacks has a trimmer of its own, since its limits say nothing of another's.
        models, errors = alternatives(model)
        self._unmanaged = model
        """What takes a call that this trimmer does not manage."""
        if len(models) > 1:
            main, *others = trimmers = [Trimmer(each, engine, find_host) for each in models]
            for place, trimmer in enumerate(trimmers):
                trimmer._summarizing, trimmer._fallbacks = model, models[place + 1 :] if takes_overflows(errors) else ()
            self._unmanaged = main.with_fallbacks(others, exceptions_to_handle=errors)

    def __deepcopy__(self, memo: object) -> "Trimmer":
        return self  # It never changes, and must go on serving its handler's conversations.

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> "Trimmer":
        return self._around("bind_tools", tools, **kwargs)

    def with_structured_output(self, schema: Any, **kwargs: Any) -> "Trimmer":
        return self._around("with_structured_output", schema, **kwargs)

    def bind(self, **kwargs: Any) -> "Trimmer":
        return self._around("bind", **kwargs)

    @property
    def profile(self) -> Any:
        return getattr(BoundModel.of(self._model).model, "profile", None)

    def conversation(self, messages: Any, config: RunnableConfig | None = None) -> Conversation:
        """The handle on a history: a list of messages, or a compiled graph whose thread holds them under `messages`.

        Either is read afresh each time, so the handle follows a conversation that goes on.
        """
        config = ensure_config(config)
        open_handle = self._lists.graph_conversation if hasattr(messages, "get_state") else self._lists.conversation
        return open_handle(messages, config, partial(self._setup, config, {}))

    def invoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return run(self._invoke(SYNC, input, config, kwargs))

    async def ainvoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._invoke(ASYNC, input, config, kwargs)

    def stream(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        if (found := self._find(SYNC, input, config, kwargs)) is None:
            yield from self._unmanaged.stream(input, config, **kwargs)
            return

        async def begin(messages: list[BaseMessage], marked: RunnableConfig) -> tuple[list[Any], Iterator[Any]]:
            rest = iter(self._model.stream(messages, marked, **kwargs))
            first = next(rest, None)
            return [] if first is None else [first], rest

        with self._call(found, SYNC, begin) as (call, send):
            chunks, rest = run(call.start(send))
            yield from chunks
            for chunk in rest:
                chunks.append(chunk)
                yield chunk
            with self._engine.harmless():
                run(call.finish(_joined(chunks), may_retry=False))

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        if (found := await ASYNC.work(self._find, ASYNC, input, config, kwargs)) is None:
            async for chunk in self._unmanaged.astream(input, config, **kwargs):
                yield chunk
            return

        async def begin(messages: list[BaseMessage], marked: RunnableConfig) -> tuple[list[Any], AsyncIterator[Any]]:
            rest = aiter(self._model.astream(messages, marked, **kwargs))
            first = await anext(rest, None)
            return [] if first is None else [first], rest

        with self._call(found, ASYNC, begin) as (call, send):
            chunks, rest = await call.start(send)
            for chunk in chunks:
                yield chunk
            async for chunk in rest:
                chunks.append(chunk)
                yield chunk
            with self._engine.harmless():
                await call.finish(_joined(chunks), may_retry=False)

    async def _invoke(
        self, mode: RunMode, input: LanguageModelInput, config: RunnableConfig | None, options: Mapping[str, Any]
    ) -> Any:
        model = self._unmanaged
        invoke = partial(mode.either, partial(model.invoke, **options), partial(model.ainvoke, **options))
        if (found := await mode.work(self._find, mode, input, config, options)) is None:
            return await invoke(input, config)
        with self._call(found, mode, invoke) as (call, send):
            return await call.run(send, read_reply)

    @contextmanager
    def _call(self, found: _Found, mode: RunMode, deliver: Deliver) -> Iterator[tuple[Call[BaseMessage], Send]]:
        if found.turn.watch_only_reason:
            self._engine.say_watching(found.turn.watch_only_reason)
        call, config = self._lists.room.call(found.turn, mode), found.config
        marked = Watcher(call).added_to({**config, "metadata": {**config.get("metadata", {}), MARK: id(self._engine)}})
        with call.in_progress():
            yield call, lambda request: deliver([*found.system, *request.messages], marked)

    def _find(
        self, mode: RunMode, input: LanguageModelInput, config: RunnableConfig | None, options: Mapping[str, Any]
    ) -> _Found | None:
        """None if its models' own trimmers take the call, or if Elbowroom fails here."""
        if self._unmanaged is not self._model:
            return None
        config, (system, messages) = ensure_config(config), split_system(as_messages(input))
        with self._engine.harmless():
            setup = self._setup(config, options, system, messages)
            return _Found(self._lists.turn_of_call(messages, setup, config, mode), system, config)
        return None

    def _setup(
        self,
        config: RunnableConfig,
        options: Mapping[str, Any],
        system: Sequence[BaseMessage],
        messages: Sequence[BaseMessage],
    ) -> CallSetup:
        own = resolved(self._model, config)
        bound_model = BoundModel.of(own, options)
        whole = own if self._summarizing is self._model else resolved(self._summarizing, config)
        bound = whole.bind(**options) if options else whole
        model = bound_model.describe(self._engine.settings.exact_counts)
        has_own_summarizer = self._engine.summary_model is not None or self._engine.summary_function is not None
        return CallSetup(
            model=with_fallbacks_noted(model, self._fallbacks),
            system=system,
            tools=read_tools(bound_model.options.get("tools")),
            runnable=whole,
            prefix=Prefix(system, lambda _: bound, cache_marker(messages[-3:])),
            watch_only_reason=bound_model.watch_only_reason,
            no_summary_reason=_BYPASSED if has_own_summarizer and prepares_input(own) else None,
            options=options,
        )

    def _around(self, method: str, *arguments: Any, **kwargs: Any) -> "Trimmer":
        return Trimmer(getattr(self._model, method)(*arguments, **kwargs), self._engine, self._lists)


def _joined(chunks: list[Any]) -> Reply[BaseMessage]:
    if chunks and all(isinstance(chunk, BaseMessageChunk) for chunk in chunks):
        return read_reply(chunks[0] + chunks[1:])
    return read_reply(chunks[-1] if chunks else None)
