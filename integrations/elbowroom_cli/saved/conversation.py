"""A conversation as it was found on disk, whatever held it, as a turn for the core."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from elbowroom import Conversation, ElbowroomError
from elbowroom.integration import (
    SYNC,
    Archive,
    CompactionState,
    History,
    Measurement,
    Room,
    RunMode,
    State,
    Turn,
    reply_from,
    run,
)

_MOST_TOKENS = 10**8
"""A saved figure beyond this is damaged."""


@dataclass(frozen=True, slots=True)
class Report:
    """The model and the usage that were saved with a reply."""

    place: int
    """The reply's index, which is also how many messages its request held."""
    tokens: int
    """The size of that request. Zero if only the model is known."""
    model: str | None


@dataclass
class Saved(Archive[Any]):
    """It is its own store and archive, so changes to its state last as long as the command."""

    turn: Turn[Any]
    reports: Sequence[Report] = ()
    """What the provider said of the requests that led to the replies, oldest first."""
    state: State = field(default_factory=State)
    all_messages: Sequence[Any] | None = None
    """The whole conversation, where the turn may hold only a window. Its stored digest is then taken as it is."""

    def conversation(self, room: Room) -> Conversation:
        async def read_turn(mode: RunMode) -> Turn[Any]:
            return self._kept_here()

        return room.conversation(read_turn)

    def measure(self, room: Room) -> Measurement[Any]:
        return run(room.measure(self._kept_here(), SYNC))

    async def load(self, history: History) -> State:
        return self.state

    async def save(self, state: State, before: State) -> None:
        self.state = state

    async def rearrange(self, state: State, before: State, window: Sequence[Any], as_shown: Callable[..., Any]) -> bool:
        self.state = state
        return True

    async def originals(self, compaction: CompactionState, must_be_whole: bool) -> Sequence[Any]:
        return self.all_messages or self.turn.messages

    def despite(self, error: ElbowroomError) -> "Saved":
        """Where the state cannot be used, the messages are still worth measuring."""
        logging.getLogger("elbowroom").warning("%s Only the messages are read.", error)
        return self

    def _kept_here(self) -> Turn[Any]:
        return replace(self.turn, store=self, archive=None if self.all_messages is None else self)


def reports_in(messages: Iterable[Mapping[str, Any]]) -> list[Report]:
    reports = []
    for place, message in enumerate(messages):
        if message.get("role") == "assistant":
            reply = reply_from(message, message)
            tokens = reply.input_tokens if 0 < reply.input_tokens < _MOST_TOKENS else 0
            if tokens or reply.model:
                reports.append(Report(place, tokens, reply.model or None))
    return reports
