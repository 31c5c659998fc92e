"""Estimates the tokens of a text with no vocabulary.

Each byte is priced by the kinds of bytes just before it, which is enough to tell a word from a hash, or indentation
from a gap. A view of the text sorts bytes into a few classes, so that a short run of classes fits in one byte and
a 256-entry table can price it. Every step is then a single pass in C. Other scripts also pay by Unicode block.
Chinese, Japanese and Korean have too many characters for that, so those are graded by how readily they join into words.
"""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase, ascii_uppercase, digits

_SLICE = 20_000
"""Characters handled at once. This bounds memory, and tiktoken panics on much longer runs of spaces."""

UNIT = 128
"""Prices are stored as bytes, in this fraction of a token."""

EAST_ASIAN = re.compile("[\u3040-\ud7ff]+")

_LONG_RUN = bytes(32)
_UNCHANGED = re.compile(_LONG_RUN + b"+")
_ASCII = bytes(range(128))
_NON_ASCII = bytes(range(128, 256)).decode("latin-1")


@dataclass(frozen=True, slots=True)
class View:
    classes: bytes
    span: int
    multiplier: int

    @classmethod
    def of(cls, *groups: str, span: int) -> "View":
        """Bytes in no group form class 0, which also stands for what comes before the text."""
        classes = bytes(next((n for n, group in enumerate(groups, 1) if chr(byte) in group), 0) for byte in range(256))
        return cls(classes, span, sum((256 * (len(groups) + 1)) ** back for back in range(span)))

    def runs(self, data: bytes) -> bytes:
        """For each byte, the classes of it and of those before it, as the digits of one number."""
        # Multiplying adds shifted copies of the classes. No sum exceeds 255, so nothing carries into a neighbour.
        product = int.from_bytes(data.translate(self.classes), "little") * self.multiplier
        return product.to_bytes(len(data) + self.span, "little")[: len(data)]


VIEWS = {
    "pairs": View.of(
        *("aeiou", "tnsr", "lcdmhp", "fgbwy", "vkxjqz", ascii_uppercase, digits),
        *(" \t", "\r\n", "\"'`", "_./", ",:;", "-=*#", "!$%&()+<>?@[\\]^{|}~", _NON_ASCII),
        span=2,
    ),
    "triples": View.of(ascii_lowercase, ascii_uppercase, digits, " \t\r\n", _NON_ASCII, span=3),
    "syllables": View.of("aeiouAEIOU", ascii_lowercase + ascii_uppercase, digits, span=4),
}


_GRADE_PAIRS = View.of(*map(chr, range(1, 16)), span=2)
TABLES = (*VIEWS, "repeats", "scripts", "blocks", "grades")


def grade_table(grades: Sequence[str]) -> bytes:
    """By code point: 0 for a space, 1 for a rare character, and from 2 up for the characters of each grade."""
    table = bytearray(b"\1" * 0x10000)
    table[ord(" ")] = 0
    for grade, characters in enumerate(grades, 2):
        for character in characters:
            table[ord(character)] = grade
    return bytes(table)


def cells(text: str, grades: bytes) -> Iterator[tuple[str, bytes]]:
    """Each table's name, with the entries of it that the text pays for."""
    data = text.encode(errors="replace")
    if len(data) > len(_LONG_RUN):
        data, repeats = _without_repeats(data)
        if repeats:
            yield "repeats", repeats
    for name, view in VIEWS.items():
        yield name, view.runs(data)
    if not text.isascii():
        yield "scripts", data.translate(None, _ASCII)
        # The high byte of a UTF-16 unit names its block. Block 0 is mostly ASCII, and is left to the other tables.
        yield "blocks", text.encode("utf-16-be", "surrogatepass")[::2].replace(b"\0", b"")
        yield "grades", _GRADE_PAIRS.runs(" ".join(EAST_ASIAN.findall(text)).translate(grades).encode())


def _without_repeats(data: bytes) -> tuple[bytes, bytes]:
    """Sets apart long runs of one byte, such as padding, which cost far less than their class suggests."""
    number = int.from_bytes(data, "little")
    changes = (number ^ number << 8).to_bytes(len(data) + 1, "little")
    if _LONG_RUN not in changes:
        return data, b""
    edges = [0, *(edge for run in _UNCHANGED.finditer(changes) for edge in run.span()), len(data)]
    stretches = [data[start:end] for start, end in pairwise(edges)]
    return b"".join(stretches[::2]), b"".join(stretches[1::2])


def slices(text: str) -> Iterable[str]:
    return [text] if len(text) <= _SLICE else (text[start : start + _SLICE] for start in range(0, len(text), _SLICE))


def _total(values: bytes) -> int:
    """Several times faster than `sum`: the low half of Adler-32 is the sum of the bytes, exactly so for 256 of them."""
    return sum([zlib.adler32(values[start : start + 256], 0) & 0xFFFF for start in range(0, len(values), 256)])


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    prices: Mapping[str, bytes]
    grades: bytes

    def __call__(self, text: str) -> int:
        units, prices = 0, self.prices
        for piece in slices(text):
            units += _total(b"".join([entries.translate(prices[name]) for name, entries in cells(piece, self.grades)]))
        return max(round(units / UNIT), 1) if text else 0
