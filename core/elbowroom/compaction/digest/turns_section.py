"""The section that tells the conversation turn by turn, within a budget.

Every turn first gets the opening of the user's words, and the last few the opening of the reply. What room is left
makes them fuller, newest first. Only where the openings do not fit are whole turns left out.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from elbowroom.compaction.digest import actions
from elbowroom.compaction.digest.ranking import Ranking
from elbowroom.compaction.digest.shares import Shares
from elbowroom.compaction.digest.turns import REPLY, clipped
from elbowroom.compaction.digest.user_words import LONGEST, OPENING, Said
from elbowroom.history.compaction_state import Action, Digest, DigestTurn
from elbowroom.messages import markup
from elbowroom.util import wording

_RECENT = 10
_REPLY_TOKENS = 35
"""About what the opening of a reply takes."""
_SLIVER = 5
_DETAIL = {1: (100, 0), 2: (240, 120), 3: REPLY}
"""For the agent's side: characters of the reply's start and of its end."""
_FULLER = ((800, 0), (800, 1), (2_400, 1), (2_400, 2), (LONGEST, 2), (LONGEST, 3))
"""The steps by which a turn grows: characters of the user's words, and the detail of the agent's side."""

_NOTE = "only the User lines are the user's words"
_NOTE_ON_CALLS = "; after → is how a tool's result began, and after # its recall id"
_TURN_LEFT_OUT = "[later]"
_BELOW = "(this message follows in full)"
_LABEL = r"(User|Harness|Agent asked|Agent did|Agent)(?: \(([^\n]{1,80}?)\))?: "
_DATE = r"\[(?:\d{4}-\d\d-\d\d \d\d:\d\d UTC|later)\]"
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
        return self.offer_all({place: turn}, limit)

    def offer_all(self, turns: Mapping[int, DigestTurn], limit: int) -> bool:
        """Takes all of these turns, or none."""
        costs = {place: sum(self._count(line) + 1 for line in _entry(turn)) for place, turn in turns.items()}
        dates = {turn.time: self._count(_date(turn)) + 1 for turn in turns.values() if turn.time not in self._dates}
        used = self.used + sum(dates.values()) + sum(cost - self._costs.get(place, 0) for place, cost in costs.items())
        if used <= limit:
            self.shown |= turns
            self._costs |= costs
            self._dates.update(dates)
            self.used = used
        return used <= limit


class Exchanges:
    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        self._said = cache(Said)

    def section(self, contents: Digest, in_window: Collection[str], shares: Shares, room: int) -> str:
        """The turns and the calls, in at most `room` tokens."""
        count, with_calls = self._count, {action.turn for action in contents.actions}
        turns = [
            replace(turn, said=_BELOW, is_cut=False, asked="") if turn.id in in_window else turn
            for turn in contents.turns
        ]
        turns = [turn for turn in turns if turn.said != _BELOW or turn.reply or turn.number in with_calls]
        room -= count(_tagged("", 1000, 1000 if contents.actions else None)) + 2

        # Effects have an eighth of the room for certain, and more if the openings leave it.
        effects = actions.fit(contents.actions, min(shares.effects, room // 8), 0, count)
        openings = self._choice(turns, contents.lasting, min(shares.openings, room - actions.cost(effects, count)))
        spare = room - openings.choice.used
        # A record as long as what it stands for would free nothing.
        enough = min(room - min(shares.names, room // 20), contents.position // 2)
        for_all = min(shares.calls, (enough - openings.choice.used) * 2 // 3)
        calls = actions.fit(contents.actions, min(shares.effects, spare), for_all, count)
        shown = openings.fuller(min(shares.turns, enough - actions.cost(calls, count)))

        omitted = contents.quotes_dropped + len(turns) - len(shown)
        calls_omitted = contents.calls_made - sum(call.times for call in calls) if contents.actions else None
        return _tagged("\n".join(_lines(shown, calls)), omitted, calls_omitted) if shown or calls else ""

    def lasting_size(self, contents: Digest) -> int:
        """About the tokens of the last few turns, and of those in which the user said something that lasts."""
        turns, recent = contents.turns, len(contents.turns) - _RECENT
        ranking = self._ranking(turns, contents.lasting)
        places = [place for place in range(len(turns)) if place >= recent or ranking.lasts(place)]
        said = sum(self._count(f"User: {ranking.shortest(place)}") + 1 for place in places)
        return said + _REPLY_TOKENS * sum(bool(turn.reply) for turn in turns[-_RECENT:])

    def fit(self, turns: Sequence[DigestTurn], lasting: Sequence[str], most: int, enough: int) -> list[DigestTurn]:
        """The turns, shortened. Their openings may take `most` tokens, and they are made fuller up to `enough`."""
        return self._choice(turns, lasting, most).fuller(enough)

    def _choice(self, turns: Sequence[DigestTurn], lasting: Sequence[str], most: int) -> "_Openings":
        return _Openings(turns, self._ranking(turns, lasting), self._count, most)

    def _ranking(self, turns: Sequence[DigestTurn], lasting: Sequence[str]) -> Ranking:
        return Ranking(turns, [self._said(turn.said) for turn in turns], lasting)


class _Openings:
    """Chooses the turns whose openings fit in `most` tokens."""

    def __init__(self, turns: Sequence[DigestTurn], ranking: Ranking, count: Callable[[str], int], most: int) -> None:
        self._turns, self._ranking = turns, ranking
        self._recent = min([place for place, turn in enumerate(turns) if turn.reply][-_RECENT:], default=len(turns) - 1)
        latest = {(turn.speaker, turn.asked, turn.said): place for place, turn in enumerate(turns)}
        # What was said twice stands at its later place, and at the earlier only to introduce the agent's side.
        due = sorted({*(place for place in latest.values() if turns[place].said), *range(len(turns))[-1:]})
        self.choice = _Choice(count)
        self._has_all = all(self.choice.offer(place, self._opening(place), most) for place in due)
        if not self._has_all:
            self.choice = _Choice(count)
            self._choose_among(due, most - min(most // 8, _RECENT * _REPLY_TOKENS))
        for place in reversed(self._may_grow()):
            if place >= self._recent:
                self.choice.offer(place, self._shortened(place, OPENING, 1), most)

    def fuller(self, enough: int) -> list[DigestTurn]:
        """The chosen turns, made fuller while all stay within `enough` tokens."""
        choice, places = self.choice, self._may_grow()
        for length, detail in _FULLER:
            # The first message usually sets the task.
            for place in reversed(places) if detail else (*places[:1], *reversed(places[1:])):
                if choice.used >= enough - _SLIVER:
                    break
                if place in choice.shown or (detail and self._turns[place].reply):
                    choice.offer(place, self._shortened(place, length, max(detail, place >= self._recent)), enough)
        return [choice.shown[place] for place in sorted(choice.shown)]

    def _may_grow(self) -> Sequence[int]:
        return range(len(self._turns)) if self._has_all else sorted(self.choice.shown)

    def _choose_among(self, due: Sequence[int], most: int) -> None:
        for group in self._ranking.groups(due, self._recent):
            if self.choice.used >= most - _SLIVER:
                break
            self.choice.offer_all(
                {place: self._opening(place, is_tight=True) for place in group if place not in self.choice.shown}, most
            )

    def _opening(self, place: int, is_tight: bool = False) -> DigestTurn:
        is_short = is_tight and place < self._recent
        said = self._ranking.shortest(place) if is_short else self._ranking.within(place, OPENING)
        return self._with(place, said, detail=place == len(self._turns) - 1)

    def _shortened(self, place: int, length: int, detail: int) -> DigestTurn:
        return self._with(place, self._ranking.within(place, length), detail)

    def _with(self, place: int, said: str, detail: int) -> DigestTurn:
        """A turn with this much of the user's words, and of the agent's side."""
        turn = self._turns[place]
        if said != turn.said:
            turn = replace(turn, said=said, is_cut=True)
        if not detail:
            return replace(turn, reply="", reply_id="", agent="") if turn.reply_id else turn
        start, end = _DETAIL[detail]
        if not end and turn.reply.endswith(("?", "？")):  # The user may be about to answer it.
            end = _DETAIL[2][1]
        return replace(turn, reply=clipped(turn.reply, start, end))


def inherited(digest: str, id: str) -> list[tuple[DigestTurn, list[str]]]:
    """The turns of a digest that came with the history, each with its lines about calls.

    The digest's own id is the best that recall can be given for them.
    """
    quotes = markup.section(digest, "user-words").split("\n- ")[1:]  # As release 0.1.0 wrote them.
    lines = [("User", "", quote) for quote in quotes]
    lines += [line[:3] for line in _LINE.findall(markup.section(digest, "turns"))]
    turns: list[tuple[DigestTurn, list[str]]] = []
    asked = ""
    for label, name, text in lines:
        if label == "Agent asked":
            asked = text
        elif label in ("User", "Harness"):
            said = _CUT_MARK.sub("", text)
            turn = DigestTurn(id, "" if said == _BELOW else said, said != text, name, label == "Harness", asked=asked)
            turns.append((turn, []))
            asked = ""
        else:
            turn, did = turns.pop() if turns else (DigestTurn(id), [])
            is_reply = label == "Agent"
            turns.append(
                (replace(turn, reply=text, reply_id=id, agent=name), did) if is_reply else (turn, [*did, text])
            )
    return turns


def _tagged(body: str, omitted: int, calls_omitted: int | None) -> str:
    """`calls_omitted` is None where there are no calls to tell of."""
    note = _NOTE if calls_omitted is None else _NOTE + _NOTE_ON_CALLS
    return markup.tag("turns", body, note=note, omitted=omitted or None, calls_omitted=calls_omitted or None)


def _lines(turns: Sequence[DigestTurn], calls: Sequence[Action]) -> Iterator[str]:
    by_number = {turn.number: turn for turn in turns}
    did: dict[int, list[Action]] = {}
    for call in calls:
        did.setdefault(call.turn, []).append(call)
    time, reply, is_after_a_turn = None, "", False
    for number in sorted({*by_number, *did}):
        turn = by_number.get(number) or DigestTurn("", time=time)
        if turn.time not in (time, None):
            yield _date(turn)
        if number not in by_number and is_after_a_turn:
            yield _TURN_LEFT_OUT  # Or these calls would seem to answer the turn before.
        is_after_a_turn = number in by_number
        yield from _entry(replace(turn, asked="") if turn.asked in reply else turn, did.get(number, ()))
        time, reply = turn.time, turn.reply


def _date(turn: DigestTurn) -> str:
    return f"[{wording.moment(turn.time or 0)}]"


def _entry(turn: DigestTurn, calls: Sequence[Action] = ()) -> Iterator[str]:
    said = _LOOKS_LIKE_OURS.sub("\n> ", turn.said) + (f" (cut; recall id {turn.id})" if turn.is_cut else "")
    lines = (
        ("Agent asked", "", turn.asked),
        ("Harness" if turn.is_harness else "User", turn.speaker, said),
        *(("Agent did", "", line) for line in actions.lines(calls)),
        ("Agent", turn.agent, turn.reply),
    )
    for label, name, text in lines:
        if text:
            yield markup.quote(f"{label} ({name}): {text}" if name else f"{label}: {text}")
