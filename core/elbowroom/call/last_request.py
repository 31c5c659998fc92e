"""The last request that was built, for a call in which Elbowroom itself fails.

The whole history may be many windows long, so it is no fallback. That request, with what is new, nearly always fits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

from elbowroom.history.entries import N
from elbowroom.history.reader import Format
from elbowroom.request.measurement import Measurement
from elbowroom.turn import Request


@dataclass(frozen=True, slots=True)
class LastRequest(Generic[N]):
    request: Request[N]
    """Without what other middleware added for that call alone."""
    newest: N
    length: int
    """The number of messages in the history that ended in `newest`."""

    @classmethod
    def of(cls, measurement: Measurement[N], request: Request[N]) -> "LastRequest[N] | None":
        """None where the history itself would do."""
        data = measurement.data
        if data.watch_only_reason or not (measurement.compaction.records or measurement.usage.reminders):
            return None
        own = request.messages[: len(request.messages) - len(data.transient)]
        return cls(replace(request, messages=own), data.messages[-1], len(data.messages)) if data.messages else None

    def continued(self, messages: Sequence[N], format: Format[Any]) -> Request[N] | None:
        """With the messages that have come since. None if these do not go on from it."""
        if name := format.keeps_names and format.name(self.newest):
            places = (place for place in reversed(range(len(messages))) if format.name(messages[place]) == name)
            start = next(places, -1) + 1
        else:
            is_same = format.shapes(messages[self.length - 1 : self.length]) == format.shapes([self.newest])
            start = self.length if is_same else 0
        return replace(self.request, messages=[*self.request.messages, *messages[start:]]) if start else None
