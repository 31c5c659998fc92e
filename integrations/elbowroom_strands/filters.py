"""The user's middleware and hooks, which may keep text from the model. The core follows what they let through."""

from collections.abc import AsyncGenerator, Sequence
from functools import partial
from typing import Any

from strands import Agent
from strands.hooks import BeforeModelCallEvent, HookOrder, HookRegistry
from strands.middleware import InvokeModelContext, InvokeModelStage, MiddlewareNext, TypedEvent
from strands.types.content import Message, split_system_prompt

from elbowroom.integration import Call, Engine, Filters
from elbowroom_strands import private
from elbowroom_strands.archive.index import name

_ON_BOTH_SIDES = Filters(before=1, after=1)
"""What is assumed where filters cannot be counted. The core then uses a message only once it has seen it go through."""
_UNCOUNTED = "it cannot list the agent's middleware, and summarizes or quotes only what a call has carried"


class FilterWatch:
    """Counts one agent's filters, and reports each request to the core as it is after the last of them."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.filters = Filters()
        """As they were at the latest call."""
        self.running: tuple[Call[Message], list[Message]] | None = None
        """The call that is on its way through later middleware, and the messages that it sent on."""
        self._can_count = True
        self._innermost = 0
        """The number of the one watcher that reports. Any other has had middleware added inside it."""
        self._watcher = partial(self._watch, self._innermost)

    def register_hooks(self, registry: HookRegistry, **kwargs: object) -> None:
        registry.add_callback(BeforeModelCallEvent, self._before_call, order=HookOrder.SDK_LAST)

    def count(self, agent: Agent) -> Filters:
        """The agent's filters as they now stand."""
        if self._can_count:
            try:
                return _filters_of(agent)
            except private.MOVED:
                self._stop_counting(agent)
        # There is at least one on each side. A hook or middleware that is added still changes the count, which makes
        # the core forget what went through the old ones.
        return Filters(before=1 + len(_hooks(agent)), after=self._innermost)

    def _before_call(self, event: BeforeModelCallEvent) -> None:
        self.filters = _ON_BOTH_SIDES  # It stands if the next line fails.
        with self._engine.harmless():
            self.filters = self.count(event.agent)
            if self.filters.after and self._can_count:
                try:
                    private.add_innermost(event.agent, self._watcher)
                except private.MOVED:
                    self._stop_counting(event.agent)

    def _stop_counting(self, agent: Agent) -> None:
        """Do without Strands' registry. A watcher cannot be moved then, so a new one follows each new middleware."""
        self._can_count, add_middleware = False, agent.add_middleware
        self._engine.say_once(private.describe_loss(_UNCOUNTED))

        def add_watcher() -> None:
            self._innermost += 1
            add_middleware(InvokeModelStage, partial(self._watch, self._innermost))

        def add_with_watcher(*arguments: Any, **keywords: Any) -> Any:
            result = add_middleware(*arguments, **keywords)
            add_watcher()
            return result

        add_watcher()
        vars(agent)["add_middleware"] = add_with_watcher

    async def _watch(
        self, number: int, context: InvokeModelContext, proceed: MiddlewareNext[InvokeModelContext, TypedEvent]
    ) -> AsyncGenerator[TypedEvent, None]:
        with self._engine.harmless():
            if self.running and number == self._innermost:
                call, sent = self.running
                name_by_place(context.messages, sent)
                await call.shown(context.messages, split_system_prompt(context.system_prompt)[0] or "")
        async for event in proceed(context):
            yield event


def name_by_place(messages: Sequence[Message], originals: Sequence[Message]) -> None:
    """Give messages the ids of the originals in the same places. Middleware that builds them anew drops their ids."""
    if len(messages) == len(originals) and not all(map(name, messages[-1:])):
        for message, original in zip(messages, originals, strict=True):
            message.setdefault("tracking_id", name(original))


def _hooks(agent: Agent) -> list[Any]:
    return list(agent.hooks.get_callbacks_for(BeforeModelCallEvent(agent=agent)))


def _filters_of(agent: Agent) -> Filters:
    handlers = [*_hooks(agent), *private.model_middleware(agent)]
    modules = [getattr(getattr(each, "func", each), "__module__", None) or "" for each in handlers]
    ours = modules.index("elbowroom_strands.middleware")
    return Filters(sum(map(_is_users, modules[:ours])), sum(map(_is_users, modules[ours:])))


def _is_users(module: str) -> bool:
    # An intervention's Transform is the user's code, run by Strands.
    return module.partition(".")[0] not in ("strands", "elbowroom_strands") or ".interventions" in module
