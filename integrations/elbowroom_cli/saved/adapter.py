"""Messages in JSON, to and from the core's form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from elbowroom.integration import INHERITED, Edit, Format, Message, Other, markup, read_message, string
from elbowroom_cli.saved.formats.chat import Json, SavedFormat

_DIGEST_OPENING = markup.tag("digest", "").partition("\n")[0]


@dataclass(frozen=True, slots=True)
class JsonAdapter(Format[Json]):
    saved_format: SavedFormat
    keeps_names: bool = False

    def name(self, native: Json) -> str | None:
        return (self.keeps_names and string(self.saved_format.plain(native), "id")) or None

    def shapes(self, natives: Sequence[Json]) -> list[object]:
        return list(map(id, natives))  # Nothing changes a file's messages in place.

    def read(self, native: Json) -> Message:
        message = read_message(self.saved_format.plain(native))
        # A digest has the user's role, but it is not what the user said.
        return Message("user", (Other(INHERITED, message.said),)) if _is_digest(message) else message

    def is_pinned(self, native: Json) -> bool:
        """The digest of an earlier run stays, as the file no longer has the originals to build it from."""
        return self.saved_format.is_pinned(native) or self.is_digest(native)

    def is_digest(self, native: Json) -> bool:
        return _is_digest(read_message(self.saved_format.plain(native)))

    def edit(self, native: Json, edit: Edit) -> Json:
        return self.saved_format.edit(native, edit)

    def write(self, message: Message, id: str) -> Json:
        return self.saved_format.write(message, id)

    def dump(self, native: Json) -> Any:
        return native


def _is_digest(message: Message) -> bool:
    is_text = message.role == "user" and len(message.parts) == 1
    return is_text and message.said.startswith(_DIGEST_OPENING)
