"""The format of Elbowroom's JSON export."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from elbowroom.integration import Edit, JsonFormat, Message, fields, transcript


@dataclass(frozen=True)
class ExportFormat(JsonFormat):
    """Each entry holds a framework's message under `original`, beside its text."""

    inner: JsonFormat

    def plain(self, native: Any) -> Mapping[str, Any]:
        return self.inner.plain(fields(native.get("original")))

    def read(self, native: Any) -> Message:
        return self.inner.read(fields(native.get("original")))

    def is_pinned(self, native: Any) -> bool:
        return native.get("pinned") is True or self.is_digest(native)

    def edit(self, native: Any, edit: Edit) -> Any:
        return native | self._entry_for(self.inner.edit(native["original"], edit))

    def write(self, message: Message, id: str) -> Any:
        return {"id": id, "pinned": False} | self._entry_for(self.inner.write(message, id), message)

    def grouped(self, messages: list[Any]) -> list[Any]:
        return [message | {"in_window": True} for message in messages]

    def _entry_for(self, original: Any, message: Message | None = None) -> dict[str, Any]:
        message = message or self.inner.read(original)
        return {"role": transcript.speaker(message), "text": transcript.spell(message), "original": original}
