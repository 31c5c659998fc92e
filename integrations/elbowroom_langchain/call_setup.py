"""All of a call but the conversation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable

from elbowroom.integration import Model, Tool


@dataclass(frozen=True)
class Prefix:
    """What goes ahead of the messages. A summary call that repeats it reads the provider's cache."""

    system: Sequence[BaseMessage]
    bind: Callable[[tuple[Tool, ...]], Runnable[Any, Any]]
    """The model with its options and tools, and with these of Elbowroom's."""
    cache_marker: Mapping[str, Any] | None = None
    """The block or the field with which the newest messages were marked for the cache."""


@dataclass(frozen=True)
class CallSetup:
    model: Model = field(default_factory=Model)
    system: Sequence[BaseMessage] = ()
    tools: tuple[Tool, ...] = ()
    runnable: Runnable[Any, Any] | None = None
    """The model as the user gave it, with any fallbacks."""
    prefix: Prefix | None = None
    """As it reached the model, which may be after more middleware than `system` and `tools` were."""
    can_add_tools: bool = False
    watch_only_reason: str | None = None
    no_summary_reason: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """What this call gives the model beside its messages and tools."""
    messages: Sequence[BaseMessage] = ()
    """Those that a trimmer was given, for its tools, which may find no others like them."""


def cache_marker(messages: Sequence[BaseMessage]) -> Mapping[str, Any] | None:
    """Anthropic's field, or Bedrock's block."""
    blocks = (block for message in messages if isinstance(message.content, list) for block in message.content)
    fields = (field for block in blocks if isinstance(block, dict) for field in block.items())
    return next(({name: value} for name, value in fields if name in ("cache_control", "cachePoint")), None)
