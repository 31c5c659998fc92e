"""Compacts before a model call, when that is due."""

from dataclasses import replace

from elbowroom.call import costs, status, triggers
from elbowroom.call.ahead import Ahead
from elbowroom.call.compactor import Compactor
from elbowroom.call.draft import PlannedCompaction, blank_report, draft
from elbowroom.call.engine import Engine
from elbowroom.compaction.summary.job import Outcome
from elbowroom.errors import ElbowroomError
from elbowroom.history.entries import N
from elbowroom.host import Host
from elbowroom.reports import Trigger
from elbowroom.request.measurement import Measurement
from elbowroom.signals import reminders


async def compact_if_due(
    engine: Engine, host: Host[N], measurement: Measurement[N], had_notice: bool, needs_room: bool, attempts: int = 3
) -> tuple[Measurement[N], bool]:
    """The conversation as it is to be sent, and whether it was compacted. Raises if nothing can fit."""
    compactor, ahead = Compactor(engine, host), Ahead(engine, host)
    measurement = await ahead.refresh(measurement)
    if (due := triggers.due(measurement, needs_room)) is None:
        if triggers.is_near(measurement) and not ahead.ready:
            await ahead.start(measurement)
        return measurement, False
    # Messages that the model has yet to be seen to get would be withheld. This call will show them.
    sight = measurement.data.sight
    is_unseen = sight and not sight.witness.seen.is_bypassed and sight.has_unseen(measurement.kept)
    if due.can_wait and (ahead.is_writing or is_unseen):
        return measurement, False

    written = Outcome() if due.focus else await ahead.finish(measurement)
    report = blank_report(measurement, due.trigger)
    planned = await host.mode.work(draft, measurement, report, None, costs.goals(measurement), written)
    if (smallest := planned.after if planned.helps else measurement).cannot_fit:
        raise status.too_large(smallest)
    if not triggers.is_worthwhile(planned, due):
        if due.trigger == "cost":
            return costs.without_rent(measurement), False
        if due.trigger == "model" or not measurement.usage.is_stuck:
            await compactor.skip(measurement, report, "no_gain")
        return (measurement if due.trigger == "model" else _stuck(measurement)), False

    is_cold = costs.is_cold(measurement)
    would_wait = engine.settings.summarize_ahead and due.can_wait and planned.plan.tasks
    # On a cold cache this call and the summary would each pay for the whole prefix. The next call finds it warm.
    if would_wait and (is_cold or await ahead.start(measurement)):
        return measurement, False
    needs_notice = not (had_notice or due.is_urgent or is_cold or measurement.usage.is_stuck)
    if needs_notice and (noticed := reminders.noticed(measurement)):
        return noticed, False

    measurement, report = await compactor.run(planned, due.focus, ahead.waited)
    if not report.skipped:
        if written:
            ahead.mark_used(measurement)
        return measurement, True
    if report.skipped == "put_off":
        return _stuck(measurement), False
    if attempts > 1:
        fresh = (await engine.measure(host)).with_usage(measurement.usage).with_remedies(measurement.remedies)
        return await compact_if_due(engine, host, fresh, had_notice, needs_room, attempts - 1)
    if measurement.cannot_fit:
        raise ElbowroomError("The conversation kept changing while it was being compacted. Send the turn again.")
    return measurement, False


async def planned_for(host: Host[N], measurement: Measurement[N], trigger: Trigger) -> PlannedCompaction[N]:
    return await host.mode.work(draft, measurement, blank_report(measurement, trigger))


def _stuck(measurement: Measurement[N]) -> Measurement[N]:
    """So that the model is not given notice, nor the user told of too small a gain, on every call."""
    return measurement.with_usage(replace(measurement.usage, is_stuck=True))
