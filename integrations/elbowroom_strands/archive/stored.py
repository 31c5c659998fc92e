"""Reads the folders of File and Snapshot sessions with no agent. Nothing here writes, or leaves a session's folder."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from strands.types.content import Message
from strands.types.session import SessionMessage, decode_bytes_values

from elbowroom import ElbowroomError
from elbowroom.integration import State
from elbowroom_strands.archive.index import (
    Document,
    Segment,
    conversation,
    filed_records,
    is_digest,
    is_segment,
    with_copies,
)
from elbowroom_strands.archive.log import message_in
from elbowroom_strands.archive.stores import INFIX, decode_document, holder_id, snapshot_path
from elbowroom_strands.manager import Saved
from elbowroom_strands.messages import StrandsAdapter

Load = Callable[[Path], Any]
"""Gives the JSON in a file."""

_FILE = "session_*/agents/agent_*/agent.json"
_SNAPSHOT = "session/*/scopes/agent/*/snapshots/snapshot_latest.json"


@dataclass(frozen=True, order=True)
class StoredAgent:
    session_id: str
    agent_id: str
    path: Path
    """Its `agent.json` or `snapshot_latest.json`."""
    session_folder: Path

    @property
    def is_snapshot(self) -> bool:
        return self.path.name != "agent.json"


@dataclass(frozen=True)
class StoredConversation:
    window: list[Message]
    """What `agent.messages` would be after a resume, digest and all."""
    originals: list[Message]
    """The whole conversation, with no digest of its own."""
    state: State
    """With all of its records. It is empty in another manager's session."""
    system: str | None
    """Only a Snapshot session stores it."""
    adapter: StrandsAdapter
    is_whole: bool
    """False if some of the archive is missing or damaged."""


def find(path: Path) -> list[StoredAgent]:
    """The agents under a storage's root or any folder below it, or the one whose file this is."""
    path, found = path.resolve(), []
    for pattern in (_FILE, _SNAPSHOT):
        parts = pattern.split("/")
        files = {file for start in range(len(parts)) for file in path.glob("/".join(parts[start:]))} | {path}
        # The session's own folder may have been copied elsewhere, under any name.
        inner = "*/" + "/".join(parts[1 if pattern == _FILE else 2 :])
        found += [_agent(file) for file in files if file.is_file() and file.match(inner) and file.resolve() == file]
    return sorted(agent for agent in found if INFIX not in agent.agent_id)


def read(agent: StoredAgent, load: Load) -> StoredConversation:
    def inside(path: Path) -> Any:
        return load(path) if path.is_file() and path.resolve().is_relative_to(agent.session_folder) else None

    try:
        return _read(agent, inside)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ElbowroomError(f"{agent.path} is not part of a session as Strands writes them, or is damaged.") from error


def _agent(file: Path) -> StoredAgent:
    if file.name == "agent.json":
        folder = file.parents[2]
        return StoredAgent(folder.name.removeprefix("session_"), file.parent.name.removeprefix("agent_"), file, folder)
    return StoredAgent(file.parents[4].name, file.parents[1].name, file, file.parents[4])


def _read(agent: StoredAgent, load: Load) -> StoredConversation:
    data = decode_bytes_values(load(agent.path))
    data = data["data"] if agent.is_snapshot else data
    saved = Saved.read(data.get("conversation_manager_state") or {})
    index, compaction = saved.index, saved.state.compaction

    def segments(parts: list[Segment | str]) -> list[Segment]:
        documents = (_document(agent, part, load) if isinstance(part, str) else part for part in parts)
        return [each for each in documents if each and is_segment(each)]

    logged = [] if agent.is_snapshot else _log(agent, load)
    window = data["messages"] if agent.is_snapshot else with_copies(index.head + logged[index.offset :], index.edited)
    for place, message in enumerate(window):
        message.setdefault("tracking_id", f"window-{place}")
    amended = [message for segment in segments(index.amendments) for message in segment["messages"]]
    live = window[1:] if compaction.records and window and is_digest(window[0]) else window
    archived = segments(index.segments)
    filed = filed_records((_document(agent, key, load) for key in index.pages), compaction.filed)
    return StoredConversation(
        window=window,
        originals=conversation(with_copies(logged[index.start :], amended), archived, live),
        state=replace(saved.state, compaction=replace(compaction, records=(*filed, *compaction.records), filed=0)),
        system="\n".join(block["text"] for block in data.get("system_prompt") or () if "text" in block) or None,
        adapter=saved.adapter,
        is_whole=(len(archived), len(filed)) == (len(index.segments), compaction.filed),
    )


def _log(agent: StoredAgent, load: Load) -> list[Message]:
    files = agent.path.parent.glob("messages/message_*.json")
    numbered = sorted((int(found[1]), file) for file in files if (found := re.fullmatch(r"message_(\d+)", file.stem)))
    return [message_in(SessionMessage.from_dict(load(file))) for _, file in numbered]


def _document(agent: StoredAgent, key: str, load: Load) -> Document | None:
    if agent.is_snapshot:
        return decode_document(load(agent.session_folder / snapshot_path(agent.agent_id, key)))
    holder = load(agent.session_folder / "agents" / f"agent_{holder_id(agent.agent_id, key)}" / "agent.json")
    return decode_document(holder and holder["state"])
