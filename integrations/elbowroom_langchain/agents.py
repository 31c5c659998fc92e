"""What one middleware knows of the agents that it serves: their set-up, and where their state is kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.store.base import BaseStore

from elbowroom.integration import GAUGE, Filters, Room, RunMode, Tool, Turn, read_tool, tools
from elbowroom_langchain import private
from elbowroom_langchain.call_setup import CallSetup, Prefix, cache_marker
from elbowroom_langchain.graph_state import CHECKPOINT, InGraphState
from elbowroom_langchain.graph_store import GraphStore
from elbowroom_langchain.identity import Identity, starts_afresh
from elbowroom_langchain.messages import BY_CONTENT, BY_NAME, split_system
from elbowroom_langchain.models import BoundModel, read_tools
from elbowroom_langchain.tools import build, is_own
from elbowroom_langchain.turns import bare_turn, with_setup

_OPENING = 8
"""Enough messages to reach past a system prompt."""

_NOT_KEPT = (
    "This agent is a node of a larger graph, where LangGraph drops its state after each turn, so its compactions are "
    "kept in this process alone. For other workers to have them, pass ElbowroomMiddleware(store=...) or compile the "
    "graph with a store, and put a thread_id in the config."
)


class Agents:
    def __init__(self, room: Room) -> None:
        self.room, self.engine = room, room.engine
        # A graph's tools are fixed when it is built. Each request shows the model only those that are on.
        self.tools = {tool.name: build(tool, room, self.turn_of_tool) for tool in tools.possible(room.engine.settings)}

    def bare_turn(self, identity: Identity, messages: Sequence[BaseMessage], store: BaseStore | None) -> Turn[Any]:
        """For where no checkpoint keeps the state. `store` is the graph's, which only an agent that is a node uses."""
        turn = bare_turn(identity, messages, GraphStore.of(store) if identity.graphs else None)
        return replace(turn, not_kept_warning=_NOT_KEPT) if identity.graphs and not identity.in_tool else turn

    def turn_in_node(
        self,
        mode: RunMode,
        config: RunnableConfig,
        values: Mapping[str, Any],
        graph_store: BaseStore | None,
        in_call: bool,
        is_full_config: bool = True,
    ) -> Turn[BaseMessage]:
        """A bare turn, from within a node whose state is `values`."""
        identity, keeper = Identity.of(config), self.room.keeper
        turn = self.bare_turn(identity, split_system(values.get("messages", ())[:_OPENING])[1], graph_store)
        may_have_checkpointer = not is_full_config and identity.conversation_id is not None
        if not (may_have_checkpointer or GAUGE in values or private.has_checkpointer(config)):
            return turn
        is_afresh = starts_afresh(config)
        needs_spare = in_call and (is_afresh or may_have_checkpointer)
        # Within a run the checkpoint has the state, which keeps apart the branches that run one node side by side.
        spare = keeper.store(turn.key, turn.byte_store, mode, in_call) if needs_spare else None
        return replace(
            turn,
            format=BY_CONTENT if is_afresh and keeper.lasts(turn.key, turn.byte_store) else BY_NAME,
            store=InGraphState(values, keeper.cache(turn.key).copies[CHECKPOINT], spare),
            not_kept_warning=turn.not_kept_warning if is_afresh else None,
        )

    def turn_of_tool(self, mode: RunMode, config: RunnableConfig, values: Mapping[str, Any], store: Any) -> Turn[Any]:
        turn = self.turn_in_node(mode, config, values, store, in_call=False)
        setup = self.room.keeper.cache(turn.key).last_call or CallSetup()
        messages = split_system(values.get("messages", ()))[1]
        return with_setup(turn, setup, config, mode, messages=messages, filters=Filters(before=1))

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
        bind = private.binder(model_call) or _bind
        return Prefix(system, lambda own: bind(self.with_tools(bare, own)), cache_marker(request.messages[-3:]))

    def without_tools(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        return request.override(tools=[tool for tool in request.tools if not is_own(tool, self.engine)])

    def with_tools(
        self, request: ModelRequest[Any], own: Sequence[Tool], copies: Sequence[Any] = ()
    ) -> ModelRequest[Any]:
        """With any of these tools of Elbowroom's that it lacks, taken from `copies` where they are among those."""
        present = {getattr(read_tool(tool) if isinstance(tool, dict) else tool, "name", "") for tool in request.tools}
        at_hand = self.tools | {tool.name: tool for tool in copies if is_own(tool, self.engine)}
        missing = [at_hand[tool.name] for tool in own if tool.name not in present]
        return request.override(tools=[*request.tools, *missing]) if missing else request


def _bind(request: ModelRequest[Any]) -> Runnable[Any, Any]:
    model, options = request.model, request.model_settings
    if not request.tools:
        return model.bind(**options)
    return model.bind_tools(request.tools, **{"tool_choice": request.tool_choice, **options})
