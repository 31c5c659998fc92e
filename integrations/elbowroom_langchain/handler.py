"""The callback handler, which watches any model, chain or graph, and hands out trimmers."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, ensure_config
from langchain_core.stores import ByteStore
from langchain_core.tools import BaseTool

from elbowroom import Settings, SettingsError
from elbowroom.integration import (
    ASYNC,
    Call,
    CompactionHook,
    Engine,
    Listener,
    LruCache,
    Model,
    Room,
    SummaryFunction,
    reply_cap,
    tools,
)
from elbowroom_langchain.call_setup import CallSetup
from elbowroom_langchain.graph_store import as_byte_store
from elbowroom_langchain.identity import Identity
from elbowroom_langchain.lists import Lists
from elbowroom_langchain.messages import split_system
from elbowroom_langchain.models import endpoint_in, flattened, read_reply, read_tools
from elbowroom_langchain.node import node_stream
from elbowroom_langchain.trimmer import MARK, Trimmer
from elbowroom_langchain.turns import bare_turn, with_setup

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore
    from typing_extensions import Self, Unpack

    from elbowroom.integration import Overrides

_WATCHING = (
    "a callback cannot change a request. To compact and remind, call handler.trimmer(model) instead of the model."
)
_MOST_RUNS = 4_096


class ElbowroomCallbackHandler(BaseCallbackHandler):
    """Measures and warns wherever it is attached. One instance can serve many conversations.

    State is kept by conversation id: in `store`, or else in the store of a trimmer's graph, or else in the process.
    """

    run_inline = True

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
        self._engine = Engine(settings, overrides, summarizer, on_event, Runnable, before_compaction)
        self._lists = Lists(Room(self._engine, as_byte_store(store)))
        self._has_trimmer = False
        # Bounded, since a run that is cancelled may never say that it has ended.
        self._calls: LruCache[Call[BaseMessage]] = LruCache(_MOST_RUNS, idle=3_600)
        self._in_tools: LruCache[bool] = LruCache(_MOST_RUNS)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It is copied with a model or a config, and must go on serving the same conversations.

    def trimmer(self, model: Runnable[Any, Any]) -> Trimmer:
        """A Runnable to use in the model's place. It also compacts, reminds, and retries on overflow."""
        if not isinstance(model, Runnable):
            raise SettingsError(f"trimmer takes a chat model, not a {type(model).__name__}. See init_chat_model.")
        self._has_trimmer = True
        return Trimmer(model, self._engine, self._lists)

    @cached_property
    def tools(self) -> list[BaseTool]:
        """Recall, and remember where it is on. Bind them to the trimmer, and give them to your `ToolNode`."""
        from elbowroom_langchain.tools import build  # Here, since it imports LangGraph where that is installed.

        return [
            build(tool, self._lists.room, self._lists.turn_of_tool) for tool in tools.possible(self._engine.settings)
        ]

    # Three callbacks are async, so that an async caller's loop is never blocked and its `on_event` runs on that loop.
    # LangChain runs them for sync callers too.

    async def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        metadata, options, settings = metadata or {}, kwargs.get("invocation_params") or {}, self._engine.settings
        identity = Identity.of({**ensure_config(), "metadata": metadata})
        node = str(metadata.get("langgraph_node", ""))
        is_aside = identity.in_tool or node == "tools" or self._in_tools.get(parent_run_id) or metadata.get("lc_source")
        if is_aside or metadata.get(MARK) == id(self._engine):
            return
        if (settings.auto_compact or settings.reminders or settings.auto_recall) and not self._has_trimmer:
            self._engine.say_watching(_WATCHING)
        system, history = split_system(messages[0])
        known = flattened(serialized.get("kwargs") or {}, options)
        model = Model(
            id=metadata.get("ls_model_name") or options.get("model") or options.get("model_name"),
            reply_cap=reply_cap({"max_tokens": metadata.get("ls_max_tokens")}, options),
            client=str((serialized.get("id") or [""])[-1]),
            endpoint=endpoint_in(known),
            options=known,
        )
        setup = CallSetup(model, system, read_tools(options.get("tools")), watch_only_reason=_WATCHING)
        scope = (*identity.graphs, "watched", *filter(None, (identity.agent_name, node)))
        turn, stream = (
            bare_turn(replace(identity, graphs=scope), history),
            node_stream(ensure_config()) if node else None,
        )
        call = self._lists.room.call(with_setup(turn, setup, {}, ASYNC, stream=stream), ASYNC)
        await self._calls.put(run_id, call).prepare()

    async def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if call := self._calls.pop(run_id):
            generations = [generation for choices in response.generations for generation in choices]
            await call.finish(read_reply(getattr(generations[0], "message", None) if generations else None))

    async def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if call := self._calls.pop(run_id):
            await call.recover(error)

    def on_tool_start(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        self._in_tools.put(run_id, True)

    def on_chain_start(self, *args: Any, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any) -> None:
        if self._in_tools.get(parent_run_id):
            self._in_tools.put(run_id, True)

    def on_chain_end(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        self._in_tools.pop(run_id)

    on_chain_error = on_tool_end = on_tool_error = on_chain_end
