"""The sizes that a compaction aims at, converted once from the provider's tokens to the estimator's."""

from dataclasses import dataclass, replace
from typing import Any

from elbowroom import tools
from elbowroom.request.measurement import Measurement

_BYTES_A_TOKEN = 5
_ROOM_IF_CALIBRATED, _ROOM_IF_NOT, _OF_TARGET = 0.96, 0.92, 0.97
"""The count after a compaction is a fresh estimate, so each goal is met with a little to spare."""
_LEAST_DEPTH = 0.7
"""Of `compact_to`. A long system prompt must not take the messages' room, so they get this much beside it, or else
their usual share of what it leaves."""
_DOUBT_IF_SETTLED, _DOUBT_IF_NOT = 1.12, 1.25
"""How much larger than its estimate new text may be, by whether the provider has reported on much text yet."""


@dataclass(frozen=True, slots=True)
class Goals:
    window: int
    head: int
    """What the system prompt and the tools take of it."""
    room: int
    """The most that the messages may take. So the system prompt and tools are not in this, `trigger` or `target`."""
    trigger: int
    target: int
    depth: float
    """`compact_to` of the window."""
    doubt: float
    """Text that the provider has never counted may be this much larger than it seems."""

    def less(self, tokens: int) -> "Goals":
        """With so many tokens set aside."""
        return replace(self, room=self.room - tokens, trigger=self.trigger - tokens, target=self.target - tokens)

    @classmethod
    def of(cls, measurement: Measurement[Any]) -> "Goals":
        window, settings, scale = measurement.window, measurement.settings, measurement.scale
        # The first compaction may bring the recall tool with it.
        head = measurement.head_with(tools.possible(settings) if measurement.data.can_add_tools else ()).tokens

        # A new file that seems to fill the window may hold next to nothing, and must not push all else out.
        files = 0 if measurement.was_refused else sum(entry.guessed for entry in measurement.unanswered)
        files_allowed = files if files > window.room // 2 else 0
        head -= files_allowed

        def estimate(tokens: float) -> int:
            return scale.estimate(int(tokens)) - head

        size = max(1, estimate(window.size) - estimate(0))
        room = estimate(window.room * (_ROOM_IF_CALIBRATED if measurement.calibration else _ROOM_IF_NOT))
        if (most_bytes := window.caps.get("bytes")) is not None:
            room = min(room, most_bytes // _BYTES_A_TOKEN - head)
        # Where the reply's room brings compaction on early, it goes deeper in proportion.
        share = settings.target / settings.auto_compact_threshold
        trigger = min(room, estimate(window.size * settings.auto_compact_threshold))
        target = int(_OF_TARGET * min(estimate(settings.target * window.size) + head, share * (room + head))) - head
        return cls(
            window=size,
            head=min(max(0, size - estimate(window.size) + files_allowed), size * 3 // 4),
            room=room,
            trigger=trigger,
            target=max(target, int(min(_LEAST_DEPTH * settings.target * size, _OF_TARGET * share * trigger))),
            depth=settings.target * size,
            doubt=(_DOUBT_IF_SETTLED if scale.is_settled else _DOUBT_IF_NOT) / min(scale.rate, 1),
        )
