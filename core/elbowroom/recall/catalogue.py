"""Turns messages and summaries into the items that recall searches. A call and its result are one item."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from elbowroom import tools
from elbowroom.history import transcript
from elbowroom.history.answers import answers, place_of_call
from elbowroom.history.compaction_state import Record
from elbowroom.history.entries import Entry, fingerprint
from elbowroom.history.search_cache import Item, Origin
from elbowroom.messages.parts import Message, ToolCall, ToolResult
from elbowroom.util.strings import encodable


def of_summaries(records: Sequence[Record]) -> dict[str, Item]:
    """By the id of their compaction."""
    return {
        record.report.id: Item(
            fingerprint(text),
            partial(_summary_text, text),
            Origin(record.report.id, "summary", record.summary.end or record.report.time, len(text)),
        )
        for record in records
        if record.summary and (text := record.summary.text)
    }


def of_messages(entries: Sequence[Entry], skipped: Collection[str], times: Mapping[str, float]) -> dict[str, Item]:
    """All but the `skipped` ones. `times` says when some of them were first seen.

    Each result is an item. The key of a message's only item is the message's id.
    """
    answered = {entry.id: _calls_answered(entries, place) for place, entry in enumerate(entries) if entry.results}
    told = {(caller.id, id) for by, calls in answered.items() if by not in skipped for id, (_, caller) in calls.items()}
    items: dict[str, Item] = {}
    time = None
    for entry in entries:
        time, message = times.get(entry.id, time), entry.message
        if entry.id in skipped:
            continue
        own = tuple(
            part
            for part in message.parts
            if not (isinstance(part, ToolResult) or (isinstance(part, ToolCall) and (entry.id, part.id) in told))
        )
        for number, result in enumerate(message.results):
            call, caller = answered[entry.id].get(result.call_id, (None, entry))
            if call is None or call.name != tools.RECALL.name:  # Its own answers would only repeat what they found.
                is_whole, tokens = len(message.parts) == 1, max(entry.tokens, caller.tokens)
                origin = Origin(
                    entry.id, encodable(call.name) if call else "tool", time, tokens, is_whole, True, call, caller.id
                )
                item = Item(entry.mark + caller.mark, partial(_result_text, call, result), origin, len(items))
                items[entry.id if is_whole else f"{entry.id}/{number}"] = item
        if own:
            origin = Origin(entry.id, _speaker(message), time, entry.tokens, is_whole=len(own) == len(message.parts))
            text = partial(_message_text, message if origin.is_whole else replace(message, parts=own))
            items[entry.id] = Item(entry.mark + len(own), text, origin, len(items))
    return items


def _calls_answered(entries: Sequence[Entry], place: int) -> dict[str, tuple[ToolCall, Entry]]:
    """By their ids, each with the message that made it."""
    last = place_of_call(entries, place)
    return {
        call.id: (call, next(entries[at] for at in range(last, -1, -1) if call.id in entries[at].calls))
        for call, _ in answers(entries, place)
    }


def _speaker(message: Message) -> str:
    if message.source:
        return f"framework ({message.source})"
    return f"{message.role} ({encodable(message.name)})" if message.name and not message.results else message.role


def _result_text(call: ToolCall | None, result: ToolResult) -> tuple[str, str]:
    return encodable(transcript.spell_part(call)) if call else "", encodable(transcript.spell_part(result))


def _message_text(message: Message) -> tuple[str, str]:
    return "", transcript.spell(message)


def _summary_text(text: str) -> tuple[str, str]:
    return "", encodable(text)
