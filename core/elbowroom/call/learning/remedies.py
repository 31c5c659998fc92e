"""The remedy that a provider's refusal names, in its words or by its numbers. Nothing here is sent or stored."""

from dataclasses import dataclass, replace
from typing import Generic

from elbowroom.call.learning.believing import believe, without
from elbowroom.history.calibration import FAR, FARTHEST
from elbowroom.history.entries import N
from elbowroom.history.usage_state import STALE_THINKING, UNDERCOUNTS
from elbowroom.messages.parts import Media, walk
from elbowroom.providers.counting.media import pixels
from elbowroom.providers.quoted_sizes import overflow_by_numbers
from elbowroom.providers.refusals import Overflow, describe, is_binding_error, read_refusal
from elbowroom.providers.rules import broken_rule
from elbowroom.request.caps import CAPS
from elbowroom.request.measurement import Measurement
from elbowroom.signals.metrics import RefusalReason
from elbowroom.turn import Reply

_REASONS: dict[str, RefusalReason] = {"images": "images", "bytes": "bytes"}
"""For caps. The others are all on attachments."""
_ASSUMED_EXCESS = 1.1
"""Where a refusal states no size, the request is taken to have been this many times the limit."""
_STEP_DOWN = 0.8
"""Where a refusal states no limit, the next try has this share of its messages."""


@dataclass(frozen=True)
class Remedy(Generic[N]):
    reason: RefusalReason
    after: Measurement[N] | None
    """The conversation with the remedy applied. None if that would change nothing."""
    is_guess: bool = False
    """Whether chance could explain the refusal, or our reading of it."""
    quoted: Overflow | None = None
    """What the error's numbers seem to say, if nothing else points to an overflow."""


def named_by(error: BaseException, measurement: Measurement[N]) -> Remedy[N] | None:
    """None if the error tells of no limit on the request as a whole, and of no rule about its shape."""
    if refusal := read_refusal(error):
        return _for_size(measurement, refusal)
    if is_binding_error(error) and any(entry.thinks for entry in measurement.view):
        return Remedy("thinking", _from_stale_thinking(measurement))
    if rule := broken_rule(describe(error)):
        after = measurement.with_remedies(measurement.remedies | {rule})
        return Remedy("rule", after if after.outgoing.marks != measurement.outgoing.marks else None)
    reply_cap = measurement.data.model.reply_cap
    if quoted := overflow_by_numbers(error, measurement.used, reply_cap, _image_sides(measurement)):
        return Remedy("tokens", _known_too_large(_from_tokens(measurement, quoted)), is_guess=True, quoted=quoted)
    return None


