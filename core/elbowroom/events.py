"""What `on_event` receives. No event holds message content."""

from dataclasses import dataclass, fields
from typing import Any

from elbowroom.reports import CompactionReport, Severity, SkipReason, Trigger
from elbowroom.settings import Method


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
