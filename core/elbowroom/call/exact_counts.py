"""Decides when a count from Anthropic's API is worth a request."""

from elbowroom.call.engine import Engine
from elbowroom.history.entries import N
from elbowroom.host import Host
from elbowroom.providers import anthropic_api
from elbowroom.request.measurement import Measurement

_EXACT_ENOUGH = 0.005
"""A count whose doubt is under this share of the window needs no refining."""


async def refine_with_exact_count(engine: Engine, host: Host[N], measurement: Measurement[N]) -> Measurement[N]:
    """Ask for an exact count where the estimate is too close to a line to say which side of it the request is."""
    client, window = engine.anthropic(measurement.data.model), measurement.window
    # The request is sent to be counted, so it has to be the final one.
    sight, to_keywords = measurement.data.sight, measurement.data.anthropic_request
    if client is None or to_keywords is None or (sight and sight.is_filtered_after):
        return measurement
    if measurement.margin < _EXACT_ENOUGH * window.size:
        return measurement
    threshold = engine.settings.auto_compact_threshold * window.size if engine.settings.auto_compact else window.room
    if min(abs(measurement.used - threshold), abs(measurement.used - window.room)) > measurement.margin:
        return measurement
    keywords = to_keywords(measurement.request())
    count = await host.mode.work(anthropic_api.exact_count, client, keywords) if keywords else None
    return measurement.with_report(count) if count else measurement
