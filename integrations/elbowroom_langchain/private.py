"""Every use of what LangChain and LangGraph do not publish. Each has a test that fails when it moves."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig


def has_checkpointer(config: RunnableConfig) -> bool:
    """In a running graph. A thread id does not prove it."""
    return bool(config.get("configurable", {}).get("__pregel_checkpointer"))


def agent_parts(agent: Any) -> tuple[Any, BaseMessage | None, Sequence[Any]] | None:
    """The model, system message and tools that `create_agent` was given. The compiled graph keeps no reference."""
    try:
        known = inspect.getclosurevars(agent.builder.nodes["model"].runnable.func).nonlocals
        return known["model"], known["system_message"], known["default_tools"]
    except (AttributeError, KeyError, TypeError):
        return None


def anthropic_client(model: Any) -> Any:
    return model._client if type(model).__module__.startswith("langchain_anthropic") else None


def anthropic_request(model: Any, messages: Sequence[BaseMessage], options: Mapping[str, Any]) -> Mapping[str, Any]:
    payload: Mapping[str, Any] = model._get_request_payload(messages, **options)
    return payload
