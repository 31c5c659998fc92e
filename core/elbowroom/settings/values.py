"""Reads the value of one setting, whether it comes as a Python object or as text that a person typed.

Each reader returns the normal form, accepts that form again unchanged, and otherwise raises `Expected`.
"""

import math
import re
import reprlib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from elbowroom.errors import SettingsError

_FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "on", "enabled", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "disabled", "0"), False),
}
_QUANTITY = re.compile(r"\+?(?P<digits>[\d.,' _]*\d\.?(?:e[+-]?\d{1,2})?) ?(?P<unit>[a-z% ]*)")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,' _]\d{2,3})*[.,' _]\d{3}")
_TOOL_RULES = ("keep", "latest", "user", "drop")
_PERCENT = ("%", "percent")
_COUNT_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}
_TIME_UNITS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
}


Reader = Callable[[Any], object]


class Expected(Exception):
    """Says what a value should have been. The caller knows the setting's name, and adds it."""

    def __init__(self, what: str, inside: tuple[str, object] | None = None) -> None:
        """`inside` is the key and the value at fault, where the setting is a mapping."""
        super().__init__(what)
        self.inside = inside


def read(reader: Reader, name: str, value: object) -> object:
    """The normal form of one value. An error calls the setting `name`."""
    try:
        return reader(value)
    except Expected as expected:
        if expected.inside:
            name, value = f"{name}.{expected.inside[0]}", expected.inside[1]
        raise SettingsError(f"{name} is {reprlib.repr(value)}, but must be {expected}.") from None


def unknown(name: str, known: Collection[str], prefix: str = "") -> SettingsError:
    """The error for a name that is none of `known`."""
    close = closest(name, known)
    fix = f"Did you mean {prefix}{close}?" if close else f"Remove it, or use one of: {', '.join(known)}."
    return SettingsError(f"{prefix}{name[:100]} is not a setting. {fix}")


def flag(value: object) -> bool:
    word = _typed(value)
    if word not in _FLAGS:
        raise Expected("true or false")
    return _FLAGS[word]


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise Expected("text that is not empty")
    return value


def count(least: int, example: str) -> Callable[[object], int]:
    def read(value: object) -> int:
        number, unit = _quantity(value, whole=True)
        unit = unit.removesuffix("tokens").removesuffix("messages").strip()
        total = round(number * _COUNT_UNITS.get(unit, math.nan), 6)
        if not (total.is_integer() and total >= least):
            raise Expected(f"a whole number from {least} up, such as {example}")
        return int(total)

    return read


def seconds(value: object) -> float:
    number, unit = _quantity(value)
    total = number * _TIME_UNITS.get(unit, math.nan)
    if not 0 < total < math.inf:
        raise Expected("a number of seconds above 0, such as 120")
    return total


def share(value: object) -> float:
    """A fraction of the window. A bare number above 1 is a percentage."""
    number, unit = _quantity(value)
    fraction = _fraction(number, unit, is_percentage=number > 1)
    if not 0 < fraction <= 1:
        raise Expected("a share of the window above 0 and up to 100%, such as 0.8, 80 or '80%'")
    return fraction


def shares(value: object) -> tuple[float, ...]:
    if isinstance(value, str):
        listed = re.sub(r"\s(?=%|percent)", "", _typed(value)).strip("[]()")
        # Where semicolons part the items, a comma is a decimal mark.
        value = re.findall(r"[^\s;'\"]+" if ";" in listed else r"[^\s,'\"]+", listed)
    items = value if isinstance(value, Iterable) and not isinstance(value, Mapping | bytes) else [value]
    try:
        return tuple(sorted({share(item) for item in items}))
    except Expected:
        raise Expected("a list of shares, each above 0 and up to 100%, such as [80, 90, 95], or [] for none") from None


def points(value: object) -> float:
    """Percentage points, as a fraction. A bare number below 1 is taken to be that fraction already."""
    number, unit = _quantity(value)
    fraction = _fraction(number, unit, is_percentage=number >= 1)
    # The upper bound also refuses a bare 0.5, which could mean half a point or half the window.
    if not 0 < fraction < 0.5:
        raise Expected("percentage points above 0 and below 50, such as 5 or '0.5%'")
    return fraction


def choice(*options: str, on: str = "", off: str = "") -> Callable[[object], str]:
    """One of `options`. `on` and `off` name those that true and false stand for."""

    def read(value: object) -> str:
        word = _typed(value)
        if word in _FLAGS:
            word = on if _FLAGS[word] else off
        if word not in options:
            close = closest(word, options)
            raise Expected(f"one of {', '.join(options)}" + (f" (did you mean {close}?)" if close else ""))
        return word

    return read


