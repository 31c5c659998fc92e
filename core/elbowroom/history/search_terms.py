"""Turns texts and queries into the terms that search compares, and finds where they meet."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

EXCERPT_SIZE = 400
_MAX_QUERY = 2_000
_MAX_TERMS = 40
_MAX_NAMES = 2
"""Each costs a scan. The longest are looked for as typed, and the others by their words."""
_MAX_OCCURRENCES = 50

# Han and Hangul, where one character can be a word; then kana, Thai, Lao, Burmese and Khmer.
_SYLLABIC = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff\uac00-\ud7a3"
_UNSPACED = _SYLLABIC + "\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
_SYLLABLE = re.compile(f"[{_SYLLABIC}]")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_ACCENTED = re.compile("[\u00c0-\u024f\u1e00-\u1eff\uff01-\uff5e]")
_NAME = re.compile(r"\w[_./:@#\\-]+\w|[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]|\d{4}")
_PROSE = re.compile("[a-z ]+")
_SUFFIX = re.compile(r"(?<=...)(?:(.)(?<=\1\1)(?:ing|ed)|ations?|ions?|ments?|ing|ie[sd]|e[sd]|ly|[esy])$")
_RULE = re.compile(r"([^\w\s]|_)\1{3,}")
_BLANKS = re.compile(r"\s+")
_SPARSEST = 6
"""A text is read this many times as far as its excerpt is long, since blanks and rules are dropped."""
_QUOTES = "\"'`“”‘’「」"
_STOP_WORDS = frozenset(
    """a about again all also am an and any are as at be been but by can could d did do does for from had has have he
    her his how i if in into is it its ll m me my of on or our please re s she should so t than that the their them then
    there these they this those to us ve was we were what when where which who why will with would you your
    的 了 是 吗 呢 什 么 什么""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Query:
    literal: str
    """The query as it was typed, without enclosing quotes."""
    names: tuple[str, ...]
    """Identifiers within a longer query, folded."""
    terms: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Query":
        literal = text.strip()
        if len(literal) > 2 and literal[0] in _QUOTES and literal[-1] in _QUOTES:
            literal = literal[1:-1].strip()
        head = literal[:_MAX_QUERY]
        pieces = (piece.strip(_QUOTES + "()[]<>,.;:?!，。？！、") for piece in _UNSPACED_RUN.sub(" ", head).split())
        names = dict.fromkeys(fold(piece) for piece in pieces if piece != literal and _NAME.search(piece))
        spaced = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in indexable(head))
        words = list(dict.fromkeys(fold(spaced).split()))
        terms = [word for word in words if word not in _STOP_WORDS] or words
        return cls(literal, tuple(sorted(names, key=len, reverse=True)[:_MAX_NAMES]), tuple(terms[:_MAX_TERMS]))

    @property
    def is_prose(self) -> bool:
        """Whether it is plain words, so that finding it inside a longer word is likely to be chance."""
        return bool(_PROSE.fullmatch(self.literal))


def fold(text: str) -> str:
    """Lower case, with every character at the offset that it had."""
    folded = text.replace("İ", "i").lower().replace("ς", "σ")
    return text if folded == text else folded  # Equal strings need not be held twice.


def indexable(text: str) -> str:
    """`text` with spaces where SQLite's tokenizer would see no end of a word."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())
        text = _UNSPACED_RUN.sub(_grams, text)
    parted, humps = _HUMP.subn(r" \g<0>", text)
    if not humps:
        return text
    # The whole stays beside its parts, so that GitHub is found by "github" as well as by "hub".
    return " ".join([parted, *sorted(set(text.split()) - set(parted.split()))])


def root(term: str) -> str:
    """What the forms of an English word begin with. Cruder than the index's stemmer, but it can be looked for."""
    return _SUFFIX.sub("", term)


def holds(text: str, term: str) -> bool:
    """Whether a folded text has a word that begins as the term's forms do."""
    return re.search(rf"(?<![^\W_{_UNSPACED}]){re.escape(root(_unaccented(term)))}", _unaccented(text)) is not None


def locate(needle: str, text: str, offset: int = 0) -> tuple[int, bool]:
    """Where `needle` is in `text` from `offset` on, or -1, and whether it stands as a whole and not inside a word."""
    first = start = text.find(needle, offset)
    for _ in range(_MAX_OCCURRENCES):
        if start < 0:
            break
        end = start + len(needle)
        if not (_joined(text[start - 1 : start], needle[0]) or _joined(needle[-1], text[end : end + 1])):
            return start, True
        start = text.find(needle, start + 1)
    return first, False


def densest(passage: str, weights: Mapping[str, float]) -> tuple[int, int]:
    """The stretch of a folded passage that holds the weightiest set of terms and still fits an excerpt."""
    passage = _unaccented(passage)
    found: list[tuple[int, int, str]] = []
    for term in weights:
        matches = list(re.finditer(re.escape(root(_unaccented(term))), passage))
        opening = [match for match in matches if not _joined(passage[match.start() - 1 : match.start()], term[0])]
        found += [(match.start(), match.end(), term) for match in (opening or matches)[:_MAX_OCCURRENCES]]
    found.sort()

    best, span = (0.0, 0), (0, 0)
    latest: dict[str, int] = {}
    for start, end, term in found:
        latest[term] = start
        near = {other: at for other, at in latest.items() if end - at <= EXCERPT_SIZE * 3 // 4}
        first = min(near.values(), default=start)
        if (merit := (sum(weights[other] for other in near), first - end)) > best:
            best, span = merit, (first, end)
    return span


def excerpt(text: str, start: int, end: int, size: int = EXCERPT_SIZE) -> str:
    """Up to `size` characters around `text[start:end]`, with an ellipsis at each cut.

    Most of them follow the match, as an answer follows its label.
    """
    first, stop = max(0, start - _SPARSEST * size), min(end, start + size) + _SPARSEST * size
    before, rest = _tidied(text[first:start]).lstrip(), _tidied(text[start:stop]).rstrip()
    if len(before) + len(rest) <= size and not first and stop >= len(text):
        return before + rest
    size -= 2
    lead = min(len(before), max(max(0, size - (end - start)) // 4, size - len(rest)))
    opening = "…" if first or lead < len(before) else ""
    ending = "…" if stop < len(text) or len(rest) > size - lead else ""
    return opening + before[len(before) - lead :] + rest[: size - lead] + ending


def _tidied(text: str) -> str:
    """Without ruled lines, and with one blank or line break for each run."""
    lines = (line for line in text.split("\n") if not (_RULE.search(line) and not any(map(str.isalnum, line))))
    return _BLANKS.sub(lambda run: "\n" if "\n" in run[0] else " ", _RULE.sub(r"\1\1\1", "\n".join(lines)))


def _grams(match: re.Match[str]) -> str:
    """Without a dictionary the words of these scripts are unknown, so every pair of characters is a term."""
    run = match[0]
    pairs = [run[index : index + 2] for index in range(len(run) - 1)]
    return f" {' '.join(pairs + _SYLLABLE.findall(run)) or run} "


def _joined(left: str, right: str) -> bool:
    """Whether two neighbouring characters belong to one word."""
    pair = left + right
    return len(pair) == 2 and pair.replace("_", "a").isalnum() and not _UNSPACED_RUN.search(pair)


def _unaccented(text: str) -> str:
    return _ACCENTED.sub(lambda match: unicodedata.normalize("NFKD", match[0])[0], text)
