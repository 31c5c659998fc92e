"""Strands' File and Snapshot sessions, which its integration knows how to put together."""

import logging
from pathlib import Path
from typing import Any

from elbowroom import ElbowroomError
from elbowroom.integration import Key, Model, Turn
from elbowroom_cli.saved import files, kinds
from elbowroom_cli.saved.choice import Choice
from elbowroom_cli.saved.conversation import Saved, reports_in
from elbowroom_cli.saved.document import fault_in
from elbowroom_strands.archive import stored
from elbowroom_strands.archive.index import is_digest


def agents_in(path: Path) -> dict[Choice, stored.StoredAgent]:
    return {Choice(session=each.session_id, agent=each.agent_id): each for each in stored.find(path)}


def in_folder(path: Path, choice: Choice) -> Saved:
    agents = agents_in(path)
    with files.naming(path):
        if not agents:
            raise kinds.wrong_kind("a folder with no Strands session in it")
        agent = agents[choice.among(agents)]
    return read(agent)


def in_snapshot(path: Path) -> Saved:
    """One that was copied out of its session has lost its archive, and still has its state."""
    path = path.resolve()
    return read(next(iter(stored.find(path)), stored.StoredAgent("", "", path, path.parent)))


def read(agent: stored.StoredAgent) -> Saved:
    found = stored.read(agent, _load)
    if not found.is_whole:
        logging.getLogger("elbowroom").warning("Part of the session's archive is missing, and is left out.")
    for number, message in enumerate([*found.originals, *found.window[:1]], 1):
        if not _is_sound(message):
            raise ElbowroomError(f"{agent.session_folder}: Message {number} is damaged. Restore it from a backup.")
    has_digest = bool(found.state.compaction.records and found.window) and is_digest(found.window[0])
    messages = found.window[1:] if has_digest else found.window
    key, system = Key(agent.session_id or None), found.system or ""
    turn = Turn(format=found.adapter, messages=messages, model=Model(), key=key, system=system, has_digest=has_digest)
    return Saved(turn, reports_in(messages), found.state, found.originals)


def _is_sound(message: Any) -> bool:
    """The integration was written for an agent's own messages, and trusts their shape."""
    if not isinstance(message, dict) or fault_in(message):
        return False
    content = message.get("content")
    has_blocks = isinstance(content, list) and all(isinstance(block, dict) for block in content)
    return has_blocks and isinstance(message.get("tracking_id", ""), str)


def _load(path: Path) -> Any:
    value, *others = files.read(path).values
    if others:
        raise ElbowroomError(f"{path}: It holds more than one JSON value. Restore it from a backup.")
    return value
