"""A conversation as it was found on disk, whatever held it."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from elbowroom import ElbowroomError
from elbowroom.integration import Format, Model, State, Tool, reply_from

_MOST_TOKENS = 10**8
"""A saved figure beyond this is damaged."""


@dataclass(frozen=True, slots=True)
class Report:
    """The model and the usage that were saved with a reply."""

    place: int
    """The reply's index, which is also how many messages its request held."""
    tokens: int
    """The size of that request. Zero if only the model is known."""
    model: str | None


@dataclass(frozen=True)
class Saved:
    messages: Sequence[Any]
    """Without the system prompt and the digest in force."""
    adapter: Format[Any]
    model: Model = field(default_factory=Model)
    system: str = ""
    tools: tuple[Tool, ...] = ()
    reports: Sequence[Report] = ()
    """What the provider said of the requests that led to the replies, oldest first."""
    state: State = field(default_factory=State)
    originals: Sequence[Any] | None = None
    """The whole conversation, where `messages` is only the window."""
    has_digest: bool = False
    is_whole: bool = True
    """If not, the stored digest is taken as it is, and never built again from the messages."""
    conversation_id: str | None = None
    unsaved_tokens: int = 0
    """What each request held and the file does not, such as the tools."""

    def despite(self, error: ElbowroomError) -> "Saved":
        """Where the state cannot be used, the messages are still worth measuring."""
        logging.getLogger("elbowroom").warning("%s Only the messages are read.", error)
        return self


def reports_in(messages: Iterable[Mapping[str, Any]]) -> list[Report]:
    reports = []
    for place, message in enumerate(messages):
        if message.get("role") == "assistant":
            reply = reply_from(message, message)
            tokens = reply.input_tokens if 0 < reply.input_tokens < _MOST_TOKENS else 0
            if tokens or reply.model:
                reports.append(Report(place, tokens, reply.model or None))
    return reports
