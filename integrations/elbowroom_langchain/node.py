"""The config, the stream and the store of the graph node that is running.

Before Python 3.11, LangGraph cannot put an async node's config in the context, where both are usually found.
"""

import sys
from collections.abc import Callable
from typing import Any, cast

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import set_config_context

from elbowroom_langchain import private

Stream = Callable[[Any], None]


def node_config(runtime: Any) -> tuple[RunnableConfig, bool]:
    """The config, and whether it is whole. If not, only the thread's id and the node's place can be relied on."""
    config, info = ensure_config(), getattr(runtime, "execution_info", None)
    if sys.version_info >= (3, 11) or not info or config["configurable"].get("checkpoint_ns") == info.checkpoint_ns:
        return config, private.tells_of_checkpointer(config)
    return {
        "configurable": {"thread_id": info.thread_id, "checkpoint_ns": info.checkpoint_ns},
        "metadata": {"langgraph_checkpoint_ns": info.checkpoint_ns},
    }, False


def is_in_node(config: RunnableConfig) -> bool:
    return "langgraph_node" in config.get("metadata", {})


def node_stream(config: RunnableConfig, writer: Stream | None = None) -> Stream:
    """Writes to the `custom` stream, or nowhere if no graph is running."""

    def write(item: Any) -> None:
        with set_config_context(config) as context:
            if found := writer or getattr(node_runtime(config), "stream_writer", None):
                context.run(found, item)

    return write


def node_runtime(config: RunnableConfig) -> Any:
    """LangGraph's `Runtime`, if a graph is running. Each run of the outermost graph has its own `stream_writer`."""
    with set_config_context(config) as context:
        try:
            from langgraph.runtime import get_runtime

            return context.run(cast("Callable[[], Any]", get_runtime))
        except (ImportError, KeyError, RuntimeError):
            return None
