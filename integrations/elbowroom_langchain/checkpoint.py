"""A checkpointed thread between turns, for the middleware's handle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages, messages_from_dict
from langchain_core.runnables import RunnableConfig
from langgraph.channels import LastValue
from langgraph.types import Overwrite, StateSnapshot

from elbowroom.integration import Entry, RunMode, State
from elbowroom_langchain.stores import StateCopy, changes, read_values


@dataclass
class Thread:
    graph: Any
    """A compiled graph, or a `RemoteGraph`."""
    config: RunnableConfig
    """A config that names a checkpoint forks from it, and then follows the fork."""

    async def snapshot(self, mode: RunMode) -> StateSnapshot:
        snapshot: StateSnapshot = await mode.either(self.graph.get_state, self.graph.aget_state, self.config)
        return snapshot

    async def update(self, mode: RunMode, values: Mapping[str, Any], node: str | None = None) -> None:
        graph = self.graph
        written = await mode.either(graph.update_state, graph.aupdate_state, self.config, values, node)
        if self.config.get("configurable", {}).get("checkpoint_id"):
            self.config = written


def is_busy(snapshot: StateSnapshot) -> bool:
    """Whether a turn is running or paused. One that failed, or whose step was left by an update, is over."""
    has_ended = any(task.error for task in snapshot.tasks) or (snapshot.metadata or {}).get("source") == "update"
    return bool(snapshot.next) and (any(task.interrupts for task in snapshot.tasks) or not has_ended)


def messages_in(snapshot: StateSnapshot) -> list[BaseMessage]:
    """A server gives JSON, and a graph that has no reducer for messages keeps them as they came."""
    return [
        messages_from_dict([{"type": each["type"], "data": each}])[0]
        if isinstance(each, dict) and "additional_kwargs" in each
        else convert_to_messages([each])[0]
        for each in (snapshot.values or {}).get("messages", ())
    ]


def replacing(graph: Any, old: Sequence[BaseMessage], new: list[BaseMessage]) -> dict[str, Any]:
    """The update that puts some messages in the place of others, whatever the graph's reducer."""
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

    async def load(self, entries: Sequence[Entry]) -> State:
        self._stored, state = read_values(self.snapshot.values or {}, self.copy)
        return state

    async def save(self, state: State, more: Mapping[str, Any] | None = None) -> None:
        """`more` is written in the same update."""
        documents = changes(state, self._stored)
        if not (update := {**documents, **(more or {})}):
            return
        # A step whose checkpoint could not be written leaves tasks that are done, and so not among the next.
        has_ended = (self.snapshot.values or {}).get("messages") and not self.snapshot.tasks
        await self.thread.update(self.mode, update)
        # Where no node has run yet in a turn, LangGraph takes the update for input, which drops private keys.
        if not has_ended and not documents.items() <= (await self.thread.snapshot(self.mode)).values.items():
            await self.thread.update(self.mode, documents, "tools")
        self.copy.stored, self.copy.unsaved = state, None
