"""Reads messages into turns: who spoke and their words, what the agent did, and how it replied."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from elbowroom.compaction.digest import actions, cues, speakers, user_words
from elbowroom.compaction.digest.calls import Step
from elbowroom.compaction.digest.credentials import Credentials
from elbowroom.compaction.digest.user_words import GAP
from elbowroom.history.compaction_state import Action, Digest, DigestTurn
from elbowroom.history.entries import Entry

REPLY = (900, 450)
"""The most characters that are kept of a reply's start and of its end."""

_QUESTION = 400
_SHORT_ANSWER = 8
"""In words."""
_MARGIN = 400
"""Characters that are read past a cut, so that it cannot leave half a credential unrecognised."""
_LONG_CODE = re.compile(r"```.*?```", re.DOTALL)
_EMPHASIS = re.compile(r"(?<![\w/*])\*\*([^*\n]{1,200})\*\*|^#+ |^```\w*|^[-|: ]{3,}$", re.MULTILINE)
_LAST_QUESTION = re.compile(r"(?:^|(?<=[.!?] )|(?<=[。！？]))(?:(?![.!?] )[^。！？])*[?？؟][^?？؟]*$")


class TurnReader:
    """Adds to the turns so far. The last of them may still be under way."""

    def __init__(
        self, previous: Digest, times: Mapping[str, float], credentials: Credentials, lasting: Collection[str]
    ) -> None:
        self._times, self._credentials, self._lasting = times, credentials, lasting
        self.turns: list[DigestTurn] = []
        self.actions = list(previous.actions)
        self.calls_made = previous.calls_made
        # Release 0.1.0 kept quotes instead of turns, and 0.2.0 gave its turns no numbers.
        for turn in previous.turns or [DigestTurn(quote.id, quote.text, quote.is_cut) for quote in previous.quotes]:
            self.add(turn)
        self._time = self.turns[-1].time if self.turns else None

    def add(self, turn: DigestTurn, did: Sequence[str] = ()) -> None:
        """`did` are the lines about its calls, where it comes from the text of a digest."""
        if not turn.number:
            turn = replace(turn, number=self.turns[-1].number + 1 if self.turns else 1)
        told = [*actions.of_release_0_2(turn), *(Action("", turn.number, "", line) for line in did)]
        self.actions += told
        self.calls_made += len(told)
        self.turns.append(replace(turn, tools={}) if turn.tools else turn)

    def read(self, entry: Entry, steps: Sequence[Step], is_old: bool) -> None:
        """Of an old message, only the user's words, a question to them and an effect could still win a place."""
        self._time = self._times.get(entry.id, self._time)
        for step in steps:
            if words := speakers.in_result(step):
                self._open(entry, words, speaker="")
            elif not step.lapses:
                self.calls_made += 1
                if not is_old or actions.signs_of_reading(step) < actions.LIKELY_A_READ:
                    self.actions.append(actions.of(step, self._current(entry).number, self._credentials))
        for words in speakers.in_message(entry):
            self._open(entry, words, entry.message.name)
        if entry.message.role == "assistant" and not entry.calls and (text := speakers.written(entry)):
            turn = self._current(entry)
            reply = self._line(text, *((0, _QUESTION) if is_old else REPLY)) if not is_old or "?" in text[-200:] else ""
            self.turns[-1] = replace(turn, reply=reply, reply_id=entry.id, agent=_name(entry.message.name))

    def _open(self, entry: Entry, words: speakers.Words, speaker: str) -> None:
        said = user_words.quoted(words.text, self._lasting)
        if words.asked:
            asked = self._line(words.asked, _QUESTION * 3 // 4, _QUESTION // 4)
        else:
            asked = _question_before(said, self.turns[-1].reply) if self.turns else ""
        is_cut = said != words.text
        self.add(DigestTurn(entry.id, said, is_cut, _name(speaker), words.is_harness, self._time, asked))

    def _current(self, entry: Entry) -> DigestTurn:
        if not self.turns:
            self.add(DigestTurn(entry.id, time=self._time))
        return self.turns[-1]

    def _line(self, text: str, start: int, end: int) -> str:
        """The agent's words may repeat a tool's. On one line, they cannot pass for the user's."""
        text = _LONG_CODE.sub(lambda found: "[code]" if len(found[0]) > 200 else found[0], text)
        if len(text) > 2 * (start + end + _MARGIN):
            text = f"{text[: 2 * start + _MARGIN]}{GAP}{text[-2 * end - _MARGIN :]}"
        return clipped(" ".join(_EMPHASIS.sub(r"\1", self._credentials.scrub(text)).split()), start, end)


def clipped(text: str, start: int, end: int) -> str:
    """About so many characters of the start and of the end, in whole words where the script has spaces."""
    if len(text) <= start + end + 20:
        return text
    opening, ending = text.partition(GAP)[0], text.rpartition(GAP)[2]
    if len(opening) > start:
        opening = opening[:start].rsplit(" ", 1)[0] if " " in opening[max(0, start - 15) : start] else opening[:start]
    if len(ending) > end:
        ending = ending[len(ending) - end :]
        ending = ending.split(" ", 1)[1] if " " in ending[:15] else ending
    return f"{opening}{GAP}{ending}".strip()


def _question_before(said: str, reply: str) -> str:
    """What a short answer answered. A bare one, such as "B", needs the options around the question too."""
    words = cues.words(said[:200])
    ending = clipped(reply, 0, _QUESTION)
    question = _LAST_QUESTION.search(ending) if cues.QUESTION_MARKS.search(ending) else None
    opens_as_answer = bool(words) and (words[0] in cues.ANSWERS or (len(words) == 1 and len(words[0]) <= 2))
    if cues.is_bare(said):
        return ending if question else clipped(reply, 0, _QUESTION // 2) if opens_as_answer else ""
    is_short = len(words) <= _SHORT_ANSWER and len(said) <= 80 and not cues.QUESTION_MARKS.search(said)
    return question[0] if question and (is_short or opens_as_answer) else ""


def _name(name: str) -> str:
    return " ".join(name.replace("):", ")").split())[:80]
