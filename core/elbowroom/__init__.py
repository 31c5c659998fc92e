"""Keeps long-running agents inside their context window. The integrations are `elbowroom_strands` and
`elbowroom_langchain`.

What this module exports is the public API. Its submodules are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from elbowroom.compaction.summary.prompts import SummaryRequest
from elbowroom.errors import ContextTooLargeError, ElbowroomError, SettingsError
from elbowroom.events import (
    CompactionFinished,
    CompactionSkipped,
    CompactionStarted,
    Event,
    ExcerptsRecalled,
    SummaryDiscarded,
    ThresholdCrossed,
    UsageUpdated,
)
from elbowroom.providers.counting.requests import count_tokens
from elbowroom.providers.refusals import is_overflow
from elbowroom.reports import CompactionReport, Excerpt, Hit, Status
from elbowroom.settings import Reminders, Settings
from elbowroom.signals.status_line import Segment, StatusItem, StatusLine

if TYPE_CHECKING:
    from elbowroom.conversation.handle import Conversation
    from elbowroom.signals.reminders import REMINDER_GUIDANCE

# These bring in the whole engine, which a program that only counts tokens has no use for.
_ON_DEMAND = {"Conversation": "elbowroom.conversation.handle", "REMINDER_GUIDANCE": "elbowroom.signals.reminders"}

__all__ = [
    "REMINDER_GUIDANCE",
    "CompactionFinished",
    "CompactionReport",
    "CompactionSkipped",
    "CompactionStarted",
    "ContextTooLargeError",
    "Conversation",
    "ElbowroomError",
    "Event",
    "Excerpt",
    "ExcerptsRecalled",
    "Hit",
    "Reminders",
    "Segment",
    "Settings",
    "SettingsError",
    "Status",
    "StatusItem",
    "StatusLine",
    "SummaryDiscarded",
    "SummaryRequest",
    "ThresholdCrossed",
    "UsageUpdated",
    "count_tokens",
    "is_overflow",
]


if not TYPE_CHECKING:  # Or type checkers would accept any name.

    def __getattr__(name: str) -> object:
        if name not in _ON_DEMAND:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_ON_DEMAND[name]), name)
