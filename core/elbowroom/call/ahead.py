"""For `summarize_ahead`: summaries that are written while the conversation goes on, and kept until they are due.

They are kept in the process alone, like any cache. Losing them costs one wait.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic
from weakref import WeakSet

from elbowroom.call import costs, summarizing
from elbowroom.call.draft import blank_report
from elbowroom.call.engine import Engine
from elbowroom.compaction.plan import tasks_ahead
from elbowroom.compaction.summary.job import Failure, Job, Outcome
from elbowroom.events import SummaryDiscarded
from elbowroom.history.entries import N
from elbowroom.host import Host
from elbowroom.request.measurement import Measurement
from elbowroom.signals import telemetry
from elbowroom.util.threads import after_fork

MOST_JOBS = 8
"""In the whole process."""

_MOST_MISSES = 2
"""Where the history is rewritten or the model is switched on every call, each call would pay for a summary."""


class _Jobs:
    """Those of the whole process. One that is past its time limit has ended, even if its summarizer never returns."""

    _started: WeakSet[Job[Any]]

    def __init__(self) -> None:
        self._reset()
        after_fork(self._reset)

    def start_if_room(self, start: Callable[[], Job[Any] | Failure]) -> Job[Any] | Failure | None:
        with self._lock:
            self._started = WeakSet(job for job in self._started if not job.has_ended)
            if len(self._started) >= MOST_JOBS:
                return None
            if isinstance(job := start(), Job):
                self._started.add(job)
            return job

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._started = WeakSet()


_jobs = _Jobs()


@dataclass
class _Pending:
    """What a conversation's cache holds."""

    job: Job[Any] | None = None
    ready: Outcome = field(default_factory=Outcome)
    """What earlier jobs have written."""
    through: str = ""
    basis: object = None
    """What they were all written from."""
    epoch: str = ""
    misses: int = 0
    """Summaries that were discarded since that compaction."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def forget(self) -> None:
        """Stop, and let go of all text. The next call reports the loss."""
        with self.lock:
            self.basis, self.ready = None, self.ready.without_text()
            if self.job:
                self.job.abandon()


class Ahead(Generic[N]):
    """One call's view of the summaries that its conversation has under way."""

    def __init__(self, engine: Engine, host: Host[N]) -> None:
        self._engine, self._host = engine, host
        self._pending: _Pending = host.cache.ahead or _Pending()
        host.cache.ahead = self._pending
        self.ready = Outcome()
        """What was written from the history that `refresh` was last given."""
        self.waited = 0.0

    @property
    def is_writing(self) -> bool:
        return self._pending.job is not None

    async def refresh(self, measurement: Measurement[N]) -> Measurement[N]:
        """Take in a job that has ended, and discard what cannot be used.

        A job whose history has changed is left to end. It is paid for anyway, and only its end tells how much.
        """
        pending, epoch = self._pending, measurement.compaction.epoch
        with pending.lock:
            is_valid = self._take_in(measurement)
            lost = None if pending.job or (is_valid and not pending.ready.failure) else pending.ready
            if lost:
                pending.ready, self.ready, pending.misses = Outcome(), Outcome(), pending.misses + 1
            if pending.epoch != epoch:
                pending.epoch, pending.misses = epoch, 0
        if not lost:
            return measurement
        telemetry.summary_ahead(measurement, "unused")
        reason = "failed" if is_valid else "changed"
        await self._engine.emit(self._host, measurement, SummaryDiscarded, reason=reason, **lost.reported())
        usage = measurement.usage
        return measurement.with_usage(replace(usage, summaries_unused=usage.summaries_unused + 1))

    async def finish(self, measurement: Measurement[N]) -> Outcome:
        """What is ready, after waiting for a job that is of use. It goes on if the call is cancelled."""
        pending, began = self._pending, time.monotonic()
        if (job := pending.job) and pending.basis == _basis(measurement, pending.through):
            await job.wait(self._host.mode)
            self.waited = time.monotonic() - began
            with pending.lock:
                self._take_in(measurement)
        return self.ready

    async def start(self, measurement: Measurement[N]) -> bool:
        """Begin on all that has been sent and not yet summarized. False if no job runs afterwards."""
        engine, host, pending = self._engine, self._host, self._pending
        if pending.job or pending.misses >= _MOST_MISSES:
            return self.is_writing
        report = blank_report(measurement, "threshold")
        tasks = await host.mode.work(tasks_ahead, measurement, report, costs.goals(measurement), self.ready.summaries)
        if not tasks:
            return False
        with pending.lock:
            if pending.job or pending.ready != self.ready:
                return self.is_writing
            job = _jobs.start_if_room(partial(summarizing.start, engine, host, measurement, tasks))
            if isinstance(job, Failure):
                pending.misses += 1
            if not isinstance(job, Job):
                return False
            pending.job, pending.through = job, tasks[0].entries[-1].id
            pending.basis = _basis(measurement, pending.through)
        if not self.ready:
            telemetry.summary_ahead(measurement, "started")
        return True

    def mark_used(self, measurement: Measurement[N]) -> None:
        """A compaction's report has taken over what was ready."""
        with self._pending.lock:
            self._pending.ready = Outcome()
        telemetry.summary_ahead(measurement, "used" if self.ready.summaries else "unused")

    def _take_in(self, measurement: Measurement[N]) -> bool:
        """Whether what is pending was written from this history."""
        pending = self._pending
        if (job := pending.job) and job.has_ended:
            outcome = summarizing.collect(self._engine, measurement, job)
            pending.job, pending.ready = None, pending.ready.then(outcome)
        is_valid = pending.basis == _basis(measurement, pending.through)
        self.ready = pending.ready if is_valid else Outcome()
        return is_valid


def _basis(measurement: Measurement[Any], through: str) -> object:
    """All that a summary up to this message depends on."""
    place, data, compaction = measurement.places.get(through), measurement.data, measurement.compaction
    history = None if place is None else measurement.entries[place].chain
    return (
        history,
        compaction.epoch,
        hash(compaction.digest.text),
        data.model.id,
        data.model.endpoint,
        data.conversation_id,
    )
