"""Each place where a conversation can live, as a folder that another process could open too."""

import sqlite3
from pathlib import Path

from langchain_core.stores import ByteStore
from langgraph.checkpoint.sqlite import SqliteSaver
from strands.session import FileSessionManager
from strands.storage import LocalFileStorage

from tests.support import agents

ENTRY_POINTS = {"file": "manager", "snapshot": "plugin", "checkpoint": "middleware", "store": "trimmer"}
HOMES = tuple(ENTRY_POINTS)


def start(home, provider, folder, dialect="openai", *, before_write=None, **settings):
    """`before_write` is called ahead of each write to the storage, and may raise or never return."""
    storage = _STORAGES[home](Path(folder), before_write or (lambda: None))
    return agents.start(ENTRY_POINTS[home], provider, dialect, storage=storage, **settings)


def _file(folder, before_write):
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)  # Strands warns of a folder that others can read.

    class Session(FileSessionManager):
        def _write_file(self, path, data):
            before_write()
            super()._write_file(path, data)

    return lambda id: Session(id, storage_dir=str(folder))


def _snapshot(folder, before_write):
    class Storage(LocalFileStorage):
        async def write(self, key, data):
            before_write()
            await super().write(key, data)

    return Storage(str(folder))


def _checkpoint(folder, before_write):
    class Saver(SqliteSaver):
        def put(self, *arguments):
            before_write()
            return super().put(*arguments)

        # SqliteSaver has no async side of its own.
        async def aput(self, *arguments):
            return self.put(*arguments)

        async def aput_writes(self, *arguments, **keywords):
            self.put_writes(*arguments, **keywords)

        async def aget_tuple(self, config):
            return self.get_tuple(config)

        def __del__(self):
            self.conn.close()

    connection = sqlite3.connect(folder / "threads.db", check_same_thread=False)
    connection.execute("PRAGMA synchronous = OFF")  # A process may die here, but never the machine.
    return Saver(connection)


def _store(folder, before_write):
    class Store(ByteStore):
        """A file for each key. As in most stores, one key is written atomically and several are not."""

        def mget(self, keys):
            return [(folder / key).read_bytes() if (folder / key).exists() else None for key in keys]

        def mset(self, pairs):
            for key, data in pairs:
                before_write()
                (folder / key).parent.mkdir(parents=True, exist_ok=True)
                (folder / "draft").write_bytes(data)
                (folder / "draft").replace(folder / key)

        def mdelete(self, keys):
            for key in keys:
                (folder / key).unlink(missing_ok=True)

        def yield_keys(self, *, prefix=None):
            keys = (path.relative_to(folder).as_posix() for path in folder.rglob("*.json"))
            return (key for key in keys if key.startswith(prefix or ""))

    return Store()


_STORAGES = {"file": _file, "snapshot": _snapshot, "checkpoint": _checkpoint, "store": _store}
