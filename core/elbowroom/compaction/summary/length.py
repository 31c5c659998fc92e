"""Turns a number of tokens into a number of words, which is what a model can keep to."""

import re
from collections.abc import Callable, Iterable

from elbowroom.compaction.summary.prompts import LEAST_TOKENS_A_WORD

_UNSPACED_SHORT, _UNSPACED_LONG = "\u3040-\u9fff", "\u0e00-\u109f\u1780-\u17ff"
"""Scripts without spaces: Chinese and Japanese, and then Thai, Lao, Tibetan, Burmese and Khmer."""
_WORD = re.compile(rf"[{_UNSPACED_SHORT}]{{1,2}}|[{_UNSPACED_LONG}]{{1,4}}|[^\s{_UNSPACED_SHORT}{_UNSPACED_LONG}]+")
_SAMPLE = 8_000
"""Characters."""
_MARGIN = 1.15
_NOTES_ARE_DENSER = 1.4
"""Than the talk that they are about."""
_MOST_TOKENS_A_WORD = 10


def tokens_a_word(earlier_summaries: str, said: Iterable[str], count: Callable[[str], int]) -> float:
    """How many tokens a word of the next summary is likely to take at most.

    The best evidence is what the summarizer wrote before. What people and the agent `said` shows the language.
    """
    talk = " ".join(text[:300] for text in said)  # A long message is often a paste.
    measured = max(_measured(earlier_summaries, count) * _MARGIN, _measured(talk, count) * _NOTES_ARE_DENSER)
    return min(max(measured, LEAST_TOKENS_A_WORD), _MOST_TOKENS_A_WORD)


def _measured(text: str, count: Callable[[str], int]) -> float:
    sample = text[-_SAMPLE:]
    return count(sample) / max(len(_WORD.findall(sample)), 10)
