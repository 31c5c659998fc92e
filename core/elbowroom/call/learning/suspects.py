"""What to try leaving out of a request that was refused for no reason that Elbowroom can read.

The error's words only put the suspects in order. `Experiment` finds out whether any of them is at fault.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from elbowroom.history.entries import Entry, byte_count
from elbowroom.history.usage_state import NO_OWN_TOOLS
from elbowroom.messages.parts import Media
from elbowroom.providers.counting.media import pixels
from elbowroom.providers.refusals import Overflow, is_invalid_request, mentions_a_file, mentions_tools, read_refusal
from elbowroom.request.measurement import Measurement
from elbowroom.request.withheld import files_in

_MOST_SINGLE_FILES = 3
"""Each costs a request. After these, all the files are withheld together."""

Files = dict[str, Media]
"""By the name of the remedy that withholds each."""


@dataclass(frozen=True)
class Suspect:
    remedies: frozenset[str]
    is_attested: bool = False
    """Whether chance is ruled out already: the file itself shows the fault, or it was refused before."""


def suspects(measurement: Measurement[Any], error: BaseException) -> list[Suspect]:
    """The likeliest first. The last is all of them together, for a server that has several complaints."""
    files = _files(measurement, error)
    tools = _own_tools(measurement, error, is_trying_anyway=bool(files))
    found = [*tools, *files] if mentions_tools(error) else [*files, *tools]
    if tools and files:
        found.append(Suspect(tools[0].remedies | files[-1].remedies))
    distinct: dict[frozenset[str], Suspect] = {}
    for suspect in found:
        if suspect.remedies:
            distinct.setdefault(suspect.remedies, suspect)
    return list(distinct.values())


def has_taken_the_rest(measurement: Measurement[Any]) -> bool:
    """Whether this model has answered a request that held all but the newest messages of this one."""
    return measurement.extends and measurement.calibration is not None


def _own_tools(measurement: Measurement[Any], error: BaseException, is_trying_anyway: bool) -> list[Suspect]:
    """Most invalid requests are the caller's own mistake, so with no hint the first such error is passed on at once."""
    has_cause = is_trying_anyway or measurement.has_failed_before or NO_OWN_TOOLS in measurement.lessons
    is_suspect = mentions_tools(error) or (
        has_cause and is_invalid_request(error) and not has_taken_the_rest(measurement)
    )
    if not (measurement.own_tools and is_suspect):
        return []
    return [Suspect(frozenset({NO_OWN_TOOLS}), is_attested=NO_OWN_TOOLS in measurement.lessons)]


def _files(measurement: Measurement[Any], error: BaseException) -> list[Suspect]:
    refusal = read_refusal(error)
    if measurement.leaves_refusals_to_fallback or not (refusal or mentions_a_file(error) or is_invalid_request(error)):
        return []
    new = _files_of(measurement.unanswered, refusal)
    every = _files_of(measurement.view, refusal)
    # The provider fetches a file behind a link or an id anew each time, and those expire.
    unproven = new | {name: media for name, media in every.items() if not (media.data or media.text)}
    if has_taken_the_rest(measurement) and not refusal:
        every = unproven
    if not every:
        return []
    at_fault = _plainly_at_fault(every, refusal) if refusal else []
    refused_before = frozenset(every).intersection(measurement.lessons)
    largest_first = sorted(unproven or every, key=lambda name: byte_count(every[name]), reverse=True)
    singles = [refused_before | {name} for name in largest_first[:_MOST_SINGLE_FILES]]
    return [
        Suspect(refused_before.union(at_fault), is_attested=True),
        *map(Suspect, singles),
        Suspect(refused_before.union(unproven.keys() - new.keys())),
        Suspect(refused_before.union(new)),
        Suspect(frozenset(every)),
    ]


def _files_of(entries: Iterable[Entry], refusal: Overflow | None) -> Files:
    found = (item for entry in entries for item in files_in(entry).items())
    return {name: media for name, media in found if refusal is None or media.kind == refusal.kind}


def _plainly_at_fault(files: Files, refusal: Overflow) -> Sequence[str]:
    """Those that break a limit which the refusal states, or that cannot be read here either."""
    most_bytes, most_pixels = refusal.limit, refusal.pixels
    # Some providers measure the file, and some its base64.
    return (
        [name for name, media in files.items() if most_bytes and byte_count(media) * 3 // 4 > most_bytes]
        or [name for name, media in files.items() if most_bytes and byte_count(media) > most_bytes]
        or [name for name, media in files.items() if most_pixels and max(pixels(media) or (0,)) > most_pixels]
        or [name for name, media in files.items() if media.kind == "image" and media.data and pixels(media) is None]
    )
