"""The lines that say what the agent did: each call with its short arguments, how it ended, and its recall id.

Nothing here knows what a tool does. So a line claims only what the history shows, and guesses decide only which lines
go first when room is short.
"""

from collections import Counter as Tally
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from elbowroom.compaction.digest import credentials
from elbowroom.compaction.digest.calls import Step, unescaped
from elbowroom.compaction.digest.credentials import Credentials
from elbowroom.history.compaction_state import Action, DigestTurn
from elbowroom.history.entries import fingerprint
from elbowroom.messages.formats.access import spelled
from elbowroom.messages.formats.authors import FRAMEWORK_TEXT

LIKELY_A_READ = 2
"""A call with fewer signs of reading than this may have had an effect."""

_SHORT, _OPENING, _ALL_ARGUMENTS = 100, 40, 240
"""In characters: a value that is shown whole, what is shown of a longer one, and the most for all of a call's."""
_OUTCOME = 80
_LONG_RESULT = 400
_MARGIN = 400
"""Characters that are read past a cut, so that it cannot leave half a credential unrecognised."""
_MORE = "…"
_SOONER = 4
"""Each sign that a call only read makes it go as soon as one that is this many times further back."""


def of(step: Step, turn: int, secrets: Credentials) -> Action:
    """The record of one call."""
    output, signs = step.output, signs_of_reading(step)
    # The opening of a long result says little. A call about a secret may show it in a form that is not recognised.
    is_short = len(output) <= _LONG_RESULT
    is_shown = is_short and not (
        credentials.is_mentioned(output) or credentials.are_handled_by(step.call.name, step.arguments)
    )
    opening = unescaped(FRAMEWORK_TEXT.sub("", output)).removeprefix("[error]") if is_shown else ""
    return Action(
        id=step.entry.id,
        turn=turn,
        tool=step.call.name,
        call=f"{_one_line(step.call.name, _SHORT, secrets)}({', '.join(_arguments(step, secrets))})",
        outcome=_one_line(opening, _OUTCOME, secrets).replace("”", '"'),
        failed=step.failed,
        signs_of_reading=signs,
        # A second ticket or payment has a result of its own, which must not be lost with it.
        fingerprint=fingerprint(
            step.call.name, spelled(step.arguments), str(step.failed), "" if step.sounds_like_reading else output
        ),
    )


def signs_of_reading(step: Step) -> int:
    """A verb such as "get" is one sign, and a long result another. An edit that the list of files shows has two."""
    if step.is_editing_tool and step.paths:
        return LIKELY_A_READ
    return step.sounds_like_reading + (len(step.output) > _LONG_RESULT)


def of_release_0_2(turn: DigestTurn) -> Iterator[Action]:
    """That release kept, for each tool in a turn, only a count and what its last few calls were about."""
    for name, use in turn.tools.items():
        failures = f", {use.failures} of them failed" if use.failures else ""
        yield Action("", turn.number, name, f"{name} (calls: {use.calls}{failures}; {'; '.join(use.subjects)})")


def without_repeats(actions: Sequence[Action]) -> list[Action]:
    """A call that was made again stands once, at its last place."""
    last: dict[object, Action] = {}
    for action in actions:
        earlier = last.pop(key := action.fingerprint or object(), None)
        last[key] = replace(action, times=action.times + earlier.times) if earlier else action
    return list(last.values())


def fit(actions: Sequence[Action], for_effects: int, for_all: int, count: Callable[[str], int]) -> list[Action]:
    """The calls to show, in order. Those that have no room for their result and recall id are without both.

    Calls that may have had an effect take up to `for_effects` tokens. Anything more must stay within `for_all`.
    """
    shown: dict[int, Action] = {}
    used, order = 0, _most_needed_first(actions)
    effects = [place for place in order if actions[place].signs_of_reading < LIKELY_A_READ]
    # It matters more that every effect is known than what any of them returned.
    offers = [(place, replace(actions[place], id="", outcome=""), for_effects) for place in effects]
    offers += [(place, actions[place], min(for_effects, for_all * 2)) for place in effects]
    offers += [(place, actions[place], for_all) for place in order if actions[place].signs_of_reading >= LIKELY_A_READ]
    for place, action, limit in offers:
        if used < limit:
            cost = _cost(action, count) - (_cost(shown[place], count) if place in shown else 0)
            if used + cost <= limit:
                shown[place], used = action, used + cost
    return [shown[place] for place in sorted(shown)]


def lines(actions: Sequence[Action]) -> Iterator[str]:
    """A line for each call that has its recall id, and one for each run of those that have not."""
    for has_id, run in groupby(actions, key=lambda action: bool(action.id)):
        written = list(map(_written, run))
        yield from written if has_id else ["; ".join(written)]


def cost(actions: Sequence[Action], count: Callable[[str], int]) -> int:
    return sum(_cost(action, count) for action in actions)


def _cost(action: Action, count: Callable[[str], int]) -> int:
    return count(f"Agent did: {_written(action)}") + (3 if action.id else 1)  # A line may follow the mark of a gap.


def _written(action: Action) -> str:
    call = f"{action.call} ×{action.times}" if action.times > 1 else action.call
    ending = " ".join(filter(None, ("failed" if action.failed else "", action.outcome and f"“{action.outcome}”")))
    return " ".join(filter(None, (call, ending and f"→ {ending}", action.id and f"#{action.id}")))


def _most_needed_first(actions: Sequence[Action]) -> list[int]:
    """Tools take turns, each from its newest call back. So one that is seldom called lasts, whatever its name."""
    later: Tally[tuple[str, int]] = Tally()
    ranks = {}
    for place in reversed(range(len(actions))):
        later[kind := (actions[place].tool, actions[place].signs_of_reading)] += 1
        ranks[place] = later[kind] * _SOONER ** kind[1]
    return sorted(ranks, key=ranks.__getitem__)


def _arguments(step: Step, secrets: Credentials) -> list[str]:
    """Where there are too many, the longest are left out."""
    written = []
    for name, value in step.safe_arguments.items():
        text = value if isinstance(value, str) else spelled(value)
        is_prose_or_code = len(text) > _SHORT and "\n" in text[: _SHORT * 2]
        length = len(name) + 1 + (_OPENING if is_prose_or_code else _SHORT)
        written.append(_one_line(f"{name}={text[: _SHORT + _MARGIN]}", length, secrets))
    spare = _ALL_ARGUMENTS
    fitting = {argument for argument in sorted(written, key=len) if (spare := spare - len(argument)) >= 0}
    return [argument for argument in written if argument in fitting] + ([_MORE] if spare < 0 else [])


def _one_line(text: str, length: int, secrets: Credentials) -> str:
    """On one line, a tool's words cannot pass for the user's."""
    line = " ".join(secrets.scrub(text).split())
    if len(line) <= length:
        return line
    opening = line[: length + 1]
    return (opening.rpartition(" ")[0] if " " in opening[-15:] else line[:length]) + _MORE
