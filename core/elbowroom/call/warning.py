"""Tells listeners of the usage, and warns once of each threshold that it crosses."""

from dataclasses import replace

from elbowroom.call.engine import Engine
from elbowroom.events import ThresholdCrossed
from elbowroom.history.entries import N
from elbowroom.host import Host
from elbowroom.request.measurement import Measurement
from elbowroom.signals import thresholds


async def emit_usage_and_warn(engine: Engine, host: Host[N], measurement: Measurement[N]) -> Measurement[N]:
    await engine.emit_usage(host, measurement)
    levels, warned = engine.settings.warning_thresholds, measurement.usage.warned
    crossed = [level for level in thresholds.passed(levels, measurement.utilization) if level not in warned]
    if not crossed:
        return measurement
    severity = thresholds.severity(crossed[-1], levels)
    suggests_compacting = bool(measurement.data.watch_only_reason) or not engine.settings.auto_compact
    message = thresholds.message(severity, measurement.used, measurement.window.size, suggests_compacting)
    details = {"threshold": crossed[-1], "severity": severity, "message": message}
    await engine.emit(host, measurement, ThresholdCrossed, **details)
    return measurement.with_usage(replace(measurement.usage, warned=(*warned, *crossed)))
