"""One model call of an agent."""

from collections.abc import Iterator, Sequence
from contextvars import copy_context
from dataclasses import replace
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import ExtendedModelResponse, ModelFallbackMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langgraph.types import Command

from elbowroom.integration import Request, RunMode, Turn, split_transient
from elbowroom_langchain import private
from elbowroom_langchain.agents import Agents
from elbowroom_langchain.graph_state import InGraphState, as_writes
from elbowroom_langchain.later import LaterMiddleware, unfolded
from elbowroom_langchain.messages import BY_NAME, are_same, split_system, with_stored_ids
from elbowroom_langchain.models import (
    alternatives,
    prepares_input,
    read_reply,
    resolved,
    takes_overflows,
    with_fallbacks_noted,
)
from elbowroom_langchain.node import node_config, node_stream
from elbowroom_langchain.summaries import LangChainSummarizing
from elbowroom_langchain.turns import system_text, with_setup
from elbowroom_langchain.watching import Watcher

Response = ModelResponse[Any] | ExtendedModelResponse[Any]

_SHORTENED = (
    "Another middleware shortens the history, and Elbowroom cannot keep what that one drops. If it is a summarizer, "
    "use only one of the two: in a deep agent, pass ElbowroomMiddleware.for_deep_agent(...) in its place."
)


