"""Finds every conversation in a file, a database or a folder. Each is read only when it is asked for."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from elbowroom import ElbowroomError
from elbowroom_cli.saved import files
from elbowroom_cli.saved.conversation import Saved
from elbowroom_cli.saved.document import documents_in
from elbowroom_cli.saved.opening import in_document, in_thread, is_sqlite

_BESIDE_A_DATABASE = ("-wal", "-shm", "-journal")

Read = Callable[[], Saved]


@dataclass(frozen=True)
class Found:
    name: str
    read: Read
    """It raises an `ElbowroomError` if the conversation cannot be read. Call it before asking for the next."""
    share: float
    """Of all that there is to read, for a progress bar."""


def conversations_in(path: Path) -> Iterator[Found]:
    sessions, paths = _in_folder(path) if path.is_dir() else ({}, [path])
    share = 1 / max(1, len(sessions) + len(paths))
    for name, read in sessions.items():
        yield Found(name, read, share)
    for file in paths:
        name = str(file.relative_to(path)) if path.is_dir() else file.name
        with ExitStack() as stack:
            try:
                readers = _in_file(file, stack)
            except ElbowroomError as error:
                readers = {"": partial(_fail, error)}
            for part, read in readers.items():
                yield Found(f"{name} {part}".strip(), read, share / len(readers))


def _in_folder(folder: Path) -> tuple[dict[str, Read], list[Path]]:
    """Strands' sessions, and the files that are no part of one."""
    from elbowroom_cli.saved import strands_sessions  # Strands takes a second to load.

    agents = strands_sessions.agents_in(folder)
    taken = {agent.session_folder for agent in agents.values()}
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not path.name.endswith(_BESIDE_A_DATABASE)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and taken.isdisjoint(path.resolve().parents)
    ]
    return {str(choice): partial(strands_sessions.read, agent) for choice, agent in agents.items()}, paths


def _in_file(path: Path, stack: ExitStack) -> Mapping[str, Read]:
    if is_sqlite(path):
        from elbowroom_cli.saved.langgraph.sqlite import opened

        with files.naming(path):
            threads = stack.enter_context(opened(path))
        # Each run of a subgraph has a namespace of its own, and they would crowd out the threads.
        return {str(choice): partial(in_thread, each) for choice, each in threads.items() if not choice.agent}
    documents = documents_in(files.read(path))
    return {name: partial(lambda read: in_document(read(), path), read) for name, read in documents.items()}


def _fail(error: ElbowroomError) -> Saved:
    raise error
