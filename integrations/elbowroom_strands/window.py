"""Changes `agent.messages` and the manager's state together, and has the session store them."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from operator import is_not

from strands import Agent
from strands.types.content import Message

from elbowroom.integration import Record, RunMode, State, digest_id, storage_error
from elbowroom_strands import private, teams
from elbowroom_strands.archive.index import digest_message, name
from elbowroom_strands.archive.session_archive import SessionArchive
from elbowroom_strands.manager import PerAgentManager, Saved


class LiveWindow:
    def __init__(self, agent: Agent, manager: PerAgentManager, mode: RunMode, in_call: bool) -> None:
        self._agent, self._manager, self._mode, self._in_call = agent, manager, mode, in_call

    @property
    def messages(self) -> list[Message]:
        """`agent.messages` without the digest."""
        return list(without_digests(self._agent.messages, self._manager.saved.state.compaction.records[-1:]))

    def has_changed(self, seen: Sequence[Message]) -> bool:
        """Whether the messages are no longer those that were seen, or a turn has begun that will change them."""
        messages, is_busy = self._agent.messages, not self._in_call and self._agent.is_invoking
        return is_busy or len(seen) != len(messages) or any(map(is_not, seen, messages))

    async def adopt_archive(self, archive: SessionArchive, must_succeed: bool) -> None:
        """Make the archive this session's own, if the window came in a snapshot of another."""
        manager = self._manager
        try:
            index = await archive.copy_from_origin(manager.saved.index, self._agent.messages)
            if index is not manager.saved.index:
                await self.commit(replace(manager.saved, index=index))
        except Exception as error:
            if must_succeed:
                raise storage_error(error) from error
            manager.engine.say_storage_failed()

    def advance_in_place(self, state: State) -> None:
        """Put a compaction in force, within a turn, although no message can leave for the archive.

        Its digest takes the place of the last one, which would otherwise pass for a message of the conversation.
        """
        saved = self._manager.saved
        outdated = digest_id(saved.state.compaction.epoch)

        def renewed(messages: Sequence[Message]) -> list[Message]:
            rest = [message for message in messages if name(message) != outdated]
            return [*digest_message(state.compaction), *rest] if len(rest) < len(messages) else rest

        self._manager.update(state=state, index=replace(saved.index, head=renewed(saved.index.head)))
        self._agent.messages[:] = renewed(self._agent.messages)

    async def commit(self, saved: Saved, messages: list[Message] | None = None) -> None:
        """Put this state in force, and these messages if given. If the session cannot store them, change nothing."""
        agent, manager = self._agent, self._manager
        old_saved, old_messages = manager.saved, list(agent.messages) if messages is not None else []
        manager.saved = saved
        teams.drop_parked_state(agent)
        if messages is not None:
            agent.messages[:] = messages
        # A running turn is stored when the session sees fit. Between turns, nothing else would store this.
        session = private.session_manager(agent)
        if session is None or agent.is_invoking:
            return
        try:
            await self._mode.work(session.sync_agent, agent)
            await self._mode.work(private.flush, session)
        except Exception:
            manager.saved = old_saved
            agent.messages[: len(messages or ())] = old_messages
            raise


def without_digests(messages: Sequence[Message], records: Sequence[Record]) -> Sequence[Message]:
    """The messages without these compactions' digests. A digest from another agent's history stays, as a message."""
    ids = {digest_id(record.report.id) for record in records}
    return [message for message in messages if message.get("tracking_id") not in ids] if ids else messages


def name_messages(messages: list[Message]) -> None:
    """Strands names seeded messages only at the first turn, which is after a session has stored them."""
    for message in messages:
        if not message.get("tracking_id"):
            message["tracking_id"] = str(uuid.uuid4())