def price(value: object) -> float:
    number, unit = _quantity(value)
    if unit not in ("", "x") or not 0 <= number < math.inf:
        raise Expected("a multiple of the price of an uncached input token, such as 0.1")
    return number


def tool_rule(value: object) -> str | int:
    try:
        return count(1, "4k")(value)
    except Expected:
        if (word := _typed(value)) in _TOOL_RULES:
            return word
    close = closest(word, _TOOL_RULES)
    hint = f" (did you mean {close}?)" if close else ""
    raise Expected(f"{', '.join(_TOOL_RULES)} or a number of tokens such as 4k{hint}")


def mapping(reader_for: Callable[[str], Reader | None], example: str) -> Callable[[object], dict[str, object]]:
    """Names with a value each. `reader_for` gives None for a name that is not allowed."""

    def read(value: object) -> dict[str, object]:
        if not isinstance(value, Mapping):
            raise Expected(f"a mapping such as {example}")
        found = {}
        for name, item in value.items():
            if item is None or item == "":
                continue
            reader = reader_for(name.strip()) if isinstance(name, str) and name.strip() else None
            if reader is None:
                raise Expected(f"a mapping such as {example}, and {reprlib.repr(name)} cannot be one of its names")
            try:
                found[name.strip()] = reader(item)
            except Expected as expected:
                raise Expected(str(expected), (name[:100], item)) from None
        return found

    return read


def closest(word: str, options: Collection[str]) -> str | None:
    """The option that `word` is most likely a misspelling of."""
    return next(iter(get_close_matches(word.lower()[:100], options, n=1)), None)


def _typed(value: object) -> str:
    """A scalar as lower-case text, without the wide digits and odd spaces that keyboards and editors bring."""
    if not isinstance(value, str):
        return str(value).lower()
    plain = unicodedata.normalize("NFKC", value).replace("’", "'")
    return " ".join(plain.lower().split()).strip("'\"“”‘")


def _quantity(value: object, *, whole: bool = False) -> tuple[float, str]:
    """A number and its unit. What is no number comes back as NaN, which fails every range check."""
    typed = _typed(value)
    match = _QUANTITY.fullmatch(typed) if len(typed) < 50 else None
    if not match:
        return math.nan, ""
    digits, unit = match["digits"], match["unit"]
    # In a whole number, 200.000 can only be grouped digits. Before a k or an M, the point is a decimal one.
    scaled = unit[:1] in ("k", "m") and unit != "messages"
    if whole and isinstance(value, str) and _GROUPED.fullmatch(digits) and not (scaled and "." in digits):
        digits = re.sub(r"\D", "", digits)
    try:
        return float(digits.replace(",", ".")), unit
    except ValueError:
        return math.nan, ""


def _fraction(number: float, unit: str, *, is_percentage: bool) -> float:
    if unit and unit not in _PERCENT:
        return math.nan
    # Rounding makes 57.3 and 0.573 the same float.
    return round(number / 100 if unit or is_percentage else number, 10)


_PRICE_READERS: Mapping[str, Reader] = {"read": price, "write": price, "output": price, "lifetime": seconds}
REMINDER_READERS: Mapping[str, Reader] = {
    "info": share,
    "warning": share,
    "critical": share,
    "step": points,
    "info_text": text,
    "warning_text": text,
    "critical_text": text,
}
# Without `reminders`, whose reader builds a class of `elbowroom.settings`.
READERS: Mapping[str, Reader] = {
    **dict.fromkeys(("context_window", "max_tokens"), count(1, "200000 or '200k'")),
    "reply_tokens": count(0, "4096 or '8k'"),
    "warning_thresholds": shares,
    "rearm_warnings": flag,
    "stream_usage": flag,
    "auto_recall": flag,
    "notify": choice("event", "os", "both", "off", on="event", off="off"),
    "auto_compact": flag,
    "auto_compact_threshold": share,
    "compact_to": share,
    "preserve_recent": count(0, "30"),
    "compaction_method": choice("rolling", "summarize", "hybrid"),
    "summary_prompt": text,
    "summary_timeout": seconds,
    "exact_counts": flag,
    "recall_tool": flag,
    "remember_tool": flag,
    "compact_tool": flag,
    "tool_rules": mapping(lambda name: tool_rule, "{read_skill: keep, 'mcp_*': 4k}"),
    "summarize_ahead": flag,
    "compact_early": flag,
    "cache_prices": mapping(_PRICE_READERS.get, "{read: 0.1, write: 1.25, output: 5, lifetime: 300}"),
}
