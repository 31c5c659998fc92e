"""Elbowroom's tags, and the quoting that keeps other text from closing or forging them.

Every tag but the reminder's starts with `elbowroom-`. So only those two names are escaped, and quoted code, HTML
included, stays as it was written.
"""

import re
from collections.abc import Iterable

from elbowroom.messages.parts import INHERITED, Other, Part

_INVISIBLE = r"\u00ad\u200b-\u200f\u2060\ufeff"
_NAMES = "|".join(f"[{_INVISIBLE}]*".join(name) for name in ("elbowroom", "system-reminder"))
_OPENING = re.compile(rf"[<＜﹤](?=[\s/／\\{_INVISIBLE}]*(?:{_NAMES}))", re.IGNORECASE)
_GAP_ID = re.compile(r'elbowroom-cut recall-id=\\*"(\w+)')
"""The quotes may be escaped, as they are in JSON."""


def quote(text: str) -> str:
    # Half of a surrogate pair, as a reply cut within an emoji leaves, would make every later request unencodable.
    return _OPENING.sub("&lt;", text if text.isascii() else text.encode(errors="replace").decode())


def attribute(text: str) -> str:
    """Someone else's text, such as a name, made safe to stand in one of a tag's attributes."""
    return re.sub(r'["<>＜﹤\s]+', " ", text[:100]).strip()


def tag(name: str, body: str, **attributes: object) -> str:
    """A tag around `body`, which the caller has quoted."""
    written = "".join(f' {key}="{value}"' for key, value in attributes.items() if value is not None)
    return f"<elbowroom-{name}{written}>\n{body}\n</elbowroom-{name}>"


def requote(text: str, id: str) -> str:
    """Quotes a text that may have been cut. The marks of the cuts stay."""
    mark = rf'&lt;(elbowroom-cut recall-id="{id}">[\w, ]+ left out)&lt;(/elbowroom-cut>)'
    return re.sub(mark, r"<\1<\2", quote(text))


def inherited_digest(parts: Iterable[Part]) -> str:
    """The text of a digest that came with the history. Empty if there is none."""
    return "".join(part.text for part in parts if isinstance(part, Other) and part.kind == INHERITED)


def section(digest: str, name: str) -> str:
    """One section of a digest, from the line break that opens it. Empty if there is none."""
    found = re.search(rf"<elbowroom-{name}\b[^>]*>(.*?)\n</elbowroom-{name}>", digest, re.DOTALL) if digest else None
    return found[1] if found else ""


def gap(what: str, id: str) -> str:
    """Stands where something was cut, and says how to get it back."""
    return f'<elbowroom-cut recall-id="{id}">{what} left out</elbowroom-cut>'


def gap_ids(text: str) -> list[str]:
    """The recall ids in the text's marks of a `gap`, each once."""
    return list(dict.fromkeys(_GAP_ID.findall(text)))


def shorten(text: str, length: int, id: str) -> str:
    """About `length` characters of the text. The end is kept too, since that is where output reports its errors."""
    marker = gap(f"{len(text) - length:,} characters", id)
    if len(text) <= length + len(marker):
        return text
    opening = length * 2 // 3
    return f"{quote(text[:opening])}\n{marker}\n{quote(text[len(text) - length + opening :])}"
