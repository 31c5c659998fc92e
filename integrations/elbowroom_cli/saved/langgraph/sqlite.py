"""Reads the newest state of a thread from the file of a `SqliteSaver`. Nothing in its folder is written."""

import math
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elbowroom import ElbowroomError
from elbowroom.integration import fields
from elbowroom_cli.saved import bounds
from elbowroom_cli.saved.choice import Choice
from elbowroom_cli.saved.kinds import wrong_kind
from elbowroom_cli.saved.langgraph import blobs, messages, store
from elbowroom_cli.saved.langgraph.states import STATE_KEYS

_CHECKPOINT_KEY = ["thread_id", "checkpoint_ns", "checkpoint_id"]
_KEYS = {"checkpoints": _CHECKPOINT_KEY, "writes": _CHECKPOINT_KEY, "store": ["prefix", "key"]}
"""How each table's primary key begins. Without it, each step back in a thread would read the whole file."""


@contextmanager
def opened(path: Path) -> Iterator[dict[Choice, "Thread"]]:
    """Its threads, newest first."""
    with ExitStack() as stack:
        with _explaining_errors():
            database = stack.enter_context(_connected(path.resolve()))
            if not (_has_table(database, "checkpoints") and _has_table(database, "writes")):
                raise wrong_kind("a SQLite database, but not of LangGraph's checkpoints")
            threads = _threads(database)
        yield threads


@contextmanager
def _explaining_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ElbowroomError(f"It cannot be read: {error.strerror}. Check its permissions.") from error
    except (sqlite3.Error, ValueError, TypeError, LookupError, RecursionError) as error:
        raise ElbowroomError(
            f"The database cannot be read: {str(error).rstrip('.')}. If it is a copy, make one with sqlite3's .backup."
        ) from error


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """Even in read-only mode, SQLite makes a write-ahead log and its index where they are missing."""
    log, index = Path(f"{path}-wal"), Path(f"{path}-shm")
    with ExitStack() as stack:
        if not log.exists():
            options = "mode=ro" if Path(f"{path}-journal").exists() else "immutable=1"
        elif index.exists():
            options = "mode=ro&readonly_shm=1"
        else:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            shutil.copyfile(log, Path(folder, log.name))
            path, options = shutil.copyfile(path, Path(folder, path.name)), "mode=ro"
        database = stack.enter_context(closing(sqlite3.connect(f"{path.as_uri()}?{options}", uri=True)))
        database.execute("BEGIN")  # One moment for all the queries, though an agent may be writing.
        yield database


def _has_table(database: sqlite3.Connection, name: str) -> bool:
    """A view, a virtual table or a generated column is SQL from the file, which a query would run."""
    kinds = database.execute("SELECT type, rootpage > 0 FROM sqlite_master WHERE name = ?", [name]).fetchall()
    columns = database.execute(f"PRAGMA table_xinfo({name})").fetchall() if kinds == [("table", True)] else []
    key = [column for _, column in sorted((place, column) for _, column, *_, place, _ in columns if place)]
    return key[: len(_KEYS[name])] == _KEYS[name] and not any(is_generated for *_, is_generated in columns)


def _threads(database: sqlite3.Connection) -> dict[Choice, "Thread"]:
    rows = database.execute(
        "SELECT thread_id, checkpoint_ns, max(checkpoint_id) FROM checkpoints GROUP BY 1, 2 ORDER BY 3 DESC"
    )
    threads: dict[Choice, Thread] = {}
    for id, namespace, newest in rows:
        # Each run of a subgraph has a namespace of its own. The node's name stands for its newest run.
        run = str(namespace or "")
        for agent in ("|".join(store.nodes(run)), run):
            threads.setdefault(Choice(thread=str(id), agent=agent or None), Thread(database, id, namespace, newest))
    return threads


@dataclass
class Thread:
    database: sqlite3.Connection
    id: str
    namespace: str
    newest: str

    def state(self) -> dict[str, Any]:
        """In the form in which LangGraph's server gives a thread."""
        with _explaining_errors():
            return {"thread_id": self.id, "values": self._values()}

    def in_store(self, path: Path | None) -> dict[str, str]:
        """What a trimmer or a node keeps for it in the store at `path`, or else in this database."""
        if path and not path.is_file():  # SQLite would make one.
            raise ElbowroomError(f"There is no file {path}. Give --store the file of the graph's SqliteStore.")
        with _explaining_errors(), _connected(path.resolve()) if path else nullcontext(self.database) as database:
            if _has_table(database, "store"):
                return store.documents(database, Choice(thread=str(self.id), agent=self.namespace))
        if path:
            raise ElbowroomError(f"{path} is not the file of a SqliteStore. Give --store the one that the graph has.")
        return {}

    def _values(self) -> dict[str, Any]:
        stored = self._channels(self.newest)
        values = {key: blobs.plain(stored[key]) for key in STATE_KEYS if key in stored}
        # The writes of a step that has ended are stored before the checkpoint that takes them in.
        for key in STATE_KEYS:
            for write in self._writes(key, [self.newest]):
                values[key] = write
        seed, since = self._last_full_copy()
        size = math.prod(self.database.execute(f"PRAGMA page_{each}").fetchone()[0] for each in ("count", "size"))
        bounds.check_values(writes := [seed, *self._writes("messages", since)], size)
        return values | {"messages": messages.reduced(writes)}

    def _last_full_copy(self) -> tuple[Any, list[str]]:
        """A `DeltaChannel` is in few checkpoints. Returns its value in the newest of those, and the ids from there."""
        parents = dict(self._select("checkpoint_id, parent_checkpoint_id", "checkpoints").fetchall())
        id, seed, walked = self.newest, None, []
        while seed is None and id in parents:
            walked.append(id)
            seed, id = self._channels(id).get("messages"), parents.pop(id)
        return blobs.plain(seed), walked[::-1]

    def _channels(self, id: str) -> dict[str, Any]:
        row = self._select("type, checkpoint", "checkpoints", checkpoint_id=id).fetchone()
        return dict(fields(blobs.unpack(*row)["channel_values"]))

    def _writes(self, channel: str, ids: list[str]) -> Iterator[Any]:
        """In the order in which they were applied. Older files have no `task_path`."""
        columns = {column[1] for column in self.database.execute("PRAGMA table_info(writes)")}
        order = "task_path, task_id, idx" if "task_path" in columns else "task_id, idx"
        for id in ids:
            rows = self._select(f"{order}, type, value", "writes", checkpoint_id=id, channel=channel)
            for *_, kind, blob in sorted(rows):
                yield blobs.plain(blobs.unpack(kind, blob))

    def _select(self, columns: str, table: str, **equal: str) -> sqlite3.Cursor:
        equal |= {"thread_id": self.id, "checkpoint_ns": self.namespace}
        where = " AND ".join(f"{column} = :{column}" for column in equal)
        return self.database.execute(f"SELECT {columns} FROM {table} WHERE {where}", equal)
