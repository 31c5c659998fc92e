"""Carries out a compaction: ask the hook, summarize, check that nothing changed meanwhile, and only then commit."""

import inspect
import time
from dataclasses import replace
from typing import Any, Generic

from elbowroom.call import summarizing
from elbowroom.call.draft import PlannedCompaction, blank_report
from elbowroom.call.engine import Engine
from elbowroom.compaction.summary.job import Failure, Outcome
from elbowroom.errors import storage_error
from elbowroom.events import CompactionFinished, CompactionSkipped, CompactionStarted
from elbowroom.history.entries import N
from elbowroom.host import Host
from elbowroom.reports import CompactionReport, SkipReason
from elbowroom.request import view
from elbowroom.request.measurement import Measurement
from elbowroom.signals import telemetry


class Compactor(Generic[N]):
    def __init__(self, engine: Engine, host: Host[N]) -> None:
        self._engine, self._host = engine, host

    async def skip(self, measurement: Measurement[N], report: CompactionReport, reason: SkipReason) -> CompactionReport:
        await self._engine.emit(self._host, measurement, CompactionSkipped, trigger=report.trigger, reason=reason)
        return replace(blank_report(measurement, report.trigger, report.method), skipped=reason)

    async def run(
        self, draft: PlannedCompaction[N], focus: str | None = None, waited: float = 0.0
    ) -> tuple[Measurement[N], CompactionReport]:
        """The conversation afterwards, which is as it was if the report says that the compaction was skipped.

        `waited` is the time already spent waiting for a summary that was begun ahead.
        """
        engine, host, before, report = self._engine, self._host, draft.before, draft.plan.record.report
        answer = await self._hook_answer(draft)
        if answer is False and report.trigger != "overflow":
            return before, await self.skip(before, report, "put_off")
        if isinstance(answer, str) and answer.strip():
            draft = await host.mode.work(draft.with_hook_text, answer.strip())

        started = {"trigger": report.trigger, "method": report.method, "messages_leaving": len(draft.plan.leaving)}
        with telemetry.compaction(before, report) as finish_span:
            await engine.emit(host, before, CompactionStarted, **started)
            began = time.monotonic()
            outcome = await self._summarize(before, draft, focus, waited)
            waited += time.monotonic() - began if outcome.calls else 0
            if outcome.calls or draft.ahead:
                telemetry.summary_wait(before, waited)
            after = await host.mode.work(draft.concluded, outcome, waited)
            if committed := await self._commit(draft, after):
                after, report = committed, committed.compaction.records[-1].report
            else:
                after, report = before, replace(await self.skip(before, report, "changed"), **outcome.reported())
            finish_span(report)
        if not report.skipped:
            if warning := host.not_kept_warning:
                engine.say_once(warning)
            await engine.emit(host, after, CompactionFinished, report=report)
        return after, report

    async def _hook_answer(self, draft: PlannedCompaction[N]) -> object:
        if (hook := self._engine.before_compaction) is None:
            return None
        preview = draft.preview()
        try:
            answer = hook(preview)
            answer = await self._host.mode.wait(answer) if inspect.isawaitable(answer) else answer
        except Exception:
            self._engine.say_once("before_compaction raised an error. The compaction goes on.", with_error=True)
            return None
        if not isinstance(answer, str | bool | None):
            self._engine.say_once(
                f"before_compaction returned a {type(answer).__name__}, which is ignored. Return None, False or text."
            )
        return answer

    async def _summarize(
        self, measurement: Measurement[N], draft: PlannedCompaction[N], focus: str | None, waited: float
    ) -> Outcome:
        engine, host, is_manual = self._engine, self._host, draft.plan.record.report.trigger == "manual"
        if not draft.plan.tasks:
            return Outcome()
        job = draft.ahead.failure or summarizing.start(engine, host, measurement, draft.plan.tasks, focus, is_manual)
        if isinstance(job, Failure):
            outcome = Outcome(failure=job)
        else:
            try:
                await job.wait(host.mode, engine.settings.summary_timeout - waited)
            finally:
                outcome = summarizing.collect(engine, measurement, job)
        # Whoever asked for a compaction has its report. A rest follows failures that were told of already.
        if (failure := outcome.failure) and not is_manual and failure.kind not in ("no_room", "resting"):
            advice = " Set the elbowroom logger to DEBUG to see the error, or pass another summarizer."
            engine.say_once(
                f"Compacting without a summary, because {failure.reason}. The rest of the digest is kept."
                + (advice if outcome.calls else "")
            )
        return outcome

    async def _commit(self, draft: PlannedCompaction[N], after: Measurement[N]) -> Measurement[N] | None:
        before, host = draft.before, self._host
        now = await self._engine.measure(host)
        if is_manual := draft.plan.record.report.trigger == "manual":
            is_same = _history(now) == _history(before) and now.data.state == before.data.state
            if host.is_busy or not is_same:
                return None
        elif (now.compaction.pins, now.compaction.epoch) != (before.compaction.pins, before.compaction.epoch):
            return None
        else:
            # A note made meanwhile is kept, and reaches the next digest.
            after = after.with_compaction(
                replace(after.compaction, notes=now.compaction.notes, noted=now.compaction.noted)
            )
        window = view.originals(draft.plan.kept, before.data.messages)
        try:
            return after if await host.rearrange(after.state, now.data.state, window) else None
        except Exception as error:
            if is_manual:
                raise storage_error(error) from error
            self._engine.say_storage_failed()
            return after


def _history(measurement: Measurement[Any]) -> list[tuple[str, int]]:
    return [(entry.id, entry.mark) for entry in measurement.entries]
