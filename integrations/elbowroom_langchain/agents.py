"""What one middleware knows of the agents that it serves: their set-up, and where their state is kept."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.stores import ByteStore
from langgraph.store.base import BaseStore

from elbowroom.integration import Engine, RunMode, Tool, read_tool, tools
from elbowroom_langchain import private
from elbowroom_langchain.cache import ProcessCache
from elbowroom_langchain.call_setup import CallSetup, Prefix, cache_marker
from elbowroom_langchain.graph_store import GraphStore
from elbowroom_langchain.host import Home
from elbowroom_langchain.identity import Identity, starts_afresh
from elbowroom_langchain.messages import BY_NAME, split_system
from elbowroom_langchain.models import BoundModel, read_tools
from elbowroom_langchain.shown import as_last_shown
from elbowroom_langchain.stores import USAGE_KEY, CachedConversation, InGraphState
from elbowroom_langchain.tools import ToolHost, build, is_own

_OPENING = 8
"""Enough messages to reach past a system prompt."""


class Agents:
    def __init__(self, engine: Engine, store: ByteStore | None) -> None:
        self.engine, self.process_cache = engine, ProcessCache(engine, store)
        # A graph's tools are fixed when it is built. Each request shows the model only those that are on.
        self.tools = {tool.name: build(tool, engine, self._tool_host) for tool in tools.possible(engine.settings)}

    def running_home(
        self,
        mode: RunMode,
        config: RunnableConfig,
        values: Mapping[str, Any],
        graph_store: BaseStore | None,
        in_call: bool,
        is_full_config: bool = True,
    ) -> Home:
        """From within a node, whose state is `values`."""
        identity = Identity.of(config)
        cached = self.process_cache.cached(identity, split_system(values.get("messages", ())[:_OPENING])[1])
        may_have_checkpointer = not is_full_config and identity.conversation_id is not None
        is_checkpointed = may_have_checkpointer or USAGE_KEY in values or private.has_checkpointer(config)
        if is_checkpointed and not (starts_afresh(config) or may_have_checkpointer):
            return Home(identity, cached, InGraphState(values, cached.checkpoint), BY_NAME)
        home = self.outside_checkpoint(mode, identity, cached, graph_store, in_call)
        if not is_checkpointed:
            return home
        # Within a run the checkpoint has it, which keeps apart the branches that run one node side by side.
        state_store = InGraphState(values, cached.checkpoint, home.state_store if in_call else None)
        if starts_afresh(config) and home.lasts:
            return Home(identity, cached, state_store)
        return Home(identity, cached, state_store, BY_NAME, lasts=not starts_afresh(config))

    def outside_checkpoint(
        self,
        mode: RunMode,
        identity: Identity,
        cached: CachedConversation,
        graph_store: BaseStore | None,
        in_call: bool,
    ) -> Home:
        store = self.process_cache.store
        if store is None and graph_store is not None and identity.graphs:
            store = GraphStore(graph_store)
        if store is None or identity.conversation_id is None or identity.in_tool:
            return Home(identity, cached, self.process_cache.by_prefix(identity, in_call), lasts=False)
        return self.process_cache.by_id(mode, identity, cached, store, in_call)

    def setup(self, request: ModelRequest[Any], model_call: private.Handler | None) -> CallSetup:
        """`request` has the user's tools alone."""
        bound_model, prefix = BoundModel.of(request.model, request.model_settings), self.prefix(request, model_call)
        return CallSetup(
            bound_model.describe(self.engine.settings.exact_counts),
            prefix.system,
            read_tools(request.tools),
            request.model,
            prefix,
            bound_model.takes_tools,
            bound_model.watch_only_reason,
            options=request.model_settings,
        )

    def prefix(self, request: ModelRequest[Any], model_call: private.Handler | None) -> Prefix:
        system = [*filter(None, [request.system_message]), *split_system(request.messages)[0]]
        # It outlives the call, so it must not hold the conversation.
        bare = ModelRequest(
            model=request.model,
            messages=[],
            tools=request.tools,
            tool_choice=request.tool_choice,
            response_format=request.response_format,
            model_settings=request.model_settings,
        )
        bind = partial(self._bound, private.binder(model_call) or _bind, bare)
        return Prefix(system, bind, cache_marker(request.messages[-3:]))

    def without_tools(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        return request.override(tools=[tool for tool in request.tools if not is_own(tool, self.engine)])

    def with_tools(self, request: ModelRequest[Any], own: Sequence[Tool]) -> ModelRequest[Any]:
        """With any of these tools of Elbowroom's that it lacks."""
        present = {getattr(read_tool(tool) if isinstance(tool, dict) else tool, "name", "") for tool in request.tools}
        missing = [self.tools[tool.name] for tool in own if tool.name not in present]
        return request.override(tools=[*request.tools, *missing]) if missing else request

    def _bound(self, bind: Any, request: ModelRequest[Any], own: tuple[Tool, ...]) -> Runnable[Any, Any]:
        bound: Runnable[Any, Any] = bind(self.with_tools(request, own))
        return bound

    def _tool_host(self, mode: RunMode, config: RunnableConfig, values: Mapping[str, Any], store: Any) -> ToolHost:
        home = self.running_home(mode, config, values, store, in_call=False)
        stored: Sequence[BaseMessage] = split_system(values.get("messages", ()))[1]
        return ToolHost(mode, home, home.cached.setup or CallSetup(), as_last_shown(stored, home.cached), config)


def _bind(request: ModelRequest[Any]) -> Runnable[Any, Any]:
    model, options = request.model, request.model_settings
    if not request.tools:
        return model.bind(**options)
    return model.bind_tools(request.tools, **{"tool_choice": request.tool_choice, **options})
