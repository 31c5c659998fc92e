"""Answers the model's calls to Elbowroom's tools, and stops those that would hand a shortened text to another."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from elbowroom import tools
from elbowroom.call import compact_requests
from elbowroom.call.draft import blank_report, draft
from elbowroom.call.engine import Engine
from elbowroom.conversation import storing
from elbowroom.errors import ElbowroomError
from elbowroom.history import notes
from elbowroom.history.entries import N
from elbowroom.host import Host
from elbowroom.messages import markup
from elbowroom.recall import originals
from elbowroom.recall.finder import Recall
from elbowroom.request.measurement import Measurement

_WORTH_ASKING = 0.2
"""The share of the request that a compaction must free, or a model could pay for a summary at every step."""


@dataclass(frozen=True, slots=True)
class ToolAnswer:
    text: str
    is_error: bool = False


async def use_tool(
    engine: Engine, host: Host[N], name: str, arguments: Mapping[str, Any], is_recorded: bool = True
) -> ToolAnswer:
    """It never raises. If the call `is_recorded` in the history, what it asks for is read from there later."""
    try:
        measurement = await engine.measure(host)
        if name == tools.RECALL.name:
            if measurement.data.sight and measurement.data.sight.is_blind:
                raise ElbowroomError("The stored messages are not those that the model was shown, and may hold more.")
            recall = Recall(host, measurement, for_model=True)
            return ToolAnswer(await recall.answer(*map(arguments.get, ("query", "id", "page"))))
        if name == tools.COMPACT.name:
            return ToolAnswer(await host.mode.work(_compact, measurement))
        return ToolAnswer(await _remember(host, measurement, arguments, is_recorded))
    except Exception as error:
        # The error's own text is for the log: it may name hosts or paths that the model should not learn.
        engine.say_once(f"{name} failed, and the model was told so. The agent goes on.", with_error=True)
        cause = type(error.__cause__ or error).__name__
        return ToolAnswer(f"This tool cannot be used just now ({cause}). Go on without it.", is_error=True)


async def objection(engine: Engine, host: Host[N], cuts: list[str]) -> str | None:
    """Why a call whose arguments hold cut marks with these ids must not run.

    Only a mark that names a message of this conversation is ours. Any other is text like the rest.
    """
    try:
        measurement = await engine.measure(host)
        ours = [id for id in cuts if id in measurement.places]
        if len(ours) < len(cuts):
            known = {entry.id for entry in (await originals.load(host, measurement))[1]}
            ours = [id for id in cuts if id in known]
    except Exception:
        engine.say_once("A tool call could not be checked for shortened text, and was run.", with_error=True)
        return None
    if not ours or measurement.data.watch_only_reason:
        return None
    recall = f"Read the original with {tools.RECALL.name} (id {', '.join(ours)}), or get it from its source again."
    where = recall if measurement.offers(tools.RECALL) else "Get the original from its source again, in smaller parts."
    return (
        "This call was not run. Its arguments hold an elbowroom-cut mark, which stands for text that was left out of "
        f"what you were shown. {where} Then make the call with the real text."
    )


def _compact(measurement: Measurement[N]) -> str:
    can_change = measurement.kept and not measurement.data.watch_only_reason
    if can_change and draft(measurement, blank_report(measurement, "manual")).gain >= _WORTH_ASKING * measurement.used:
        return f"{compact_requests.ACCEPTED}. Carry on."
    return "Not compacted: there is too little to gain. Carry on."


async def _remember(host: Host[N], measurement: Measurement[N], arguments: Mapping[str, Any], is_recorded: bool) -> str:
    compaction = measurement.compaction
    try:
        note = notes.note_for(arguments.get("text"), arguments.get("key"))
        notes.check_room(compaction.notes, note, measurement.window.size, measurement.reader.counter)
    except ElbowroomError as error:
        return f"Not saved. {error}"
    if not is_recorded:
        await storing.save(host, measurement, replace(compaction, notes=notes.put(compaction.notes, note)))
    return f"{notes.SAVED}, under the key {markup.quote(note.key)}."
