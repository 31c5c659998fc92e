"""Runs one request of a wrapped client."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from elbowroom.integration import Call, Engine, Reply, Request, Room, fields
from elbowroom_sdk import private
from elbowroom_sdk.apis import APIS
from elbowroom_sdk.chat import Chat, chat_for, note_call
from elbowroom_sdk.private import Outgoing
from elbowroom_sdk.replies import WatchedEvents, is_raw, reply_in, response_in, stream_in
from elbowroom_sdk.requests import ModelRequest


async def manage(room: Room, bound: Chat | None, outgoing: Outgoing) -> Any:
    """What the client returns for the request. Anything but a call to a model goes as it is.

    `bound` is the conversation of a client that serves only one.
    """
    api = next((api for api in APIS if api.path == outgoing.path), None)
    if api is None:
        return await outgoing.send()
    request, turn = ModelRequest(api, await outgoing.as_data()), None
    with room.engine.harmless():
        chat = chat_for(request, room, bound)
        turn = request.turn(chat.id, request.messages, outgoing.mode)
    if turn is None:
        return await request.outgoing.send()
    if turn.watch_only_reason:
        room.engine.say_watching(turn.watch_only_reason)
    call = room.call(turn, outgoing.mode)
    exchange = _Exchange(room.engine, call, request)
    try:
        with call.in_progress():
            return await (exchange.start_stream() if outgoing.is_streamed else exchange.get_response())
    finally:
        if not call.is_aside:
            note_call(chat, request)


@dataclass(frozen=True)
class _Exchange:
    """Only the provider's errors can be refusals. Others, as when `parse` fails on a reply, go to the caller."""

    engine: Engine
    call: Call[Any]
    request: ModelRequest
    _attempts: Iterator[int] = field(default_factory=count)

    async def get_response(self) -> Any:
        api, outgoing = self.request.api, self.request.outgoing

        async def send(request: Request[Any]) -> tuple[Any, Any]:
            result = await self._send(request)
            return result, await response_in(result, outgoing.mode)

        result, _ = await self.call.run(send, lambda sent: reply_in(api, sent[1]), outgoing.api_error)
        return result

    async def start_stream(self) -> Any:
        api, outgoing = self.request.api, self.request.outgoing

        async def finish(events: list[Any]) -> None:
            reply: Reply[Any] = Reply(None)
            with self.engine.harmless():
                reply = reply_in(api, api.join(list(map(fields, events))))
            await self.call.finish(reply, may_retry=False)

        async def send(request: Request[Any]) -> Any:
            stream = await stream_in(result := await self._send(request))
            if private.events_of(stream) is not None:
                events = WatchedEvents(api, stream, outgoing.mode, finish, self.call.note_late_refusal)
                # The caller may want a raw response's bytes, and a background job's id at once.
                if not (is_raw(result) or outgoing.body.get("background")):
                    await events.wait_until_accepted()
            return result

        return await self.call.start(send, outgoing.api_error)

    async def _send(self, request: Request[Any]) -> Any:
        self.call.mark_span()
        outgoing = self.request.with_history(request.messages)
        return await (outgoing.as_new_request() if next(self._attempts) else outgoing).send()
