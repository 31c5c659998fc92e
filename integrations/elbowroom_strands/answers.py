"""Notes where a tool result quotes the user's response to an interrupt, such as their reason for refusing the call."""

from strands.hooks import BeforeInvocationEvent, HookOrder, HookRegistry, MessageAddedEvent

from elbowroom.integration import authors
from elbowroom_strands import private
from elbowroom_strands.messages import StrandsAdapter


class AnswerMarker:
    def __init__(self) -> None:
        self._responses: dict[str, object] = {}

    def register_hooks(self, registry: HookRegistry, **kwargs: object) -> None:
        registry.add_callback(BeforeInvocationEvent, self._resuming, order=HookOrder.SDK_FIRST)
        registry.add_callback(MessageAddedEvent, self._added, order=HookOrder.SDK_FIRST)  # Before a session stores it.

    def _resuming(self, event: BeforeInvocationEvent) -> None:
        self._responses = private.interrupt_responses(event.agent)

    def _added(self, event: MessageAddedEvent) -> None:
        if not self._responses:
            return
        for result in StrandsAdapter().read(event.message).results:
            for id, response in self._responses.items():
                if f":{result.call_id}:" in id and authors.quotes(result, response):
                    custom = event.message.setdefault("metadata", {}).setdefault("custom", {})
                    custom.setdefault(authors.ANSWERS_KEY, {})[result.call_id] = response
