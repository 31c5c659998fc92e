"""Reads images, documents, audio and video, wherever each API keeps their bytes."""

from typing import Literal

from elbowroom.messages.formats.access import Fields, fields, first, payload, readable, string
from elbowroom.messages.parts import Media

Kind = Literal["image", "document", "audio", "video"]

TEXT_FORMATS = frozenset({"txt", "plain", "md", "markdown", "csv", "html", "json", "xml", "yaml"})

_KINDS: dict[str, Kind] = {"image": "image", "audio": "audio", "video": "video"}
_WRAPPERS = ("image", "document", "audio", "video", "file", "image_url", "video_url", "input_audio", "source")


def read_media(kind: Kind, block: Fields) -> Media:
    found = _flatten(block)
    data = payload(first(found, "bytes", "data", "base64", "file_data"))
    link = string(found, "url", "image_url", "file_url", "uri", "file_uri", "file_id")
    media_type = string(found, "media_type", "mime_type", "mimeType", "mediaType", "format")
    text = readable(found.get("content")) or string(found, "text")

    if link.startswith("data:"):
        data, link = link, ""
    if isinstance(data, str) and "text" in (found.get("type"), found.get("source_type")):
        text, data = data, None
    if isinstance(data, str) and data.startswith("data:"):
        header, _, encoded = data.partition(",")
        media_type, data = header.removeprefix("data:").partition(";")[0], encoded

    name = string(found, "name", "filename", "title") or link
    family, _, format = media_type.lower().rpartition("/")
    if not format and "." in name[-6:]:
        format = name.rpartition(".")[2].lower()
    if isinstance(data, bytes) and format in TEXT_FORMATS:
        text = data.decode(errors="replace")
    return Media(_KINDS.get(family, kind), data, format, name, string(found, "detail"), text)


def _flatten(block: Fields) -> Fields:
    """The APIs agree on most names and differ in how deep they nest them."""
    found = dict(block)
    for wrapper in (*_WRAPPERS, "location", "s3Location"):
        if wrapper in found:
            found.update(fields(found[wrapper]))
    return found
