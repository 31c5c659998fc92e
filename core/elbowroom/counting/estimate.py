"""Estimates the tokens of a text with no vocabulary.

Each byte is priced by the kinds of bytes just before it, which is enough to tell a word from a hash, or indentation
from a gap. A view of the text sorts bytes into a few classes, so that a short run of classes fits in one byte and
a 256-entry table can price it. Every step is then a single pass in C. Other scripts are priced by Unicode block.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase, digits

SLICE = 20_000
"""Characters handled at once. This bounds memory, and tiktoken panics on much longer runs of spaces."""

BLOCKS = "blocks"
UNIT = 128
"""Prices are stored as bytes, in this fraction of a token."""
BLOCK_UNIT = 64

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
        *("aeio", "uy", "tnsr", "lcdmhp", "fgbw", "vkxjqz"),
        *(ascii_uppercase, digits, " \t", "\"'`", "_./", ",:;", "-=*#", "!$%&()+<>?@[\\]^{|}~", _NON_ASCII),
        span=2,
    ),
    "triples": View.of(ascii_lowercase, ascii_uppercase, digits, " \t\r\n", _NON_ASCII, span=3),
    "syllables": View.of("aeiouAEIOU", ascii_lowercase + ascii_uppercase, digits, span=4),
}


def cells(text: str) -> Iterator[tuple[str, bytes]]:
    """Each table's name, with the entries of it that the text pays for."""
    data = text.encode(errors="replace")
    for name, view in VIEWS.items():
        yield name, view.runs(data)
    if not text.isascii():
        # The high byte of a UTF-16 unit names its block. Block 0 is mostly ASCII, and is left to the views.
        yield BLOCKS, text.encode("utf-16-be", "surrogatepass")[::2].replace(b"\0", b"")


def slices(text: str) -> Iterator[str]:
    return (text[start : start + SLICE] for start in range(0, len(text), SLICE))


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    prices: Mapping[str, bytes]

    def __call__(self, text: str) -> int:
        tokens = 0.0
        for piece in slices(text):
            for name, entries in cells(piece):
                tokens += sum(entries.translate(self.prices[name])) / (BLOCK_UNIT if name == BLOCKS else UNIT)
        return max(round(tokens), 1) if text else 0
