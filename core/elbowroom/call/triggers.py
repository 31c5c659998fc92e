"""Whether a compaction is due, how much it presses, and whether to begin its summary. Nothing here changes anything."""

from dataclasses import dataclass
from typing import Any

from elbowroom.call import compact_requests, costs
from elbowroom.call.draft import PlannedCompaction
from elbowroom.reports import Trigger
from elbowroom.request.measurement import Measurement

_LEAST_GAIN = 0.3
"""What a compaction must free to be worth losing the cache, as a share of the way from the threshold to the target."""
_LEAST_EARLY_GAIN = 0.25
"""The same for one that is not needed for room, as a share of the request."""
_EARLIEST_START, _LATEST_START = 0.75, 0.9
"""Where a summary is begun ahead, as shares of the size at which its compaction is due. An early one may go unused."""
_HEADROOM = 10_000
"""The tokens that a few tool results may add while it is written, whatever the size of the window."""


@dataclass(frozen=True, slots=True)
class Due:
    trigger: Trigger
    is_urgent: bool = False
    """Whether any gain is worth having, and there is no time to give the model notice."""
    can_wait: bool = True
    """Whether calls can go on while a summary is being written."""
    focus: str | None = None


def due(measurement: Measurement[Any], needs_room: bool = False) -> Due | None:
    """`needs_room` says that something is waiting to be added to the request, and does not fit."""
    settings, window, request = measurement.settings, measurement.window, compact_requests.pending(measurement)
    if measurement.is_over or request:
        trigger: Trigger = "overflow" if measurement.is_over else "model"
        return Due(trigger, is_urgent=True, can_wait=False, focus=request.focus if request else None)
    if not settings.auto_compact:
        return None
    if measurement.may_be_over or needs_room:
        # To spare a wait, the doubt in the count may eat into the reply's room, but no further.
        fits = measurement.used <= min(window.room, window.limit - measurement.margin)
        return Due("threshold", is_urgent=True, can_wait=fits)
    if measurement.utilization >= settings.auto_compact_threshold and not window.is_on_trial:
        return Due("threshold")
    return Due("cost") if costs.is_due(measurement) else None


def is_worthwhile(planned: PlannedCompaction[Any], due: Due) -> bool:
    before, settings = planned.before, planned.before.settings
    if due.trigger == "cost":
        least = _LEAST_EARLY_GAIN * before.used
    else:
        least = _LEAST_GAIN * (settings.auto_compact_threshold - settings.target) * before.window.size
    return planned.helps and (due.is_urgent or planned.gain >= least)


def is_near(measurement: Measurement[Any]) -> bool:
    """Whether to begin a summary. For an early compaction that is at once, so that it is there when the cache cools."""
    settings, window = measurement.settings, measurement.window
    if not settings.summarize_ahead or settings.compaction_method == "rolling" or costs.is_cold(measurement):
        return False
    if costs.is_eligible(measurement):
        return True
    full = min(settings.auto_compact_threshold * window.size, window.room)
    start = max(min(_LATEST_START * full, window.room - _HEADROOM), _EARLIEST_START * full)
    return measurement.used >= start and not window.is_on_trial
