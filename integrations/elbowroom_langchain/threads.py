"""The middleware's handle on a thread: the agent's own, a parent graph's, or one on a server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import StateSnapshot

from elbowroom import Conversation, ElbowroomError
from elbowroom.integration import MEMORY, Filters, Model, RunMode, State, Turn
from elbowroom_langchain import private
from elbowroom_langchain.agents import Agents
from elbowroom_langchain.call_setup import CallSetup
from elbowroom_langchain.checkpoint import InCheckpoint, Thread, messages_in, open_turn, replacing
from elbowroom_langchain.graph_state import CHECKPOINT
from elbowroom_langchain.identity import Identity
from elbowroom_langchain.messages import BY_NAME, split_system
from elbowroom_langchain.models import read_reply
from elbowroom_langchain.tools import is_own
from elbowroom_langchain.turns import with_setup


def conversation(middleware: object, agents: Agents, graph: Any, config: RunnableConfig) -> Conversation:
    configurable = (config or {}).get("configurable", {})
    path, agent = _agent_in(graph, configurable.get("checkpoint_ns", ""), agents)
    thread = own_thread = Thread.of(graph, config)
    if path:
        own_thread = Thread(graph, {"configurable": {"thread_id": configurable["thread_id"], "checkpoint_ns": path}})
    metadata = (getattr(agent, "config", None) or {}).get("metadata") or {}
    identity = replace(Identity.of_thread(config, path), agent_name=metadata.get("lc_agent_name"))
    has_state = not path or agent is None or agent.checkpointer is True
    is_alone = private.is_only_middleware(middleware, agent)
    # A subclass may do anything to a request, before it hands it on or after.
    is_alone = is_alone and type(middleware).__module__.startswith(f"{__package__}.")
    place = _Place(agents, identity, agent, thread, own_thread if has_state else None, is_alone)
    return agents.room.conversation(place.read_turn)


@dataclass(frozen=True)
class _Place:
    """Where an agent's conversation is to be found."""

    agents: Agents
    identity: Identity
    agent: Any
    """None if it is on a server."""
    thread: Thread
    """The outermost graph's."""
    own_thread: Thread | None
    """The one whose checkpoints hold Elbowroom's state, if any does."""
    is_alone: bool
    """Whether no other middleware can change what the model is shown."""

    async def read_turn(self, mode: RunMode) -> Turn[BaseMessage]:
        outer = snapshot = await self.thread.snapshot(mode)
        if self.own_thread and self.own_thread is not self.thread:
            snapshot = await self.own_thread.snapshot(mode)
        return await mode.work(self._turn, mode, outer, snapshot)

    def _turn(self, mode: RunMode, outer: StateSnapshot, snapshot: StateSnapshot) -> Turn[BaseMessage]:
        """`outer` is the outermost graph's, and `snapshot` has the agent's messages. They are often the same."""
        keeper, (opening, messages) = self.agents.room.keeper, split_system(messages_in(snapshot))
        turn = self.agents.bare_turn(self.identity, messages, getattr(self.thread.graph, "store", None))
        cache = keeper.cache(turn.key)
        store = InCheckpoint(self.own_thread, cache.copies[CHECKPOINT], mode, snapshot) if self.own_thread else None
        if store or not keeper.lasts(turn.key, turn.byte_store):
            turn = replace(turn, format=BY_NAME, not_kept_warning=None if store else turn.not_kept_warning)
        return with_setup(
            turn,
            self._setup(cache.last_call, opening, messages),
            self.thread.config,
            mode,
            store=store,
            replace_messages=partial(self._replace_messages, mode, outer, store),
            open_turn=open_turn(self.thread.graph, outer),
            can_save_while_busy=False,
            filters=Filters(before=0 if self.is_alone else 1),
            may_have_other_model=True,
            may_have_other_head=not (self.is_alone or cache.last_call),
        )

    def _setup(
        self, last_call: CallSetup | None, opening: Sequence[BaseMessage], messages: Sequence[BaseMessage]
    ) -> CallSetup:
        """That of the last call, if this process made it, or else what the agent declares."""
        if last_call:
            setup = last_call
        elif parts := private.agent_parts(self.agent):
            setup = self.agents.setup(self.agents.without_tools(ModelRequest(messages=[], **parts[0])), parts[1])
        else:
            answered_by = (read_reply(message).model for message in reversed(messages))
            setup = CallSetup(Model(next(filter(None, answered_by), None)))
        setup = replace(setup, system=[*setup.system, *(each for each in opening if each not in setup.system)])
        if last_call or not setup.prefix:
            return setup
        # Other middleware would change the prompt and the tools, so no cache would be read, and may hide some.
        return replace(setup, prefix=replace(setup.prefix, system=setup.system) if self.is_alone else None)

    async def _replace_messages(
        self,
        mode: RunMode,
        outer: StateSnapshot,
        store: InCheckpoint | None,
        change: Callable[[BaseMessage], BaseMessage],
        state: State,
    ) -> bool:
        if store is None or store.thread is not self.thread:
            # Where two checkpoints have the messages, the parent's go first. Each turn hands them to the agent again.
            if not await self.thread.replace_messages(mode, outer, change):
                return False
        elif await self.thread.has_moved_on(mode, outer):
            return False
        if store:
            await store.write(state, await mode.work(replacing, self.agent, store.snapshot, change))
        return True


def _agent_in(graph: Any, named: str, agents: Agents) -> tuple[str, Any]:
    """The nodes that lead to the agent, as LangGraph joins them, and the agent unless it is on a server."""
    if isinstance(graph, RemoteGraph):
        return named, None
    graphs = {"": graph} | dict(graph.get_subgraphs(recurse=True) if hasattr(graph, "get_subgraphs") else ())
    found = {path: each for path, each in graphs.items() if MEMORY in getattr(each, "channels", ())}
    if named or "" in found:
        found = {path: each for path, each in found.items() if path == named}
    elif own := {path: each for path, each in found.items() if _is_served(each, agents)}:
        found = own
    if not found:
        what = f"The node {named!r}" if named else "That agent"
        raise ElbowroomError(f"{what} was not built with this middleware. Pass it to create_agent(...).")
    if len(found) > 1:
        raise ElbowroomError(
            f"Several agents of that graph have this middleware. Name one of {', '.join(found)} in the config, "
            f'as in {{"configurable": {{"thread_id": "1", "checkpoint_ns": "{next(iter(found))}"}}}}.'
        )
    return next(iter(found.items()))


def _is_served(agent: Any, agents: Agents) -> bool:
    parts = private.agent_parts(agent)
    return parts is not None and any(is_own(tool, agents.engine) for tool in parts[0]["tools"])