def from_full_window(measurement: Measurement[N], reply: Reply[N]) -> Measurement[N]:
    """The reply stopped where the window ends. It needed more room than it had."""
    prompt = measurement.with_reply(None).used
    written = max(reply.output_tokens, measurement.used - prompt, 1)
    needed = max(measurement.data.model.reply_cap or 0, 2 * written)
    window = prompt + written
    return replace(believe(measurement, "window", window, window + 1, min(needed, window // 2)), was_refused=True)


def _for_size(measurement: Measurement[N], refusal: Overflow) -> Remedy[N] | None:
    if refusal.kind == "tokens":
        return Remedy("tokens", _known_too_large(_from_tokens(measurement, refusal)))
    if refusal.kind == "allowance":
        after = _from_allowance(measurement, refusal)
        return Remedy("allowance", _known_too_large(after)) if after else None  # Or it is an ordinary rate limit.
    if refusal.kind in CAPS:
        after = _from_cap(measurement, refusal.kind, refusal.limit)
        # A bare 413 may come from one proxy among several, or from one that is being set up.
        is_guess = refusal.kind == "bytes" and not refusal.limit and "bytes" not in measurement.beliefs
        return Remedy(_REASONS.get(refusal.kind, "attachments"), after and _known_too_large(after), is_guess)
    return None  # It is about one file, and does not say which.


def _image_sides(measurement: Measurement[N]) -> set[int]:
    """In pixels, which are about as many as a short conversation's tokens."""
    parts = (part for entry in measurement.view for part in walk(entry.message.parts))
    return {side for part in parts if isinstance(part, Media) for side in pixels(part) or ()}


def _known_too_large(measurement: Measurement[N]) -> Measurement[N]:
    return replace(measurement, was_refused=True)


def _from_stale_thinking(measurement: Measurement[N]) -> Measurement[N]:
    measurement = measurement.with_learnt(replace(measurement.learnt, binds_thinking=True))
    measurement = measurement.with_usage(replace(measurement.usage, unbound=measurement.entries[-1].id))
    return measurement.with_remedies(measurement.remedies | {STALE_THINKING})


def _from_tokens(measurement: Measurement[N], refusal: Overflow) -> Measurement[N]:
    has_uncounted_files = any(entry.guessed and entry.documents for entry in measurement.unreported)
    if refusal.limit:
        # A stated cap on input is taken for the whole window. Keeping room for the reply costs less than a refusal.
        earlier = measurement.beliefs.get("window")
        reply = refusal.reply or (earlier.reply if earlier else 0)
        measurement = believe(without(measurement, ["input"]), "window", refusal.limit, refusal.limit + 1, reply)
    if refusal.size and measurement.estimate / FARTHEST < refusal.size < FARTHEST * measurement.estimate:
        measurement = measurement.with_report(refusal.size, is_unchecked=True)
        if refusal.size > FAR * measurement.estimate and not has_uncounted_files:
            measurement = measurement.with_remedies(measurement.remedies | {UNDERCOUNTS})
    window = measurement.window
    if measurement.used > window.limit and not window.is_guess:
        return measurement
    # Either the count was low or the limit is lower. Blame the count if it could be that far out.
    could_be = 2 * measurement.used if refusal.limit else measurement.used + 2 * measurement.margin
    if could_be > window.limit and not (refusal.size or window.is_guess):
        return measurement.with_report(int(window.limit * _ASSUMED_EXCESS), is_unchecked=True)
    kind = "attempt" if refusal.limit or (has_uncounted_files and not window.is_guess) else "input"
    return believe(
        measurement,
        kind,
        _step_down(measurement.used, measurement.scale.tokens(measurement.head.tokens)),
        measurement.used,
    )


def _from_allowance(measurement: Measurement[N], refusal: Overflow) -> Measurement[N] | None:
    limit, used, sent = refusal.limit or 0, measurement.used, measurement.usage.sent
    if refusal.size:
        if (measurement.data.model.reply_cap or 0) >= limit and used < limit:
            return None  # It is the cap on the reply that has to be lowered.
        # The provider counts in its own way here, and often adds the cap on the reply.
        fitting = min(limit, used * limit // refusal.size)
        return believe(measurement, "allowance", fitting, used)
    # An ordinary rate limit has the same words. It is one if a request this large has passed, or a cache holds most.
    if sent and (sent.used > limit or (measurement.extends and used - sent.cached <= limit)):
        return None
    # A file's size is only estimated, so it counts once it has failed a turn and the user has written again.
    size = used if measurement.has_failed_before else measurement.least
    return believe(measurement, "allowance", limit, limit + 1) if size > limit else None


def _from_cap(measurement: Measurement[N], kind: str, stated: int | None) -> Measurement[N] | None:
    load = measurement.load(kind)
    if stated and stated < load:
        return believe(measurement, kind, stated, stated + 1)
    if kind.startswith("pages") and any(entry.documents for entry in measurement.view):
        return _from_cap(measurement, "documents", None)  # There are more pages than can be seen, as behind a link.
    fixed = measurement.head.size if kind == "bytes" else 0
    return believe(measurement, kind, _step_down(load, fixed), load) if load else None


def _step_down(refused: int, fixed: int) -> int:
    """`fixed` is the part that no compaction can shrink."""
    return min(refused - 1, fixed + int(_STEP_DOWN * (refused - fixed)))
