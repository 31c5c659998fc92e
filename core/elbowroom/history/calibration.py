"""Turns estimates into the provider's own tokens, by what the provider has reported.

The last report is the anchor, and only the difference from it is estimated. The same line holds when the request
has grown and when a compaction has shrunk it.
"""

from dataclasses import dataclass

_PRIOR = 300
"""The weight, in tokens, of the belief that the estimator is right."""
_SETTLED = 3_000
_MEMORY = 100_000
"""The rate follows about this many tokens of recent growth."""
_SLOWEST, _FASTEST = 0.5, 2.5
_AGREES = 1.6

FAR = 1.85
"""More reported tokens than this for each estimated one are likelier a sum than a tokenizer."""
FARTHEST = 5
"""No tokenizer is further than this from the estimator, either way."""
PREAMBLE = 1_000
"""What a provider may add to every request, unseen."""


@dataclass(frozen=True, slots=True)
class Calibration:
    reported: int
    estimated: int
    """The estimate of the request that `reported` is for."""
    ratio: float
    """Provider's tokens for each estimated one. It leaves out what the provider adds once to every request."""
    weight: int
    """The estimated tokens that `ratio` rests on."""
    head: int = 0
    """The part of `estimated` that is not messages."""
    is_first: bool = False
    is_unchecked: bool = False
    """Whether the report is plausible, and yet the count could not have told it from a sum."""
    unseen: int = 0
    """The part of `reported` that the model wrote and the messages do not show, such as Gemini's thoughts."""

    def __post_init__(self) -> None:
        if (
            self.reported < 1
            or min(self.estimated, self.weight, self.unseen) < 0
            or not _SLOWEST / 2 <= self.ratio <= _FASTEST * 2
        ):
            raise ValueError(f"{self} cannot have been measured.")

    @classmethod
    def first(cls, reported: int, estimated: int, head: int) -> "Calibration":
        # One report cannot tell a wrong rate from a hidden preamble. The more messages, the likelier it is the rate.
        messages = max(0, estimated - head) ** 2 // max(estimated, 1)
        ratio = reported / max(estimated, 1)
        if not _SLOWEST <= ratio <= _FASTEST:  # A file was misjudged, which says nothing of the rate.
            return cls(reported, estimated, 1.0, 0, head, is_first=True)
        return cls(reported, estimated, ratio, min(messages, _MEMORY), head, is_first=True)

    def after(self, reported: int, estimated: int, head: int = 0, unseen: int = 0) -> "Calibration":
        """Anchored on a later report. `unseen` is the part of its growth that the messages do not show."""
        grown, truly = estimated - self.estimated, reported - self.reported - unseen
        ratio, weight = self.ratio, self.weight
        if grown > 0 and _SLOWEST <= truly / grown <= _FASTEST:
            ratio, weight = (ratio * weight + truly) / (weight + grown), min(weight + grown, _MEMORY)
        # Thoughts leave the prompt with their messages, and on some models when the user next speaks.
        unexplained = max(0, reported - round(self.rate * estimated))
        return Calibration(reported, estimated, ratio, weight, head, unseen=min(self.unseen + unseen, unexplained))

    def tokens(self, estimate: int) -> int:
        if estimate >= self.estimated:
            return self.reported + round(self.rate * (estimate - self.estimated))
        return self.reported - round(self._shrink_rate * (self.estimated - estimate))

    def estimate(self, tokens: int) -> int:
        """The estimate of a request that takes this many tokens."""
        rate = self.rate if tokens >= self.reported else self._shrink_rate
        return self.estimated + int((tokens - self.reported) / rate)

    @property
    def rate(self) -> float:
        """The ratio, drawn towards 1 for as long as it rests on little."""
        prior = _PRIOR * max(0, 1 - self.weight / _SETTLED)
        return (self.ratio * self.weight + prior) / (self.weight + prior)

    @property
    def agrees(self) -> bool:
        """Whether the report is near enough to the estimate to be a fact."""
        return self.reported - self.unseen <= _AGREES * self.estimated + PREAMBLE

    @property
    def is_settled(self) -> bool:
        """Whether the rate rests more on reports than on the estimator."""
        return self.weight > _SETTLED

    @property
    def _shrink_rate(self) -> float:
        """Never so steep that a request with no messages would take much less than its head's estimate."""
        head = min(0.8 * self.head, self.reported * self.head / max(self.estimated, 1))
        messages = max(self.estimated - self.head, 1)
        return min(self.rate + self.unseen / messages, max(self.reported - head, 1) / messages)


UNCALIBRATED = Calibration(reported=1, estimated=1, ratio=1.0, weight=0)


@dataclass(frozen=True, slots=True)
class Outlier:
    """A report that was far from the count. Later ones are held against it."""

    reported: int
    estimated: int
    is_low: bool = False
    reports: int = 1
    """How many in a row have been low."""
