"""The middleware that is listed after Elbowroom, and so has each request after it.

Where `create_agent`'s chain can be followed, Elbowroom does its work at the end of it, on the messages and the model
that this middleware passes on. Where it cannot, Elbowroom acts in its place, and uses only what it then sees the model
get.
"""

import re
from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage

from elbowroom.integration import WITHHELD, Filters, RunMode, run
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
    """The `whole` history, with whatever the middleware did to the `view` of it that it was given.

    If it took words out of the digest or of a shortened message, as a newly added filter does, the older messages that
    have those words are withheld. That changes the history, so the next call gives the middleware all of it.
    """
    if are_same(view, arrived):
        return whole
    places = {message.id: place for place, message in enumerate(whole) if message.id}
    originals = set(map(id, whole))
    sent_whole = {message.id for message in view if id(message) in originals}
    elbowrooms = {message.id for message in view if id(message) not in originals}
    arrived = with_stored_ids(arrived, view)
    hidden = _words(each for each in view if each.id in elbowrooms)
    hidden -= _words(each for each in arrived if each.id in elbowrooms or each.id not in places)
    messages: list[BaseMessage] = []
    done = 0
    for message in arrived:
        if (place := places.get(message.id or "")) is not None:
            # Those up to here that the view left out or shortened come back as they were.
            older = (each for each in whole[done : place + 1] if each.id not in sent_whole)
            messages += [_withheld(each) if hidden and hidden & _words([each]) else each for each in older]
            done = max(done, place + 1)
        if message.id not in elbowrooms:
            messages.append(message)
    return messages


def _words(messages: Iterable[BaseMessage]) -> set[str]:
    text = " ".join(f"{message.text} {getattr(message, 'tool_calls', '')}" for message in messages)
    return set(re.findall(r"\w+", text))


def _withheld(message: BaseMessage) -> BaseMessage:
    """A message that says nothing, in which calls and results still pair up."""
    if isinstance(message, AIMessage):
        return AIMessage(WITHHELD, id=message.id, tool_calls=[{**call, "args": {}} for call in message.tool_calls])
    return message.model_copy(update={"content": WITHHELD})
