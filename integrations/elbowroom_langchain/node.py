"""The config, the stream and the store of the graph node that is running.

Before Python 3.11, LangGraph cannot put an async node's config in the context, where both are usually found.
"""

import sys
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import set_config_context

Stream = Callable[[Any], None]


def node_config(runtime: Any) -> tuple[RunnableConfig, bool]:
    """The config, and whether it is whole. If not, it holds only the thread's id and the node's place."""
    config, info = ensure_config(), getattr(runtime, "execution_info", None)
    if sys.version_info >= (3, 11) or not info or config["configurable"].get("checkpoint_ns") == info.checkpoint_ns:
        return config, True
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
            if found := writer or context.run(_from_runtime, "stream_writer"):
                context.run(found, item)

    return write


def node_store(config: RunnableConfig) -> Any:
    """The store that the running graph was compiled with, if any."""
    with set_config_context(config) as context:
        return context.run(_from_runtime, "store")


def _from_runtime(name: str) -> Any:
    try:
        from langgraph.runtime import get_runtime

        return getattr(get_runtime(), name, None)
    except (ImportError, KeyError, RuntimeError):
        return None
