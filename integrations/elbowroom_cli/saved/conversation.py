"""A conversation as it was found on disk, whatever held it, as a turn for the core."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from elbowroom import Conversation, ElbowroomError, Hit, Settings
from elbowroom.integration import (
    SYNC,
    Archive,
    CompactionState,
    Engine,
    History,
    Measurement,
    Room,
    RunMode,
    State,
    Turn,
    reply_from,
    run,
)
from elbowroom_cli.saved import bounds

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
    context_window: int | None = None
    """The setting that an export records."""

    def conversation(self, room: Room) -> Conversation:
        async def read_turn(mode: RunMode) -> Turn[Any]:
            return self._kept_here()

        return room.conversation(read_turn)

    def measure(self, room: Room) -> Measurement[Any]:
        return run(room.measure(self._kept_here(), SYNC))

    def search(self, room: Room, query: str) -> list[Hit]:
        return run(room.search_everywhere(self._kept_here(), SYNC, query))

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


def as_last_sent(saved: Saved, model: str | None, settings: Settings) -> Room:
    """Gives a conversation the model, window and count that were saved. `model` is one to count for instead.

    It is then measured as its agent did, though the file lacks the tools and often the system prompt.
    """
    turn, model_states = saved.turn, saved.state.usage.models
    named = [*(report.model for report in saved.reports), turn.model.id, *model_states]
    own = next(filter(None, reversed(named)), None)
    is_other_model = model and own and not f"{own}-".startswith(f"{model}-")  # A provider adds a date to the name.
    window = None if is_other_model else saved.state.usage.last_window
    saved.turn = replace(turn, model=replace(turn.model, id=model or own, window=window))
    known = model_states.get(model or own or "")
    setting = known.setting if known else None if is_other_model else saved.context_window
    room = Room(Engine(settings, {"context_window": settings.context_window or setting}))
    reader = room.keeper.cache(turn.key).reader(turn.format, saved.turn.model)
    bounds.check_steps(reader.history(saved.all_messages or turn.messages).entries)
    if known and known.calibration:
        _add_unsaved(saved, known.calibration.head - saved.measure(room).head.tokens)

    now = saved.measure(room)
    has_compacted_since = now.compaction.records and saved.state.usage.sent is None
    reports = [report for report in saved.reports if report.tokens]
    if reports and not (now.calibration or is_other_model or has_compacted_since):
        first, last = (_reported(now, report) for report in (reports[0], reports[-1]))
        # Under half, and other code chose what to send. Over the window, and it is the sum of a server tool's steps.
        if 2 * last >= now.estimate and reports[-1].tokens <= (now.window.real or last):
            _add_unsaved(saved, min(first, last) - now.estimate)  # The first has the fewest messages to misjudge.
            saved.state = saved.measure(room).with_report(last).state
    return room


def _reported(now: Measurement[Any], report: Report) -> int:
    """The size of the conversation by this report, with an estimate for what came after it."""
    return report.tokens + sum(entry.tokens for entry in now.view if (entry.index or 0) >= report.place)


def _add_unsaved(saved: Saved, tokens: int) -> None:
    saved.turn = replace(saved.turn, unsaved_tokens=saved.turn.unsaved_tokens + max(0, tokens))
