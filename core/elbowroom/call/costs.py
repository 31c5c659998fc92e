"""For `compact_early`: what a long history costs on each call, against what it would cost to compact it."""

from dataclasses import replace
from typing import Any

from elbowroom.compaction.goals import Goals
from elbowroom.history.entries import N
from elbowroom.history.usage_state import Spending
from elbowroom.providers.prices import Prices, prices_for
from elbowroom.request.measurement import Measurement
from elbowroom.turn import Reply
from elbowroom.util import clock

FLOOR = 40_000
"""No shorter request is compacted for its cost. There is little to save, and the agent needs something to work from."""

_PLANNED_WINDOW = 40_000
"""An early compaction leaves as much as one would in a window of this size, besides the system prompt and tools."""
_USUAL_FILL = 0.6
"""Of the most that it may leave. In recorded runs the digest and the recent messages took about this share."""
_SUMMARY_TOKENS = 1_500
_SHORTEST_LIFETIME = 300
"""No provider's cache lasts less, so a miss after a shorter pause had another cause."""


def is_eligible(measurement: Measurement[Any]) -> bool:
    """Whether the request is long enough for an early compaction."""
    if not measurement.settings.compact_early or measurement.used < FLOOR:
        return False
    return measurement.used >= _size_after(measurement) + FLOOR // 2


def is_due(measurement: Measurement[Any]) -> bool:
    if not is_eligible(measurement):
        return False
    prices, used = _prices(measurement), measurement.used
    if is_cold(measurement) or (prices.step is not None and used + measurement.margin > prices.step):
        return True
    # The summarizer reads the cache, and what is left has to be written to it again.
    cost = (prices.write - prices.read) * _size_after(measurement)
    if measurement.settings.compaction_method != "rolling":
        cost += prices.read * used + prices.output * _SUMMARY_TOKENS
    return _spending(measurement).rent >= cost


def is_cold(measurement: Measurement[Any]) -> bool:
    """Told by the clock, since by the time that a reply says so the prefix has been paid for."""
    prices, last = _prices(measurement), _spending(measurement).time
    return bool(last) and prices.read < prices.write and clock.now() - last > prices.lifetime


def goals(measurement: Measurement[Any]) -> Goals | None:
    """What any compaction of a request this long aims at. None for the usual."""
    if not is_eligible(measurement):
        return None
    usual, settings, scale = Goals.of(measurement), measurement.settings, measurement.scale
    window = min(usual.window, scale.estimate(_PLANNED_WINDOW) - scale.estimate(0))
    depth = settings.target * window
    # The messages that a user asked to keep give way only to the real threshold.
    trigger = usual.trigger if settings.preserve_recent else int(settings.auto_compact_threshold * window)
    return replace(
        usual,
        window=window,
        head=max(0, window - (usual.window - usual.head)),
        depth=depth,
        target=min(usual.target, int(depth)),
        trigger=min(usual.trigger, trigger),
    )


def after_reply(measurement: Measurement[N], reply: Reply[N]) -> Measurement[N]:
    """With the rent of the call that was just answered. `usage.sent` is still that of the call before."""
    if not measurement.settings.compact_early:
        return measurement
    spending, prices, now = _spending(measurement), _prices(measurement), clock.now()
    if sent := measurement.usage.sent:
        is_hit = reply.cache_read_tokens >= sent.used / 2 if spending.has_cache else not is_cold(measurement)
        rent = max(0, sent.used - _size_after(measurement)) * (prices.read if is_hit else prices.write)
        spending = replace(spending, rent=spending.rent + int(rent))
        if spending.has_cache and not is_hit and _SHORTEST_LIFETIME < now - spending.time < prices.lifetime:
            spending = replace(spending, lifetime=int(now - spending.time))
        elif spending.lifetime and is_hit and now - spending.time > spending.lifetime:
            spending = replace(spending, lifetime=None)  # The miss that taught it had another cause.
    has_cache = spending.has_cache or bool(reply.cache_read_tokens or reply.cache_write_tokens)
    return _with_spending(measurement, replace(spending, time=round(now, 3), has_cache=has_cache))


def without_rent(measurement: Measurement[N]) -> Measurement[N]:
    """After a compaction was found not to pay, so that it is not planned again on every call."""
    return _with_spending(measurement, replace(_spending(measurement), rent=0))


def _size_after(measurement: Measurement[Any]) -> int:
    return measurement.head.tokens + int(_USUAL_FILL * measurement.settings.target * _PLANNED_WINDOW)


def _prices(measurement: Measurement[Any]) -> Prices:
    prices, spending = prices_for(measurement.data.model), _spending(measurement)
    if not spending.has_cache:
        prices = replace(prices, read=1, write=1)
    if spending.lifetime:
        prices = replace(prices, lifetime=min(spending.lifetime, prices.lifetime))
    overrides: dict[str, Any] = dict(measurement.settings.cache_prices or {})
    return replace(prices, **overrides)


def _spending(measurement: Measurement[Any]) -> Spending:
    spending, epoch, model = measurement.usage.spending, measurement.compaction.epoch, measurement.data.model.id or ""
    if spending.epoch != epoch:
        spending = replace(spending, epoch=epoch, rent=0)
    return spending if spending.model == model else Spending(epoch, spending.rent, model=model)


def _with_spending(measurement: Measurement[N], spending: Spending) -> Measurement[N]:
    return measurement.with_usage(replace(measurement.usage, spending=spending))
