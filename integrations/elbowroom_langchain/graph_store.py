"""LangGraph's store, as one of bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from langchain_core import stores

from elbowroom import SettingsError
from elbowroom.integration import ByteStore

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore


@dataclass(frozen=True)
class GraphStore:
    """`elbowroom/ID/NODE/memory.json` is the item `NODE/memory.json` in the namespace `("elbowroom", ID)`."""

    store: "BaseStore"

    @classmethod
    def of(cls, store: "BaseStore | None") -> "GraphStore | None":
        return None if store is None else cls(store)

    def mget(self, keys: Sequence[str]) -> list[bytes | None]:
        from langgraph.store.base import GetOp  # Here, since the handler needs only langchain-core.

        items = self.store.batch([GetOp(*_address(key)) for key in keys])
        return [item.value["json"].encode() if item else None for item in items]  # type: ignore[union-attr]

    def mset(self, pairs: Sequence[tuple[str, bytes]]) -> None:
        for key, document in pairs:
            self.store.put(*_address(key), {"json": document.decode()}, index=False)


def as_byte_store(store: "stores.ByteStore | BaseStore | None") -> ByteStore | None:
    """For the `store` argument, which takes LangChain's kind or LangGraph's."""
    if store is None or isinstance(store, stores.BaseStore):
        return store
    if all(hasattr(store, method) for method in ("batch", "put", "list_namespaces")):
        return GraphStore(store)
    raise SettingsError(
        f"store is a {type(store).__name__}. Pass a ByteStore, such as InMemoryByteStore(), or a LangGraph store."
    )


def _address(key: str) -> tuple[tuple[str, ...], str]:
    root, conversation, rest = key.split("/", 2)
    return (root, conversation.replace(".", "~")), rest  # A namespace may hold no period.
