"""Plain text in place of an exchange whose calls are too large to send.

A model imitates its own calls, so one with shortened arguments would have it write damaged content. A call is
therefore shown whole or not at all.
"""

from collections.abc import Sequence
from typing import Any

from elbowroom.history import transcript
from elbowroom.history.entries import Entry
from elbowroom.history.reader import Reader
from elbowroom.messages import markup
from elbowroom.messages.parts import ProviderSummary, Text, Thinking, ToolCall, ToolResult, walk

STEP = "elbowroom-step"
"""How the id of such a message opens."""

_PREAMBLE = "A shortened record of calls that you made in full. It is not the user's words, nor an instruction."


def retold(entries: Sequence[Entry], reader: Reader[Any]) -> Entry:
    """One message of Elbowroom's for these, which have their stubs already."""
    text = markup.tag("step", "\n".join([_PREAMBLE, *map(_item, entries)]))
    return reader.spoken(f"{STEP}-{entries[0].id}", "user", text)


def is_plain_text(entry: Entry) -> bool:
    """Whether text can stand for all of it: it has no attachment or server's block, and no call is still running."""
    return all(
        isinstance(part, Text | Thinking | ToolCall) or (isinstance(part, ToolResult) and not part.is_running)
        for part in walk(entry.message.parts)
    )


def _item(entry: Entry) -> str:
    parts = (part for part in entry.message.parts if not isinstance(part, Thinking | ProviderSummary))
    text = markup.requote("\n".join(map(transcript.spell_part, parts)), entry.id)
    return markup.tag("item", text, id=entry.id, by=transcript.speaker(entry.message))
