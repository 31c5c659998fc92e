"""Marks the messages that Strands writes in the user's role, which are known by the moment at which they are added."""

from dataclasses import dataclass
from typing import Any

from strands import Agent
from strands.hooks import AfterModelCallEvent, BeforeInvocationEvent, BeforeModelCallEvent, HookOrder, MessageAddedEvent
from strands.types.content import Message

from elbowroom.integration import authors
from elbowroom_strands.messages import StrandsAdapter


def mark_sources(agent: Agent) -> None:
    """From now on, note the source in the metadata of such messages, which is stored with them and never sent."""
    turn, add = _Turn(), agent.hooks.add_callback
    add(BeforeInvocationEvent, turn.begin, order=HookOrder.SDK_FIRST)
    add(MessageAddedEvent, turn.on_message, order=HookOrder.SDK_FIRST)  # Before a session stores it.
    # Interventions add their guidance with no event, so it is what appears while their hooks run.
    for event, order in (
        (BeforeModelCallEvent, HookOrder.INTERVENTION_INPUT),
        (AfterModelCallEvent, HookOrder.INTERVENTION_OUTPUT),
    ):
        add(event, turn.before_interventions, order=order - 0.5)
        add(event, turn.after_interventions, order=order + 0.5)


@dataclass
class _Turn:
    is_under_way: bool = False
    """Whether the caller's own messages are all in."""
    length: int = 0

    def begin(self, event: BeforeInvocationEvent) -> None:
        self.is_under_way = False

    def on_message(self, event: MessageAddedEvent) -> None:
        if self.is_under_way:
            _mark(event.message, "steering")

    def before_interventions(self, event: Any) -> None:
        self.is_under_way, self.length = True, len(event.agent.messages)

    def after_interventions(self, event: Any) -> None:
        for message in event.agent.messages[self.length :]:
            _mark(message, "intervention")


def _mark(message: Message, source: str) -> None:
    is_user_text = message["role"] == "user" and all("text" in block for block in message["content"])
    if is_user_text and not StrandsAdapter().read(message).source:
        message.setdefault("metadata", {}).setdefault("custom", {})[authors.SOURCE_KEY] = source
