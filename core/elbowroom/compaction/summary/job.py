"""Writes a compaction's summaries in the background, within a time limit. It never raises for a summarizer's sake."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic

from elbowroom.compaction.summary.replies import Unusable
from elbowroom.compaction.summary.source import Source
from elbowroom.compaction.summary.summarizer import Summarizer
from elbowroom.history.compaction_state import Summary
from elbowroom.history.entries import N
from elbowroom.providers.models import Model
from elbowroom.reports import SummaryFailure
from elbowroom.turn import Reply
from elbowroom.util.background import Background
from elbowroom.util.run_mode import RunMode
from elbowroom.util.strings import encodable

logger = logging.getLogger("elbowroom")


@dataclass(frozen=True)
class Failure:
    kind: SummaryFailure
    reason: str


_LOST = Failure("error", "it was begun in the process that this one was forked from")


@dataclass(frozen=True)
class Outcome:
    summaries: tuple[Summary, ...] = ()
    """In the order in which they are to be added."""
    failure: Failure | None = None
    """Why the new messages have none."""
    remarks: tuple[str, ...] = ()
    model: Model | None = None
    calls: int = 0
    replies: tuple[Reply[Any], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.summaries or self.calls or self.failure)

    def then(self, later: "Outcome") -> "Outcome":
        return Outcome(
            self.summaries + later.summaries,
            later.failure,
            self.remarks + later.remarks,
            later.model or self.model,
            self.calls + later.calls,
            self.replies + later.replies,
        )

    def without_text(self) -> "Outcome":
        return replace(self, summaries=(), replies=tuple(replace(reply, message=None) for reply in self.replies))

    def reported(self) -> dict[str, Any]:
        """The fields that a report and an event have in common."""
        kinds = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        return {
            "summary_failure": self.failure and self.failure.kind,
            "summarizer_model": self.model and self.model.id,
            "summarizer_calls": self.calls,
            **{f"summarizer_{kind}": sum(getattr(reply, kind) for reply in self.replies) for kind in kinds},
        }


class Job(Generic[N]):
    """It starts when it is made, or raises `CannotStartError`.

    Once it has ended it holds nothing of the conversation but the summaries.
    """

    def __init__(self, source: Source[N], summarizers: Sequence[Summarizer[N]], seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._late = Failure("timeout", f"the summarizer took more than {seconds:g} s")
        self._model, self._calls = source.model, source.calls
        self._results: list[Outcome | None] = [None] * len(summarizers)
        self._work = Background(partial(self._write_all, summarizers), self._deadline)

    @property
    def has_ended(self) -> bool:
        return self._work.has_ended or time.monotonic() >= self._deadline

    def cancel(self) -> None:
        self._work.cancel()

    def abandon(self) -> None:
        """End it now, and keep only the count of its calls."""
        self._deadline = 0
        self._results = [Outcome() for _ in self._results]
        self._calls[:] = [reply and replace(reply, message=None) for reply in self._calls]
        self.cancel()

    async def wait(self, mode: RunMode, seconds: float = math.inf) -> None:
        await self._work.wait(mode, max(0, min(seconds, self._deadline - time.monotonic())))

    def outcome(self) -> Outcome:
        """What there is so far. A summary that is still being written is too late."""
        missing = _LOST if self._work.is_lost else self._late
        new, *others = (Outcome(failure=missing) if result is None else result for result in self._results)
        outcome = Outcome(model=self._model, calls=len(self._calls), replies=tuple(filter(None, self._calls)))
        for other in others if new.summaries else ():
            remark = other.failure and f"The oldest summaries were not condensed: {other.failure.reason}."
            outcome = outcome.then(replace(other, remarks=(remark,)) if remark else other)
        return outcome.then(new)

    async def _write_all(self, summarizers: Sequence[Summarizer[N]]) -> None:
        """The new messages first, so that whoever condenses the oldest summaries knows what came of them."""
        new = None
        for place, summarizer in enumerate(summarizers):
            task = asyncio.ensure_future(summarizer.write(new))
            try:
                # Not wait_for, which would wait on for a summarizer that ignores being cancelled.
                await asyncio.wait([task], timeout=self._deadline - time.monotonic())
            finally:
                task.cancel()
            if not task.done() or time.monotonic() >= self._deadline:
                return
            outcome = self._results[place] = _outcome(task, summarizer)
            if not outcome.summaries:
                return
            new = outcome.summaries[0]


def _outcome(task: "asyncio.Future[Summary]", summarizer: Summarizer[Any]) -> Outcome:
    if task.cancelled():
        return Outcome(failure=Failure("error", "the summarizer was cancelled"))
    if (error := task.exception()) is None:
        return Outcome((encodable(task.result()),), remarks=tuple(summarizer.remarks))
    logger.debug("The summarizer failed.", exc_info=error)
    if isinstance(error, Unusable):
        return Outcome(failure=Failure(error.kind, str(error)))
    # Only the type, since an error's text may quote the conversation, and this reaches telemetry.
    return Outcome(failure=Failure("error", f"the summarizer raised {type(error).__name__}"))
