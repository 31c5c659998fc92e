"""Picks one conversation where a file or a folder holds several."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

from elbowroom import ElbowroomError

_LISTED = 50


@dataclass(frozen=True)
class Choice:
    """The flags that pick a conversation. None where one was not given, or does not apply."""

    session: str | None = None
    thread: str | None = None
    agent: str | None = None

    def __str__(self) -> str:
        return " ".join(f"--{flag} {shlex.quote(value)}" for flag, value in self._given().items())

    def among(self, found: Collection["Choice"]) -> "Choice":
        """The one that the flags leave. Otherwise the error lists the flags for each."""
        if not found:
            raise ElbowroomError("It holds no conversation yet.")
        wanted = self._given().items()
        left = [self] if self in found else [each for each in found if wanted <= each._given().items()]
        if len(left) == 1:
            return left[0]
        if left:
            raise ElbowroomError(f"It holds {len(left):,} conversations. Pick one with:\n{_listing(left)}")
        if list(found) == [Choice()]:
            raise ElbowroomError(f"It holds one conversation, which has no name. Leave out {self}.")
        raise ElbowroomError(f"Nothing in it matches {self}. It holds:\n{_listing(list(found))}")

    def _given(self) -> dict[str, str]:
        return {flag: value for flag, value in asdict(self).items() if value is not None}


def _listing(choices: Sequence[Choice]) -> str:
    lines = [f"  {choice}" for choice in choices[:_LISTED]]
    if len(choices) > _LISTED:
        lines.append(f"  … and {len(choices) - _LISTED:,} more")
    return "\n".join(lines)
