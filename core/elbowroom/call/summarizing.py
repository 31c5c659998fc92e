"""Starts the summaries of a compaction, if they can be had, and accounts for them when they end."""

from collections.abc import Sequence
from dataclasses import replace

from elbowroom.call import costs
from elbowroom.call.engine import Engine
from elbowroom.compaction.summary.job import Failure, Job, Outcome
from elbowroom.compaction.summary.source import Source
from elbowroom.compaction.summary.summarizer import Summarizer
from elbowroom.compaction.summary_tasks import SummaryTask
from elbowroom.history.compaction_state import Record
from elbowroom.history.entries import N
from elbowroom.host import Host
from elbowroom.request.measurement import Measurement
from elbowroom.signals import telemetry
from elbowroom.util import clock
from elbowroom.util.background import CannotStartError
from elbowroom.util.run_mode import SYNC, CallerLoop

_LEAST_TOKENS = 20
_FAILURES_BEFORE_REST = 3
_REST_SECONDS = 300


def start(
    engine: Engine,
    host: Host[N],
    measurement: Measurement[N],
    tasks: Sequence[SummaryTask],
    focus: str | None = None,
    is_manual: bool = False,
) -> Job[N] | Failure:
    """The running job, or why no summarizer is asked."""
    data = measurement.data
    if reason := data.no_summary_reason or (data.sight and data.sight.no_summary_reason(measurement.kept)):
        return Failure("withheld", reason.rstrip("."))
    if (summarizer := engine.summary_function or data.summarizing.model(engine.summary_model)) is None:
        return Failure("no_model", "there is no model to write one")
    if tasks[0].tokens < _LEAST_TOKENS:
        return Failure("no_room", "there is no room for one")
    if not is_manual and _is_resting(measurement.compaction.records):
        return Failure("resting", "the summarizer keeps failing, and is left alone for a few minutes")
    caller = CallerLoop(SYNC if data.summarizing.has_brief_loop else host.mode)
    source = Source(replace(measurement, data=data.detached()), summarizer, caller)
    is_cold = costs.is_cold(measurement)
    summarizers = [
        Summarizer(measurement, task, source, focus, is_cold) for task in tasks if task.tokens >= _LEAST_TOKENS
    ]
    try:
        return data.summarizing.new_context().run(Job, source, summarizers, engine.settings.summary_timeout)
    except CannotStartError:
        return Failure("error", "the process has no thread or file descriptor to spare for one")


def collect(engine: Engine, measurement: Measurement[N], job: Job[N]) -> Outcome:
    """Stop the job, and put its calls on the framework's bill. This is done once for each job."""
    outcome = job.outcome()
    job.cancel()
    if outcome.failure:
        telemetry.summary_failure(measurement, outcome.failure.kind)
    try:
        for reply in outcome.replies:
            measurement.data.summarizing.bill(reply)
    except Exception:
        engine.say_once("A summary's tokens could not be added to the agent's usage.", with_error=True)
    return outcome


def _is_resting(records: Sequence[Record]) -> bool:
    asked = [record.report for record in records if record.report.summarizer_calls][-_FAILURES_BEFORE_REST:]
    failures = sum(report.fallback is not None for report in asked)
    return failures == _FAILURES_BEFORE_REST and clock.now() - asked[-1].time < _REST_SECONDS
