"""Replaces text in native messages of any API, and leaves whole what gives them their structure."""

import base64
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from elbowroom.errors import ElbowroomError
from elbowroom.messages.formats.blocks import read_block
from elbowroom.messages.formats.media import TEXT_FORMATS
from elbowroom.messages.parts import Media, ToolCall, to_json

_STRUCTURE = re.compile(
    r"type|role|status|index|format|detail|ttl|usage|metrics|.*_type|.*Type|id|.*_id|.*Id"
    r"|.*[sS]ignatures?_*|encrypted_.*"
)
_FREE_FORM = frozenset({"input", "args", "json", "artifact", "custom"})
"""Whatever is under one of these is a tool's or the user's own data, keys and numbers too."""
_JSON_TEXT = frozenset({"arguments", "partial_json"})
_ENCODED = frozenset({"bytes", "data", "base64", "file_data", "redactedContent"})


class Redaction:
    """Each method returns the very object that it was given where nothing in it matches."""

    def __init__(self, text_or_pattern: object, replacement: object) -> None:
        if not isinstance(replacement, str):
            raise ElbowroomError(f"The replacement must be text, not a {type(replacement).__name__}.")
        self._pattern, self._replacement = _pattern_for(text_or_pattern), replacement
        self.places = 0
        """How many have been replaced so far."""
        if isinstance(text_or_pattern, str) and text_or_pattern in replacement:
            raise ElbowroomError("The replacement holds the text that is to be erased. Give another.")

    def finds(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def text(self, text: str) -> str:
        changed = self._pattern.sub(self._replace, text)
        return text if changed == text else changed

    def message(self, value: Any, media: Media | None = None) -> Any:
        """A message's fields, or anything inside them. `media` is the attachment that the value is part of."""
        if isinstance(value, str):
            return self._link(value, media) if value.startswith("data:") and media else self.text(value)
        if isinstance(value, list | tuple):
            return _items(value, lambda item: self.message(item, media))
        if not isinstance(value, Mapping):
            return value
        part = read_block(value)
        media = part if isinstance(part, Media) and media is None else media
        is_call = isinstance(part, ToolCall) or not {"input", "args", "arguments"}.isdisjoint(value)

        def field(key: Any, item: Any) -> tuple[Any, Any]:
            if _STRUCTURE.fullmatch(str(key)) or (key == "name" and is_call):
                return key, item
            if key in _FREE_FORM:
                return key, self.data(item)
            if key in _JSON_TEXT and isinstance(item, str):
                return key, self._json(item)
            if key in _ENCODED and isinstance(item, str | bytes) and not (media and item == media.text):
                return key, self._file(item, media)
            return key, self.message(item, media)

        return _fields(value, field)

    def data(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return self.text(str(value)) if self.finds(str(value)) else value
        if isinstance(value, Mapping):
            return _fields(value, lambda key, item: (self.data(key), self.data(item)))
        return _items(value, self.data) if isinstance(value, list | tuple) else value

    def _replace(self, found: re.Match[str]) -> str:
        self.places += found[0] != self._replacement
        return self._replacement

    def _json(self, text: str) -> str:
        """Parsed first, so that it is still JSON afterwards."""
        try:
            value = json.loads(text)
        except ValueError:
            return self.text(text)
        return text if (changed := self.data(value)) is value else to_json(changed)

    def _link(self, url: str, media: Media) -> str:
        header, comma, payload = url.partition(",")
        return url if (changed := self._file(payload, media)) is payload else f"{header}{comma}{changed!s}"

    def _file(self, content: str | bytes, media: Media | None) -> str | bytes:
        """Only a plain-text file can be changed without breaking it."""
        if media is None or media.format not in TEXT_FORMATS:
            return content
        if isinstance(content, bytes):
            text = content.decode(errors="surrogateescape")
            return content if (changed := self.text(text)) is text else changed.encode(errors="surrogateescape")
        header, comma, payload = content.rpartition(",")
        with suppress(ValueError):
            raw = base64.b64decode(payload)
            if isinstance(data := self._file(raw, media), bytes) and data is not raw:
                return header + comma + base64.b64encode(data).decode()
        return content


def _pattern_for(given: object) -> re.Pattern[str]:
    if isinstance(given, str) and given.strip():
        # Tools often return JSON as text, where it stands escaped.
        forms = dict.fromkeys((given, json.dumps(given)[1:-1], to_json(given)[1:-1]))
        return re.compile("|".join(map(re.escape, forms)))
    if isinstance(given, re.Pattern) and isinstance(given.pattern, str) and not given.search(""):
        return given
    raise ElbowroomError("redact takes some text, or a pattern from re.compile that does not match empty text.")


def _items(values: Any, change: Callable[[Any], Any]) -> Any:
    changed = [change(value) for value in values]
    return values if all(new is old for new, old in zip(changed, values, strict=True)) else changed


def _fields(values: Mapping[Any, Any], change: Callable[[Any, Any], tuple[Any, Any]]) -> Mapping[Any, Any]:
    changed = [change(key, value) for key, value in values.items()]
    is_same = all(new[0] is old[0] and new[1] is old[1] for new, old in zip(changed, values.items(), strict=True))
    return values if is_same else dict(changed)
