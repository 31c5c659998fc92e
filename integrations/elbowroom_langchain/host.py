"""A LangChain conversation, as the core sees it. The caller's history stays whole, and the model gets a view of it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig

from elbowroom import Event
from elbowroom.integration import ConversationData, Host, Model, Reply, Request, RunMode, State, SummaryModel, is_aside
from elbowroom_langchain import private, summaries
from elbowroom_langchain.call_setup import CallSetup
from elbowroom_langchain.identity import Identity
from elbowroom_langchain.messages import BY_CONTENT, LangChainAdapter
from elbowroom_langchain.models import BoundModel
from elbowroom_langchain.stores import ByPrefix, CachedConversation, SideCallStore, StateStore

_WITH_TEXT = (
    "content",
    "name",
    "tool_calls",
    "invalid_tool_calls",
    "tool_call_chunks",
    "additional_kwargs",
    "response_metadata",
    "artifact",
)


@dataclass
class Home:
    """Where one conversation's state is kept."""

    identity: Identity
    cached: CachedConversation
    state_store: StateStore
    adapter: LangChainAdapter = BY_CONTENT
    aside: StateStore | None = None
    """Takes a call that shares the conversation's id and does not go on from it, such as one for a title."""
    lasts: bool = True
    """Whether another process would find it."""


@dataclass
class LangChainHost(Host[BaseMessage]):
    mode: RunMode
    home: Home
    setup: CallSetup
    messages: Sequence[BaseMessage]
    config: RunnableConfig = field(default_factory=RunnableConfig)
    in_call: bool = False
    transient: Sequence[BaseMessage] = ()
    on_stream: Callable[[Any], None] | None = None

    def __post_init__(self) -> None:
        self.cache, self.adapter = self.home.cached.cache, self.home.adapter

    async def read(self) -> ConversationData[BaseMessage]:
        setup, home = self.setup, self.home
        may_skip, home.cached.may_skip = self.in_call and home.cached.may_skip, self.in_call
        history = await self.mode.work(self.history, self.messages, setup.model, may_skip)
        state = await home.state_store.load(history.entries)
        if home.aside and is_aside(state, history):
            has_replies = any(entry.message.role == "assistant" for entry in history.entries)
            home.state_store = SideCallStore(home.aside, home.state_store) if has_replies else home.aside
            home.aside = None
            state = await home.state_store.load(history.entries)
        return ConversationData(
            messages=self.messages,
            transient=self.transient,
            state=state,
            model=setup.model,
            system="\n".join(message.text for message in setup.system),
            tools=setup.tools,
            conversation_id=home.identity.conversation_id,
            agent_name=home.identity.agent_name,
            can_add_tools=setup.can_add_tools,
            watch_only_reason=setup.watch_only_reason,
            no_summary_reason=setup.no_summary_reason,
            history=history,
        )

    async def save(self, state: State, before: State) -> None:
        await self.home.state_store.save(state)

    def message(self, given: Any) -> BaseMessage:
        return convert_to_messages([given])[0]

    def with_fields(self, native: BaseMessage, change: Callable[[Any], Any]) -> BaseMessage:
        fields = {name: value for name, value in vars(native).items() if name in _WITH_TEXT}
        if native.type == "tool":  # Gemini pairs a result with its call by the tool's name.
            fields.pop("name", None)
        return native if (changed := change(fields)) is fields else native.model_copy(update=changed)

    async def store_redacted(
        self, messages: Sequence[BaseMessage], state: State, before: State, replace: Callable[[], Awaitable[None]]
    ) -> None:
        """For state that is kept apart from its messages. Stores it and has them replaced, or does neither."""
        state_store = self.home.state_store

        async def commit() -> None:
            if isinstance(state_store, ByPrefix):
                entries = (await self.mode.work(self.history, messages, self.setup.model)).entries
                await replace()
                state_store.refile(entries)
                return await state_store.save(state)
            await state_store.save(state)
            try:
                await replace()
            except Exception:
                await state_store.save(before)
                raise

        await (commit() if self.mode.is_sync else asyncio.shield(commit()))

    def summary_model(self, given: Any) -> SummaryModel[BaseMessage] | None:
        return summaries.summary_model(given, self.setup, self.mode)

    def count_summary(self, model: Model, reply: Reply[BaseMessage]) -> None:
        if reply.message is not None:
            summaries.count(self.config, reply.message)

    def mute(self) -> None:
        summaries.mute(self.config)

    def anthropic_request(self, request: Request[BaseMessage]) -> Mapping[str, Any] | None:
        if (prefix := self.setup.prefix) is None:
            return None
        bound = BoundModel.of(prefix.bind(request.tools))
        return private.anthropic_request(bound.model, [*prefix.system, *request.messages], bound.options)

    def is_busy(self) -> bool:
        return not self.in_call and self.cache.in_turn

    def stream(self, event: Event) -> None:
        if self.on_stream:
            self.on_stream({"elbowroom": event.to_dict()})
