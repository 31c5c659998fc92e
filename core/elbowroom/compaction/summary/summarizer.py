"""Writes one summary: on the agent's cached conversation if it can, and else from a transcript, in pieces."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Generic

from elbowroom.compaction.digest import stale
from elbowroom.compaction.digest.summaries import shortened
from elbowroom.compaction.summary import length, pieces, prompts, quotes
from elbowroom.compaction.summary.prompts import SummaryRequest
from elbowroom.compaction.summary.replies import Unusable, can_replace, summary_in, without_empty_headings
from elbowroom.compaction.summary.source import Source
from elbowroom.compaction.summary_tasks import SummaryTask
from elbowroom.history.compaction_state import Summary
from elbowroom.history.cut_points import exchanges
from elbowroom.history.entries import Entry, N
from elbowroom.history.tool_rules import ToolRules
from elbowroom.history.usage_state import LearntLimits
from elbowroom.providers.counting.counter import counter_for
from elbowroom.providers.limits import limits_for
from elbowroom.providers.refusals import is_about_the_account, read_refusal
from elbowroom.providers.summary_options import SentMessages
from elbowroom.request.measurement import Measurement
from elbowroom.request.window import window_for
from elbowroom.settings import Settings
from elbowroom.turn import Request

_AT_ONCE = 4
_ATTEMPTS = 4
_LEAST_PIECE = 100
_LEAST_ON_CACHE = 0.6
"""Of a summary's length."""
_UNKNOWN_RATE = 1.3
"""A tokenizer that has reported nothing yet may count this much more than the estimator."""

logger = logging.getLogger("elbowroom")


