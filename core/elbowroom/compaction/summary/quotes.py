"""Finds the user's sentences that a summarizer pointed to, by copying them. It works alike in every language."""

import re
from collections.abc import Iterable, Sequence

from elbowroom.compaction.digest import calls, speakers
from elbowroom.compaction.digest.user_words import Said, readable
from elbowroom.history.entries import Entry
from elbowroom.history.tool_rules import ToolRules

_QUOTED = re.compile(r'["“„«「『]([^"“”„«»「」『』\n]+)["”“»」』]')
_NOT_A_LETTER = re.compile(r"[\W_]+")
_ITEM = re.compile(r"\s*(?:[-•>\"“„«「『]|\* |\d+\. |$)")
_HEADING = re.compile(r"\W*quotes\b[:* ]*", re.IGNORECASE)
_SHORTEST, _SHORTEST_UNDER_HEADING = 20, 6
"""Bytes of letters. Less could match by chance."""


def users_words(entries: Sequence[Entry], rules: ToolRules) -> list[str]:
    """All that the user wrote in these messages. No other text can become a quotation."""
    found: list[speakers.Words | None] = []
    for entry, steps in calls.with_steps(entries, rules):
        found += [*speakers.in_message(entry), *map(speakers.in_result, steps)]
    return [words.text for words in found if words and not words.is_harness]


def take_out(summary: str, messages: Iterable[str]) -> tuple[str, tuple[str, ...]]:
    """The summary without the quotations under its heading "Quotes", and the user's sentences that it quotes anywhere.

    A sentence is taken whole, since a part of one may say the opposite.
    """
    said = [[(_letters(claim.text), claim.text) for claim in Said(readable(text)).claims] for text in messages]
    searchable = ["".join(letters for letters, _ in sentences) for sentences in said]

    def sentences_with(quotation: str, shortest: int) -> list[str]:
        letters = _letters(quotation)
        for sentences, text in zip(reversed(said), reversed(searchable), strict=True):
            if len(letters.encode(errors="replace")) >= shortest and letters in text:
                return _around(sentences, text.index(letters), len(letters))
        return []

    lines, lasting, is_under_heading = [], [], False
    for line in summary.splitlines():
        heading = _HEADING.match(line)
        is_under_heading = bool(heading or (is_under_heading and _ITEM.match(line)))
        text, shortest = (
            line[heading.end() if heading else 0 :],
            _SHORTEST_UNDER_HEADING if is_under_heading else _SHORTEST,
        )
        whole = sentences_with(text, shortest)
        lasting += whole or [
            each for quotation in _QUOTED.findall(text) for each in sentences_with(quotation, shortest)
        ]
        # A bare quotation there goes even if it is not the user's, since it would pass for theirs.
        if not is_under_heading or (not whole and _letters(_QUOTED.sub("", text))):
            lines.append(line)
    return "\n".join(lines), tuple(dict.fromkeys(lasting))


def _letters(text: str) -> str:
    """Models change quotation marks, spaces and capitals even when they copy."""
    return _NOT_A_LETTER.sub("", text).casefold()


def _around(sentences: Sequence[tuple[str, str]], start: int, length: int) -> list[str]:
    """The sentences that hold any of so many letters from `start` on."""
    found, reached = [], 0
    for letters, text in sentences:
        if reached < start + length and reached + len(letters) > start:
            found.append(text)
        reached += len(letters)
    return found
