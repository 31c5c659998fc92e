"""Changes to text, and to all the text within a value."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(value: T) -> T:
    """With U+FFFD for each half of a surrogate pair, which UTF-8 cannot hold. Text cut within an emoji ends in one."""
    return with_strings(value, lambda text: text if text.isascii() else _SURROGATE.sub("\ufffd", text))


def with_strings(value: T, change: Callable[[str], str], skipped: frozenset[str] = frozenset()) -> T:
    """The value with each string in it changed, except in the fields of dataclasses that are named in `skipped`."""
    inner: Callable[[Any], Any] = partial(with_strings, change=change, skipped=skipped)
    changed: Any = value
    if isinstance(value, str):
        changed = change(value)
    elif isinstance(value, tuple):
        changed = tuple(map(inner, value))
    elif isinstance(value, list):
        changed = list(map(inner, value))
    elif isinstance(value, Mapping):
        changed = {inner(key): inner(item) for key, item in value.items()}
    elif is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in fields(value) if field.name not in skipped)
        changed = replace(value, **{name: inner(getattr(value, name)) for name in names})
    result: T = changed
    return result
