"""The class that users start from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from elbowroom import Settings, SettingsError
from elbowroom.integration import CompactionHook, Engine, Listener, Room, SummaryFunction
from elbowroom_sdk import private
from elbowroom_sdk.calls import manage
from elbowroom_sdk.chat import Chat

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from elbowroom.integration import Overrides

Client = TypeVar("Client")


class Store(Protocol):
    def get(self, key: str, /) -> Any: ...

    def __setitem__(self, key: str, value: bytes, /) -> None: ...


class Elbowroom:
    """Manages the calls of the clients that it wraps. One instance can serve many clients and conversations.

    `summarizer` is a function, or the id of a model that the wrapped client can call. `store` keeps each
    conversation's state, as bytes. It is anything with `get` and item assignment, such as a dict or a `redis.Redis`.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        /,
        *,
        summarizer: str | SummaryFunction | None = None,
        on_event: Listener | None = None,
        before_compaction: CompactionHook | None = None,
        store: Store | None = None,
        **overrides: Unpack[Overrides],
    ) -> None:
        if not (summarizer is None or isinstance(summarizer, str) or callable(summarizer)):
            raise SettingsError(f"summarizer is a {type(summarizer).__name__}. Pass a model's id, or a function.")
        engine = Engine(settings, overrides, summarizer, on_event, str, before_compaction)
        self._room = Room(engine, None if store is None else _Bytes(store))

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A copy of a client must go on serving the same conversations.

    def wrap(self, client: Client, chat: Chat | None = None) -> Client:
        """A copy of an Anthropic or OpenAI client, sync or async, whose calls to a model are managed.

        Like the copy that `with_options` makes, it shares the original's connections. With `chat`, its calls belong to
        that conversation with no `with` block, as a generator or a thread needs.
        """
        return private.with_hook(client, partial(manage, self._room, chat))

    def conversation(self, id: str | None = None, messages: Sequence[Any] | None = None) -> Chat:
        """The handle on a conversation. In a `with` block, the wrapped clients' calls belong to it.

        `messages` is your own list, which is read afresh each time. Without it, the handle has the messages of the
        conversation's last call in this process.
        """
        if not (id is None or (isinstance(id, str) and id)):
            raise TypeError(f"A conversation's id is a string that is not empty, not {id!r:.40}.")
        if not isinstance(messages, Sequence | None) or isinstance(messages, str):
            raise TypeError(f"messages is the list that you send to the model, not a {type(messages).__name__}.")
        return Chat(self._room, id, messages)


@dataclass(frozen=True)
class _Bytes:
    """The user's store, as the core takes one."""

    store: Store

    def __post_init__(self) -> None:
        is_async = hasattr(self.store, "__aenter__") and not hasattr(self.store, "__enter__")
        if is_async or not (hasattr(self.store, "get") and hasattr(self.store, "__setitem__")):
            raise SettingsError(
                f"store is {'an async' if is_async else 'a'} {type(self.store).__name__}. Pass something with a "
                "blocking get and item assignment, such as a dict or a redis.Redis. Async calls use it from a thread."
            )

    def mget(self, keys: Sequence[str], /) -> list[bytes | None]:
        return list(map(self.store.get, keys))

    def mset(self, pairs: Sequence[tuple[str, bytes]], /) -> None:
        for key, value in pairs:
            self.store[key] = value
