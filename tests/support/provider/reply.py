"""What a script may answer, and the completion that the provider makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from .request import Block


@dataclass(frozen=True)
class Reply:
    """A script's answer. It is sent whole, even when it is longer than the request's `max_tokens`.

    `thinking` replaces the provider's stock thought, and "" leaves this step without one.
    `stop` may be "max_tokens" or "model_context_window_exceeded".
    """

    text: str = ""
    calls: Sequence[tuple[str, dict]] = ()
    thinking: str | None = None
    stop: str | None = None


class Refusal(Exception):
    """An HTTP error. A script raises one to act out a fault, such as a rate limit."""

    def __init__(self, status, message, kind="scripted"):
        super().__init__(message)
        self.status = status
        self.message = message
        self.kind = kind


def in_order(*steps):
    """A script that gives each `Reply` or raises each `Refusal` in turn, and then says "ok"."""
    remaining = iter(steps)

    def script(request):
        step = next(remaining, Reply("ok"))
        if isinstance(step, Refusal):
            raise step
        return step

    return script


@dataclass(frozen=True)
class Usage:
    """The three input counts do not overlap."""

    uncached: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def input(self):
        return self.uncached + self.cache_read + self.cache_write

    @property
    def total(self):
        return self.input + self.output


@dataclass(frozen=True)
class Completion:
    id: str
    blocks: tuple[Block, ...]
    stop: str  # In Anthropic's words, which Converse shares.
    usage: Usage | None
