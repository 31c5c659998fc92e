"""A saved conversation, as a turn for the core. Changes to its state last as long as the command."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from elbowroom import Conversation
from elbowroom.integration import (
    SYNC,
    Archive,
    CompactionState,
    Format,
    History,
    Key,
    Measurement,
    Message,
    Reply,
    Room,
    RunMode,
    State,
    Summarizing,
    SummaryModel,
    Text,
    Turn,
    run,
)
from elbowroom_cli.saved.conversation import Saved

if TYPE_CHECKING:
    from strands.models import Model


@dataclass
class Opened(Archive[Any]):
    """It is its own store, and its own archive where the file holds only a window."""

    saved: Saved
    summarizer: Model | None = None

    def conversation(self, room: Room) -> Conversation:
        async def read_turn(mode: RunMode) -> Turn[Any]:
            return self._turn()

        return room.conversation(read_turn)

    def measure(self, room: Room) -> Measurement[Any]:
        return run(room.measure(self._turn(), SYNC))

    async def load(self, history: History) -> State:
        return self.saved.state

    async def save(self, state: State, before: State) -> None:
        self.saved = replace(self.saved, state=state)

    async def rearrange(self, state: State, before: State, window: Sequence[Any], as_shown: Callable[..., Any]) -> bool:
        await self.save(state, before)
        return True

    async def originals(self, compaction: CompactionState, must_be_whole: bool) -> Sequence[Any]:
        return self.saved.originals or self.saved.messages

    def _turn(self) -> Turn[Any]:
        saved = self.saved
        return Turn(
            format=saved.adapter,
            messages=saved.messages,
            model=saved.model,
            key=Key(saved.conversation_id),
            system=saved.system,
            tools=saved.tools,
            summarizing=_ByStrands(self.summarizer, saved.adapter) if self.summarizer else Summarizing(),
            store=self,
            archive=None if saved.is_whole else self,
            has_digest=saved.has_digest,
            unsaved_tokens=saved.unsaved_tokens,
        )


@dataclass
class _ByStrands(Summarizing[Any]):
    """Has a Strands model summarize messages of any format."""

    summarizer: Model
    format: Format[Any]

    def model(self, given: Any) -> SummaryModel[Any]:
        from elbowroom_strands import models
        from elbowroom_strands.messages import StrandsAdapter
        from elbowroom_strands.summaries import Asker

        ours, theirs, asker = self.format, StrandsAdapter(), Asker(self.summarizer, SYNC)

        async def ask(messages: list[Any]) -> Reply[Any]:
            reply: Reply[Any] = await asker.ask([theirs.write(ours.read(each), "question") for each in messages])
            text = theirs.read(reply.message).said if reply.message else ""
            answer = ours.write(Message("assistant", (Text(text),)), "answer")
            return replace(reply, message=answer)

        return SummaryModel(models.describe(self.summarizer), ask)
