"""Elbowroom's tools, as LangChain runs them."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from elbowroom.integration import ASYNC, SYNC, Engine, Room, RunMode, Tool, Turn, run

if TYPE_CHECKING:
    from langgraph.prebuilt import ToolRuntime
else:
    try:
        from langgraph.prebuilt import ToolRuntime
    except ImportError:  # Then there is no ToolNode to supply one either.
        ToolRuntime = Any

_ABSENT: Any = None


FindTurn = Callable[[RunMode, RunnableConfig, Mapping[str, Any], Any], Turn[BaseMessage]]
"""From the config, and from the graph's state and store, which are empty outside a graph."""


def build(tool: Tool, room: Room, find_turn: FindTurn) -> BaseTool:
    body = _Body(tool.name, room, find_turn)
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
    return isinstance(body, _Body) and body.room.engine is engine


def state_values(state: object) -> Mapping[str, Any]:
    """A graph's state may be a mapping, an object or a bare list of messages."""
    if isinstance(state, list):
        return {"messages": state}
    return state if isinstance(state, Mapping) else vars(state)


@dataclass(eq=False)
class _Body:
    name: str
    room: Room
    find_turn: FindTurn

    def call(self, config: RunnableConfig, runtime: ToolRuntime = _ABSENT, **arguments: Any) -> str:
        return run(self._use(SYNC, config, runtime, arguments))

    async def acall(self, config: RunnableConfig, runtime: ToolRuntime = _ABSENT, **arguments: Any) -> str:
        return await self._use(ASYNC, config, runtime, arguments)

    async def _use(self, mode: RunMode, config: RunnableConfig, runtime: Any, arguments: dict[str, Any]) -> str:
        values = state_values(getattr(runtime, "state", None) or {})
        find = partial(self.find_turn, mode, config, values, getattr(runtime, "store", None))
        answer = await self.room.use_tool(lambda mode: mode.work(find), mode, self.name, arguments)
        if answer.is_error:
            raise ToolException(answer.text)
        return answer.text
