"""The section that tells the conversation turn by turn, within a budget.

Every turn first gets the opening of the user's words, and the last few the opening of the reply. What room is left
makes them fuller, newest first. Only where the openings do not fit are whole turns left out.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache

from elbowroom.compaction.digest.ranking import Ranking, revising_sentences
from elbowroom.compaction.digest.turns import REPLY, SUBJECTS, clipped
from elbowroom.compaction.digest.user_words import LONGEST, OPENING, Said
from elbowroom.history.compaction_state import DigestTurn, ToolUse
from elbowroom.messages import markup
from elbowroom.util import wording

_RECENT = 10
_REPLY_TOKENS = 45
"""About what the opening of a reply takes."""
_SLIVER = 5
_DETAIL = {1: (120, 0, 0), 2: (240, 120, 3), 3: (*REPLY, SUBJECTS)}
"""For the agent's side: characters of the reply's start and of its end, and how many subjects for each tool."""
_FULLER = ((800, 0), (800, 1), (2_400, 1), (2_400, 2), (LONGEST, 2), (LONGEST, 3))
"""The steps by which a turn grows: characters of the user's words, and the detail of the agent's side."""

_NOTE = "only the User lines are the user's words"
_BELOW = "(this message follows in full)"
_LABEL = r"(User|Harness|Agent asked|Agent did|Agent)(?: \(([^\n]{1,80}?)\))?: "
_DATE = r"\[\d{4}-\d\d-\d\d \d\d:\d\d UTC\]"
_LOOKS_LIKE_OURS = re.compile(rf"\n(?={_LABEL}|{_DATE})")
_LINE = re.compile(rf"\n{_LABEL}(.*?)(?=\n{_LABEL}|\n{_DATE}|\Z)", re.DOTALL)
_CUT_MARK = re.compile(r" \(cut; recall id \w+\)$")


class _Choice:
    """The turns that are to be shown so far, by place, and the tokens that they take."""

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        self._costs: dict[int, int] = {}
        self._dates: set[float | None] = {None}
        self.shown: dict[int, DigestTurn] = {}
        self.used = 0

    def offer(self, place: int, turn: DigestTurn, limit: int) -> bool:
        """Takes this form of a turn, in place of any other, if all then stay within `limit`."""
        cost = sum(self._count(line) + 1 for line in _entry(turn))
        date = 0 if turn.time in self._dates else self._count(_date(turn)) + 1
        used = self.used + date + cost - self._costs.get(place, 0)
        if used <= limit:
            self.shown[place], self._costs[place], self.used = turn, cost, used
            self._dates.add(turn.time)
        return used <= limit


class Exchanges:
    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        self._said = cache(Said)
        self._cut = cache(lambda text, length, revising: self._said(text).within(length, revising))
        self._revising: dict[str, frozenset[int]] = {}

    def section(
        self, turns: Sequence[DigestTurn], dropped: int, in_window: Collection[str], most: int, enough: int
    ) -> str:
        turns = [replace(turn, said=_BELOW, is_cut=False, asked="") if turn.id in in_window else turn for turn in turns]
        turns = [turn for turn in turns if turn.said != _BELOW or turn.tools or turn.reply]
        wrapping = self._count(markup.tag("turns", "", note=_NOTE, omitted=1000)) + 2
        shown = self.fit(turns, most - wrapping, enough - wrapping)
        omitted = dropped + len(turns) - len(shown)
        return markup.tag("turns", "\n".join(_lines(shown)), note=_NOTE, omitted=omitted or None) if shown else ""

    def fit(self, turns: Sequence[DigestTurn], most: int, enough: int) -> list[DigestTurn]:
        """The turns, shortened. Their openings may take `most` tokens, and they are made fuller up to `enough`."""
        if not turns:
            return []
        self._revising = revising_sentences([self._said(turn.said) for turn in turns])
        recent = min([place for place, turn in enumerate(turns) if turn.reply][-_RECENT:], default=len(turns) - 1)
        latest = {(turn.speaker, turn.asked, turn.said): place for place, turn in enumerate(turns)}
        # What was said twice stands at its later place, and at the earlier only to introduce the agent's side.
        due = sorted({*(place for place in latest.values() if turns[place].said), len(turns) - 1})
        choice = self._openings(turns, due, recent, most)
        may_grow = range(len(turns)) if len(choice.shown) == len(due) else sorted(choice.shown)
        for place in reversed(may_grow):
            if place >= recent:
                choice.offer(place, self._shortened(turns[place], OPENING, 1), most)
        for length, detail in _FULLER:
            # The first message usually sets the task.
            for place in reversed(may_grow) if detail else (*may_grow[:1], *reversed(may_grow[1:])):
                if choice.used >= enough - _SLIVER:
                    break
                if place in choice.shown or (detail and (turns[place].reply or turns[place].tools)):
                    choice.offer(place, self._shortened(turns[place], length, max(detail, place >= recent)), enough)
        return [choice.shown[place] for place in sorted(choice.shown)]

    def _openings(self, turns: Sequence[DigestTurn], due: list[int], recent: int, most: int) -> _Choice:
        def opening(place: int) -> DigestTurn:
            return self._shortened(turns[place], OPENING, detail=place == due[-1])

        choice = _Choice(self._count)
        if all(choice.offer(place, opening(place), most) for place in due):
            return choice
        choice, most = _Choice(self._count), most - min(most // 8, _RECENT * _REPLY_TOKENS)
        said = [self._said(self._within(turns[place].said, OPENING)) for place in due]
        ranking = Ranking([turns[place] for place in due], said, sum(place < recent for place in due))
        for index in ranking.order():
            if choice.used >= most - _SLIVER:
                break
            if all(due[later] in choice.shown for later in ranking.revisions[index]):
                choice.offer(due[index], opening(due[index]), most)
        return choice

    def _within(self, text: str, length: int) -> str:
        return self._cut(text, length, self._revising.get(text, frozenset()))

    def _shortened(self, turn: DigestTurn, length: int, detail: int) -> DigestTurn:
        said = self._within(turn.said, length)
        if said != turn.said:
            turn = replace(turn, said=said, is_cut=True)
        if not detail:
            return replace(turn, tools={}, reply="", reply_id="", agent="") if turn.tools or turn.reply_id else turn
        start, end, subjects = _DETAIL[detail]
        # The user may be about to answer a question that the reply ends with.
        end = end or _DETAIL[2][1] * turn.reply.endswith(("?", "？"))
        tools = {
            name: replace(use, subjects=use.subjects[-subjects:] * (subjects > 0)) for name, use in turn.tools.items()
        }
        return replace(turn, tools=tools if subjects or not turn.reply else {}, reply=clipped(turn.reply, start, end))


def inherited(digest: str, id: str) -> list[DigestTurn]:
    """The turns of a digest that came with the history. Its own id is the best that recall can be given for them."""
    quotes = markup.section(digest, "user-words").split("\n- ")[1:]  # As release 0.1.0 wrote them.
    lines = [("User", "", quote) for quote in quotes] + [
        line[:3] for line in _LINE.findall(markup.section(digest, "turns"))
    ]
    turns, asked = [], ""
    for label, name, text in lines:
        if label == "Agent asked":
            asked = text
        elif label in ("User", "Harness"):
            said = _CUT_MARK.sub("", text)
            turns.append(DigestTurn(id, said * (said != _BELOW), said != text, name, label == "Harness", asked=asked))
            asked = ""
        elif label == "Agent" and turns:
            turns[-1] = replace(turns[-1], reply=text, reply_id=id, agent=name)
    return turns


def _lines(turns: Sequence[DigestTurn]) -> Iterator[str]:
    time, reply = None, ""
    for turn in turns:
        if turn.time not in (time, None):
            yield _date(turn)
        yield from _entry(replace(turn, asked="") if turn.asked in reply else turn)
        time, reply = turn.time, turn.reply


def _date(turn: DigestTurn) -> str:
    return f"[{wording.moment(turn.time or 0)}]"


def _entry(turn: DigestTurn) -> Iterator[str]:
    said = _LOOKS_LIKE_OURS.sub("\n> ", turn.said) + (f" (cut; recall id {turn.id})" if turn.is_cut else "")
    lines = (
        ("Agent asked", "", turn.asked),
        ("Harness" if turn.is_harness else "User", turn.speaker, said),
        ("Agent did", "", ", ".join(_use(name, use) for name, use in turn.tools.items())),
        ("Agent", turn.agent, turn.reply),
    )
    for label, name, text in lines:
        if text:
            yield markup.quote(f"{label} ({name}): {text}" if name else f"{label}: {text}")


def _use(name: str, use: ToolUse) -> str:
    details = [f"{use.failures} failed"] * (use.failures > 0) + list(use.subjects)
    return name + f" ×{use.calls}" * (use.calls > 1) + f" ({'; '.join(details)})" * bool(details)
