"""A light, read-only form of a message, the same for every framework and provider.

The core counts, plans and quotes from this form. It is lossy on purpose, so nothing is ever rebuilt from it:
a message that is not changed goes to the model as it came.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

Role = Literal["system", "user", "assistant"]


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Thinking:
    text: str
    """Empty where the provider redacted or encrypted it."""
    hidden_size: int = 0
    """The length of the redacted or encrypted form, in base64 characters."""


@dataclass(frozen=True, slots=True)
class Media:
    kind: Literal["image", "document", "audio", "video"]
    data: bytes | str | None = None
    """Raw bytes or base64. None where the message holds only a URL or a file id."""
    format: str = ""
    """An extension or the subtype of a media type, such as png or pdf."""
    name: str = ""
    """A file name, URL or file id."""
    detail: str = ""
    text: str = ""
    """The content of a plain-text document, where it can be had without decoding base64."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: object
    kind: str = field(default="", compare=False)
    """The block's own type, such as `computer_call`."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    parts: tuple["Part", ...]
    is_error: bool = False
    kind: str = field(default="", compare=False)
    """The block's own type, such as `computer_call_output`."""
    is_running: bool = False
    """More results will follow for the same call."""
    answer: str = ""
    """The user's own words in it, where the framework stopped the call to ask them."""


@dataclass(frozen=True, slots=True)
class ProviderSummary:
    """A provider's own compaction block. The provider reads nothing that comes before it."""

    text: str
    hidden_size: int = 0


INHERITED = "digest"
"""The kind of an `Other` that holds a digest which came with the history, without its state or its originals."""


@dataclass(frozen=True, slots=True)
class Other:
    """A block that Elbowroom does not know, such as a server tool's result."""

    kind: str
    text: str = ""
    """What can be read in it, without base64 or signatures."""
    ref: str = ""
    """The id that ties it to other blocks."""
    hidden_size: int = 0
    """The length of the encrypted text in it that the model reads, in base64 characters."""
    media: tuple[Media, ...] = ()
    """The files in it. They count, but no edit can take them out."""


Part = Text | Thinking | Media | ToolCall | ToolResult | ProviderSummary | Other


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    """Tool results have the user's role, whatever the framework calls them."""
    parts: tuple[Part, ...]
    name: str = ""
    """Who spoke, in a group chat."""
    source: str = ""
    """What wrote it, where the framework marks it as no person's. Neither this nor `name` is part of its id."""
    cache_point: str = ""
    """As JSON, the first cache point that the user placed in it."""
    carried: tuple[Part, ...] = ()
    """What is sent back with it outside its content. That is counted, but never edited or made part of its id."""

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def results(self) -> list[ToolResult]:
        return [part for part in self.parts if isinstance(part, ToolResult)]

    @property
    def said(self) -> str:
        """What the speaker wrote, as opposed to what tools returned."""
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: Mapping[str, object]
    builtin: bool = False
    """The provider supplies the definition, as for web search."""
    deferred: bool = False
    """The definition stays out of the prompt until a tool search finds it."""


def restarts_prompt(part: Part) -> bool:
    """Whether the provider reads nothing before this part. A compaction that failed leaves an empty block."""
    return isinstance(part, ProviderSummary) and bool(part.text or part.hidden_size)


def walk(parts: tuple[Part, ...]) -> Iterator[Part]:
    """Every part, those inside tool results too."""
    waiting = list(reversed(parts))
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, ToolResult):
            waiting.extend(reversed(part.parts))


def to_json(value: object) -> str:
    """JSON as a model reads it: other scripts unescaped, and no failure on a value that JSON lacks."""
    return json.dumps(value, ensure_ascii=False, default=_describe)


def _describe(value: object) -> str:
    return f"[{len(value)} bytes]" if isinstance(value, bytes | bytearray) else str(value)
