"""What a conversation is kept under."""

import re
from dataclasses import dataclass

from elbowroom.history.entries import short_id

_SAFE = re.compile(r"[A-Za-z0-9_-]{1,100}")


@dataclass(frozen=True, slots=True)
class Key:
    conversation_id: str | None = None
    scope: tuple[str, ...] = ()
    """What tells apart the conversations that share an id, such as those of a graph's nodes."""
    is_passing: bool = False
    """Whether the conversation ends with this run, as a subagent's does, so that its state is not worth storing."""
    opening: str = ""
    """Its first message, or the start of that. Conversations with no id share a cache only if they open alike."""

    @property
    def path(self) -> str:
        """The id and the scope, in a form that any store takes, a folder too."""
        return "/".join(map(_segment, (self.conversation_id or "", *self.scope)))


def _segment(text: str) -> str:
    return text if _SAFE.fullmatch(text) else f"x.{short_id(text)}{short_id(text + '.')}"
