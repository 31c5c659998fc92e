"""What Elbowroom stores with a conversation: two JSON documents, each with a version.

They need not be written together: usage that lags behind a compaction is put right on reading.
"""

import logging
from dataclasses import dataclass, field

from elbowroom.errors import ElbowroomError
from elbowroom.history.compaction_state import CompactionState
from elbowroom.history.document import read_document
from elbowroom.history.usage_state import UsageState

MEMORY, GAUGE = "elbowroom_memory", "elbowroom_gauge"
"""The keys under which the compaction state and the usage state are stored."""

logger = logging.getLogger("elbowroom")


@dataclass(frozen=True)
class State:
    compaction: CompactionState = field(default_factory=CompactionState)
    usage: UsageState = field(default_factory=UsageState)


def decode(compaction: object, usage: object, where: str, known: State | None = None) -> State:
    """Read the stored documents, either of which may be None. `known` saves parsing what has not changed."""
    known = known or State()
    try:
        read_usage = read_document(known.usage, usage, where)
    except ValueError:
        logger.warning("Elbowroom's measurements in %s are damaged, and start afresh. No message is lost.", where)
        read_usage = UsageState()
    try:
        return State(read_document(known.compaction, compaction, where), read_usage)
    except ValueError as error:
        raise ElbowroomError(
            f"Elbowroom's state in {where} is damaged, and was left as it is. Restore it from a backup, or delete it "
            "to go on from the stored messages, without the summaries, pins and notes."
        ) from error


def changes(state: State, stored: State) -> dict[str, str]:
    """The text of each document that differs from the stored one, by its key."""
    documents = {
        MEMORY: (state.compaction.json, stored.compaction.json),
        GAUGE: (state.usage.json, stored.usage.json),
    }
    return {key: new for key, (new, old) in documents.items() if new != old}


@dataclass
class StateCopy:
    """The state as it was last read from one place."""

    stored: State = field(default_factory=State)
    unsaved: State | None = None
    """Newer than `stored`, where a write or the model call failed. It saves summarizing the same stretch again."""

    def read(self, compaction: object, usage: object, where: str) -> tuple[State, State]:
        """What is stored, and what to go on from."""
        before, unsaved = self.stored, self.unsaved
        stored = decode(compaction, usage, where, before)
        if unsaved is None or changes(stored, before):
            self.stored, self.unsaved, unsaved = stored, None, None
        return stored, unsaved or stored
