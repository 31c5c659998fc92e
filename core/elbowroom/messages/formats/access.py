"""Forgiving access to values whose shape nobody has checked."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from operator import is_
from typing import Any

from elbowroom.messages.parts import to_json

Fields = Mapping[str, Any]
Json = dict[str, Any]

_UNREAD_KEYS = re.compile(r"type|id|index|status|cache_control|.*(_id|[sS]ignature)|encrypted_.*")
_BASE64 = re.compile(r"data:[^,]{0,100};base64,|[A-Za-z0-9+/_-]{200}")


def fields(value: object) -> Fields:
    """A mapping, or the fields of an SDK's object, since callers append replies to their history as they came."""
    if isinstance(value, (dict, Mapping)):  # The test for a dict is much the quicker.
        return value
    dump = getattr(value, "model_dump", None)
    if not callable(dump) or isinstance(value, type):
        return {}
    # The SDKs mark what `parse` has added to a reply, which the provider would not take back.
    dumped = dump(by_alias=True, exclude_none=True, exclude=getattr(value, "__api_exclude__", None), warnings=False)
    return dumped if isinstance(dumped, Mapping) else {}


def at(value: Any, *path: str) -> Any:
    """The value at the end of a path of keys, or None if the path leads nowhere."""
    for key in path:
        if value is None:
            break
        value = fields(value).get(key)
    return value


def as_data(value: Any) -> Any:
    """The value with every SDK object in it turned into a dict. What holds none is returned as it is, not copied."""
    if isinstance(value, list):
        listed = list(map(as_data, value))
        return value if all(map(is_, listed, value)) else listed
    if isinstance(value, dict):
        named = {key: as_data(item) for key, item in value.items()}
        return value if all(map(is_, named.values(), value.values())) else named
    return fields(value) or value


def payload(value: object) -> bytes | str | None:
    """Bytes or base64, out of the object in which a saved Strands session wraps them. None for anything else."""
    if isinstance(value, dict) and value.get("__bytes_encoded__") is True:
        value = value.get("data")
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    return value if isinstance(value, bytes | str) else None


def items(value: object) -> Sequence[Any]:
    """A list as it is, nothing for None, and any other value as a list of one."""
    if isinstance(value, list | tuple):
        return value
    return () if value is None else (value,)


def first(raw: Fields, *keys: str) -> Any:
    """The value under whichever of these spellings is present."""
    for key in keys:
        if (value := raw.get(key)) is not None:
            return value
    return None


def string(raw: Fields, *keys: str) -> str:
    """The first of these fields that holds some text."""
    for key in keys:
        if isinstance(value := raw.get(key), str) and value:
            return value
    return ""


def spelled(value: object) -> str:
    """A string as it is, and anything else as JSON, or as near to it as the value allows."""
    if isinstance(value, str):
        return value
    try:
        return to_json(value)
    except (TypeError, ValueError):
        return repr(value)
    except RecursionError:
        return reprlib.repr(value)


def readable(value: object) -> str:
    """The text inside a value of unknown shape, without ids, signatures or base64."""
    found: list[str] = []
    _gather(value, found)
    return "\n".join(found)


def _gather(value: object, found: list[str]) -> None:
    """Not a generator, which would hand every string up through every level."""
    if isinstance(value, str):
        if value and not _BASE64.match(value):
            found.append(value)
    elif isinstance(value, int | float):
        found.append(str(value))
    elif isinstance(value, list | tuple):
        for item in value:
            _gather(item, found)
    else:
        for key, item in fields(value).items():
            if not _UNREAD_KEYS.fullmatch(str(key)):
                _gather(item, found)
