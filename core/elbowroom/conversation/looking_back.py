"""Answers "why did it forget that?": what a request no longer holds, and which compaction took it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Any

from elbowroom.compaction.digest.calls import Step, strings, with_steps
from elbowroom.compaction.digest.files import inherited
from elbowroom.compaction.digest.replay import replay
from elbowroom.history import transcript
from elbowroom.history.compaction_state import Record, boundary
from elbowroom.history.entries import Entry, places_of
from elbowroom.history.tool_rules import ToolRules
from elbowroom.messages import markup
from elbowroom.request.measurement import Measurement

_OPENING = 40
"""So many characters of a text show that the digest quotes it, unless another text opens with the same."""
_LONGEST_QUOTE = 4_000
_REST_OF_WORD = re.compile(r"^\w*", re.ASCII)
_SHORT_ARGUMENT = 80


@dataclass(frozen=True, slots=True)
class Tally:
    """What has become of one kind of thing."""

    in_window: int = 0
    in_digest: int = 0
    gone: tuple[str, ...] = ()
    """Enough of each to recognise it. Only recall finds these, unless a summary tells of them in other words."""


@dataclass(frozen=True, slots=True)
class Whereabouts:
    place: str
    """`window`, `shortened`, `archive` or `summary`."""
    compaction: int | None = None
    """The one that shortened it, took it or wrote it, counted from 1."""


def what_is_left(measurement: Measurement[Any]) -> dict[str, Tally]:
    """Of the user's `messages`, the agent's `actions` and their `files`, by the request's own text.

    The measurement must have the whole history.
    """
    kept, digest = {entry.id for entry in measurement.kept}, _one_line(measurement.compaction.digest.text)
    said = [entry for entry in measurement.entries if entry.is_prompt and not entry.message.source]
    steps = [step for _, steps in with_steps(measurement.entries, ToolRules(None)) for step in steps]
    steps = [step for step in steps if not step.lapses]  # An old plan is no loss.
    files = {path: False for step in steps for path in step.paths}
    files |= {path: True for step in steps if step.entry.id in kept for path in step.paths}

    by_folder = inherited(measurement.compaction.digest.text, "")

    def tally(things: Iterable[tuple[str, bool, Sequence[str]]]) -> Tally:
        """Each is its label, whether it is in the window, and the texts that the digest would quote."""
        listed = list(things)
        left = [(label, texts) for label, is_in_window, texts in listed if not is_in_window]
        openings = _telling_openings({text for *_, texts in listed for text in texts})
        gone = [label for label, texts in left if not all(_quotes(digest, openings[text]) for text in texts)]
        return Tally(len(listed) - len(left), len(left) - len(gone), tuple(gone))

    return {
        "messages": tally((transcript.excerpt(each).text, each.id in kept, [each.message.said]) for each in said),
        "actions": tally((" ".join(_named(step)), step.entry.id in kept, _named(step)) for step in steps),
        "files": tally((path, is_kept, [path] * (path not in by_folder)) for path, is_kept in files.items()),
    }


def digest_of(number: int, measurement: Measurement[Any], entries: Sequence[Entry]) -> str:
    """The digest that a compaction left, counted from 1. `entries` are those of the whole conversation."""
    compaction = measurement.compaction
    if number == len(compaction.records):
        return compaction.digest.text
    earlier = replace(compaction, records=compaction.records[:number])
    return replay(earlier, entries, places_of(entries), measurement.reader).digest.text


def whereabouts(id: str, records: Sequence[Record], places: Mapping[str, int]) -> Whereabouts:
    """Where the item with this recall id is now. `places` are those of the whole conversation."""
    if id not in places:
        return Whereabouts("summary", next((n for n, each in enumerate(records, 1) if each.report.id == id), None))
    found = Whereabouts("window")
    for number, record in enumerate(records, 1):
        has_left = places[id] < (boundary(record.cut, places) or 0) and id not in record.cut.held
        place = "archive" if has_left else "shortened" if id in record.cut.stubs else "window"
        if place != found.place:
            found = Whereabouts(place, None if place == "window" else number)
    return found


def _named(step: Step) -> list[str]:
    """A call's tool, and its first short argument."""
    short = (_one_line(text) for text in strings(step.safe_arguments) if 0 < len(text) <= _SHORT_ARGUMENT)
    return [step.call.name, *filter(None, [next(short, "")])]


def _telling_openings(texts: Collection[str]) -> dict[str, str]:
    """The start of each text, on one line, and to the end of the word that tells it from all the others."""
    lines = {text: _one_line(text[:_LONGEST_QUOTE]) for text in texts}
    ordered, lengths = sorted(set(lines.values())), defaultdict[str, int](lambda: _OPENING)
    for one, other in pairwise(ordered):
        shared = len(list(takewhile(bool, map(str.__eq__, one, other))))
        lengths[one], lengths[other] = max(lengths[one], shared + 1), max(lengths[other], shared + 1)
    return {text: _to_end_of_word(line, lengths[line]) for text, line in lines.items()}


def _to_end_of_word(line: str, length: int) -> str:
    return line[:length] + "".join(_REST_OF_WORD.findall(line[length:]))


def _quotes(digest: str, words: str) -> bool:
    """As words of their own, so that `a.py` is not found in `data.py`."""
    quoted = markup.quote(words)
    return quoted in digest and bool(re.search(rf"(?<![A-Za-z0-9_]){re.escape(quoted)}(?![A-Za-z0-9_])", digest))


def _one_line(text: str) -> str:
    return " ".join(text.split())
