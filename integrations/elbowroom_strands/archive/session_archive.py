"""Where messages go when they leave `agent.messages`, and the records of old compactions when they leave the state.

A repository session keeps a log of every message, and that is its archive. Other messages go into one segment for
each compaction, which is stored with the session. Without such storage, segments stay in the manager's state.
"""

import logging
import uuid
from collections.abc import Sequence
from dataclasses import replace

from strands import Agent
from strands.types.content import Message

from elbowroom import ElbowroomError
from elbowroom.integration import CompactionState, Record, RunMode
from elbowroom_strands import private
from elbowroom_strands.archive.index import (
    ArchiveIndex,
    Document,
    Segment,
    conversation,
    filed_records,
    is_digest,
    is_segment,
    name,
    page_of,
    with_copies,
)
from elbowroom_strands.archive.log import log_for
from elbowroom_strands.archive.stores import store_for

_RECORDS_AT_HAND = 4
"""The records of this many recent compactions always stay in the state."""
_PAGE_BYTES = 6000
"""Older records are filed once they take this much."""

logger = logging.getLogger("elbowroom")


class SessionArchive:
    """Reads and writes one agent's archive, for the length of one operation.

    A method that stores something returns a new index. What it stored counts only once the session stores that index.
    """

    def __init__(self, agent: Agent, mode: RunMode) -> None:
        self._agent, self._mode = agent, mode
        self._session = private.session_manager(agent)
        self._home = [agent.session_id, agent.agent_id]
        self.store, self.log = store_for(self._session, self._home, mode), log_for(self._session, self._home)
        self.shown: dict[str, Message] = {}
        """By id, the model's version of each message read so far from which a filter kept something."""
        self._last_read: tuple[int, list[Message]] | None = None

    def reopen(self, index: ArchiveIndex) -> ArchiveIndex:
        """Put back what a resume leaves out of the window. Call it once the session has restored the agent."""
        if self.log:
            self.log.reopen(index, self._agent.messages)
        return replace(index, home=self._home) if self.log or (self.store and not index.home) else index

    async def move_out(
        self, index: ArchiveIndex, live: Sequence[Message], window: Sequence[Message], shown: Sequence[Message] = ()
    ) -> ArchiveIndex:
        """Store all that is in `live` and not in `window`, and the model's own version of any of them."""
        stays = set(map(name, window))
        leaving = [message for message in live if name(message) not in stays]
        if self.log and self.store:
            if set(map(name, live)).issuperset(name(each) for each in window if not is_digest(each)):
                offset, logged = index.offset, await self._mode.work(self.log.read, index.offset)
            else:  # The messages that come back were read a moment ago.
                offset, logged = self._last_read or (index.start, await self._mode.work(self.log.read, index.start))
            leaving = await self._mode.work(self.log.lacking, index, logged, leaving)
            index = await self._mode.work(
                self.log.index_for, replace(index, offset=offset), logged, window, self._agent
            )
        if not (leaving or shown):
            return index
        segment = {"order": list(map(name, live)), "messages": leaving} | ({"shown": list(shown)} if shown else {})
        return replace(index, segments=[*index.segments, await self._store_segment(segment)])

    async def start_afresh(self, index: ArchiveIndex, live: Sequence[Message]) -> ArchiveIndex:
        """Begin a new conversation with `live`, and return an index that refers to nothing earlier."""
        index = await self.move_out(index.emptied(), live, live)
        return replace(index, start=index.offset)

    async def originals(self, index: ArchiveIndex, live: Sequence[Message], must_be_whole: bool) -> list[Message]:
        """The whole conversation in order, from the log, the segments and the live messages."""
        logged = await self._mode.work(self.log.conversation, index, self._agent.messages) if self.log else []
        self._last_read = (index.start, logged)
        amendments = await self.segments(index.amendments, must_be_whole)
        segments = await self.segments(index.segments, must_be_whole)
        self.shown |= {name(message): message for segment in segments for message in segment.get("shown", ())}
        return await self._mode.work(self._joined, logged, amendments, segments, live)

    async def segments(self, parts: Sequence[Segment | str], must_be_whole: bool) -> list[Segment]:
        keys = [part for part in parts if isinstance(part, str)]
        stored = dict(zip(keys, await self._read(keys), strict=True))
        if missing := [key for key in keys if not is_segment(stored[key])]:
            _report_missing(f"The archived messages in {missing[0]}", must_be_whole)
        return [stored[part] or {} if isinstance(part, str) else part for part in parts if part not in missing]

    async def file_records(self, index: ArchiveIndex, state: CompactionState) -> tuple[ArchiveIndex, CompactionState]:
        """Store the older records apart, so that what a turn writes does not grow with the conversation's age."""
        older = state.records[:-_RECORDS_AT_HAND]
        page = await self._mode.work(page_of, older, state.filed) if older and self.store else None
        if not (self.store and page and len(page["records"]) >= _PAGE_BYTES):
            return index, state
        await self.store.write(key := f"records-{_new_key()}", page)
        state = replace(state, records=state.records[len(older) :], filed=state.filed + len(older))
        return replace(index, pages=[*index.pages, key]), state

    async def records(self, index: ArchiveIndex, count: int, must_be_whole: bool) -> list[Record]:
        records = await self._mode.work(filed_records, await self._read(index.pages), count)
        if len(records) < count:
            _report_missing("The records of older compactions", must_be_whole)
        return records

    async def copy_from_origin(self, index: ArchiveIndex, live: Sequence[Message]) -> ArchiveIndex:
        """A snapshot from another session refers to that one's archive. Copy it, so that each can go on alone."""
        if not self.store or index.home == self._home:
            return index
        origin, index = index.home, replace(index, home=self._home)
        source = store_for(self._session, origin, self._mode) if origin else None
        if source is None:
            return index
        for key in (*index.segments, *index.amendments, *index.pages):
            if isinstance(key, str) and (document := (await source.read([key]))[0]):
                await self.store.write(key, document)
        if index.offset == index.start and not (self.log and index.segments):
            return replace(index, start=0, offset=0)
        segments = [await self._copy_log(index, origin, live), *index.segments]
        fresh = await self.start_afresh(ArchiveIndex(home=self._home), live)
        return replace(fresh, segments=segments, pages=index.pages, flagged=index.flagged)

    async def _copy_log(self, index: ArchiveIndex, origin: Sequence[str], live: Sequence[Message]) -> Segment | str:
        log, logged = log_for(self._session, origin), []
        if index.offset > index.start:
            is_there = await self._mode.work(log.exists) if log else False
            if not (log and is_there):
                # Return a key that does not exist, so that later reads report the missing log.
                return f"the log of session {origin[0]}"
            logged = (await self._mode.work(log.read, index.start))[: index.offset - index.start]
        messages = self._joined(logged, await self.segments(index.amendments, must_be_whole=False), [], [])
        return await self._store_segment({"order": list(map(name, [*messages, *live])), "messages": messages})

    def _joined(
        self, logged: list[Message], amendments: list[Segment], segments: list[Segment], live: Sequence[Message]
    ) -> list[Message]:
        logged = with_copies(logged, (message for segment in amendments for message in segment["messages"]))
        if self.log:  # A resume may have left something out of a live message.
            live = with_copies(live, self.log.fuller(logged, live))
        return conversation(logged, segments, live)

    async def _read(self, keys: Sequence[str]) -> Sequence[Document | None]:
        return await self.store.read(keys) if self.store else [None] * len(keys)

    async def _store_segment(self, segment: Segment) -> Segment | str:
        if not self.store:
            return segment
        await self.store.write(key := _new_key(), segment)
        return key


def _new_key() -> str:
    return uuid.uuid4().hex[:12]


def _report_missing(what: str, must_be_whole: bool) -> None:
    problem = f"{what} are missing, damaged, in another session's storage or from a newer release of Elbowroom."
    if must_be_whole:
        raise ElbowroomError(f"{problem} Nothing was changed. Restore the file, or upgrade.")
    logger.warning("%s They are left out.", problem)
