"""Changes to one message in one request: stubs for what is bulky, and removal of what a provider would refuse.

An edit is a description. It is applied to the request's copy on every call, so the stored message stays whole.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from elbowroom.messages import markup
from elbowroom.messages.parts import Media, Other, Part, ProviderSummary, Text, Thinking, ToolCall, ToolResult, to_json

TEXT = "text"
MEDIA = "media"
CALL = "call:"
"""Opens the name of a call's piece."""
TEXT_OF = "text:"
"""Ahead of the name of a result's piece, it names the result's text alone, without its attachments."""
BARE = -1.0
"""The share that keeps not even a preview."""
PLACEHOLDER = Text("(empty)")
SCREENSHOT_RESULT = "computer_call_output"
"""The kind of a result that the Responses API takes only as an image."""
BLANK_SCREEN = Media(
    "image",
    "iVBORw0KGgoAAAANSUhEUgAAACAAAAAgCAAAAABWESUoAAAAGElEQVR42mNsYMAPmBhGFYwqGFUwQhUAAJe+AMD8WknZAAAAAElFTkSuQmCC",
    "png",
)
"""A small grey square, which is the stub of such a result."""

_FILE = "file:"
_PREVIEW = 240
"""Characters that a stub keeps, so that the model can tell what it stands for."""


@dataclass(frozen=True, slots=True)
class Edit:
    id: str
    """The message's recall id."""
    shares: tuple[tuple[str, float], ...] = ()
    """How much to keep of each piece, by `piece_of`. Other pieces stay whole."""
    orphans: frozenset[str] = frozenset()
    """Results to drop, by call id."""
    drops_thinking: bool = False
    drops_blanks: bool = False
    drops_summary: bool = False
    keeps_only_summary: bool = False
    """These two part a provider's own summary from the rest of its message."""
    postscript: tuple[str, str] | None = None
    """A call's id, and text to add at the end of its result."""
    within: str | None = None
    """For the parts of a tool result, its kind."""

    def apply(self, parts: Sequence[Part]) -> list[Part | None]:
        """For each part: itself if it is unchanged, its replacement, or None if it goes."""
        shares = dict(self.shares)
        edited = [self._part(part, shares) for part in parts]
        media = [position for position, part in enumerate(edited) if isinstance(part, Media)]
        gone = media[: len(media) - int(max(shares.get(MEDIA, 1), 0) * len(media))]
        if self.within == SCREENSHOT_RESULT:
            return [BLANK_SCREEN if position in gone else part for position, part in enumerate(edited)]
        _merge(edited, gone, markup.gap(f"{len(gone)} of {len(media)} attachments", self.id))
        if shares.get(TEXT, 1) < 1:
            # As one text, or a result made of a thousand short blocks would never shrink.
            texts = {position: text for position, part in enumerate(parts) if (text := self._readable(part))}
            whole = "\n".join(texts.values())
            if (short := self._text(whole, shares[TEXT])) is not whole:
                _merge(edited, list(texts), short)
        return edited

    def parts(self, parts: Sequence[Part]) -> tuple[Part, ...]:
        kept = tuple(part for part in self.apply(parts) if part is not None)
        ending = self.ending(parts)
        return (*kept, Text(ending)) if ending else kept or (PLACEHOLDER,)

    def ending(self, parts: Sequence[Part]) -> str:
        """The text that goes after these parts, if any does."""
        is_innermost = self.within is not None and not any(isinstance(part, ToolResult) for part in parts)
        return self.postscript[1] if self.postscript and is_innermost and self.within != SCREENSHOT_RESULT else ""

    def inside(self, result: ToolResult) -> "Edit":
        """The edit for what a tool result holds."""
        if self.within is not None:  # LangChain wraps some providers' own results in its message.
            return replace(self, within=result.kind)
        given = dict(self.shares)
        share = given.get(piece_of(result), 1)
        files = (item for item in self.shares if item[0].startswith(_FILE))
        postscript = self.postscript if self.postscript and self.postscript[0] == result.call_id else None
        shares = ((TEXT, min(share, given.get(TEXT_OF + piece_of(result), 1))), (MEDIA, share), *files)
        return Edit(self.id, shares, drops_blanks=self.drops_blanks, postscript=postscript, within=result.kind)

    def _part(self, part: Part, shares: Mapping[str, float]) -> Part | None:
        share = shares.get(piece_of(part), 1)
        match part:
            case ProviderSummary():
                return None if self.drops_summary else part
            case _ if self.keeps_only_summary:
                return None
            case Text() if self.drops_blanks and is_blank(part):
                return None
            case Thinking() if self.drops_thinking:
                return None
            case Media() if any(key.startswith(_FILE) for key in shares) and attachment_key(part) in shares:
                gap = Text(markup.gap(f"1 {part.kind}", self.id))
                return BLANK_SCREEN if self.within == SCREENSHOT_RESULT else gap
            case ToolCall() if share < 1 and part.kind != "computer_call":  # Its action has a schema of its own.
                arguments = self._arguments(part.arguments, share)
                return part if arguments == part.arguments else replace(part, arguments=arguments)
            case ToolResult() if part.call_id in self.orphans:
                return None
            case ToolResult() if part.parts or self.inside(part).postscript:
                inner = self.inside(part).parts(part.parts)
                return part if inner == part.parts else replace(part, parts=inner)
        return part

    def _readable(self, part: Part) -> str:
        return part.text if isinstance(part, Text) or (isinstance(part, Other) and self.within is not None) else ""

    def _text(self, text: str, share: float) -> str:
        return markup.shorten(text, 0 if share == BARE else max(_PREVIEW, int(share * len(text))), self.id)

    def _arguments(self, arguments: object, share: float) -> object:
        """For a call that is quoted as text, or one that release 0.2.0 or earlier stored as a stub.

        Short values, such as a path, stay as they are, so that it still says what was done.
        """
        if isinstance(arguments, str):
            return self._text(arguments, share)
        fields = arguments if isinstance(arguments, Mapping) else {"input": arguments}
        short = {}
        for name, value in fields.items():
            text = value if isinstance(value, str) else to_json(value)
            cut = self._text(text, share)
            short[name] = value if cut is text else cut
        return short


def piece_of(part: Part) -> str:
    """The name under which a part is stubbed."""
    match part:
        case ToolCall():
            return CALL + part.id
        case ToolResult():
            return f"result:{part.call_id}"
        case Media():
            return MEDIA
    return TEXT


def attachment_key(media: Media) -> str:
    """The name under which one attachment is left out, wherever it is in a message, while the others stay."""
    content = media.data or media.text or media.name
    return f"{_FILE}{zlib.crc32(content if isinstance(content, bytes) else content.encode(errors='replace')):08x}"


def is_blank(part: Part) -> bool:
    return isinstance(part, Text) and (not part.text or part.text.isspace())


def _merge(parts: list[Part | None], positions: Sequence[int], text: str) -> None:
    """Put one text in place of several parts."""
    for position in positions:
        parts[position] = Text(text) if position == positions[0] else None
