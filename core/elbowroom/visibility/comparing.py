"""Compares messages by what they say."""

import struct
from collections.abc import Collection, Iterable, Sequence
from typing import Generic

from elbowroom.history.entries import N, content_of, mark_of
from elbowroom.history.reader import Format, common_length, snapshot
from elbowroom.messages.parts import Message, Thinking, walk

_SHORT_MARK = 2**32 - 1


class Marks(Generic[N]):
    """The fingerprints of a list that mostly grows at its end. Only what has changed is read again."""

    def __init__(self) -> None:
        self._shapes: list[object] = []
        self._marks: list[int] = []

    def of(self, natives: Sequence[N], format: Format[N]) -> list[int]:
        shapes = format.shapes(natives)
        same = common_length(shapes, self._shapes)
        self._shapes[same:] = (snapshot(shape, set()) for shape in shapes[same:])
        self._marks[same:] = (mark_of(format.read(native)) for native in natives[same:])
        return self._marks


def holds(shown: Iterable[Message], message: Message) -> bool:
    """Whether all that a message says is among the `shown` ones. A filter that only adds hides nothing."""
    contents = [content_of(part) for each in shown for part in walk(each.parts)]
    texts = [content for content in contents if isinstance(content, str)]
    # Clients drop thinking by rules of their own, and neither a digest nor a summary quotes it as the user's.
    said = (content_of(part) for part in walk(message.parts) if not isinstance(part, Thinking))
    return all(
        piece in contents or (isinstance(piece, str) and (not piece.strip() or any(piece in text for text in texts)))
        for piece in said
    )


def short(marks: Iterable[int]) -> set[int]:
    """Fingerprints at the length at which they are stored."""
    return {mark & _SHORT_MARK for mark in marks}


def is_among(mark: int, short_marks: Collection[int]) -> bool:
    return mark & _SHORT_MARK in short_marks


def packed(short_marks: Collection[int]) -> str:
    return struct.pack(f">{len(short_marks)}I", *sorted(short_marks)).hex()


def unpacked(text: str) -> set[int]:
    """Empty if the text is damaged, so that nothing counts as seen."""
    try:
        return {mark for (mark,) in struct.iter_unpack(">I", bytes.fromhex(text))}
    except (ValueError, struct.error):
        return set()
