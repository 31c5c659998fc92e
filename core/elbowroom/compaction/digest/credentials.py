"""Keeps credentials out of the digest, where one that a tool showed once would be sent with every later request.

One is known by its form or by its label. Those found in tool results are then known by fingerprint too, since the
agent or a summarizer may repeat one with no label.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise

from elbowroom.history.entries import fingerprint

WITHHELD = "[credential]"

_REMEMBERED = 100
_BY_FORM = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?P<pem>[^-]*(?:-(?!----)[^-]*)*)"
    r"|://[^\s:/@]{0,80}:(?P<login>[^\s/]{1,200})@"
    r"| (?:-u|--user) ['\"]?[A-Za-z][\w.@-]{0,80}:(?P<curl>[^\s'\"$]{6,200})"
    r"|:\d{4,5}:[\w*-]{1,64}:[\w-]{1,64}:(?P<pgpass>[^\s:\"\\]{6,200})"
    r"|\b(?:Bearer|Basic) (?P<header>(?=[a-zA-Z]*[\d=_.-]\w|\w+=)[\w.+/=~-]{12,})"
    r"|hooks\.slack\.com/services/(?P<hook>[\w/]+)"
    r"|(?:PASS(?:WORD|WD)|_PASS|_PWD|SECRET|TOKEN|(?:API|ACCESS|SECRET|PRIVATE)_?KEY)(?:_BASE)?="
    r"(?!\$[A-Z{(]|[<{%]|\w+\.\w+[.(\[])(?P<variable>(?:(?!\\n)[^\s'\"`]){6,200})"
    r"|(?:(?<![\w-])|(?<=\\n))(?P<prefixed>(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|whsec_)"
    r"(?=[\w-]*[A-Z\d])[\w-]{16,}|AIza[\w-]{30,}|A[KS]IA[A-Z\d]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
)
_PASSWORD = r"pass(?:word|wd|phrase)|pwd|secret"
_LABELLED = re.compile(
    rf"(?:(?P<password>{_PASSWORD})|(?<![a-z])pass|token|key|credentials?|auth|cookie|sig(?:nature)?)"
    r"(?P<sign>[\"'`*>]{0,3} {0,8}[=:][* ]{0,8}|(?(password)(?: is | |>)|>))(?P<quote>[\"'`]?)"
    r"(?P<value>(?<=[\"'`])[^\n\"'`]{4,200}(?=[\"'`])|(?:(?!\\n)[^\s\"'`<&,;]){4,})",
    re.IGNORECASE,
)
_MENTION = re.compile(rf"{_PASSWORD}|credential|api.?key", re.IGNORECASE)
_LABEL = re.compile(rf"{_MENTION.pattern}|(?:\b|_)(?:pass|pin|otp|token|auth|authorization|cookie)$", re.IGNORECASE)
_NEAR = 200
"""Characters after a mention within which its value may stand, as in a table or under `value:`."""
_LIKE_A_PASSWORD = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d[^\d])[^/.]{8,}")
_CODE = re.compile(r"^[$<{%\[/~]|\w[(\[]|^[a-z_]+(?:\.[A-Za-z_]+)+$|^(?i:none|null|true|false)$|://")
_WORDY = re.compile(r"(?:(?:[a-z]+\d{0,2}|\d{1,4})(?:[-_]|$)){2,}")
_LONG_RUN = re.compile(r"[\w+/-]{32,}", re.ASCII)
_WHOLE = re.compile(r"[^\s\"'`]{5,200}[^\s\"'`.,;]")
_WORD = re.compile(r"[^\s\"'`=:,;()<>@&*\\]{5,200}[^\s\"'`=:,;()<>@&*.\\]")


class Credentials:
    def __init__(self, known: Iterable[int] = ()) -> None:
        self._known = dict.fromkeys(known)

    @property
    def known(self) -> tuple[int, ...]:
        return tuple(self._known)[-_REMEMBERED:]

    def learn(self, values: Iterable[str]) -> None:
        # A password such as "postgres" must not blank that word wherever it stands.
        words = (word for value in values for word in (value, *_WORD.findall(value)))
        self._known |= dict.fromkeys(fingerprint(word) for word in words if len(word) > 11 or not word.isalpha())

    def scrub(self, text: str, by_label: bool = True) -> str:
        text = without(text, by_label)[0]
        return _WORD.sub(self._withheld, _WHOLE.sub(self._withheld, text)) if self._known else text

    def _withheld(self, found: re.Match[str]) -> str:
        word = found[0]
        value = word.lstrip("-")[1:]  # As in -pPASSWORD, or after the \n of a line break.
        return WITHHELD if fingerprint(value) in self._known or fingerprint(word) in self._known else word


def without(text: str, by_label: bool = True) -> tuple[str, list[str]]:
    """The text without the credentials that can be told by form or label, and those."""
    values: list[str] = []

    def withheld(found: re.Match[str], group: str | int) -> str:
        values.append(found[group])
        return f"{text[found.start() : found.start(group)]}{WITHHELD}{text[found.end(group) : found.end()]}"

    text = _BY_FORM.sub(lambda found: withheld(found, found.lastgroup or 0), text)
    if by_label:
        text = _LABELLED.sub(lambda found: withheld(found, "value") if _is_secret(found) else found[0], text)
    text = _LONG_RUN.sub(lambda found: withheld(found, 0) if is_random(found[0]) else found[0], text)
    return text, [value for value in values if value != WITHHELD]


def in_result(text: str) -> list[str]:
    """The values that `without` finds, and what looks like a password and stands near a mention of one."""
    text, values = without(text)
    near = (word for found in _MENTION.finditer(text) for word in _WORD.findall(text, found.end(), found.end() + _NEAR))
    return [*values, *(word for word in near if _LIKE_A_PASSWORD.fullmatch(word))]


def is_mentioned(text: str) -> bool:
    return _MENTION.search(text) is not None


def are_handled_by(tool: str, arguments: Mapping[str, object]) -> bool:
    """Whether a call names a secret, as `get_password()` or `fill(field="password", ...)` do."""
    return any(
        isinstance(text, str) and len(text) <= _NEAR and is_mentioned(text) for text in (tool, *arguments.values())
    )


def in_arguments(tool: str, arguments: Mapping[str, object]) -> set[str]:
    """The names of the arguments that may hold a credential, in whatever form."""
    suspects = {name for name, value in arguments.items() if isinstance(value, str) and not is_mentioned(value)}
    labelled = {name for name in arguments if _LABEL.search(str(name))}
    return labelled | suspects if are_handled_by(tool, arguments) else labelled


def is_random(word: str) -> bool:
    """Whether it mixes cases and digits as a generated key does, and as no name or path would."""
    upper, lower = sum(map(str.isupper, word)), sum(map(str.islower, word))
    if min(upper, lower) * 6 < len(word):
        return False
    turns = sum(a.isdigit() != b.isdigit() or (a.islower() and b.isupper()) for a, b in pairwise(word))
    return turns * 4 >= len(word)


def _is_secret(found: re.Match[str]) -> bool:
    """Code and prose use the same labels, as in `password: string` and `the key is missing`."""
    value, sign = found["value"].rstrip(".)"), found["sign"]
    if _CODE.search(value):
        return False
    has_digit = any(map(str.isdigit, value))
    if found["password"]:
        is_assigned = sign.strip() and (found["quote"] or sign == "=")
        is_unusual = len(value) > 11 and ":" in sign
        return bool(is_assigned or is_unusual or (has_digit and len(value) > 5))
    if _WORDY.fullmatch(value):
        return False
    # A bare "key" is as often an object's or a ticket's.
    before = found.string[max(0, found.start() - 12) : found.start()].lower()
    if found[0][:3].lower() == "key" and not re.search(r"(?:api|access|secret|private|auth|account)[-_ ]?$", before):
        return len(value) >= 16 and has_digit and not re.search(r"[/. ]", value)
    is_variable = sign == "=" and found[0][:3].isupper()
    return " " not in value and len(value) >= 8 and (has_digit or is_variable or is_random(value))
