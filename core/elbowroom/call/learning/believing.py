"""Takes up beliefs about a model's limits, and lets them go."""

from collections.abc import Collection
from dataclasses import replace

from elbowroom.history.beliefs import Belief, Lesson
from elbowroom.history.entries import N
from elbowroom.history.usage_state import endpoint_mark
from elbowroom.request.caps import CAPS
from elbowroom.request.measurement import Measurement


def believe(measurement: Measurement[N], kind: str, limit: int, refused: int, reply: int = 0) -> Measurement[N]:
    earlier = measurement.beliefs.get(kind)
    # The retries of one call may all meet the same passing fault, so they confirm nothing.
    confirmations = earlier.confirmations + (not measurement.was_refused) if earlier else 0
    lesson = Lesson.new(endpoint_mark(measurement.data.model), confirmations)
    belief = Belief(**vars(lesson), limit=limit, refused=refused, reply=reply, stated=measurement.data.model.window)
    return _with_beliefs(measurement, {**measurement.beliefs, kind: belief})


def answered(measurement: Measurement[N], tokens: int) -> Measurement[N]:
    """Age the beliefs, and drop those that this request, of which the model read `tokens`, has disproved."""
    if not measurement.beliefs:
        return measurement
    kept = {
        kind: belief.aged()
        for kind, belief in measurement.beliefs.items()
        if kind != "attempt" and (measurement.load(kind) if kind in CAPS else tokens + belief.reply) < belief.refused
    }
    return _with_beliefs(measurement, kept)


def on_trial(measurement: Measurement[N]) -> Measurement[N]:
    """With no belief in force, so that the provider decides."""
    lapsed = {kind: belief.lapsed() for kind, belief in measurement.beliefs.items()}
    return replace(_with_beliefs(measurement, lapsed), was_refused=False)


def without(measurement: Measurement[N], kinds: Collection[str]) -> Measurement[N]:
    return _with_beliefs(
        measurement, {kind: belief for kind, belief in measurement.beliefs.items() if kind not in kinds}
    )


def _with_beliefs(measurement: Measurement[N], beliefs: dict[str, Belief]) -> Measurement[N]:
    return measurement.with_learnt(replace(measurement.learnt, beliefs=beliefs))
