"""Has a Strands model summarize saved messages of any format."""

from dataclasses import dataclass, replace
from typing import Any

from strands.models import Model

from elbowroom.integration import SYNC, Format, Message, Reply, Summarizing, SummaryModel, Text
from elbowroom_strands import models
from elbowroom_strands.messages import StrandsAdapter
from elbowroom_strands.summaries import Asker


@dataclass
class ByStrands(Summarizing[Any]):
    summarizer: Model
    format: Format[Any]

    def model(self, given: Any) -> SummaryModel[Any]:
        ours, theirs, asker = self.format, StrandsAdapter(), Asker(self.summarizer, SYNC)

        async def ask(messages: list[Any]) -> Reply[Any]:
            reply: Reply[Any] = await asker.ask([theirs.write(ours.read(each), "question") for each in messages])
            text = theirs.read(reply.message).said if reply.message else ""
            answer = ours.write(Message("assistant", (Text(text),)), "answer")
            return replace(reply, message=answer)

        return SummaryModel(models.describe(self.summarizer), ask)
