"""The stored record of where a session's archived messages are, and how its parts add up to the conversation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from strands.types.content import Message

from elbowroom import ElbowroomError
from elbowroom.integration import DIGEST, CompactionState, Record, decode, digest_id

Document = dict[str, Any]

Segment = Document
"""`messages`, the ones that left, and `order`, the ids of the whole window that they left.

`shown` has the model's version of any from which the user's middleware kept something.
"""

Page = Document
"""`records`, some of the older compactions as the text of a state, and `first`, the place of the first of them."""

_RELEASED_KEYS = {"segments", "start", "offset", "head", "unlogged", "flagged"}


@dataclass(frozen=True)
class ArchiveIndex:
    """What the session stores about its archive."""

    segments: list[Segment | str] = field(default_factory=list)
    """Each segment, or its key in the session's storage."""
    start: int = 0
    """Where in the log this conversation begins."""
    offset: int = 0
    """Where in the log a resume starts to read."""
    head: list[Message] = field(default_factory=list)
    """The window's opening messages, such as the digest, which a resume puts ahead of those from the log."""
    unlogged: list[str] = field(default_factory=list)
    """The ids of the messages in `head` that the log lacks."""
    flagged: list[str] = field(default_factory=list)
    """Messages with Strands' pin flag, which the log loses if it was set after they were added."""
    edited: list[Message] = field(default_factory=list)
    """Messages of the window that the log gives back in another form."""
    amendments: list[Segment | str] = field(default_factory=list)
    """Copies that are read in place of the log's, where a redaction could not change it or did not finish."""
    pages: list[str] = field(default_factory=list)
    """The keys of the filed records."""
    home: list[str] = field(default_factory=list)
    """The ids of the session and the agent that the keys and offsets belong to."""

    def emptied(self) -> "ArchiveIndex":
        return ArchiveIndex(start=self.offset, offset=self.offset, home=self.home)

    @property
    def is_sound(self) -> bool:
        return (
            all(isinstance(number, int) for number in (self.start, self.offset))
            and 0 <= self.start <= self.offset
            and all(_is_list(each, _is_part) for each in (self.segments, self.amendments))
            and all(_is_list(messages, _is_message) for messages in (self.head, self.edited))
            and all(_is_list(ids, _is_id) for ids in (self.unlogged, self.flagged, self.pages, self.home))
            and len(self.home) in (0, 2)
        )


def read_index(stored: Any, where: str) -> ArchiveIndex:
    if (
        isinstance(stored, dict)
        and _RELEASED_KEYS <= stored.keys() <= vars(ArchiveIndex()).keys()
        and (index := ArchiveIndex(**stored)).is_sound
    ):
        return index
    raise ElbowroomError(f"The record of archived messages in {where} is damaged. Restore the session from a backup.")


def name(message: Message) -> str:
    return message.get("tracking_id", "")


def is_digest(message: Message) -> bool:
    return name(message).startswith(DIGEST)


def digest_message(state: CompactionState) -> list[Message]:
    """A list of the message that holds the digest, or an empty list before the first compaction."""
    text, id = state.digest.text, digest_id(state.epoch)
    return [{"role": "user", "content": [{"text": text}], "tracking_id": id}] if text else []


def with_copies(messages: Iterable[Message], copies: Iterable[Message]) -> list[Message]:
    """The messages, each replaced by the copy that has its name, if there is one."""
    named = {name(copy): copy for copy in copies}
    return [named.get(name(message), message) for message in messages]


def conversation(logged: Sequence[Message], segments: Sequence[Segment], live: Sequence[Message]) -> list[Message]:
    """Every message once, in order. A later copy wins: it may have been redacted."""
    copies = [*logged, *(message for segment in segments for message in segment["messages"]), *live]
    latest = {name(message): message for message in copies}
    order = _weave([map(name, logged), *(segment["order"] for segment in segments), map(name, live)])
    return [latest[id] for id in order if id in latest]


def page_of(records: Sequence[Record], first: int) -> Page:
    return {"first": first, "records": CompactionState(records=tuple(records)).json}


def filed_records(pages: Iterable[Page | None], count: int) -> list[Record]:
    """Those of the first `count` records that can be read. After an undo, a later page overlaps an earlier one."""
    found: dict[int, Record] = {}
    for page in pages:
        if page and isinstance(page.get("first"), int) and (state := state_in(page.get("records"))):
            found.update(enumerate(state.records, page["first"]))
    return [found[place] for place in sorted(found) if place < count]


def state_in(text: object) -> CompactionState | None:
    try:
        return decode(text or "", None, "the archive").compaction
    except ElbowroomError:
        return None


def is_segment(value: object) -> bool:
    return (
        isinstance(value, dict)
        and _is_list(value.get("order"), _is_id)
        and all(_is_list(messages, _is_message) for messages in (value.get("messages"), value.get("shown", [])))
    )


def _is_list(value: object, is_item: Callable[[Any], bool]) -> bool:
    return isinstance(value, list) and all(map(is_item, value))


def _is_id(value: object) -> bool:
    return isinstance(value, str)


def _is_part(value: object) -> bool:
    return isinstance(value, str) or is_segment(value)


def _is_message(value: object) -> bool:
    return (
        isinstance(value, dict)
        and "role" in value
        and _is_list(value.get("content"), lambda each: isinstance(each, dict))
    )


def _weave(sequences: Iterable[Iterable[str]]) -> list[str]:
    """One order from overlapping ones. An id that is new goes straight after the one before it."""
    following: dict[str | None, str | None] = {None: None}
    last = None
    for sequence in map(list, sequences):
        previous = None if any(id in following for id in sequence) else last
        for id in sequence:
            if id not in following:
                following[id], following[previous] = following[previous], id
                last = id if following[id] is None else last
            previous = id
    order: list[str] = []
    while (after := following[order[-1] if order else None]) is not None:
        order.append(after)
    return order
