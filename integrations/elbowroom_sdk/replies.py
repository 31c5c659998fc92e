"""Reads what an SDK returns, and leaves it whole for the caller: a response, a stream, or the raw form of either."""

import inspect
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from elbowroom.integration import Reply, RunMode, fields, reply_from, run
from elbowroom_sdk import private
from elbowroom_sdk.apis import Api, Fields
from elbowroom_sdk.private import Outgoing

_END = object()


def is_raw(result: object) -> bool:
    """Whether it came through `with_raw_response` or `with_streaming_response`."""
    return hasattr(result, "http_response")


def reply_in(api: Api, response: Fields) -> Reply[Any]:
    return replace(reply_from(api.read_reply(response), response), items=response.get("output", ()))


async def response_in(result: Any, mode: RunMode) -> Fields:
    if not is_raw(result):
        return fields(result)
    await mode.either(result.http_response.read, result.http_response.aread)
    try:
        return fields(result.http_response.json())
    except ValueError:  # It is for the caller to make sense of.
        return {}


async def stream_in(result: Any) -> Any:
    """A raw response makes its stream once, and reads none of it to do so."""
    stream = result.parse() if is_raw(result) else result
    return await stream if inspect.isawaitable(stream) else stream


async def read_whole(api: Api, outgoing: Outgoing) -> Reply[Any]:
    """Make a request of Elbowroom's own."""
    result = await outgoing.send()
    if not outgoing.is_streamed:
        return reply_in(api, await response_in(result, outgoing.mode))
    stream = await stream_in(result)
    events = list(stream) if outgoing.mode.is_sync else [event async for event in stream]
    return reply_in(api, api.join(list(map(fields, events))))


class WatchedEvents:
    """Takes the place of a stream's iterator, sync or async.

    `on_end` gets the events once all have come, and `on_error` an error that the caller meets in reading them.
    """

    def __init__(
        self,
        api: Api,
        stream: Any,
        mode: RunMode,
        on_end: Callable[[list[Any]], Awaitable[None]],
        on_error: Callable[[Exception], Awaitable[None]],
    ) -> None:
        self._api, self._mode, self._on_end, self._on_error = api, mode, on_end, on_error
        self._source, self._has_ended = private.events_of(stream), False
        self._events, self._unread = list[Any](), deque[Any]()
        private.replace_events(stream, self)

    async def wait_until_accepted(self) -> None:
        """Read ahead to the first sign of a reply, since a provider may refuse a request after the stream has begun."""
        while not self._unread or getattr(self._unread[-1], "type", None) in self._api.opening_events:
            self._unread.append(await self._receive())

    def __iter__(self) -> "WatchedEvents":
        return self

    __aiter__ = __iter__

    def __next__(self) -> Any:
        if (event := run(self._next())) is _END:
            raise StopIteration
        return event

    async def __anext__(self) -> Any:
        if (event := await self._next()) is _END:
            raise StopAsyncIteration
        return event

    async def _next(self) -> Any:
        try:
            event = self._unread.popleft() if self._unread else await self._receive()
        except Exception as error:
            self._has_ended = True
            await self._on_error(error)
            raise
        if event is not _END:
            self._events.append(event)
        kind = getattr(event, "type", None)
        if not self._has_ended and kind in self._api.refusing_events:
            self._has_ended = True
            await self._on_error(Exception(fields(getattr(event, "response", None)).get("error") or fields(event)))
        if not self._has_ended and (event is _END or kind in self._api.closing_events):
            self._has_ended = True
            await self._on_end(self._events)
        return event

    async def _receive(self) -> Any:
        return next(self._source, _END) if self._mode.is_sync else await anext(self._source, _END)
