"""Documents that are kept with a session, and deleted with it, but are no part of what it writes in each turn."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from strands.session import RepositorySessionManager, SessionManager, SnapshotSessionManager
from strands.storage import Storage
from strands.types.session import SessionAgent, decode_bytes_values, encode_bytes_values

from elbowroom.integration import RunMode
from elbowroom_strands import private
from elbowroom_strands.archive.index import Document
from elbowroom_strands.archive.log import stores_nothing

INFIX = ".elbowroom."

_VERSION = 1
_LEDGER = "ledger"


class Store(ABC):
    @abstractmethod
    async def read(self, keys: Sequence[str]) -> list[Document | None]:
        """None for any that is missing, damaged or from a newer release."""

    @abstractmethod
    async def write(self, key: str, document: Document) -> None: ...

    @abstractmethod
    async def erase(self, key: str) -> None: ...

    @abstractmethod
    async def keys(self) -> list[str]:
        """The key of every document, even one that nothing refers to. Some may have been erased, or never written."""


class MemoryStore(Store):
    def __init__(self) -> None:
        self._documents: dict[str, Document] = {}

    async def read(self, keys: Sequence[str]) -> list[Document | None]:
        return [self._documents.get(key) for key in keys]

    async def write(self, key: str, document: Document) -> None:
        self._documents[key] = document

    async def erase(self, key: str) -> None:
        self._documents.pop(key, None)

    async def keys(self) -> list[str]:
        return list(self._documents)


class SnapshotStore(Store):
    """A file for each document, under the session's prefix."""

    def __init__(self, storage: Storage, home: Sequence[str], mode: RunMode) -> None:
        self._storage, self._mode = storage, mode
        self._session_id, self._agent_id = home

    async def read(self, keys: Sequence[str]) -> list[Document | None]:
        async def fetch() -> list[bytes | None]:
            return [await self._storage.read(self._path(key)) for key in keys]

        return await self._mode.work(list, map(_parse, await self._mode.wait(fetch()))) if keys else []

    async def write(self, key: str, document: Document) -> None:
        data = await self._mode.work(lambda: json.dumps(_encode(document)).encode())
        await self._mode.wait(self._storage.write(self._path(key), data))

    async def erase(self, key: str) -> None:
        await self._mode.wait(self._storage.delete(self._path(key)))

    async def keys(self) -> list[str]:
        paths = await self._mode.wait(self._storage.list(f"{self._session_id}/elbowroom/{self._agent_id}/"))
        return list(map(stem, paths))

    def _path(self, key: str) -> str:
        return f"{self._session_id}/{snapshot_path(self._agent_id, key)}"


class RepositoryStore(Store):
    """A repository holds only agents and their messages, so each document is the state of an agent that never runs.

    It cannot list them, so one more document, the ledger, does. A key goes there before its document is first written.
    Whichever write then fails, no document exists that `keys` does not name.
    """

    def __init__(self, session: RepositorySessionManager, home: Sequence[str], mode: RunMode) -> None:
        self._repository, self._mode = session.session_repository, mode
        self._session_id, self._agent_id = home

    async def read(self, keys: Sequence[str]) -> list[Document | None]:
        return await self._mode.work(list, map(self._document, keys))

    async def write(self, key: str, document: Document) -> None:
        await self._mode.work(self._enter_in_ledger, stem(key))
        await self._mode.work(self._put, key, document)

    async def erase(self, key: str) -> None:
        await self._mode.work(self._put, key, None)

    async def keys(self) -> list[str]:
        return await self._mode.work(self._ledger)

    def _ledger(self) -> list[str]:
        keys = (self._document(_LEDGER) or {}).get("keys")
        return [key for key in keys if isinstance(key, str)] if isinstance(keys, list) else []

    def _enter_in_ledger(self, key: str) -> None:
        if key not in (keys := self._ledger()):
            self._put(_LEDGER, {"keys": [*keys, key]})

    def _document(self, key: str) -> Document | None:
        record = self._repository.read_agent(self._session_id, holder_id(self._agent_id, key))
        return decode_document(record and record.state)

    def _put(self, key: str, document: Document | None) -> None:
        record = SessionAgent(holder_id(self._agent_id, key), _encode(document) if document else {}, {})
        old = self._repository.read_agent(self._session_id, record.agent_id)
        if old is None and document:
            self._repository.create_agent(self._session_id, record)
        elif old and (old.state or document):
            self._repository.update_agent(self._session_id, record)
        private.flush(self._repository)


def store_for(session: SessionManager | None, home: Sequence[str], mode: RunMode) -> Store | None:
    if isinstance(session, SnapshotSessionManager) and (storage := private.snapshot_storage(session)) is not None:
        return SnapshotStore(storage, home, mode)
    if isinstance(session, RepositorySessionManager) and not stores_nothing(session):
        return RepositoryStore(session, home, mode)
    return None


def stem(key: str) -> str:
    """Release 0.1.0 stored each key as a path."""
    return key.rpartition("/")[2].removesuffix(".json")


def snapshot_path(agent_id: str, key: str) -> str:
    return f"elbowroom/{agent_id}/{stem(key)}.json"


def holder_id(agent_id: str, key: str) -> str:
    return f"{agent_id}{INFIX}{stem(key)}"


def decode_document(data: Any) -> Document | None:
    return decode_bytes_values(data) if isinstance(data, dict) and data.get("version") == _VERSION else None


def _encode(document: Document) -> Document:
    return {**encode_bytes_values(document), "version": _VERSION}


def _parse(data: bytes | None) -> Document | None:
    try:
        return decode_document(json.loads(data or b""))
    except ValueError:
        return None
