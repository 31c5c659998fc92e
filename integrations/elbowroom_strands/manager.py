"""One agent's share of Elbowroom. It stands where the conversation manager stood, so sessions store and restore it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from strands import Agent
from strands.agent.conversation_manager import ConversationManager
from strands.session import RepositorySessionManager
from strands.types.content import Message

from elbowroom import Conversation
from elbowroom.integration import Engine, Record, Room, State, decode
from elbowroom_strands import private
from elbowroom_strands.archive.index import ArchiveIndex, digest_message, is_digest, name, read_index
from elbowroom_strands.archive.stores import MemoryStore
from elbowroom_strands.filters import FilterWatch
from elbowroom_strands.last_resort import LastResort
from elbowroom_strands.messages import StrandsAdapter
from elbowroom_strands.own_tools import OwnTools

KEY = "elbowroom"

# Strands' default manager opens only state that bears its name.
_DEFAULT_STATE = {"__name__": "SlidingWindowConversationManager"}


@dataclass(frozen=True)
class Saved:
    """What a session stores for the manager."""

    state: State = field(default_factory=State)
    index: ArchiveIndex = field(default_factory=ArchiveIndex)
    foreign: dict[str, Any] = field(default_factory=dict)
    """What another manager wrote. It is kept, so that manager can open the session again."""

    @classmethod
    def read(cls, stored: dict[str, Any]) -> "Saved":
        where = f"the session's conversation_manager_state.{KEY}"
        foreign = {key: value for key, value in stored.items() if key != KEY}
        if summary := stored.get("summary_message"):
            summary.setdefault("tracking_id", "summary")
        if (ours := stored.get(KEY)) is None:
            head, offset = [summary] if summary else [], stored.get("removed_message_count", 0)
            return cls(State(), ArchiveIndex(offset=offset, head=head, unlogged=list(map(name, head))), foreign)
        ours = ours if isinstance(ours, dict) else {"memory": ours}
        state = decode(ours.get("memory", ""), ours.get("gauge"), where)
        index = read_index(ours.get("shelf"), where)
        if index.head and is_digest(index.head[0]) and not index.head[0]["content"]:
            index = replace(index, head=[*digest_message(state.compaction), *index.head[1:]])
        return cls(state, index, foreign)

    def dump(self) -> dict[str, Any]:
        state, shelf = self.state, dict(vars(self.index))
        if self.index.head and self.index.head[:1] == digest_message(state.compaction):  # Its text is stored once.
            shelf["head"] = [{**self.index.head[0], "content": []}, *self.index.head[1:]]
        # The documents are JSON text, which Strands can copy and compare on every message at no cost.
        return {"memory": state.compaction.json, "gauge": state.usage.json, "shelf": shelf}

    def is_news_after(self, other: "Saved") -> bool:
        """Whether this must be stored at once. Any other change can wait for the end of the turn."""
        new, old = self.state.usage, other.state.usage
        is_same = self.state.compaction is other.state.compaction and self.index is other.index
        return not is_same or (new.warned, new.additions, new.seen.is_bypassed) != (
            old.warned,
            old.additions,
            old.seen.is_bypassed,
        )

    @property
    def adapter(self) -> StrandsAdapter:
        summary = self.foreign.get("summary_message")
        return StrandsAdapter(name(summary) if summary else None)


class PerAgentManager(ConversationManager):
    def __init__(
        self,
        engine: Engine,
        conversation: Callable[[Agent], Conversation],
        tools: OwnTools,
        watch_only_reason: str | None,
    ) -> None:
        super().__init__()
        self.engine, self.conversation, self.tools = engine, conversation, tools
        self.watch_only_reason = watch_only_reason
        self.room = Room(engine)
        """One for each agent, so that its cache goes with it."""
        self.watch = FilterWatch(engine)
        self.last_resort = LastResort(engine, is_watch_only=bool(watch_only_reason))
        self.screening: object = None
        """Release 0.2.0's record of what the model was shown. The next turn moves it into the state."""
        self.undo_points = MemoryStore()
        """Where undo points go if the agent has no storage."""
        self.filed_records: tuple[list[str], list[Record]] = ([], [])
        """The keys of the archive's pages when they were last read, and the records that they held."""
        self._saved = Saved()
        self._dumped: dict[str, Any] | None = None
        """The state as last given to the session. A repository session writes it all again whenever it differs."""

    @property
    def saved(self) -> Saved:
        return self._saved

    @saved.setter
    def saved(self, saved: Saved) -> None:
        if saved.is_news_after(self._saved):
            self._dumped = None
        self._saved, self.removed_message_count = saved, saved.index.offset

    def update(self, **changes: Any) -> None:
        self.saved = replace(self.saved, **changes)

    def apply_management(self, agent: Agent, **kwargs: Any) -> None:
        """Strands calls this just before it stores a finished turn. Compaction happens before each model call."""
        self._dumped = None
        is_logged = isinstance(private.session_manager(agent), RepositorySessionManager)
        if is_logged and (flagged := self.pinned_ids(agent.messages)) != self.saved.index.flagged:
            self.update(index=replace(self.saved.index, flagged=flagged))

    def reduce_context(self, agent: Agent, e: Exception | None = None, **kwargs: Any) -> None:
        if e is not None:
            raise e  # Elbowroom has retried already, and returning would make Strands try for ever.
        self.conversation(agent).compact()

    def get_state(self) -> dict[str, Any]:
        if self._dumped is None:
            self._dumped = self.saved.dump() | ({"screening": self.screening} if self.screening else {})
        ours = {"removed_message_count": self.saved.index.offset, KEY: dict(self._dumped)}
        return _DEFAULT_STATE | self.saved.foreign | ours

    def restore_from_session(self, state: dict[str, Any]) -> list[Message] | None:
        self.saved = Saved.read(state)
        self.screening = (state.get(KEY) or {}).get("screening")
        return list(self.saved.index.head) or None

    def pinned_ids(self, messages: list[Message]) -> list[str]:
        is_pinned = self.saved.adapter.is_pinned
        return [name(message) for message in messages if "metadata" in message and is_pinned(message)]
