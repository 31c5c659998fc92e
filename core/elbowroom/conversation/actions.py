"""What can be done to a conversation between calls. `Conversation` offers each of these in sync and async form."""

from dataclasses import replace
from typing import Any, Generic

from elbowroom.call import status
from elbowroom.call.compactor import Compactor
from elbowroom.call.draft import blank_report, draft
from elbowroom.call.engine import Engine
from elbowroom.conversation import export, pins, redact, storing, undo
from elbowroom.errors import ElbowroomError, watching_error
from elbowroom.history import notes
from elbowroom.history.cut_points import newest_prompt
from elbowroom.history.entries import N
from elbowroom.host import Host
from elbowroom.messages.redaction import Redaction
from elbowroom.recall import originals
from elbowroom.recall.finder import Recall
from elbowroom.reports import CompactionReport, Hit, Status
from elbowroom.request.measurement import Measurement
from elbowroom.settings.values import READERS, read
from elbowroom.util.strings import encodable


class Actions(Generic[N]):
    def __init__(self, engine: Engine, host: Host[N]) -> None:
        self._engine, self._host = engine, host

    async def status(self) -> Status:
        return encodable(await self._host.mode.work(status.status, await self._measurement()))

    async def compact(self, method: Any, keep: Any, focus: str | None, preview: bool) -> CompactionReport:
        method = None if method is None else read(READERS["compaction_method"], "method", method)
        keep = None if keep is None else read(READERS["preserve_recent"], "keep", keep)
        host, compactor = self._host, Compactor(self._engine, self._host)
        measurement = await self._changeable("compact")
        report = blank_report(measurement, "manual", method)
        if preview:
            planned = await host.mode.work(draft, measurement, report, keep) if measurement.kept else None
            return planned.preview() if planned and planned.helps else replace(report, preview=True, skipped="no_gain")
        if host.is_busy or not host.cache.compacting.acquire(blocking=False):
            return await compactor.skip(measurement, report, "busy")
        try:
            planned = await host.mode.work(draft, measurement, report, keep) if measurement.kept else None
            if not (planned and planned.helps):
                return await compactor.skip(measurement, report, "no_gain")
            measurement, report = await compactor.run(planned, focus)
        finally:
            host.cache.compacting.release()
        if report.skipped:
            return report
        await self._engine.emit_usage(host, measurement)
        return planned.described(report)

    async def undo(self) -> CompactionReport | None:
        return await undo.undo(self._host, await self._changeable("undo"))

    async def compactions(self) -> list[CompactionReport]:
        measurement = await originals.with_all_records(self._host, await self._measurement())
        return [record.report for record in measurement.compaction.records]

    async def pin(self, target: Any) -> str:
        return await pins.pin(self._host, await self._changeable("pin"), target)

    async def unpin(self, target: Any) -> bool:
        return await pins.unpin(self._host, await self._changeable("unpin"), target)

    async def remember(self, text: str, key: str | None) -> str:
        note, measurement = encodable(notes.note_for(text, key)), await self._changeable("keep notes")
        if not text.strip():
            raise ElbowroomError("A note needs some text. To delete one, use forget(key).")
        if measurement.data.conversation_id is None:
            raise ElbowroomError(
                "Notes need a conversation id to be kept under. On LangChain, put a thread_id in the config. "
                "With a wrapped client, give one to room.conversation."
            )
        notes.check_room(measurement.compaction.notes, note, measurement.window.size, measurement.reader.counter)
        await storing.save(
            self._host,
            measurement,
            replace(measurement.compaction, notes=notes.put(measurement.compaction.notes, note)),
        )
        return note.key

    async def forget(self, key: str) -> bool:
        measurement = await self._changeable("keep notes")
        # Keys are compared as `status` shows them.
        unwanted = encodable(notes.note_for("", key).key)
        left = tuple(note for note in measurement.compaction.notes if encodable(note.key) != unwanted)
        if left != measurement.compaction.notes:
            await storing.save(self._host, measurement, replace(measurement.compaction, notes=left))
        return left != measurement.compaction.notes

    async def digest(self) -> str | None:
        measurement = await self._measurement()
        return None if measurement.data.watch_only_reason else encodable(measurement.compaction.digest.text) or None

    async def redact(self, text_or_pattern: object, replacement: object) -> int:
        redaction = Redaction(text_or_pattern, replacement)
        return await redact.redact(self._host, await self._changeable("redact"), redaction)

    async def recall(self, query: str, limit: int) -> list[Hit]:
        return [finding.hit for finding in await Recall(self._host, await self._measurement()).search(query, limit)]

    async def search_everywhere(self, query: str, limit: int = 20) -> list[Hit]:
        recall = Recall(self._host, await self._measurement(), everywhere=True)
        return [finding.hit for finding in await recall.search(query, limit)]

    async def recall_in_window(self, query: str) -> Hit | None:
        finding = await Recall(self._host, await self._measurement()).search_window(query)
        return finding.hit if finding else None

    async def read(self, id: str, page: int) -> str:
        text, pages = await Recall(self._host, await self._measurement()).read(str(id), page)
        return text if page == pages else f"{text}\n[page {page} of {pages}]"

    async def export(self, format: str) -> str:
        if format not in export.FORMATS:
            raise ElbowroomError(f"There is no format {format!r}. Use {' or '.join(map(repr, export.FORMATS))}.")
        measurement = await originals.with_all_records(self._host, await self._measurement())
        natives, entries = await originals.load(self._host, measurement)
        if format == "json":
            return await self._host.mode.work(export.as_json, measurement, natives, entries)
        return await self._host.mode.work(export.as_markdown, measurement, entries)

    async def newest_prompt(self) -> str | None:
        kept = (await self._measurement()).kept
        place = newest_prompt(kept)
        return None if place is None else kept[place].id

    async def _measurement(self) -> Measurement[N]:
        return await self._engine.measure(self._host)

    async def _changeable(self, action: str) -> Measurement[N]:
        measurement = await self._measurement()
        if measurement.data.watch_only_reason:
            raise watching_error(action, measurement.data.watch_only_reason)
        return measurement
