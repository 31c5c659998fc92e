"""A checkpointed thread between turns, for a handle."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages, messages_from_dict
from langchain_core.runnables import RunnableConfig
from langgraph.channels import LastValue
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Overwrite, StateSnapshot

from elbowroom import ElbowroomError
from elbowroom.integration import History, OpenTurn, RunMode, State, StateCopy, changes, storage_error
from elbowroom_langchain.graph_state import read_values

Change = Callable[[BaseMessage], BaseMessage]

_HOW_TO_END = 'graph.update_state(config, None, as_node="__end__")'


@dataclass
class Thread:
    graph: Any
    """A compiled graph, or a `RemoteGraph`."""
    config: RunnableConfig
    """A config that names a checkpoint forks from it, and then follows the fork."""

    @classmethod
    def of(cls, graph: Any, config: RunnableConfig) -> "Thread":
        """The outermost graph's, whichever of its subgraphs the config names."""
        configurable = (config or {}).get("configurable", {})
        has_checkpoints = isinstance(graph, RemoteGraph) or graph.checkpointer not in (None, False, True)
        if "thread_id" not in configurable or not has_checkpoints:
            raise ElbowroomError(
                "Between turns, a conversation exists only in a checkpoint. Pass the outermost graph or agent, with a "
                'checkpointer, and give a config such as {"configurable": {"thread_id": "1"}}.'
            )
        return cls(graph, {**config, "configurable": {**configurable, "checkpoint_ns": ""}})

    async def snapshot(self, mode: RunMode) -> StateSnapshot:
        try:
            snapshot: StateSnapshot = await mode.either(self.graph.get_state, self.graph.aget_state, self.config)
        except Exception as error:
            raise storage_error(error) from error
        return snapshot

    async def has_moved_on(self, mode: RunMode, snapshot: StateSnapshot) -> bool:
        return (await self.snapshot(mode)).config != snapshot.config

    async def replace_messages(self, mode: RunMode, snapshot: StateSnapshot, change: Change) -> bool:
        """False if the thread is no longer as it was in the snapshot."""
        update = await mode.work(replacing, self.graph, snapshot, change)
        if await self.has_moved_on(mode, snapshot):
            return False
        if update:
            await self.update(mode, update)
        return True

    async def update(self, mode: RunMode, values: Mapping[str, Any], node: str | None = None) -> None:
        graph = self.graph
        written = await mode.either(graph.update_state, graph.aupdate_state, self.config, values, node)
        if self.config.get("configurable", {}).get("checkpoint_id"):
            self.config = written


def open_turn(graph: Any, snapshot: StateSnapshot) -> OpenTurn | None:
    """The turn that has steps left to run, if any. One that failed, or whose step was left by an update, is over."""
    is_interrupted = any(task.interrupts for task in snapshot.tasks)
    has_ended = any(task.error for task in snapshot.tasks) or (snapshot.metadata or {}).get("source") == "update"
    if not (snapshot.next and snapshot.created_at) or (has_ended and not is_interrupted):
        return None
    stored_at = datetime.fromisoformat(snapshot.created_at.replace("Z", "+00:00")).timestamp()
    return OpenTurn(stored_at, is_interrupted or _may_be_at_breakpoint(graph, snapshot), _HOW_TO_END)


def _may_be_at_breakpoint(graph: Any, snapshot: StateSnapshot) -> bool:
    """A checkpoint shows neither a pause by `interrupt_before` or `interrupt_after`, nor which node ran last."""
    before = getattr(graph, "interrupt_before_nodes", ())
    is_before = before == "*" or any(node in before for node in snapshot.next)
    return is_before or bool(getattr(graph, "interrupt_after_nodes", ()))


def messages_in(snapshot: StateSnapshot) -> list[BaseMessage]:
    """A server gives JSON, and a graph that has no reducer for messages keeps them as they came."""
    return [
        messages_from_dict([{"type": each["type"], "data": each}])[0]
        if isinstance(each, dict) and "additional_kwargs" in each
        else convert_to_messages([each])[0]
        for each in (snapshot.values or {}).get("messages", ())
    ]


def replacing(graph: Any, snapshot: StateSnapshot, change: Change) -> dict[str, Any]:
    """The update that changes a snapshot's messages, whatever the graph's reducer."""
    old = messages_in(snapshot)
    new = list(map(change, old))
    changed = [message for message, was in zip(new, old, strict=True) if message is not was]
    if not changed:
        return {}
    if not hasattr(graph, "channels"):  # A server takes JSON, and the agent there replaces messages by their ids.
        return {"messages": changed}
    return {"messages": new if isinstance(graph.channels["messages"], LastValue) else Overwrite(new)}


@dataclass
class InCheckpoint:
    thread: Thread
    copy: StateCopy
    mode: RunMode
    snapshot: StateSnapshot
    _stored: State = field(default_factory=State)

    async def load(self, history: History) -> State:
        self._stored, state = read_values(self.snapshot.values or {}, self.copy)
        return state

    async def save(self, state: State, before: State) -> None:
        await self.write(state, {})

    async def write(self, state: State, more: Mapping[str, Any]) -> None:
        """`more` is written in the same update."""
        documents = changes(state, self._stored)
        if not (update := {**documents, **more}):
            return
        # A step whose checkpoint could not be written leaves tasks that are done, and so not among the next.
        has_ended = (self.snapshot.values or {}).get("messages") and not self.snapshot.tasks
        await self.thread.update(self.mode, update)
        # Where no node has run yet in a turn, LangGraph takes the update for input, which drops private keys.
        if not has_ended and not documents.items() <= (await self.thread.snapshot(self.mode)).values.items():
            await self.thread.update(self.mode, documents, "tools")
        self.copy.stored, self.copy.unsaved = state, None