class Summarizer(Generic[N]):
    """It takes all that it needs of the conversation when it is made, and may then write while that goes on."""

    def __init__(
        self, measurement: Measurement[N], task: SummaryTask, source: Source[N], focus: str | None, is_cold: bool
    ) -> None:
        self.remarks: list[str] = []
        self._task, self._source, self._count = task, source, measurement.reader.counter.text
        self._earlier_replies = {entry.message.said for entry in task.entries if entry.message.role == "assistant"}
        cap = source.model.reply_cap if source.model else None
        self._tokens_a_word = length.tokens_a_word(
            Summary.joined_text(measurement.compaction.digest.summaries),
            (entry.message.said for entry in task.entries if not entry.message.source),
            self._count,
        )
        request = SummaryRequest(
            prompt=measurement.settings.summary_prompt or prompts.SUMMARY_PROMPT,
            transcript="",
            previous=Summary.joined_text(task.previous if task.entries else ()) or None,
            focus=focus,
            max_tokens=task.tokens,
        )
        self._request = self._within(request, min(task.tokens, cap or task.tokens))
        # With no cache to read, a transcript is the shorter request.
        can_resume = source.is_agents_model and task.is_in_view and not is_cold
        self._cached, shown = self._cached_request(measurement) if can_resume else (None, [])
        self._sent = _sent_messages(measurement)
        self._size = self._piece_size(measurement)
        # On its cached conversation the model also sees messages that stay, and may tell of them.
        self._saw_in_cache = stale.as_seen(measurement, (*shown, *task.entries))
        self._saw_in_transcript = stale.as_seen(measurement, task.entries)
        self._users_words = quotes.users_words([*task.entries, *shown], ToolRules(measurement.settings.tool_rules))

    async def write(self, new: Summary | None = None) -> Summary:
        """`new` is the summary of the newest messages, where this one condenses the oldest summaries."""
        saw = self._saw_in_cache
        if new:
            later = shortened(Summary.joined_text([*self._task.later, new]), self._size // 2, self._count)
            self._request, self._size = replace(self._request, later=later), self._size - self._count(later)
        if not (text := await self._from_cache()):
            text, saw = await self._from_transcript(), new.saw if new else self._saw_in_transcript
        text, lasting = quotes.take_out(text, self._users_words)
        text, earlier = without_empty_headings(text), Summary.joined_text(self._task.previous)
        if not can_replace(earlier, text):
            if not self._task.entries:
                raise Unusable("the summarizer left out nearly everything")
            text = f"{earlier}\n\n{text}"
            self.remarks.append("The summary seemed to leave out the earlier one, and was added to it.")
        text = self._clipped(text.strip(), self._task.tokens)
        return replace(self._task.blank, text=text, lasting=lasting, saw=saw)

    def _within(self, request: SummaryRequest, tokens: int) -> SummaryRequest:
        return replace(request, max_tokens=tokens, max_words=int(tokens / self._tokens_a_word))

    async def _from_cache(self) -> str | None:
        """The agent's prompt, tools and history give a server or a model reasons to fail that a transcript lacks."""
        try:
            if not (self._cached and self._source.can_resume(self._sent)):
                return None
            return self._checked(await self._source.resume(self._cached))
        except Exception as error:
            if is_about_the_account(error):
                raise
            logger.debug("No summary came on the cached conversation, so a transcript is sent.", exc_info=True)
            return None

    async def _from_transcript(self) -> str:
        size = self._size
        for _ in range(_ATTEMPTS - 1):
            try:
                return await self._in_pieces(size)
            except Exception as error:
                if not (overflow := read_refusal(error)):
                    raise
                largest = min(size, sum(entry.tokens for entry in self._task.entries) or size)
                size = max(min(largest, overflow.limit or largest) // 2, _LEAST_PIECE)
        return await self._in_pieces(size)

    def _cached_request(self, measurement: Measurement[N]) -> tuple[Request[N] | None, Sequence[Entry]]:
        """The last request again with a question on the end, or else just enough of it to hold what is to be read.

        The messages that it shows come with it.
        """
        window, shown = measurement.window, measurement.view
        if measurement.is_too_heavy or (window.is_guess and measurement.used > window.size):
            return None, []
        ids = {entry.id for entry in self._task.entries}
        last = max((place for place, entry in enumerate(shown) if entry.id in ids), default=-1)
        newest = max(place for place, entry in enumerate(shown) if entry.index is not None)
        stops = [unit.start for unit in exchanges(shown) if last < unit.start <= newest]
        has_summaries = bool(measurement.compaction.digest.summaries)
        # A somewhat shorter summary is better than paying to have all of it read again.
        shorter = self._within(self._request, int(_LEAST_ON_CACHE * self._request.max_tokens))
        for request, stop in product((self._request, shorter), stops[-1:] + stops[:1]):
            question = measurement.reader.spoken(
                "elbowroom-question", "user", prompts.in_conversation(request, has_summaries)
            )
            outgoing = measurement.outgoing.asking(stop, question)
            tokens = measurement.scale.tokens(measurement.head.tokens + outgoing.tokens)
            is_known = measurement.usage.sent is not None and stop <= measurement.usage.sent.messages + 1
            room = min(window.limit, window.size - request.max_tokens)
            if tokens * (1.02 if is_known and measurement.calibration else 1.1) <= room:
                return measurement.request(outgoing), [entry for entry in shown[:stop] if entry.index is not None]
        return None, []

    def _piece_size(self, measurement: Measurement[N]) -> int:
        model, window, sample = self._source.model, measurement.window, self._request.text
        scale = max(measurement.scale.rate, 1 if measurement.scale.is_settled else _UNKNOWN_RATE)
        if model and not self._source.is_agents_model:
            own = window_for(Settings(), model, limits_for(model.id), LearntLimits())
            window = window if own.is_guess and window.room < own.room else own
            scale = _UNKNOWN_RATE * counter_for(model.id).text(sample) / self._count(sample)
        room = min(window.room, window.size - self._request.max_tokens)
        return max(int(0.85 * room / scale - self._count(sample)), _LEAST_PIECE)

    async def _in_pieces(self, size: int) -> str:
        count, request, task = self._count, self._request, self._task
        if task.entries:
            texts, cut = pieces.split(task.entries, size, count)
            if cut:
                self.remarks.append(f"The summarizer read only the start and end of {cut} very large messages.")
        else:
            texts = pieces.pack(
                [prompts.as_summary(summary.text) for summary in task.previous if summary.text], size, count
            )
        while len(texts) > 1:
            share = min(max(request.max_tokens // len(texts), min(request.max_tokens, 200)), size // 3)
            parts = await self._each(
                [self._within(replace(request, transcript=text, previous=None, later=None), share) for text in texts]
            )
            if not request.previous and count(joined := "\n".join(parts)) <= request.max_tokens:
                return joined
            merged = pieces.pack([prompts.as_summary(self._clipped(part, size // 3)) for part in parts], size, count)
            texts = merged if len(merged) < len(texts) else ["\n".join(merged)]
        return self._checked(await self._source.ask(replace(request, transcript=texts[0])))

    async def _each(self, requests: Sequence[SummaryRequest]) -> list[str]:
        gate = asyncio.Semaphore(_AT_ONCE)

        async def ask(request: SummaryRequest) -> str:
            async with gate:
                return self._checked(await self._source.ask(request))

        tasks = [asyncio.ensure_future(ask(request)) for request in requests]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def _checked(self, answer: object) -> str:
        return summary_in(answer, prompts.all_instructions(self._request), self._earlier_replies)

    def _clipped(self, text: str, most: int) -> str:
        if (short := shortened(text, most, self._count)) != text:
            self.remarks.append("The summary was longer than asked for, and was cut.")
        return short


def _sent_messages(measurement: Measurement[N]) -> SentMessages:
    # The provider's own count leaves out whatever its server cleared.
    estimate = int(_UNKNOWN_RATE * (measurement.head.tokens + measurement.outgoing.tokens))
    return SentMessages(
        tokens=max(measurement.used, estimate),
        tool_calls=sum(len(entry.message.calls) for entry in measurement.view),
        has_cache_marker=any(entry.message.cache_point for entry in measurement.view),
    )
