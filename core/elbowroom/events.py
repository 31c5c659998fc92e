"""What `on_event` receives. No event holds message content."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from elbowroom.reports import CompactionReport, Severity, SkipReason, SummaryFailure, Trigger
from elbowroom.settings import Method

DiscardReason = Literal["changed", "failed"]


@dataclass(frozen=True, kw_only=True)
class Event:
    conversation_id: str | None
    agent_name: str | None
    model: str | None
    used: int
    window: int

    @property
    def utilization(self) -> float:
        return self.used / self.window

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON data, with the name of the class under `type`."""
        data = {"type": type(self).__name__, "utilization": self.utilization}
        for field in fields(self):
            value = getattr(self, field.name)
            data[field.name] = value.to_dict() if isinstance(value, CompactionReport) else value
        return data


@dataclass(frozen=True, kw_only=True)
class UsageUpdated(Event):
    """Usage was measured: before a call, after a compaction or after a reply."""

    severity: Severity | None = None
    """That of the highest warning threshold that usage is at or above."""


@dataclass(frozen=True, kw_only=True)
class ThresholdCrossed(Event):
    threshold: float
    severity: Severity
    message: str
    """The warning, as the log shows it."""


@dataclass(frozen=True, kw_only=True)
class CompactionStarted(Event):
    trigger: Trigger
    method: Method
    messages_leaving: int


@dataclass(frozen=True, kw_only=True)
class CompactionFinished(Event):
    report: CompactionReport

    @property
    def tokens_before(self) -> int:
        return self.report.tokens_before

    @property
    def tokens_after(self) -> int:
        return self.report.tokens_after


@dataclass(frozen=True, kw_only=True)
class CompactionSkipped(Event):
    trigger: Trigger
    reason: SkipReason


@dataclass(frozen=True, kw_only=True)
class ExcerptsRecalled(Event):
    """`auto_recall` has put excerpts after the user's message."""

    ids: tuple[str, ...]
    """Those of the items that they are from, for `read`."""


@dataclass(frozen=True, kw_only=True)
class SummaryDiscarded(Event):
    """A summary that was begun ahead will not be used. Its tokens are in no compaction's report."""

    reason: DiscardReason
    """Its history or model `changed`, or the summarizer `failed`."""
    summary_failure: SummaryFailure | None = None
    summarizer_model: str | None = None
    summarizer_calls: int = 0
    summarizer_input_tokens: int = 0
    summarizer_output_tokens: int = 0
    summarizer_cache_read_tokens: int = 0
    summarizer_cache_write_tokens: int = 0
