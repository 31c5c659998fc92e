"""Turns messages and summaries into the items that recall searches. A call and its result are one item."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from elbowroom import tools
from elbowroom.history import transcript
from elbowroom.history.answers import answers
from elbowroom.history.compaction_state import Record
from elbowroom.history.entries import Entry, fingerprint
from elbowroom.history.search_cache import Item, Origin
from elbowroom.messages.parts import Message, ToolCall
from elbowroom.util.strings import encodable

_Calls = Sequence[tuple[ToolCall, Entry]]
"""The calls that one message answers, each with the message that made it."""


def of_summaries(records: Sequence[Record]) -> dict[str, Item]:
    """By the id of their compaction."""
    return {
        record.report.id: Item(
            fingerprint(text), partial(_summary_text, text), Origin("summary", record.summary.end or record.report.time)
        )
        for record in records
        if record.summary and (text := record.summary.text)
    }


def of_messages(entries: Sequence[Entry], skipped: Collection[str], times: Mapping[str, float]) -> dict[str, Item]:
    """By id, without the `skipped` ones. `times` says when some of them were first seen."""
    answered = dict(_calls_by_result(entries))
    moved = {(caller.id, call.id) for id, calls in answered.items() if id not in skipped for call, caller in calls}
    items: dict[str, Item] = {}
    time = None
    for entry in entries:
        time, calls, message = times.get(entry.id, time), answered.get(entry.id, ()), entry.message
        # Recall's own answers would only repeat what they found.
        if entry.id in skipped or {call.name for call, _ in calls} == {tools.RECALL.name}:
            continue
        if entry.calls:
            own = (part for part in message.parts if not (isinstance(part, ToolCall) and (entry.id, part.id) in moved))
            message = replace(message, parts=tuple(own))
        if message.parts:
            mark = entry.mark + len(message.parts) + sum(caller.mark for _, caller in calls)
            items[entry.id] = Item(mark, partial(_text, message, calls), _origin(message, calls, time), len(items))
    return items


def _calls_by_result(entries: Sequence[Entry]) -> Iterator[tuple[str, _Calls]]:
    callers: dict[str, Entry] = {}
    for place, entry in enumerate(entries):
        if entry.calls:
            callers |= dict.fromkeys(entry.calls, entry)
        if entry.results:
            yield entry.id, [(call, callers[call.id]) for call, _ in answers(entries, place)]


def _origin(message: Message, calls: _Calls, time: float | None) -> Origin:
    if message.results:
        names = ", ".join(dict.fromkeys(call.name for call, _ in calls))
        return Origin(encodable(names) or "tool", time, is_from_tool=True, call=calls[0][1].id if calls else "")
    if message.source:
        return Origin(f"framework ({message.source})", time)
    return Origin(f"{message.role} ({encodable(message.name)})" if message.name else message.role, time)


def _text(message: Message, calls: _Calls) -> tuple[str, str]:
    return encodable("\n".join(transcript.spell_part(call) for call, _ in calls)), transcript.spell(message)


def _summary_text(text: str) -> tuple[str, str]:
    return "", encodable(text)
