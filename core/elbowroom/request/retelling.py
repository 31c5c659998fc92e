"""Plain text in place of an exchange whose calls are too large to send.

A model imitates its own calls, so one with shortened arguments would have it write damaged content. A call is
therefore shown whole or not at all.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from elbowroom.history import transcript
from elbowroom.history.entries import Entry
from elbowroom.history.reader import Reader
from elbowroom.messages import markup
from elbowroom.messages.parts import Part, ProviderSummary, Text, Thinking, ToolCall, ToolResult, walk

STEP = "elbowroom-step"
"""How the id of such a message opens."""

_PREAMBLE = "Calls that you made in full, and tool output. The user did not write this. Never copy a cut value."


def retold(entries: Sequence[Entry], reader: Reader[Any]) -> Entry:
    """One message of Elbowroom's for these, which have their stubs already."""
    numbers: dict[str, int] = {}
    items = [item for entry in entries for item in _items(entry, numbers)]
    text = markup.tag("step", "\n".join([_PREAMBLE, *items]))
    return reader.spoken(f"{STEP}-{entries[0].id}", "user", text)


def is_plain_text(entry: Entry) -> bool:
    """Whether text can stand for all of it: it has no attachment or server's block, and no call is still running."""
    return all(
        isinstance(part, Text | Thinking | ToolCall) or (isinstance(part, ToolResult) and not part.is_running)
        for part in walk(entry.message.parts)
    )


def _items(entry: Entry, numbers: dict[str, int]) -> Iterator[str]:
    """What was said, and then each call or result apart, so that those of parallel calls cannot run together.

    A call and its result share a number. `numbers` has those given so far, by call id, and new ones are added to it.
    """
    parts = [part for part in entry.message.parts if not isinstance(part, Thinking | ProviderSummary)]
    if said := [part for part in parts if not isinstance(part, ToolCall | ToolResult)]:
        yield _item(entry, said)
    for part in parts:
        if isinstance(part, ToolCall | ToolResult):
            call_id = part.id if isinstance(part, ToolCall) else part.call_id
            yield _item(entry, [part], call=numbers.setdefault(call_id, len(numbers) + 1))


def _item(entry: Entry, parts: Sequence[Part], call: int | None = None) -> str:
    text = markup.requote("\n".join(map(transcript.spell_part, parts)), entry.id)
    return markup.tag("item", text, id=entry.id, by=transcript.speaker(entry.message), call=call)
