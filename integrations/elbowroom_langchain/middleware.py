"""The middleware for `create_agent`. It adds no step to the graph, and leaves `state["messages"]` whole."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.stores import ByteStore
from langgraph.store.base import BaseStore
from typing_extensions import NotRequired

from elbowroom import Conversation, Settings
from elbowroom.integration import (
    ASYNC,
    SYNC,
    CompactionHook,
    Engine,
    Listener,
    Room,
    RunMode,
    SummaryFunction,
    run,
)
from elbowroom_langchain import threads
from elbowroom_langchain.agent_call import AgentCall, Response
from elbowroom_langchain.agents import Agents
from elbowroom_langchain.graph_store import as_byte_store
from elbowroom_langchain.identity import Identity
from elbowroom_langchain.tools import state_values

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from elbowroom.integration import Overrides


class ElbowroomState(AgentState[Any]):
    elbowroom_memory: NotRequired[Annotated[str, PrivateStateAttr]]
    elbowroom_gauge: NotRequired[Annotated[str, PrivateStateAttr]]


class ElbowroomMiddleware(AgentMiddleware[ElbowroomState, Any, Any]):
    """One instance can serve many agents.

    State is kept in the agent's checkpoints. `store` is for an agent that has none that last, such as a graph's node.
    """

    state_schema = ElbowroomState
    _stands_for: str | None = None

    def __init__(
        self,
        settings: Settings | None = None,
        /,
        *,
        summarizer: Runnable[Any, Any] | SummaryFunction | None = None,
        on_event: Listener | None = None,
        before_compaction: CompactionHook | None = None,
        store: ByteStore | BaseStore | None = None,
        **overrides: Unpack[Overrides],
    ) -> None:
        engine = Engine(settings, overrides, summarizer, on_event, Runnable, before_compaction)
        self._agents = Agents(Room(engine, as_byte_store(store)))
        self.tools = list(self._agents.tools.values())

    @classmethod
    def for_deep_agent(cls, settings: Settings | None = None, /, **keywords: Any) -> Self:
        """One that `create_deep_agent` puts in the place of its own summarizer. It takes the constructor's keywords."""
        middleware = cls(settings, **keywords)
        middleware._stands_for = "SummarizationMiddleware"  # deepagents replaces its middleware by name.
        return middleware

    @property
    def name(self) -> str:
        return self._stands_for or super().name

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It is copied with a model or a config, and must go on serving the same conversations.

    def conversation(self, agent: Any, config: RunnableConfig) -> Conversation:
        """The handle on one thread of an agent, of a graph that has the agent as a node, or of a `RemoteGraph`.

        Where several nodes have this middleware, the config's `checkpoint_ns` names one.
        """
        return threads.conversation(self, self._agents, agent, config)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], ModelResponse[Any]]) -> Response:
        return run(AgentCall(self._agents, SYNC, request, handler).run())

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[ModelResponse[Any]]]
    ) -> Response:
        return await AgentCall(self._agents, ASYNC, request, handler).run()

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        # The checkpoint may not show yet that a turn is running.
        with self._turn(request):
            return run(self._refusal(SYNC, request)) or handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        with self._turn(request):
            return await self._refusal(ASYNC, request) or await handler(request)

    async def _refusal(self, mode: RunMode, request: ToolCallRequest) -> ToolMessage | None:
        """The result of a call that must not run, because it holds text that Elbowroom shortened."""
        call, agents = request.tool_call, self._agents
        values, store = state_values(request.state), getattr(request.runtime, "store", None)
        find = partial(agents.turn_of_tool, mode, _config(request), values, store)
        objection = await agents.room.objection(lambda mode: mode.work(find), mode, call["name"], call["args"])
        return ToolMessage(objection, tool_call_id=call["id"], name=call["name"], status="error") if objection else None

    def _turn(self, request: ToolCallRequest) -> AbstractContextManager[None]:
        cache = self._agents.room.keeper.cache(Identity.of(_config(request)).key())
        return cache.turn(run=getattr(request.runtime, "stream_writer", None))


def _config(request: ToolCallRequest) -> RunnableConfig:
    return request.runtime.config if request.runtime else ensure_config()
