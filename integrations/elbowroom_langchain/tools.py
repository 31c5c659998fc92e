"""Elbowroom's tools, as LangChain runs them."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from elbowroom import ElbowroomError
from elbowroom.integration import ASYNC, SYNC, ConversationData, Engine, RunMode, Tool, run, tools, use_tool
from elbowroom_langchain.host import LangChainHost
from elbowroom_langchain.shown import was_shown

if TYPE_CHECKING:
    from langgraph.prebuilt import ToolRuntime
else:
    try:
        from langgraph.prebuilt import ToolRuntime
    except ImportError:  # Then there is no ToolNode to supply one either.
        ToolRuntime = Any

_ABSENT: Any = None


@dataclass
class ToolHost(LangChainHost):
    spare_messages: Sequence[BaseMessage] = ()
    """For when `messages` are not the last call's, as where another worker made it."""
    quotes: bool = False
    """Whether the tool hands text of the conversation to the model."""

    async def read(self) -> ConversationData[BaseMessage]:
        data = await super().read()
        if self.spare_messages and not was_shown(data):
            self.messages, self.spare_messages = self.spare_messages, ()
            data = await super().read()
        if self.quotes and not was_shown(data):
            raise ElbowroomError("The stored messages are not those that the model was shown, and may hold more.")
        return data


HostFinder = Callable[[RunMode, RunnableConfig, Mapping[str, Any], Any], ToolHost]
"""From the config, and from the graph's state and store, which are empty outside a graph."""


def build(tool: Tool, engine: Engine, find_host: HostFinder) -> BaseTool:
    body = _Body(tool.name, engine, find_host)
    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=deepcopy(dict(tool.schema)),
        func=body.call,
        coroutine=body.acall,
        handle_tool_error=True,
    )


def is_own(tool: object, engine: Engine) -> bool:
    """Also true of a copy, such as caching middleware makes."""
    body = getattr(getattr(tool, "func", None), "__self__", None)
    return isinstance(body, _Body) and body.engine is engine


def state_values(state: object) -> Mapping[str, Any]:
    """A graph's state may be a mapping, an object or a bare list of messages."""
    if isinstance(state, list):
        return {"messages": state}
    return state if isinstance(state, Mapping) else vars(state)


@dataclass(eq=False)
class _Body:
    name: str
    engine: Engine
    find_host: HostFinder

    def call(self, config: RunnableConfig, runtime: ToolRuntime = _ABSENT, **arguments: Any) -> str:
        return run(self._use(SYNC, config, runtime, arguments))

    async def acall(self, config: RunnableConfig, runtime: ToolRuntime = _ABSENT, **arguments: Any) -> str:
        return await self._use(ASYNC, config, runtime, arguments)

    async def _use(self, mode: RunMode, config: RunnableConfig, runtime: Any, arguments: dict[str, Any]) -> str:
        values = state_values(getattr(runtime, "state", None) or {})
        host = await mode.work(self.find_host, mode, config, values, getattr(runtime, "store", None))
        host.quotes = self.name == tools.RECALL.name
        answer = await use_tool(self.engine, host, self.name, arguments)
        if answer.is_error:
            raise ToolException(answer.text)
        return answer.text
