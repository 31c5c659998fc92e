"""Decides what the usage that comes with a reply says of the request's size.

A report that is near our own count anchors it. One that is far off is kept aside, and the next ones tell what it was.
If they grow in step with the requests, the count had missed something. If they race ahead, they are sums of some kind.
If they stand still, the server is cutting the prompt.

Growth by what the provider said it wrote, such as thoughts that the reply does not show, is believed at once.
"""

from dataclasses import replace
from typing import Any

from elbowroom.call.learning import believing, lessons
from elbowroom.history.calibration import FAR, FARTHEST, PREAMBLE, Outlier
from elbowroom.history.entries import Entry, N
from elbowroom.history.usage_state import UNDERCOUNTS
from elbowroom.providers import rules
from elbowroom.request.measurement import Measurement
from elbowroom.request.tails import rough_tokens
from elbowroom.turn import Reply

_LOW = 0.7
"""A report below this share of our count is suspect."""
_SLOWEST_STEP = 0.45
"""Reports that grow by less than this share of our count's growth do not follow the requests."""
_SUMMED = 1.5
"""With server tools, a report of this many times our count is taken for the sum of their steps."""
_FILE_FACTOR = 10
"""How many times its estimate a file or an image may turn out to take."""
_NOISE, _NOISE_SHARE = 50, 0.02
"""How far two counts of one request may differ for no reason, in tokens and as a share."""
_TELLING_GROWTH = 200
"""The tokens by which requests must have grown before their reports can be said to follow them."""
_REPORTS_OF_A_CUT = 3
"""How many reports in a row must stand still before the server is taken to cut prompts."""
_OF_CUT_REQUEST, _OF_SERVED = 0.8, 0.95
"""A server that cut a request takes at most the first share of it. No refusal will say that a later request was
slightly too large, so those are kept within the second share of what it takes."""
_SMALLEST_CUT = 1_024
"""Half of the smallest usual window. A lower figure that stands still is a placeholder."""


def take_in(measurement: Measurement[N], reply: Reply[N], entry: Entry | None) -> tuple[Measurement[N], bool]:
    """The measurement after this reply, and whether the server has cut the prompt."""
    measurement, reported = _noting_model(measurement, reply.model), reply.input_tokens
    if not _is_a_size(measurement, reported, entry):
        return _unanchored(measurement), False
    if measurement.data.is_remote:  # There is no count of ours to hold it against.
        return _anchored(measurement, reported), False
    if _is_low(measurement, reported):
        return _from_low(measurement, reported)
    unseen = _unseen_growth(measurement, reported)
    if _is_high(measurement, reported - unseen):
        return _from_high(measurement, reported), False
    return _anchored(_with_outlier(measurement, None), reported, unseen), False


def unseen_in(reply: Reply[Any], entry: Entry | None) -> int:
    """How much more the provider says it wrote than the reply shows, if that is more than a tokenizer explains."""
    shown = entry.tokens if entry else reply.output_tokens
    text = shown - entry.guessed if entry else shown
    return max(0, reply.output_tokens - shown) if reply.output_tokens > FAR * text + _NOISE else 0


def _unseen_growth(measurement: Measurement[Any], reported: int) -> int:
    """The part of a report that is the last reply's unseen tokens. Many providers do not read those again."""
    sent, surplus = measurement.usage.sent, reported - measurement.used
    return min(surplus, sent.unseen) if sent and measurement.calibration and surplus > sent.unseen / 2 else 0


def _noting_model(measurement: Measurement[N], served: str) -> Measurement[N]:
    """Behind a gateway another model may step in, and what one has taught says nothing of the other."""
    learnt = measurement.learnt
    if served in ("", learnt.served):
        return measurement
    measurement = measurement.with_learnt(replace(learnt, served=served, outlier=None))
    return lessons.all_lapsed(believing.on_trial(measurement)) if learnt.served else measurement


def _is_a_size(measurement: Measurement[Any], reported: int, reply: Entry | None) -> bool:
    anchor, window = measurement.calibration, measurement.window.real
    if reported <= 0 or (window and reported > window):
        return False
    # While a server tool runs, the model reads the prompt again at each step, and usage is the sum of those.
    ran_server_tool = reply is not None and rules.ran_server_tool(reply.message)
    has_server_tools = measurement.data.model.has_server_tools or any(tool.builtin for tool in measurement.data.tools)
    looks_summed = has_server_tools and anchor and reported > _SUMMED * measurement.used
    was_compacted = reply is not None and reply.restarts
    return not (ran_server_tool or looks_summed or was_compacted or _is_stale(measurement, reported))


def _is_stale(measurement: Measurement[Any], reported: int) -> bool:
    anchor = measurement.calibration
    if not anchor or reported != anchor.reported or abs(measurement.estimate - anchor.estimated) <= _NOISE:
        return False
    # A server that cuts repeats itself too, but not from the very first request, if that was smaller than the figure.
    return (anchor.is_first and anchor.estimated < reported) or not _is_low(measurement, reported)


