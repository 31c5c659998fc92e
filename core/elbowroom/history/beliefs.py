"""What a provider's answers have taught. It may be wrong, or stop being true, so it lapses."""

from dataclasses import dataclass, replace
from typing import TypeVar

from elbowroom.util import clock

_CALLS, _SECONDS = 16, 3_600
"""A new lesson lapses after whichever comes first."""
_GROWTH, _MOST_GROWTH = 4, 256
"""Each confirmation makes it last this many times longer, up to a most."""

L = TypeVar("L", bound="Lesson")


@dataclass(frozen=True)
class Lesson:
    """Where and when something was learnt, and how much longer it holds. Its name is the key that it is kept under."""

    endpoint: int
    """A fingerprint, since a URL may hold a key."""
    time: float
    calls_left: int
    confirmations: int = 0
    """How many later calls have taught it again."""

    def __post_init__(self) -> None:
        if self.confirmations < 0:
            raise ValueError(f"{self} cannot have been learnt.")

    @classmethod
    def new(cls, endpoint: int, confirmations: int = 0) -> "Lesson":
        return Lesson(endpoint, clock.now(), _CALLS * _lifetimes(confirmations), confirmations)

    @property
    def is_in_force(self) -> bool:
        return self.calls_left > 0 and clock.now() < self.time + _SECONDS * _lifetimes(self.confirmations)

    def aged(self: L) -> L:
        """After one more answered call."""
        return replace(self, calls_left=max(0, self.calls_left - 1))

    def lapsed(self: L) -> L:
        return replace(self, calls_left=0)


@dataclass(frozen=True, kw_only=True)
class Belief(Lesson):
    """A lesson about how large a request may be."""

    limit: int
    refused: int
    """A request of this size or more that is answered disproves it."""
    reply: int = 0
    """The tokens for the reply that the provider counted against it."""
    stated: int | None = None
    """The window that the framework's model gave at the time, if it gave one."""

    def __post_init__(self) -> None:
        if min(self.limit, self.confirmations, self.reply) < 0:
            raise ValueError(f"{self} cannot have been learnt.")


def _lifetimes(confirmations: int) -> int:
    return int(min(_GROWTH ** min(confirmations, _MOST_GROWTH), _MOST_GROWTH))
