"""The log of every message that a File, S3 or other repository session keeps. Its methods block.

A resume loads the index's `head`, and then the log from its `offset`.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Any

from strands import Agent
from strands.session import FileSessionManager, RepositorySessionManager, SessionManager
from strands.types.content import Message
from strands.types.session import SessionMessage

from elbowroom import ElbowroomError
from elbowroom_strands import private
from elbowroom_strands.archive.index import ArchiveIndex, name, with_copies


class Log:
    is_numbered = True
    """Whether Strands numbers its messages. Only then can one be updated, or written over."""

    def __init__(self, session: RepositorySessionManager, home: Sequence[str]) -> None:
        self._session, self._repository = session, session.session_repository
        self._session_id, self._agent_id = home

    def exists(self) -> bool:
        return self._repository.read_agent(self._session_id, self._agent_id) is not None

    def records(self, offset: int) -> list[SessionMessage]:
        return self._repository.list_messages(self._session_id, self._agent_id, offset=offset)

    def read(self, offset: int) -> list[Message]:
        return list(map(message_in, self.records(offset)))

    def conversation(self, index: ArchiveIndex, live: Sequence[Message]) -> list[Message]:
        """The log from the index's start."""
        if isinstance(self._repository, FileSessionManager) and index.start:
            # Its list begins by sorting the names of all its files. Numbers are places, unless a file was deleted.
            read = partial(self._repository.read_message, self._session_id, self._agent_id)
            logged = [message_in(record) for record in takewhile(bool, map(read, count(index.start))) if record]
            tail = list(map(name, live[len(index.head) :]))
            if tail and list(map(name, logged[index.offset - index.start :])) == tail:
                return logged
        return self.read(index.start)

    def update(self, record: SessionMessage) -> None:
        self._repository.update_message(self._session_id, self._agent_id, record)

    def as_restored(self, messages: Iterable[Message]) -> list[Message]:
        """The messages as a resume would give them back, if they were in the log."""
        return list(messages)

    def holds(self, logged: Message | None, message: Message) -> bool:
        """Whether the message says nothing that the log's copy lacks."""
        forms = [logged, *self.as_restored([logged])] if logged else []
        return any(form["content"] == message["content"] for form in forms)

    def fuller(self, logged: Iterable[Message], live: Iterable[Message]) -> list[Message]:
        """The log's copies of those live messages from which a resume left something out."""
        named = {name(each): each for each in live}
        pairs = ((copy, named[name(copy)]) for copy in logged if name(copy) in named)
        return [copy for copy, message in pairs if copy["content"] != message["content"] and self.holds(copy, message)]

    def index_for(
        self, index: ArchiveIndex, logged: list[Message], window: Sequence[Message], agent: Agent
    ) -> ArchiveIndex:
        """The index from which a resume gives `window`. `logged` is the log from the given index's offset."""
        restored, wanted = self.as_restored(logged), self.as_restored(window)
        if self.is_numbered and wanted and not (restored and name(restored[-1]) == name(wanted[-1])):
            # With nothing after the offset, Strands would number new messages from 0 and overwrite the old.
            self._session.append_message(wanted[-1], agent)
            restored.append(wanted[-1])
        edited = []
        while wanted and restored and name(wanted[-1]) == name(restored[-1]):
            if (message := wanted.pop())["content"] != restored.pop()["content"]:
                edited.append(message)
        unlogged = list(map(name, self.lacking(index, logged, wanted)))
        return replace(index, offset=index.offset + len(restored), head=wanted, unlogged=unlogged, edited=edited)

    def lacking(self, index: ArchiveIndex, logged: Sequence[Message], messages: Iterable[Message]) -> list[Message]:
        """Those of the messages that the log cannot give back."""
        copies = {name(each): each for each in index.head if name(each) not in index.unlogged}
        copies |= {name(each): each for each in logged}
        return [each for each in messages if not self.holds(copies.get(name(each)), each)]

    def reopen(self, index: ArchiveIndex, live: list[Message]) -> None:
        """Put back what a resume does not restore."""
        has_only_head = index.head and index.offset and len(live) <= len(index.head)
        if self.is_numbered and has_only_head and not self.records(index.offset):
            # Strands would number the next message 0, and so write over the oldest.
            raise ElbowroomError("The session's newest messages are missing from its log. Restore it from a backup.")
        if unnamed := [message for message in live if not name(message)]:
            # They were seeded under another manager, or lost their names on the way. They need the same at each resume.
            logged = iter(self.as_restored(self.read(index.offset)))
            for message in unnamed:
                message.update(next((twin for twin in logged if twin["content"] == message["content"]), message))
        live[:] = with_copies(live, index.edited)
        for message in live:
            if name(message) in index.flagged:
                message.setdefault("metadata", {}).setdefault("custom", {}).setdefault("pinned", True)


class AgentCoreLog(Log):
    """AgentCore Memory's log. It holds writes back, and may leave tool calls out of what it restores and counts."""

    is_numbered = False

    def __init__(self, session: Any, home: Sequence[str]) -> None:
        super().__init__(session, home)
        self._filters = session.config.filter_restored_tool_context
        self._unfiltered = copy(session)
        self._unfiltered.config = session.config.model_copy(update={"filter_restored_tool_context": False})

    def records(self, offset: int) -> list[SessionMessage]:
        private.flush(self._session)
        records = self._unfiltered.list_messages(self._session_id, self._agent_id)
        ends = [0] + [place + 1 for place, record in enumerate(records) if self.as_restored([record.to_message()])]
        if offset >= len(ends):  # It answers a failure with an empty list.
            raise _unreadable()
        return [replace(record, message_id=place) for place, record in enumerate(records)][ends[offset] :]

    def as_restored(self, messages: Iterable[Message]) -> list[Message]:
        return [each for each in (map(_without_tools, messages) if self._filters else messages) if each["content"]]

    def index_for(
        self, index: ArchiveIndex, logged: list[Message], window: Sequence[Message], agent: Agent
    ) -> ArchiveIndex:
        if window and not (logged or index.offset):
            raise _unreadable()
        return super().index_for(index, logged, window, agent)


def log_for(session: SessionManager | None, home: Sequence[str]) -> Log | None:
    if not isinstance(session, RepositorySessionManager):
        return None
    return (AgentCoreLog if _agentcore_config(session) else Log)(session, home)


def stores_nothing(session: SessionManager) -> bool:
    return getattr(_agentcore_config(session), "persistence_mode", None) == "NONE"


def message_in(record: SessionMessage) -> Message:
    """A message that was stored with no id is named by its place."""
    return {"tracking_id": f"log-{record.message_id}", **record.to_message()}


def _agentcore_config(session: SessionManager) -> Any:
    config = getattr(session, "config", None)
    return config if hasattr(config, "filter_restored_tool_context") else None


def _without_tools(message: Message) -> Message:
    content = [block for block in message["content"] if "toolUse" not in block and "toolResult" not in block]
    return message if len(content) == len(message["content"]) else {**message, "content": content}


def _unreadable() -> OSError:
    return OSError("AgentCore Memory gave back fewer messages than were written to it")
