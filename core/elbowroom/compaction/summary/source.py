"""A model or a function that writes summaries, behind one interface that keeps count of its calls."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Generic, cast

from elbowroom.compaction.summary.prompts import SummaryFunction, SummaryRequest
from elbowroom.compaction.summary.replies import Unusable
from elbowroom.history.entries import N
from elbowroom.messages.parts import Message, Text
from elbowroom.providers import summary_options
from elbowroom.providers.refusals import read_refusal
from elbowroom.request.measurement import Measurement
from elbowroom.signals import telemetry
from elbowroom.turn import Reply, Request, SummaryModel
from elbowroom.util.run_mode import CallerLoop, detached


class Source(Generic[N]):
    def __init__(
        self, measurement: Measurement[N], summarizer: SummaryModel[N] | SummaryFunction, caller: CallerLoop
    ) -> None:
        self._measurement, self._summarizer, self._caller = measurement, summarizer, caller
        self.model = summarizer.model if isinstance(summarizer, SummaryModel) else None
        self.is_agents_model = isinstance(summarizer, SummaryModel) and summarizer.resume is not None
        self._deadline = time.monotonic() + measurement.settings.summary_timeout
        self.calls: list[Reply[N] | None] = []
        """For each call, the model's reply, once there is one."""

    async def ask(self, request: SummaryRequest) -> object:
        """The answer to one prompt. A function may return anything."""
        summarizer = self._summarizer
        if isinstance(summarizer, SummaryModel):
            question = self._measurement.reader.format.write(
                Message("user", (Text(request.text),)), "elbowroom-question"
            )
            return await self._said(partial(summarizer.ask, [question]))
        self.calls.append(None)
        with telemetry.summarizer_call(self._measurement, None):
            # Calling an async function runs none of it. That is done on the loop that its clients belong to.
            answer = await detached(lambda: summarizer(request))
            if not inspect.isawaitable(answer):
                return answer
            unawaited = iter([answer])
            return await self._caller.run(lambda: next(unawaited, None) or cast(Awaitable[str], summarizer(request)))

    def can_resume(self, sent: summary_options.SentMessages) -> bool:
        """Whether the agent's options allow a summary on its own conversation."""
        assert isinstance(self._summarizer, SummaryModel)
        return summary_options.can_resume(self._summarizer.agents_options(), sent)

    async def resume(self, request: Request[N]) -> str:
        """The answer of the agent's own model, under its system prompt and tools."""
        assert isinstance(self._summarizer, SummaryModel) and self._summarizer.resume
        return await self._said(partial(self._summarizer.resume, request))

    async def _said(self, send: Callable[[], Awaitable[Reply[N]]]) -> str:
        place = len(self.calls)
        self.calls.append(None)
        with telemetry.summarizer_call(self._measurement, self.model.id if self.model else None) as bill:
            bill(reply := await self._with_retries(send))
        self.calls[place] = reply
        message = (
            Message("assistant", ()) if reply.message is None else self._measurement.reader.format.read(reply.message)
        )
        if message.calls:
            raise Unusable("the summarizer called a tool")
        if reply.is_cut_off or reply.ran_out_of_window:
            raise Unusable("the summary was cut off", "cut_off")
        return message.said

    async def _with_retries(self, send: Callable[[], Awaitable[Reply[N]]]) -> Reply[N]:
        assert isinstance(self._summarizer, SummaryModel)
        if self._summarizer.new_retry_policy is None:
            return await send()
        seconds_to_wait = self._summarizer.new_retry_policy()
        while True:
            try:
                return await send()
            except Exception as error:
                # A request that is too large may be refused as a rate limit, and no wait would help it.
                seconds = None if read_refusal(error) else await seconds_to_wait(error)
                if seconds is None or time.monotonic() + seconds >= self._deadline:
                    raise
            await asyncio.sleep(seconds)
