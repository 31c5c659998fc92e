"""What the dialects share in reading a body and in writing a response."""

import json
import struct
import zlib
from dataclasses import dataclass, field, replace

from .request import Block, digest

CACHE_POINT = object()


def read_messages(messages, read_content):
    """The blocks of `messages`, and how many of them precede each cache marker.

    `read_content(message)` yields a message's blocks, with `CACHE_POINT` wherever it has a marker.
    """
    blocks, cache_points = [], []
    for index, message in enumerate(messages):
        start = len(blocks)
        for item in read_content(message):
            if item is CACHE_POINT:
                cache_points.append(len(blocks))
            else:
                blocks.append(replace(item, message=index, position=len(blocks) - start))
        if len(blocks) == start:
            blocks.append(Block(message["role"], "empty", message=index))
    return tuple(blocks), tuple(cache_points)


def as_parts(content):
    """Anthropic and OpenAI both take a string in place of a list with one text part."""
    if not content:
        return []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def media(role, kind, source):
    return Block(role, kind, signature=digest(source))


def tool_result(call_id, content):
    """One block with the text of a result, then one for each of its media."""
    content = list(content)
    yield Block("user", "result", "\n".join(block.text for block in content if block.text), call_id)
    yield from (replace(block, call_id=call_id) for block in content if block.kind in ("image", "document"))


def halves(text):
    """Two deltas are enough to catch a client that does not join them."""
    middle = len(text) // 2
    return [half for half in (text[:middle], text[middle:]) if half]


@dataclass(frozen=True)
class Response:
    body: bytes
    content_type: str
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


def json_response(value, status=200, headers=None):
    return Response(json.dumps(value).encode(), "application/json", status, headers or {})


def server_sent_events(events):
    """`events` are pairs of a name, or None, and a line of data."""
    frames = ((f"event: {name}\n" if name else "") + f"data: {data}\n\n" for name, data in events)
    return Response("".join(frames).encode(), "text/event-stream")


def aws_event_stream(events):
    """`events` are pairs of a name and a JSON value."""
    return Response(b"".join(_aws_frame(name, value) for name, value in events), "application/vnd.amazon.eventstream")


def _aws_frame(name, value):
    fields = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(_aws_header(key.encode(), text.encode()) for key, text in fields.items())
    payload = json.dumps(value).encode()
    framing = 16  # Two lengths and two checksums.
    prelude = struct.pack(">II", framing + len(headers) + len(payload), len(headers))
    return _with_checksum(_with_checksum(prelude) + headers + payload)


def _aws_header(key, text):
    string_type = 7
    return struct.pack(">B", len(key)) + key + struct.pack(">BH", string_type, len(text)) + text


def _with_checksum(data):
    return data + struct.pack(">I", zlib.crc32(data))
