"""Keeps long-running agents inside their context window. The integrations are `elbowroom_strands` and
`elbowroom_langchain`.

What this module exports is the public API. Its submodules are not.
"""

from elbowroom.compaction.prompts import SummaryRequest
from elbowroom.conversation import Conversation
from elbowroom.counting import count_tokens, is_overflow
from elbowroom.errors import ContextTooLargeError, ElbowroomError, SettingsError
from elbowroom.events import (
    CompactionFinished,
    CompactionSkipped,
    CompactionStarted,
    Event,
    ThresholdCrossed,
    UsageUpdated,
)
from elbowroom.reports import CompactionReport, Status
from elbowroom.settings import Settings
from elbowroom.signals.reminders import REMINDER_GUIDANCE
from elbowroom.signals.status_line import Segment, StatusItem, StatusLine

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
    "Segment",
    "Settings",
    "SettingsError",
    "Status",
    "StatusItem",
    "StatusLine",
    "SummaryRequest",
    "ThresholdCrossed",
    "UsageUpdated",
    "count_tokens",
    "is_overflow",
]
