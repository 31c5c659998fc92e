"""The two ways to give a Strands agent Elbowroom. They install the same thing."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, ref

from strands import Agent
from strands.agent.conversation_manager import ConversationManager, NullConversationManager
from strands.hooks import AgentInitializedEvent, BeforeToolCallEvent, HookOrder, HookRegistry
from strands.middleware import InvokeModelStage
from strands.models import Model
from strands.plugins import Plugin

from elbowroom import Conversation, ElbowroomError, Settings
from elbowroom.integration import (
    ASYNC,
    SYNC,
    CompactionHook,
    Engine,
    Listener,
    SummaryFunction,
    holds_history,
    tools,
    watching_error,
)
from elbowroom_strands import middleware, models, private
from elbowroom_strands.archive.session_archive import SessionArchive
from elbowroom_strands.manager import PerAgentManager
from elbowroom_strands.own_tools import OwnTools
from elbowroom_strands.sources import SourceMarker
from elbowroom_strands.teams import Parking
from elbowroom_strands.turns import read_turn
from elbowroom_strands.window import name_messages

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from elbowroom.integration import Overrides

# A manager leads back to its agent, through its tools or a listener, so it is the agent alone that keeps it alive.
_managers: WeakKeyDictionary[Agent, ref[PerAgentManager]] = WeakKeyDictionary()


class _Elbowroom:
    def __init__(
        self,
        settings: Settings | None = None,
        /,
        *,
        summarizer: Model | SummaryFunction | None = None,
        on_event: Listener | None = None,
        before_compaction: CompactionHook | None = None,
        **overrides: Unpack[Overrides],
    ) -> None:
        self._engine = Engine(settings, overrides, summarizer, on_event, Model, before_compaction)
        super().__init__()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It is copied with an agent's keywords, and must go on serving the same conversations.

    def conversation(self, agent: Agent) -> Conversation:
        """The handle on this agent's conversation."""
        manager = self._manager(agent)
        return manager.room.conversation(partial(read_turn, agent, manager))

    def _manager(self, agent: Agent) -> PerAgentManager:
        manager = _managers[agent]() if isinstance(agent, Agent) and agent in _managers else None
        if manager is None or manager.engine is not self._engine:
            raise ElbowroomError(
                f"That agent was not built with this {type(self).__name__}. Pass it to Agent(...). "
                "Note that Strands ignores conversation_manager when context_manager is given too."
            )
        return manager

    def _install(self, registry: HookRegistry) -> None:
        # The session is restored between the two.
        registry.add_callback(AgentInitializedEvent, self._before_restore, order=HookOrder.SDK_FIRST)
        registry.add_callback(AgentInitializedEvent, self._after_restore, order=HookOrder.SDK_LAST)

    def _before_restore(self, event: AgentInitializedEvent) -> None:
        agent, engine = event.agent, self._engine
        if agent in _managers:
            raise ElbowroomError("This agent has Elbowroom twice. Give it the conversation manager or the plugin.")
        manager = PerAgentManager(engine, self.conversation, OwnTools(agent.tool_registry), _reason_to_watch(agent))
        if manager.watch_only_reason and engine.settings.auto_compact:
            raise watching_error("use auto_compact", manager.watch_only_reason)
        if manager.watch_only_reason:
            engine.say_watching(manager.watch_only_reason)
        else:
            tools.check_clash(engine.settings, agent.tool_names)
            private.require_session(agent)
            agent.conversation_manager = manager
            agent.hooks.add_hook(manager.watch)
            agent.hooks.add_hook(manager.tools)
            agent.hooks.add_hook(Parking(manager))
            agent.hooks.add_hook(SourceMarker())
            # Last, so that it sees the arguments as other hooks left them.
            agent.hooks.add_callback(BeforeToolCallEvent, self._refuse_shortened_text, order=HookOrder.SDK_LAST)
        name_messages(agent.messages)
        agent.add_middleware(InvokeModelStage, partial(middleware.around_call, manager))
        _managers[agent] = ref(manager)

    def _after_restore(self, event: AgentInitializedEvent) -> None:
        agent, manager = event.agent, self._manager(event.agent)
        if not manager.watch_only_reason:
            for warning in private.missing_features(agent):
                self._engine.say_once(warning)
            manager.watch.count(agent)  # So that it is said now, if the middleware cannot be counted.
            manager.update(index=SessionArchive(agent, SYNC).reopen(manager.saved.index))
            name_messages(agent.messages)
            offered = tools.offered(self._engine.settings, bool(manager.saved.state.compaction.records))
            middleware.register_tools(manager, agent, offered)

    async def _refuse_shortened_text(self, event: BeforeToolCallEvent) -> None:
        name, arguments = event.tool_use["name"], event.tool_use["input"]
        manager = self._manager(event.agent)
        if not event.cancel_tool:
            turn = partial(read_turn, event.agent, manager)
            with self._engine.harmless():
                event.cancel_tool = await manager.room.objection(turn, ASYNC, name, arguments) or False


class ElbowroomConversationManager(_Elbowroom, ConversationManager):
    """For `Agent(conversation_manager=...)`. One instance can serve many agents."""

    def register_hooks(self, registry: HookRegistry, **kwargs: Any) -> None:
        self._install(registry)

    def apply_management(self, agent: Agent, **kwargs: Any) -> None:
        self.conversation(agent)  # Strands reaches this only if the manager was never installed, which is an error.

    def reduce_context(self, agent: Agent, e: Exception | None = None, **kwargs: Any) -> None:
        self.conversation(agent)
        agent.conversation_manager.reduce_context(agent, e)


class ElbowroomPlugin(_Elbowroom, Plugin):
    """For `Agent(plugins=[...])`. It replaces Strands' 40-message window. One instance can serve many agents."""

    @property
    def name(self) -> str:
        return "elbowroom"

    def init_agent(self, agent: Agent) -> None:
        self._install(agent.hooks)


def _reason_to_watch(agent: Agent) -> str | None:
    """Why Elbowroom must leave this agent's history alone and only measure it, if it must."""
    manager = agent.conversation_manager
    if agent.model.stateful:
        return "the model's server holds the history. To compact, use a model that is not stateful."
    if reason := holds_history(models.describe(agent.model)):
        return reason
    if agent.context_manager is not None:
        return "its context_manager manages the history. To let Elbowroom compact, remove that argument."
    is_replaceable = isinstance(manager, ElbowroomConversationManager | NullConversationManager)
    if is_replaceable or private.has_default_manager(agent):
        return None
    return f"its {type(manager).__name__} manages the history. To let Elbowroom compact, remove that manager."
