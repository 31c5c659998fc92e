"""The whole conversation, with its summaries, as Markdown to read or JSON to keep."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from elbowroom.call import status
from elbowroom.history import transcript
from elbowroom.history.compaction_state import Record, Summary, boundary
from elbowroom.history.entries import Entry, N, places_of
from elbowroom.messages.parts import Message, Text
from elbowroom.request.measurement import Measurement
from elbowroom.util import wording
from elbowroom.util.strings import encodable

FORMATS = ("markdown", "json")

_BACKTICKS = re.compile("`{3,}")


def _summary(summary: Summary) -> dict[str, object]:
    """Without what only serves to notice edits."""
    return {name: value for name, value in asdict(summary).items() if name not in ("saw", "replaced")}


def as_json(measurement: Measurement[N], natives: Sequence[N], entries: Sequence[Entry]) -> str:
    in_window, pins = {entry.id for entry in measurement.kept}, status.pins(measurement)
    document = {
        "version": 1,
        "conversation_id": measurement.data.conversation_id,
        "model": measurement.data.model.id,
        "context_window": measurement.settings.context_window,
        "system": measurement.data.system,
        "messages": [
            {
                "id": entry.id,
                "role": transcript.speaker(entry.message),
                "text": transcript.spell(entry.message),
                "in_window": entry.id in in_window,
                "pinned": entry.id in pins,
                "original": measurement.reader.format.dump(native),
            }
            for native, entry in zip(natives, entries, strict=True)
        ],
        "compactions": [
            record.report.to_dict() | {"summary": record.summary and _summary(record.summary)}
            for record in measurement.compaction.records
        ],
        "notes": {note.key: note.text for note in measurement.compaction.notes},
    }
    text = json.dumps(document, ensure_ascii=False, indent=2, default=str)
    # Half of a surrogate pair becomes its JSON escape, so the text encodes and each original stays as it was.
    return text.encode(errors="backslashreplace").decode()


def as_markdown(measurement: Measurement[N], entries: Sequence[Entry]) -> str:
    places = places_of(entries)
    cuts: dict[int, list[Record]] = {}
    for record in measurement.compaction.records:
        cuts.setdefault(boundary(record.cut, places) or 0, []).append(record)

    blocks = [f"# Conversation {measurement.data.conversation_id or ''}".rstrip()]
    blocks += ["## System prompt", measurement.data.system] if measurement.data.system else []
    if measurement.compaction.notes:
        blocks += ["## Notes", "\n".join(f"- **{note.key}**: {note.text}" for note in measurement.compaction.notes)]
    for place, entry in enumerate(entries):
        for record in cuts.get(place, ()):
            blocks += _compaction(record)
        blocks.append(f"## {_heading(entry.message)} `{entry.id}`")
        for part in entry.message.parts:
            text = transcript.spell_part(part)
            blocks.append(text if isinstance(part, Text) or not text else _fenced(text))
    return encodable("\n\n".join(filter(None, blocks)) + "\n")


def _compaction(record: Record) -> Iterator[str]:
    report = record.report
    yield f"## Compaction `{report.id}`"
    yield f"{wording.moment(report.time)}, {report.trigger}. {' '.join(str(report).splitlines())}"
    if record.summary:
        yield "\n".join(f"> {line}" for line in record.summary.text.splitlines())


def _fenced(text: str) -> str:
    """With a fence that nothing in the text can close."""
    fence = "`" * max((len(run) + 1 for run in _BACKTICKS.findall(text)), default=3)
    return f"{fence}\n{text}\n{fence}"


def _heading(message: Message) -> str:
    role, author = transcript.speaker(message).capitalize(), transcript.author(message)
    return f"{role} ({author})" if author else role
