"""Checks each request of a replay for what the recorded agent had been told, and for what it went on to use."""

import html
import re
import threading
import zlib
from collections import deque
from dataclasses import dataclass, field, fields
from functools import lru_cache

from tests.benchmarks import tokenizer
from tests.benchmarks.tables import percent

_OPENING = 150
"""How many letters and digits of a user's message stand for it."""
_RECENT_STEPS = 8
_NAMES_A_STEP = 10
"""Or one large edit would outweigh a whole run."""

_CANDIDATE = re.compile(r"\w[\w./-]{4,78}\w", re.ASCII)
_SIGN_OF_A_NAME = re.compile(r"[_/] | [a-z][A-Z] | [A-Za-z]\.[A-Za-z] | [A-Za-z]\d | \d[A-Za-z] | \d{6}", re.VERBOSE)
_UNICODE_ESCAPE = re.compile(r"\\+u([0-9a-fA-F]{4})")
_NOT_A_LETTER = re.compile(r"\\+[nrt]|\W")


@dataclass(frozen=True)
class Share:
    met: int = 0
    due: int = 0

    @classmethod
    def of(cls, outcomes):
        outcomes = list(outcomes)
        return cls(sum(outcomes), len(outcomes))

    def __add__(self, other):
        return Share(self.met + other.met, self.due + other.due)

    @property
    def percent(self):
        return percent(self.met, self.due)


@dataclass
class Score:
    calls: int = 0
    refused: int = 0
    bad_starts: int = 0
    task_lost: int = 0
    rewrites: int = 0
    summaries: int = 0
    cost: float = 0
    finished: Share = field(default_factory=Share)
    prompts: Share = field(default_factory=Share)
    names: Share = field(default_factory=Share)
    recalled: Share = field(default_factory=Share)
    results: Share = field(default_factory=Share)
    recent: Share = field(default_factory=Share)
    summaries_used: Share = field(default_factory=Share)

    def __add__(self, other):
        return Score(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


class Judge:
    def __init__(self, system, window):
        self.score = Score()
        self.chat = None
        """Elbowroom's handle, where the contender has one."""
        self.not_recalled = []
        self._window, self._always_known = window, _names(system)
        self._length = 0  # Of the conversation so far, in tokens, had nothing been cut.
        self._last_seen = {}
        self._openings = []
        self._steps = deque(maxlen=_RECENT_STEPS)
        self._new_summary = None
        self._missing, self._recalling = [], threading.Lock()

    def expect_summary(self, heading):
        self._new_summary = heading

    def examine(self, texts, turn, step):
        """`texts` are the blocks of the request that `step` replies to."""
        shown = "\n".join(texts)
        if step is turn.steps[0]:
            self._openings.append(_letters(turn.prompt)[:_OPENING])
            self._advance(turn.prompt)
        else:
            self._check_fresh_results(shown)
        if self._new_summary:
            self.score.summaries_used += Share.of([self._new_summary in shown])
            self._new_summary = None
        self._check_the_past(texts)
        arguments = _values([call.arguments for call in step.calls])
        self._check_names(arguments, shown)
        self._advance(f"{step.text}\n{arguments}")
        self._steps.append(step)

    def try_recall(self):
        """Searches for the names that the last request lacked.

        Call it from the reply's tools: by then a compaction made for that request is saved, and no later one has run.
        """
        with self._recalling:
            missing, self._missing = self._missing, []
            for name in missing if self.chat else ():
                is_found = any(name in hit.text for hit in self.chat.recall(name))
                self.score.recalled += Share.of([is_found])
                self.not_recalled += [] if is_found else [name]

    def _check_fresh_results(self, shown):
        results = [call.result for call in self._steps[-1].calls]
        for result in results:
            self._advance(result)
        self.score.results += Share.of(each in shown for each in results if tokenizer.count(each) < self._window / 4)

    def _check_the_past(self, texts):
        letters, (*earlier, task) = " ".join(map(_letters, texts)), self._openings
        self.score.task_lost += task not in letters
        if self._length > self._window:  # Until then, keeping everything takes no skill.
            self.score.prompts += Share.of(opening in letters for opening in earlier)
            results = (call.result for step in self._steps for call in step.calls)
            self.score.recent += Share.of(
                each in texts for each in results if tokenizer.count(each) < self._window / 50
            )

    def _check_names(self, arguments, shown):
        long_ago = self._length - self._window / 4
        old = [
            name for name in _names(arguments) - self._always_known if self._last_seen.get(name, long_ago) < long_ago
        ]
        # A checksum picks the same few for every contender, with no bias to any kind of name.
        needed = sorted(old, key=lambda name: zlib.crc32(name.encode()))[:_NAMES_A_STEP]
        self._missing = [name for name in needed if name not in shown]
        self.score.names += Share(len(needed) - len(self._missing), len(needed))

    def _advance(self, text):
        self._length += tokenizer.count(text)
        self._last_seen |= dict.fromkeys(_names(text), self._length)


def _names(text):
    return set(filter(_SIGN_OF_A_NAME.search, _CANDIDATE.findall(text)))


@lru_cache(maxsize=1 << 18)
def _letters(text):
    """What is left of a text however a manager has quoted it, in JSON or HTML, once or twice."""
    text = _UNICODE_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return _NOT_A_LETTER.sub("", html.unescape(html.unescape(text)))


def _values(data):
    if isinstance(data, dict | list):
        return "\n".join(map(_values, data.values() if isinstance(data, dict) else data))
    return str(data)