def _is_low(measurement: Measurement[Any], reported: int) -> bool:
    if rules.shortens_prompts(measurement.data.model):
        return False
    least = _LOW * measurement.scale.rate
    return reported < least * measurement.estimate and reported < least * measurement.text_estimate - _NOISE


def _is_high(measurement: Measurement[Any], reported: int) -> bool:
    anchor, far = measurement.calibration, _far(measurement)
    if anchor and measurement.estimate >= anchor.estimated:
        files = _FILE_FACTOR * rough_tokens(measurement.unreported)
        jump = reported - anchor.reported - files
        if jump > far * (measurement.estimate - anchor.estimated) + _NOISE + _NOISE_SHARE * reported:
            return True
    most = far * measurement.estimate + PREAMBLE + (anchor.unseen if anchor else 0)
    return reported > most and reported > most + _FILE_FACTOR * rough_tokens(measurement.view)


def _from_high(measurement: Measurement[N], reported: int) -> Measurement[N]:
    outlier = measurement.learnt.outlier
    if outlier is None or outlier.is_low:
        # With next to no messages, what the provider adds of its own is a likelier cause, and a mistake costs nothing.
        is_opening = measurement.calibration is None and measurement.outgoing.tokens < PREAMBLE
        measurement = _with_outlier(measurement, Outlier(reported, measurement.estimate))
        return _anchored(measurement, reported) if is_opening else _unanchored(measurement)
    if _is_in_step(measurement, reported, outlier):
        return _anchored(measurement, reported)
    # The earlier reports were sums as well, only too small to tell.
    measurement = _with_outlier(measurement, Outlier(reported, measurement.estimate))
    return _unanchored(measurement.with_learnt(replace(measurement.learnt, calibration=None)))


def _from_low(measurement: Measurement[N], reported: int) -> tuple[Measurement[N], bool]:
    if _is_what_a_cache_missed(measurement, reported):
        return _unanchored(measurement), False
    # Files and thinking may cost nothing at all, so it is only text whose growth has to show.
    outlier, text = measurement.learnt.outlier, measurement.text_estimate
    if outlier is None or not outlier.is_low or text < outlier.estimated:
        outlier = Outlier(reported, text, is_low=True, reports=0)
    outlier = replace(outlier, reports=outlier.reports + 1)
    measurement, grown = _with_outlier(measurement, outlier), text - outlier.estimated
    if grown >= _TELLING_GROWTH and reported - outlier.reported >= _SLOWEST_STEP * grown:
        return _anchored(measurement, reported) if reported * FARTHEST > text else _unanchored(measurement), False

    stands_still = outlier.reports >= _REPORTS_OF_A_CUT and grown >= _NOISE and reported - outlier.reported < grown / 4
    if reported < _SMALLEST_CUT or not (stands_still or "truncation" in measurement.beliefs):
        return _unanchored(measurement), False
    # A server may cut to as little as half of what it takes, so the last whole prompt can say more.
    whole = min(measurement.calibration.reported, 2 * reported) if measurement.calibration else 0
    takes = max(reported, min(whole, int(_OF_CUT_REQUEST * measurement.used)))
    return believing.believe(_unanchored(measurement), "truncation", int(_OF_SERVED * takes), int(takes / _LOW)), True


def _is_in_step(measurement: Measurement[Any], reported: int, outlier: Outlier) -> bool:
    grown = measurement.estimate - outlier.estimated
    least, most = sorted((_SLOWEST_STEP * grown, _far(measurement) * grown))
    return reported != outlier.reported and least - _NOISE <= reported - outlier.reported <= most + _NOISE


def _is_what_a_cache_missed(measurement: Measurement[Any], reported: int) -> bool:
    """Some servers report only the tokens that they had not seen before."""
    asked = measurement.unanswered
    new = sum(entry.tokens for entry in asked)
    last_reply = sum(entry.tokens for entry in measurement.view[-len(asked) - 1 : -len(asked)])
    missed = reported / measurement.scale.rate
    return last_reply > 0 and _LOW * new <= missed <= (new + last_reply) / _LOW + _NOISE


def _far(measurement: Measurement[Any]) -> float:
    return FARTHEST if UNDERCOUNTS in measurement.remedies else FAR


def _with_outlier(measurement: Measurement[N], outlier: Outlier | None) -> Measurement[N]:
    learnt = measurement.learnt
    return measurement if outlier == learnt.outlier else measurement.with_learnt(replace(learnt, outlier=outlier))


def _anchored(measurement: Measurement[N], reported: int, unseen: int = 0) -> Measurement[N]:
    last = measurement.calibration.reported if measurement.calibration else 0
    could_be_running_total = reported - unseen - measurement.used > last / 2 > 0
    rough = max(measurement.outgoing.guessed, rough_tokens(measurement.unreported))
    is_unchecked = could_be_running_total or rough > reported / 10
    return believing.answered(measurement.with_report(reported, is_unchecked, unseen), reported)


def _unanchored(measurement: Measurement[N]) -> Measurement[N]:
    # That a server which cuts in silence has answered says nothing of how much it read.
    says_nothing = "truncation" in measurement.beliefs or not measurement.beliefs
    return believing.answered(measurement, 0 if says_nothing else measurement.least)