class AgentCall:
    def __init__(self, agents: Agents, mode: RunMode, request: ModelRequest[Any], handler: private.Handler) -> None:
        self._agents, self._mode, self._request, self._handler = agents, mode, request, handler
        self._later = LaterMiddleware(mode, handler)
        self._config, self._is_full_config = node_config(request.runtime)
        self._context = copy_context()
        self._update: dict[str, str] = {}

    async def run(self) -> Response:
        response = await (self._after_later() if self._later.can_be_passed else self._with_fallbacks(self._request))
        writes = as_writes(self._update, self._request.state)
        return ExtendedModelResponse(response, Command(update=writes)) if writes else response

    async def _after_later(self) -> ModelResponse[Any]:
        """Later middleware gets the request as it now stands, which is not a history of many windows."""
        agents, request, preview = self._agents, self._request, None
        found = await self._mode.work(self._find, request, alternatives(request.model)[0][0], (), False)
        with agents.engine.harmless():
            preview = await agents.room.call(found[0], self._mode).preview() if found else None
        if found is None or preview is None:
            return await self._later.send(request, self._with_fallbacks)
        turn, bare = found
        whole = [*turn.messages, *turn.transient]

        async def arrive(final: ModelRequest[Any]) -> ModelResponse[Any]:
            opening, arrived = split_system(convert_to_messages(final.messages))
            messages: list[Any] = [*opening, *unfolded(whole, preview.messages, arrived)]
            return await self._with_fallbacks(final.override(messages=messages))

        passed_on = agents.with_tools(agents.without_tools(request), preview.tools)
        if are_same(whole, preview.messages):
            return await self._later.send(passed_on, self._with_fallbacks)
        view: list[Any] = [*split_system(bare.messages)[0], *preview.messages]
        return await self._later.send(passed_on.override(messages=view), arrive)

    async def _with_fallbacks(self, request: ModelRequest[Any]) -> ModelResponse[Any]:
        """Each model has a call of its own, since its limits and its refusals say nothing of another's."""
        models, handled = alternatives(request.model)
        errors = []
        for place, model in enumerate(models):
            fallbacks = models[place + 1 :] if takes_overflows(handled) else ()
            found = await self._mode.work(self._find, request, model, fallbacks, True)
            try:
                if found is None:
                    return await self._later.call_model(request.override(model=model))
                return await self._call(*found, request.tools)
            except handled as error:
                errors.append(error)
        raise errors[0]

    def _find(
        self, given: ModelRequest[Any], model: Any, fallbacks: Sequence[Any], is_final: bool
    ) -> tuple[Turn[BaseMessage], ModelRequest[Any]] | None:
        """The turn, and the request without Elbowroom's tools. None if Elbowroom fails here."""
        agents, config, runtime, model_call = self._agents, self._config, self._request.runtime, self._later.model_call
        with agents.engine.harmless():
            request = agents.without_tools(given).override(model=model)
            values: dict[str, Any] = {**self._request.state, **self._update}
            if is_changed := not are_same(request.messages, values.get("messages", ())):
                objects: list[Any] = convert_to_messages(request.messages)  # Middleware may add a tuple or a dict.
                request = request.override(messages=objects)
            store = runtime.store if runtime else None
            turn = agents.turn_in_node(self._mode, config, values, store, True, self._is_full_config)
            setup = agents.setup(request.override(model=resolved(model, config)), model_call)
            if model is not given.model:  # A summary may fall back too.
                whole = request.override(model=resolved(given.model, config))
                setup = replace(setup, runnable=whole.model, prefix=agents.prefix(whole, model_call))
            others = [*fallbacks, *self._listed_fallbacks(given.model)]
            setup = replace(setup, model=with_fallbacks_noted(setup.model, others))
            if is_final:
                agents.room.keeper.cache(turn.key).last_call = setup
            turn = replace(
                turn,
                messages=split_system(request.messages)[1],
                filters=self._later.filters,
                run=getattr(runtime, "stream_writer", None),
            )
            stream = node_stream(config, runtime.stream_writer) if runtime else None
            turn = with_setup(
                self._beside_stored(turn) if is_changed else turn, setup, config, self._mode, stream=stream
            )
            return turn, request
        return None

    def _listed_fallbacks(self, model: Any) -> Iterator[Any]:
        """The models that a `ModelFallbackMiddleware` has yet to try, if this one finds the request too large."""
        for each in private.running_wrappers(self._config, self._handler):
            handled = getattr(each, "fallback_on", (Exception,))
            if isinstance(each, ModelFallbackMiddleware) and takes_overflows(handled):
                yield from takewhile(lambda other: other is not model, reversed(each.models))

    def _beside_stored(self, turn: Turn[BaseMessage]) -> Turn[BaseMessage]:
        """Tells the conversation's own messages from those that middleware has put after them."""
        stored = split_system(self._request.state.get("messages", []))[1]
        if len(turn.messages) < len(stored):
            self._agents.engine.say_once(_SHORTENED)
        messages, transient = split_transient(with_stored_ids(turn.messages, stored), stored, BY_NAME)
        return replace(turn, messages=messages, transient=transient, stored=None if messages == stored else stored)

    async def _call(
        self, turn: Turn[BaseMessage], request: ModelRequest[Any], tools: Sequence[Any]
    ) -> ModelResponse[Any]:
        """`tools` are those that arrived, among which middleware may have marked one of Elbowroom's for the cache."""
        agents, opening = self._agents, split_system(request.messages)[0]
        if self._later.can_be_passed and isinstance(turn.summarizing, LangChainSummarizing):
            turn = replace(turn, summarizing=replace(turn.summarizing, around_later=(self._context, copy_context())))
        call = agents.room.call(turn, self._mode)
        if turn.watch_only_reason:
            agents.engine.say_watching(turn.watch_only_reason)

        async def send(prepared: Request[BaseMessage]) -> ModelResponse[Any]:
            messages: list[Any] = [*opening, *prepared.messages]
            with (watcher := Watcher(call)).in_context():
                final = agents.with_tools(request.override(messages=messages), prepared.tools, tools)
                response = await self._later.call_model(final)
            # Steps that are part of the model get summary requests too, so they are not gone around.
            if (shown := watcher.request_behind(_reply_in(response))) and not prepares_input(request.model):
                system, conversation = split_system(shown)
                await call.shown(conversation, system_text(system))
            if turn.filters.after and watcher.clients and turn.model.client not in watcher.clients:
                call.note_other_provider()
            return response

        with call.in_progress():
            response = await call.run(send, lambda response: read_reply(_reply_in(response)))
        if isinstance(turn.store, InGraphState):
            self._update |= turn.store.update()
        return response


def _reply_in(response: ModelResponse[Any]) -> AIMessage | None:
    return next((message for message in response.result if isinstance(message, AIMessage)), None)
