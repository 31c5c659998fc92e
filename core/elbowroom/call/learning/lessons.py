"""Keeps the remedies that have helped, such as a withheld file, for as long as their lessons last.

When one lapses, the next request goes without its remedy. If that is answered, the lesson is dropped. If it is
refused, the lesson is learnt again, for longer.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from elbowroom.history.beliefs import Lesson
from elbowroom.history.entries import N
from elbowroom.history.usage_state import NO_OWN_TOOLS, STALE_THINKING, UNDERCOUNTS, endpoint_mark
from elbowroom.request.measurement import Measurement

_NOT_DISPROVED = frozenset({UNDERCOUNTS, STALE_THINKING})
"""Most requests pass without these, so one that does is no reason to drop their count of confirmations."""


def applied(measurement: Measurement[N]) -> Measurement[N]:
    """The measurement with the remedy of every lesson that is in force."""
    measurement = _with_undated_lessons(measurement)
    in_force = frozenset(name for name, lesson in measurement.lessons.items() if lesson.is_in_force)
    return measurement.with_remedies(in_force)


def after_answer(
    measurement: Measurement[N], tried: Collection[str] = (), doubtful: Collection[str] = ()
) -> Measurement[N]:
    """Learn that the remedies `tried` in this call have helped, and age or drop the older lessons.

    A `doubtful` one is kept as lapsed, so it comes into force only if the next call needs it too.
    """
    earlier, endpoint = measurement.lessons, endpoint_mark(measurement.data.model)
    if not (earlier or tried):
        return measurement
    kept = {name: lesson.aged() for name, lesson in earlier.items() if name in measurement.remedies | _NOT_DISPROVED}
    if UNDERCOUNTS in kept.keys() & measurement.remedies and not measurement.scale.agrees:  # This report bears it out.
        kept[UNDERCOUNTS] = Lesson.new(endpoint, kept[UNDERCOUNTS].confirmations)
    for name in tried:
        lesson = Lesson.new(endpoint, earlier[name].confirmations + 1 if name in earlier else 0)
        kept[name] = lesson.lapsed() if name in doubtful else lesson
    return _with_lessons(measurement, kept)


def all_lapsed(measurement: Measurement[N]) -> Measurement[N]:
    return _with_lessons(measurement, {name: lesson.lapsed() for name, lesson in measurement.lessons.items()})


def at_new_prefix(measurement: Measurement[N]) -> Measurement[N]:
    """Let a lapsed lesson about stale thinking go. Sooner, bringing the thinking back would lose the cache."""
    if not measurement.learnt.binds_thinking or STALE_THINKING in measurement.remedies:
        return measurement
    return measurement.with_learnt(replace(measurement.learnt, binds_thinking=False))


def _with_undated_lessons(measurement: Measurement[N]) -> Measurement[N]:
    """Releases up to 0.2.0 stored lessons with no date or endpoint. They count from the conversation's last call."""
    learnt = measurement.learnt
    flags = {NO_OWN_TOOLS: learnt.refuses_own_tools, UNDERCOUNTS: learnt.undercounts}
    names = [*learnt.rules, *(name for name, is_set in flags.items() if is_set)]
    if not names:
        return measurement
    last_call = max(measurement.usage.times.values(), default=0.0)
    lesson = replace(Lesson.new(endpoint_mark(measurement.data.model)), time=last_call)
    dated = dict.fromkeys(names, lesson) | learnt.lessons
    return measurement.with_learnt(replace(learnt, lessons=dated, rules=(), refuses_own_tools=False, undercounts=False))


def _with_lessons(measurement: Measurement[N], lessons: Mapping[str, Lesson]) -> Measurement[N]:
    return measurement.with_learnt(replace(measurement.learnt, lessons=dict(lessons)))
