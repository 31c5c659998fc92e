"""Which conversation a call belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig

from elbowroom.integration import Key


@dataclass(frozen=True, slots=True)
class Identity:
    conversation_id: str | None
    agent_name: str | None = None
    graphs: tuple[str, ...] = ()
    """The nodes, outermost first, through which a subgraph was reached. They all see the same thread id."""
    in_tool: bool = False

    @classmethod
    def of(cls, config: RunnableConfig) -> "Identity":
        known: Mapping[str, Any] = {**(config.get("metadata") or {}), **(config.get("configurable") or {})}
        name = known.get("lc_agent_name")
        steps = str(known.get("langgraph_checkpoint_ns") or "").split("|")
        in_tool = any(step.startswith("tools:") for step in steps[:-1])
        if known.get("conversation_id") is not None:
            given, steps = known["conversation_id"], steps if in_tool else []
        else:
            given = next((known[key] for key in ("thread_id", "session_id") if known.get(key) is not None), None)
        # A node is the same one at each turn. Each run of a tool is a conversation of its own.
        graphs = tuple(step if in_tool else step.partition(":")[0] for step in steps[:-1])
        return cls(None if given is None else str(given), name, graphs, in_tool)

    @classmethod
    def of_thread(cls, config: RunnableConfig, path: str | None = None) -> "Identity":
        """From outside a graph. `path` leads to a subgraph, and is by default the config's `checkpoint_ns`."""
        path = config.get("configurable", {}).get("checkpoint_ns") if path is None else path
        where = {"langgraph_checkpoint_ns": f"{path}|model" if path else ""}
        return cls.of({**config, "metadata": {**(config.get("metadata") or {}), **where}})

    def key(self, opening: str = "") -> Key:
        return Key(self.conversation_id, self.graphs, self.in_tool, opening)


def starts_afresh(config: RunnableConfig) -> bool:
    """Whether the running node's graph has new checkpoints for each run, as a subgraph has unless it keeps its own."""
    parents = str(config.get("configurable", {}).get("checkpoint_ns") or "").split("|")[:-1]
    return any(":" in parent for parent in parents)
