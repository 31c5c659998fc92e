"""Reads the state that a trimmer keeps in the file of a `SqliteStore`."""

import json
import sqlite3

from elbowroom.integration import GAUGE, MEMORY, Key
from elbowroom_cli.saved.choice import Choice

_ITEMS = {MEMORY: "memory.json", GAUGE: "gauge.json"}


def documents(database: sqlite3.Connection, thread: Choice) -> dict[str, str]:
    """Those of a thread, at the addresses that `elbowroom_langchain.graph_store` gives them."""
    nodes = tuple(step.partition(":")[0] for step in (thread.agent or "").split("|") if step)
    conversation, *scope = Key(thread.thread, nodes).path.split("/")
    namespace, found = f"elbowroom.{conversation.replace('.', '~')}", {}
    for name, item in _ITEMS.items():
        address = [namespace, "/".join([*scope, item])]
        if row := database.execute("SELECT value FROM store WHERE prefix = ? AND key = ?", address).fetchone():
            found[name] = json.loads(row[0])["json"]
    return found
