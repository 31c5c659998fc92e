"""Every use of what the SDKs do not document. Each has a test that fails when it moves.

In both SDKs, every call goes through the client's `request` method: after its arguments have become a body, and before
retries, signing and a cloud's own paths. So one hook there serves every kind of client, and sees the SDK's own errors.
"""

import inspect
import sys
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any, TypeVar, cast

from elbowroom.integration import ASYNC, SYNC, RunMode, run

Client = TypeVar("Client")

_SDKS = ("anthropic", "openai")
_FOR_ONE_REQUEST = "idempotency-key"


@dataclass(frozen=True)
class Outgoing:
    """A request that a client is about to make."""

    client: Any
    _cast_to: Any
    _options: Any
    _keywords: Mapping[str, Any]

    @property
    def mode(self) -> RunMode:
        return ASYNC if _is_async(self.client) else SYNC

    @property
    def api_error(self) -> type[Exception]:
        """The base of the errors that come from the provider, or from the way there."""
        error: type[Exception] = _sdk_of(self.client).APIError
        return error

    @property
    def path(self) -> str | None:
        """Without the base URL and the query. None unless it is a POST."""
        return str(self._options.url).partition("?")[0] if self._options.method.lower() == "post" else None

    @property
    def headers(self) -> Mapping[str, Any]:
        return self._options.headers or {}

    @property
    def is_streamed(self) -> bool:
        return bool(self._keywords.get("stream"))

    @cached_property
    def body(self) -> dict[str, Any]:
        """With `extra_body`, and without the arguments that were not given."""
        sdk, merged = _sdk_of(self.client), {**(self._options.json_data or {}), **(self._options.extra_json or {})}
        return {name: value for name, value in merged.items() if not isinstance(value, sdk.Omit | sdk.NotGiven)}

    async def as_data(self) -> "Outgoing":
        """With its body as JSON data. Anthropic's still holds the caller's objects, and iterators that work once."""
        if (prepare := getattr(self.client, "_copy_and_prepare", None)) is None:
            return self
        return replace(self, _options=await self.mode.either(prepare, prepare, self._options))

    def with_body(self, body: Mapping[str, Any]) -> "Outgoing":
        return self._with(json_data=body, extra_json=None)

    def as_new_request(self) -> "Outgoing":
        """Without the key by which a server would take it for the caller's first."""
        return self._with(
            headers={name: text for name, text in self.headers.items() if name.lower() != _FOR_ONE_REQUEST}
        )

    def unparsed(self) -> "Outgoing":
        """For a reply that is not the caller's to `parse`."""
        return self._with(post_parser=_sdk_of(self.client).NotGiven())

    async def send(self) -> Any:
        """Make the request as the client would have without the hook."""
        result = type(self.client).request(self.client, self._cast_to, self._options, **self._keywords)
        return result if self.mode.is_sync else await result

    def _with(self, **options: Any) -> "Outgoing":
        return replace(self, _options=self._options.model_copy(update=options))


def with_hook(client: Client, hook: Callable[[Outgoing], Awaitable[Any]], **options: Any) -> Client:
    """A copy of the client that hands each request to `hook`, as do the copies that are made of it."""
    _sdk_of(client)
    kind: Any = type(client)
    wrapped = kind.copy(client, **options)

    def request(cast_to: Any, options: Any, **keywords: Any) -> Any:
        pending: Any = hook(Outgoing(wrapped, cast_to, options, keywords))
        return pending if _is_async(wrapped) else run(pending)

    wrapped.request = request
    wrapped.copy = wrapped.with_options = lambda **options: with_hook(wrapped, hook, **options)
    return cast(Client, wrapped)


def events_of(stream: Any) -> Any:
    """The iterator behind an SDK's stream, or None if it has moved."""
    return getattr(stream, "_iterator", None)


def replace_events(stream: Any, events: object) -> None:
    stream._iterator = events


def _is_async(client: Any) -> bool:
    return inspect.iscoroutinefunction(type(client).post)


def _sdk_of(client: object) -> ModuleType:
    packages = (kind.__module__.partition(".")[0] for kind in type(client).__mro__)
    name = next((name for name in packages if name in _SDKS), None)
    if name is None or not hasattr(client, "request"):
        raise TypeError(f"wrap takes a client of Anthropic's or OpenAI's SDK, such as OpenAI(), not {client!r:.60}.")
    return sys.modules[name]
