"""The most that each section of the digest takes."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Shares:
    """In tokens. They add up to more than `total`, since few conversations need them all."""

    total: int
    kept: int
    summaries: int
    openings: int
    """For the turns, while each has only its opening."""
    turns: int
    """For the turns, where they can be fuller."""
    effects: int
    """For the calls that may have had an effect."""
    calls: int
    """For all the calls, once those that look like reads or have their results are among them."""
    files: int
    names: int
    hook_text: int

    @classmethod
    def of(cls, free: int) -> "Shares":
        """`free` is what the system prompt and the tools leave of the window."""

        # Beyond a point, a larger window is better spent on the work than on its record.
        def share(percent: int, most: int) -> int:
            return min(free * percent // 100, most)

        return cls(
            total=share(35, 60_000),
            kept=share(10, 25_000),
            summaries=share(25, 2_750 + free // 16),
            openings=share(28, 40_000),
            turns=share(13, 24_000),
            effects=share(8, 16_000),
            calls=share(3, 4_000),
            files=share(4, 4_000),
            names=share(1, 1_000),
            hook_text=share(10, 16_000),
        )
