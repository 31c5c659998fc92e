"""One message of the user's, verbatim. A long one is cut down to its opening and the sentences that will last."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from elbowroom.compaction.digest import cues

OPENING = 240
"""Characters that a cut message keeps while there is room for all: a few sentences, enough to tell what was asked."""
HINT = 60
"""Those that it keeps when it stays only for a sentence that lasts: enough to tell what that was said about."""
LONGEST = 8_000
"""More characters than this are a document, which is cut however much room there is."""
GAP = " […] "

_RULES = 480
"""Characters of lasting sentences that it may keep besides its opening."""
_CUT_MARKS = 60
"""Characters that cost as much as the marks of a cut, with its recall id."""
_MOST_READ = 100_000
# The first branch is only a quicker way to find what the second would.
_SENTENCE = re.compile(
    r"[^\n.!?।؟。！？]{1,400}[.!?](?=\s)|[^\n]{1,400}?(?:[.!?।؟](?=\s)|[。！？]|(?=\n)|$)|[^\n]{400}"
)
# A log line opens with its time or its level. A sentence that only mentions one does not.
_MACHINE = re.compile(
    r"\W*(?:[\w/-]{0,10}\d[ T])?(?:\d\d:\d\d:\d\d|(?:INFO|DEBUG|WARN|WARNING|ERROR|TRACE)\b)"
    r"|\s*(?:at \S+ ?\(|File \")|.*(?:[{}]|[)\]];)\s*$|.*\d\d:\d\d:\d\d.*\b(?:INFO|DEBUG|WARN|WARNING|ERROR)\b"
)
_GAPS = re.compile(r"(?: {0,200}\[…\]\s*)+")
_SIGNS = b"0123456789{}[]()<>=|\\/_:;#$%&*+@^~"


@dataclass(frozen=True, slots=True)
class Claim:
    """A sentence, as it is compared with others."""

    start: int
    """Where it stands in its message."""
    text: str
    weight: float
    opening: tuple[str, ...]
    terms: frozenset[str]
    """Its words, or pairs of characters in scripts that put no spaces between words."""
    corrects: bool
    asks: bool

    @classmethod
    def of(cls, start: int, sentence: str, weight: float) -> "Claim":
        words = cues.words(sentence)
        terms = words if sentence.isascii() else chain.from_iterable(map(_terms_in, words))
        corrects = weight > cues.LASTING and cues.corrects(sentence)
        return cls(start, sentence.strip(), weight, tuple(words[:3]), frozenset(terms), corrects, cues.asks(sentence))


@dataclass(frozen=True)
class Said:
    text: str

    @cached_property
    def sentences(self) -> list[tuple[int, int, float]]:
        """Where each starts and stops, and its weight. That of machine output is -1, whatever its words."""
        text = self.text.replace(GAP, "\n" * len(GAP))  # A sentence is the same after its neighbours were cut.
        spans = [found.span() for found in _SENTENCE.finditer(text)]
        return [(a, b, -1 if _is_machine_output(text[a:b]) else cues.weight(text[a:b])) for a, b in spans]

    @cached_property
    def is_paste(self) -> bool:
        machine = sum(stop - start for start, stop, weight in self.sentences if weight < 0)
        return len(self.text) > OPENING and machine * 2 > len(self.text)

    @cached_property
    def claims(self) -> list[Claim]:
        return [Claim.of(start, self.text[start:stop], weight) for start, stop, weight in self.sentences]

    def fits(self, length: int) -> bool:
        """Whether a cut to so many characters would save nothing."""
        return len(self.text) <= length + _CUT_MARKS

    def within(self, length: int, needed: frozenset[int] = frozenset()) -> str:
        """The opening, then what will last, then the end, then as much of the rest as `length` allows.

        `needed` are the starts of sentences that come before any other.
        """
        if self.fits(length):
            return self.text
        if (length, needed) not in self._cuts:
            self._cuts[length, needed] = self._cut(length, needed)
        return self._cuts[length, needed]

    @cached_property
    def _cuts(self) -> dict[tuple[int, frozenset[int]], str]:
        """Planning asks for the same ones many times."""
        return {}

    def _cut(self, length: int, needed: frozenset[int]) -> str:
        text = self.text
        aim = min(length, OPENING)
        opening = max(text.rfind(" ", aim - 20, aim), text.rfind("\n", aim - 20, aim))
        opening = opening if opening > 0 else aim
        spans, spare, for_rules = [(0, opening)], 0 if self.is_paste else length - aim, _RULES
        rest = [(a, b, math.inf if a in needed else weight) for a, b, weight in self.sentences if b > opening]
        for start, stop, weight in sorted(
            rest, key=lambda each: (each[2] < cues.LASTING and each is not rest[-1], -each[2])
        ):
            start = max(start, opening)
            is_beside_paste = self.is_paste and weight >= 0 and stop - start <= length // 4
            if weight == math.inf or ((weight >= cues.LASTING or is_beside_paste) and stop - start <= for_rules):
                for_rules -= stop - start
            elif stop - start <= spare:
                spare -= stop - start
            else:
                continue
            spans.append((start, stop))
        return min(text, _join(text, sorted(spans)), key=len)


def readable(text: str) -> str:
    """A message without the middle, if it is too long to be read sentence by sentence."""
    return text if len(text) <= _MOST_READ else f"{text[: _MOST_READ // 2]}{GAP}{text[-_MOST_READ // 2 :]}"


def quoted(text: str, lasting: Collection[str]) -> str:
    """The most of a message that any digest holds. It has those of its sentences that are among `lasting`."""
    said = Said(readable(text))
    if said.fits(LONGEST):
        return text
    return said.within(LONGEST, frozenset(claim.start for claim in said.claims if claim.text in lasting))


def _terms_in(word: str) -> list[str]:
    return [word] if word[-1] < "\u0e00" else [word[at : at + 2] for at in range(len(word))]


def _is_machine_output(sentence: str) -> bool:
    signs = len(sentence) - len(_without_signs(sentence))
    # A rule may well hold a time or an address, but it has plain words too.
    is_mostly_signs = signs * 4 > len(sentence) and sum(map(str.isalpha, sentence.split())) * 2 < len(sentence.split())
    return is_mostly_signs or _MACHINE.match(sentence) is not None


def _without_signs(text: str) -> str:
    return text.encode(errors="replace").translate(None, _SIGNS).decode()  # Bytes translate many times faster.


def _join(text: str, spans: Sequence[tuple[int, int]]) -> str:
    pieces, reached = [], 0
    for start, stop in spans:
        between = text[reached:start]
        pieces += [GAP if between.strip() else between[:2], text[start:stop]]
        reached = stop
    return _GAPS.sub(GAP, "".join(pieces) + (GAP if text[reached:].strip() else "")).rstrip()
