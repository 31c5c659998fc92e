"""Messages as plain text, for searching, reading, summarizing and exporting."""

from collections.abc import Iterator, Mapping
from typing import Literal

from elbowroom.history.entries import Entry
from elbowroom.messages.parts import (
    Media,
    Message,
    Part,
    ProviderSummary,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    to_json,
)
from elbowroom.reports import Excerpt
from elbowroom.util.strings import encodable

Speaker = Literal["system", "user", "assistant", "tool"]

_EXCERPT = 100


def speaker(message: Message) -> Speaker:
    return "tool" if message.results else message.role


def spell(message: Message) -> str:
    text = "\n".join(filter(None, map(spell_part, message.parts)))
    return encodable(f"{name}: {text}" if (name := author(message)) else text)


def author(message: Message) -> str:
    """Who wrote it, where its role does not tell: one of several people or agents, or a framework."""
    if message.results:  # Its name is the tool's.
        return ""
    return f"[added by {message.source}]" if message.source else message.name


def spell_part(part: Part) -> str:
    match part:
        case Text():
            return part.text
        case ToolCall():
            return "\n".join([f"[call to {part.name}]", *_arguments(part.arguments)])
        case ToolResult():
            lines = [spell_part(inner) for inner in part.parts]
            return "\n".join(["[error]", *lines] if part.is_error else lines)
        case Media():
            return f"[{' '.join(filter(None, (part.kind, part.format, part.name)))}] {part.text}".rstrip()
        case Thinking():
            return part.text and f"[thinking] {part.text}"
        case ProviderSummary():
            return f"[summary] {part.text}"
    return f"[{part.kind}] {part.text}".rstrip()


def excerpt(entry: Entry) -> Excerpt:
    opening = " ".join(spell(entry.message)[: 2 * _EXCERPT].split())
    text = opening if len(opening) <= _EXCERPT else f"{opening[: _EXCERPT - 1]}…"
    return Excerpt(entry.id, speaker(entry.message), entry.tokens, text)


def _arguments(arguments: object) -> Iterator[str]:
    # Strings as they are, since JSON's escapes would hide code from a search and cost a reader tokens.
    for name, value in arguments.items() if isinstance(arguments, Mapping) else [("input", arguments)]:
        yield f"{name}: {value if isinstance(value, str) else to_json(value)}"
