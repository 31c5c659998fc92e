"""The config and the stream of the graph node that is running.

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


def node_stream(config: RunnableConfig, writer: Stream | None = None) -> Stream:
    """Writes to the `custom` stream, or nowhere if no graph is running."""

    def write(item: Any) -> None:
        with set_config_context(config) as context:
            if found := writer or context.run(_writer):
                context.run(found, item)

    return write


def _writer() -> Stream | None:
    try:
        from langgraph.config import get_stream_writer

        return get_stream_writer()
    except (ImportError, KeyError, RuntimeError):
        return None
