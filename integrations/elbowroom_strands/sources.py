"""Notes who wrote what, in a message's metadata, which is stored with it and never sent.

Strands writes some messages in the user's role, which are known by the moment at which they are added. And a tool
result may quote the user's response to an interrupt, such as their reason for refusing the call.
"""

from typing import Any

from strands.hooks import (
    AfterModelCallEvent,
    BeforeInvocationEvent,
    BeforeModelCallEvent,
    HookOrder,
    HookRegistry,
    MessageAddedEvent,
)
from strands.types.content import Message

from elbowroom.integration import authors
from elbowroom_strands import private
from elbowroom_strands.messages import StrandsAdapter


class SourceMarker:
    def __init__(self) -> None:
        self._is_under_way = False
        """Whether the caller's own messages are all in."""
        self._length = 0
        self._responses: dict[str, object] = {}

    def register_hooks(self, registry: HookRegistry, **kwargs: object) -> None:
        registry.add_callback(BeforeInvocationEvent, self._begin, order=HookOrder.SDK_FIRST)
        registry.add_callback(MessageAddedEvent, self._added, order=HookOrder.SDK_FIRST)  # Before a session stores it.
        # Interventions add their guidance with no event, so it is what appears while their hooks run.
        for event, order in (
            (BeforeModelCallEvent, HookOrder.INTERVENTION_INPUT),
            (AfterModelCallEvent, HookOrder.INTERVENTION_OUTPUT),
        ):
            registry.add_callback(event, self._before_interventions, order=order - 0.5)
            registry.add_callback(event, self._after_interventions, order=order + 0.5)

    def _begin(self, event: BeforeInvocationEvent) -> None:
        self._is_under_way = False
        self._responses = private.interrupt_responses(event.agent)

    def _added(self, event: MessageAddedEvent) -> None:
        if self._responses:
            _mark_answers(event.message, self._responses)
        if self._is_under_way:
            _mark_source(event.message, "steering")

    def _before_interventions(self, event: Any) -> None:
        self._is_under_way, self._length = True, len(event.agent.messages)

    def _after_interventions(self, event: Any) -> None:
        for message in event.agent.messages[self._length :]:
            _mark_source(message, "intervention")


def _mark_source(message: Message, source: str) -> None:
    is_user_text = message["role"] == "user" and all("text" in block for block in message["content"])
    if is_user_text and not StrandsAdapter().read(message).source:
        message.setdefault("metadata", {}).setdefault("custom", {})[authors.SOURCE_KEY] = source


def _mark_answers(message: Message, responses: dict[str, object]) -> None:
    for result in StrandsAdapter().read(message).results:
        for id, response in responses.items():
            if f":{result.call_id}:" in id and authors.quotes(result, response):
                custom = message.setdefault("metadata", {}).setdefault("custom", {})
                custom.setdefault(authors.ANSWERS_KEY, {})[result.call_id] = response
