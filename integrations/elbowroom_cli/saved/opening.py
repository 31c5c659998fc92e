"""Opens whatever holds a conversation, and writes nothing."""

from __future__ import annotations

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from elbowroom import ElbowroomError
from elbowroom_cli.saved import files, kinds
from elbowroom_cli.saved.choice import Choice
from elbowroom_cli.saved.conversation import Saved
from elbowroom_cli.saved.document import Document, document_in

if TYPE_CHECKING:
    from elbowroom_cli.saved.langgraph.sqlite import Thread


def open_saved(path: Path, choice: Choice, store: Path | None = None) -> Saved:
    """`store` is the file of a `SqliteStore`, if that is not the one with the checkpoints.

    Each reader is imported when it is needed, since Strands takes a second to load.
    """
    if is_sqlite(path):
        from elbowroom_cli.saved.langgraph.sqlite import opened

        with files.naming(path), opened(path) as threads:
            # Each run of a subgraph has a namespace of its own, and they would crowd out the threads.
            chosen = choice.among([each for each in threads if choice.agent or not each.agent])
            nodes = [each.agent for each in threads if each.thread == chosen.thread and ":" not in (each.agent or ":")]
            if nodes and not chosen.agent:
                flags = " or ".join(str(Choice(agent=node)) for node in nodes)
                logging.getLogger("elbowroom").warning("A subgraph has its own state. To see that, add %s.", flags)
            return in_thread(threads[chosen], store)
    if store:
        raise ElbowroomError(f"--store goes with a SQLite file of LangGraph's checkpoints, and {path} is not one.")
    if path.is_dir():
        from elbowroom_cli.saved.strands_sessions import in_folder

        return in_folder(path, choice)
    return in_document(open_document(path, choice), path)


def in_thread(thread: Thread, store: Path | None = None) -> Saved:
    return document_in(files.JsonFile([thread.state()]), Choice()).with_state(thread.in_store(store))


def in_document(document: Document, path: Path) -> Saved:
    if not (document.is_live_session and path.is_file()):
        return document.with_state()
    from elbowroom_cli.saved.strands_sessions import in_snapshot

    try:
        return in_snapshot(path)
    except ElbowroomError as error:
        return document.saved.despite(error)


def open_document(path: Path, choice: Choice) -> Document:
    """For a file that a changed copy can be made of."""
    if path.is_dir() or is_sqlite(path):
        raise ElbowroomError(
            f"{path} is a framework's own storage, which is only read. Resume the conversation, and compact it there."
        )
    file = files.read(path)
    with files.naming(path):
        return document_in(file, choice)


def is_sqlite(path: Path) -> bool:
    if path.is_file():  # A pipe can be read only once.
        with suppress(OSError), path.open("rb") as file:
            return file.read(len(kinds.SQLITE)) == kinds.SQLITE
    return False
