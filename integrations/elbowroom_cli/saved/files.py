"""Reads and writes JSON and JSON Lines, within limits."""

import gzip
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elbowroom import ElbowroomError
from elbowroom.integration import as_text, read_file
from elbowroom_cli.saved import bounds, kinds

_SPACE = re.compile(r"[\s\ufeff]*")  # Files that were joined end to end have a byte-order mark each.
_INDENT = re.compile(r"\s*[\[{]\n([ \t]+)")
_LINES_SUFFIXES = {".jsonl", ".ndjson"}


@dataclass(frozen=True, slots=True)
class JsonFile:
    values: list[Any]
    """One for JSON, and one for each line of JSON Lines."""
    indent: str | None = None


def read(path: Path) -> JsonFile:
    data, size = read_file(path, bounds.MAX_BYTES)
    text, packed_size = _text(path, data), None if size == len(data) else size
    with naming(path):
        bounds.check_text(text, packed_size)
        values = _parse(text, path)
        bounds.check_values(values, packed_size)
    indent = _INDENT.match(text)
    return JsonFile(values, indent[1] if indent and not _LINES_SUFFIXES.intersection(path.suffixes) else None)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Says which file an error is about."""
    try:
        yield
    except ElbowroomError as error:
        raise ElbowroomError(f"{path}: {error}") from None


def write(path: Path, file: JsonFile) -> None:
    """All or nothing, and gzipped if the name says so."""
    text = "".join(json.dumps(value, ensure_ascii=False, indent=file.indent) + "\n" for value in file.values)
    data = text.encode(errors="backslashreplace")  # Half a surrogate pair goes back to being its JSON escape.
    write_bytes(path, gzip.compress(data) if path.suffix.lower() == ".gz" else data, flag="--output")


def write_bytes(path: Path, data: bytes, flag: str) -> None:
    """All or nothing. `flag` is the one that named the path."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device is to be written to, never replaced.
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise ElbowroomError(f"Cannot write {path}: {error.strerror}. Choose another place with {flag}.") from error


def beside(path: Path) -> Path:
    """From `chat.json.gz`, `chat.compacted.json.gz`."""
    suffix = "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix
    return path.with_name(f"{path.name.removesuffix(suffix)}.compacted{suffix}")


def _text(path: Path, data: bytes) -> str:
    kind = kinds.of_bytes(data[:512])
    try:
        if not kind:
            return as_text(data, path)
    except ElbowroomError:
        if not kinds.is_binary(data[:512]):
            raise
    raise ElbowroomError(f"{path}: {kinds.wrong_kind(kind or 'a binary file')}")


def _parse(text: str, path: Path) -> list[Any]:
    decoder, values, position = json.JSONDecoder(strict=False), [], 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            value, position = decoder.raw_decode(text, space.end())
            if not isinstance(value, dict | list):
                raise json.JSONDecodeError("Expecting an object or a list", text, space.end())
            values.append(value)
    except RecursionError:
        raise bounds.too_deep() from None
    except json.JSONDecodeError as error:
        if not text.lstrip().startswith(("[", "{", "//", "/*")):
            raise kinds.wrong_kind(kinds.of_text(path)) from None
        raise ElbowroomError(
            f"At line {error.lineno}, column {error.colno}, it is not valid JSON: {error.msg.removesuffix(' at')}. "
            "Look there for a comment, a stray comma, a wrong quote or a cut-off end."
        ) from None
    except ValueError:
        raise ElbowroomError("It has a number with thousands of digits. Put it in quotes.") from None
    if not values:
        raise ElbowroomError("It is empty. Save the conversation again.")
    return values


def _replace(path: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(data)
        # A conversation is private, so a new file is for its owner alone.
        draft.chmod(0o600)
        with suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode)
        os.replace(draft, path)
