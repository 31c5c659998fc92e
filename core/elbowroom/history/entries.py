"""A message as every call needs it: named, fingerprinted and counted."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from elbowroom.messages.edits import Edit, is_blank
from elbowroom.messages.formats.access import spelled
from elbowroom.messages.parts import (
    Media,
    Message,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    restarts_prompt,
    walk,
)
from elbowroom.providers.counting.counter import Counter
from elbowroom.providers.counting.media import pdf_in

N = TypeVar("N")
"""A framework's own message type."""

_WRAPPING_BYTES = 60


@dataclass(slots=True, unsafe_hash=True)  # A frozen one takes several times as long to build.
class Entry:
    """A message, with what every call needs to know of it. Once it is in a history, it must not be changed."""

    id: str
    message: Message
    tokens: int
    guessed: int
    """How many of the tokens are only an estimate for a file, a link, thinking or encrypted text."""
    passing_thinking: int
    """How many of them are thinking that the provider drops once a later message `opens_turn`."""
    mark: int
    """A fingerprint of the content."""
    calls: tuple[str, ...]
    results: tuple[str, ...]
    is_prompt: bool
    """Whether the user says something in it."""
    thinks: bool
    has_blank: bool
    restarts: bool
    """Whether it holds a provider's own summary, before which the provider reads nothing."""
    images: int
    documents: int
    pages: int
    """Those of its PDFs. A link has none."""
    size: int
    """About how many bytes it takes on the wire."""
    index: int | None = None
    """Its place among the framework's messages, for this call only. None for a message of Elbowroom's own."""
    chain: int = 0
    """A fingerprint of the history up to and including it."""
    is_pinned: bool = False
    edit: Edit | None = None

    @classmethod
    def of(cls, id: str, message: Message, counter: Counter) -> "Entry":
        contents, files, others, has_blank = [], [], [], False
        for part in walk(message.parts):
            contents.append(content_of(part))
            if isinstance(part, Text):
                has_blank = has_blank or is_blank(part)
            elif isinstance(part, Media):
                files.append(part)
            else:
                others.append(part)
        thinks = any(isinstance(part, Thinking) for part in others) if others else False
        speaks = any(isinstance(part, (Text, Media)) for part in message.parts) if others else bool(contents)
        cost = counter.cost(message)
        return cls(
            id=id,
            message=message,
            tokens=cost.tokens,
            guessed=cost.guessed,
            passing_thinking=counter.passing_thinking(message) if thinks or message.carried else 0,
            mark=fingerprint(message.role, *contents),
            calls=tuple(call.id for call in message.calls) if others else (),
            results=tuple(result.call_id for result in message.results) if others else (),
            is_prompt=speaks and message.role == "user",
            thinks=thinks,
            has_blank=has_blank or not contents,
            restarts=any(map(restarts_prompt, others)),
            images=sum(map(image_count, files)) if files else 0,
            documents=sum(map(document_count, files)) if files else 0,
            pages=sum(map(page_count, files)) if files else 0,
            size=sum(map(wire_size, contents)),
        )

    @property
    def opens_turn(self) -> bool:
        """Whether it ends any tool loop before it. Words that come with tool results do not."""
        return self.message.role == "user" and not self.results


def places_of(entries: Sequence[Entry]) -> dict[str, int]:
    return {entry.id: place for place, entry in enumerate(entries)}


def turn_start(entries: Sequence[Entry]) -> int:
    """The place before which the provider reads no `passing_thinking`."""
    return next((place for place in reversed(range(len(entries))) if entries[place].opens_turn), 0)


def mark_of(message: Message) -> int:
    """The `mark` that the message's entry would have, without the cost of counting it."""
    return fingerprint(message.role, *map(content_of, walk(message.parts)))


def short_id(name: str) -> str:
    """The id by which a message is recalled. A UUID would cost a model three times as many tokens."""
    return f"{fingerprint(name):016x}"[-10:]


def fingerprint(*contents: str | bytes) -> int:
    digest = hashlib.blake2b(digest_size=7)
    for content in contents:
        digest.update(content if isinstance(content, bytes) else content.encode(errors="surrogatepass"))
        digest.update(b"\0")
    return int.from_bytes(digest.digest(), "big")


def image_count(part: Part) -> int:
    return sum(isinstance(inner, Media) and inner.kind == "image" for inner in walk((part,)))


def document_count(part: Part) -> int:
    return sum(isinstance(inner, Media) and inner.kind == "document" for inner in walk((part,)))


def page_count(part: Part) -> int:
    return sum(pdf.pages for inner in walk((part,)) if isinstance(inner, Media) and (pdf := pdf_in(inner)))


def byte_count(part: Part) -> int:
    return sum(wire_size(content_of(inner)) for inner in walk((part,)))


def content_of(part: Part) -> str | bytes:
    """What a part says, leaving out any parts inside it."""
    if isinstance(part, ToolCall):
        return spelled([part.id, part.name, part.arguments])
    if isinstance(part, ToolResult):
        return part.call_id
    return (part.data or part.text or part.name) if isinstance(part, Media) else part.text


def wire_size(content: str | bytes) -> int:
    if isinstance(content, bytes):
        return _WRAPPING_BYTES + len(content) * 4 // 3
    # Some clients escape every character outside ASCII, which takes six bytes.
    escaped = 0 if content.isascii() else len(content) - len(content.encode("ascii", "ignore"))
    return _WRAPPING_BYTES + len(content) + 5 * escaped
