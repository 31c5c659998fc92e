"""The middleware that is listed after Elbowroom, and so has each request after it.

Where `create_agent`'s chain can be followed, Elbowroom does its work at the end of it, on the messages and the model
that this middleware passes on. Where it cannot, Elbowroom acts in its place, and uses only what it then sees the model
get.
"""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import BaseMessage

from elbowroom.integration import Filters, RunMode, run
from elbowroom_langchain import private
from elbowroom_langchain.messages import are_same, with_stored_ids

Send = Callable[[ModelRequest[Any]], Coroutine[Any, Any, ModelResponse[Any]]]


class LaterMiddleware:
    def __init__(self, mode: RunMode, handler: private.Handler) -> None:
        self._mode, self._handler = mode, handler
        model_call = private.model_call(handler)
        self.filters = Filters(after=0 if model_call else 1)
        self.model_call = model_call or handler
        self.can_be_passed = self.model_call is not handler
        """Whether there is such middleware, and Elbowroom can act after it."""

    async def call_model(self, request: ModelRequest[Any]) -> ModelResponse[Any]:
        return await self._call(self.model_call, request)

    async def send(self, request: ModelRequest[Any], last: Send) -> ModelResponse[Any]:
        """Pass a request through it, to `last` in the place of the model."""
        ending: private.Handler = (lambda final: run(last(final))) if self._mode.is_sync else last
        return await self._call(private.ending_in(self._handler, ending), request)

    async def _call(self, handler: private.Handler, request: ModelRequest[Any]) -> ModelResponse[Any]:
        response: ModelResponse[Any] = await self._mode.either(handler, handler, request)
        return response


def unfolded(
    whole: Sequence[BaseMessage], view: Sequence[BaseMessage], arrived: Sequence[BaseMessage]
) -> Sequence[BaseMessage]:
    """The `whole` history, with whatever the middleware did to the `view` of it that it was given."""
    if are_same(view, arrived):
        return whole
    places = {message.id: place for place, message in enumerate(whole) if message.id}
    originals = set(map(id, whole))
    sent_whole = {message.id for message in view if id(message) in originals}
    elbowrooms = {message.id for message in view if id(message) not in originals}
    messages: list[BaseMessage] = []
    done = 0
    for message in with_stored_ids(arrived, view):
        if (place := places.get(message.id or "")) is not None:
            # Those up to here that the view left out or shortened come back as they were.
            messages += [each for each in whole[done : place + 1] if each.id not in sent_whole]
            done = max(done, place + 1)
        if message.id not in elbowrooms:
            messages.append(message)
    return messages
