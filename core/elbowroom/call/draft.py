"""A compaction that is planned and measured, but not yet carried out. Nothing here waits or stores."""

import uuid
from dataclasses import dataclass, replace
from typing import Any, Generic

from elbowroom.call.reconcile import after_prefix_change
from elbowroom.compaction.digest.builder import summary_wrapping
from elbowroom.compaction.digest.replay import with_checkpoint
from elbowroom.compaction.goals import Goals
from elbowroom.compaction.plan import Plan, plan
from elbowroom.compaction.summary.job import Failure, Outcome
from elbowroom.history import transcript
from elbowroom.history.entries import N
from elbowroom.reports import CompactionReport, Trigger
from elbowroom.request.measurement import Measurement
from elbowroom.settings import Method
from elbowroom.util import clock

_NONE_AHEAD = Outcome()


@dataclass(frozen=True)
class PlannedCompaction(Generic[N]):
    """A plan, and the conversation as it would be if no more summaries were written."""

    plan: Plan
    before: Measurement[N]
    after: Measurement[N]
    report: CompactionReport
    keep: int | None
    goals: Goals | None
    ahead: Outcome
    """These four are what it was planned from."""

    @property
    def gain(self) -> int:
        report = self.plan.record.report
        # A shorter digest alone is worth having only when the request may not fit otherwise.
        is_needed = report.trigger == "overflow" or (
            report.trigger == "threshold" and self.before.used > self.before.window.room
        )
        is_idle = not (self.plan.leaving or report.stubbed or is_needed)
        return 0 if is_idle else self.before.used - self.after.used

    @property
    def helps(self) -> bool:
        return self.gain > 0 or (self.before.is_too_heavy and not self.after.is_too_heavy)

    def preview(self) -> CompactionReport:
        after, record = self.after, self.plan.record
        summary = self.plan.summary_tokens and self.plan.summary_tokens + summary_wrapping(after.reader)
        # A summary takes its room from the names once the digest is full.
        unused = max(0, record.budget - after.reader.counter.text(after.compaction.digest.text))
        tokens = min(after.scale.tokens(after.estimate + min(summary, unused)), self.before.used)
        return self.described(replace(record.report, preview=True, tokens_after=tokens))

    def described(self, report: CompactionReport) -> CompactionReport:
        stays, goes = (tuple(map(transcript.excerpt, entries)) for entries in (self.plan.kept, self.plan.leaving))
        return replace(report, stays=stays, goes=goes)

    def with_hook_text(self, text: str) -> "PlannedCompaction[N]":
        """A hook cannot make a request fail."""
        planned = draft(self.before, self.report, self.keep, self.goals, self.ahead, text)
        return self if planned.after.cannot_fit else planned

    def concluded(self, outcome: Outcome, waited: float) -> Measurement[N]:
        """The conversation with the summaries in its digest, and the final figures in its record."""
        before, after = self.before, self.after
        if outcome.summaries:
            summarized = after_prefix_change(before.with_compaction(self.plan.compaction_state(*outcome.summaries)))
            if summarized.used <= max(after.used, min(before.used - 1, summarized.window.room)):
                after = summarized
            else:
                outcome = replace(outcome, failure=Failure("too_long", "it would have taken more room than it saved"))
        outcome = self.ahead.then(outcome)
        *earlier, record = after.compaction.records
        report = replace(
            record.report,
            tokens_after=after.used,
            fallback=outcome.failure.reason if outcome.failure else None,
            remarks=tuple(dict.fromkeys((*record.report.remarks, *outcome.remarks))),
            summary_wait=round(waited, 3),
            summarized_ahead=bool(self.ahead.summaries),
            **outcome.reported(),
        )
        compaction = replace(after.compaction, records=(*earlier, replace(record, report=report)))
        if before.data.is_whole:  # An archive keeps earlier digests itself, apart from what each turn writes.
            compaction = with_checkpoint(compaction, before.compaction)
        return after.with_compaction(compaction)


def blank_report(measurement: Measurement[Any], trigger: Trigger, method: Method | None = None) -> CompactionReport:
    return CompactionReport(
        id=uuid.uuid4().hex[:10],
        time=clock.now(),
        trigger=trigger,
        method=method or measurement.settings.compaction_method,
        tokens_before=measurement.used,
        tokens_after=measurement.used,
        messages_before=len(measurement.kept),
        messages_after=len(measurement.kept),
    )


def draft(
    measurement: Measurement[N],
    report: CompactionReport,
    keep: int | None = None,
    goals: Goals | None = None,
    ahead: Outcome = _NONE_AHEAD,
    hook_text: str = "",
) -> PlannedCompaction[N]:
    kept = measurement.settings.preserve_recent if keep is None else keep
    planned = plan(measurement, report, kept, ahead.summaries, hook_text, goals)
    after = after_prefix_change(measurement.with_compaction(planned.compaction_state()))
    return PlannedCompaction(planned, measurement, after, report, keep, goals, ahead)
