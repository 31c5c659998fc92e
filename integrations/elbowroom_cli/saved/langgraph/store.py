"""Reads the state that a trimmer or a node keeps in the file of a `SqliteStore`."""

import json
import sqlite3

from elbowroom.integration import GAUGE, MEMORY, Key
from elbowroom_cli.saved.choice import Choice

_ITEMS = {MEMORY: "memory.json", GAUGE: "gauge.json"}


def nodes(namespace: str) -> tuple[str, ...]:
    """The names of those that lead to a subgraph, without the ids of their runs."""
    return tuple(step.partition(":")[0] for step in namespace.split("|") if step)


def documents(database: sqlite3.Connection, thread: Choice) -> dict[str, str]:
    """Those of a thread, at the addresses that `elbowroom_langchain.graph_store` gives them."""
    conversation, *scope = Key(thread.thread, nodes(thread.agent or "")).path.split("/")
    namespace, found = f"elbowroom.{conversation.replace('.', '~')}", {}
    for name, item in _ITEMS.items():
        address = [namespace, "/".join([*scope, item])]
        if row := database.execute("SELECT value FROM store WHERE prefix = ? AND key = ?", address).fetchone():
            found[name] = json.loads(row[0])["json"]
    return found
