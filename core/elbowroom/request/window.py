"""How much fits, and how well that is known.

A fact is a limit that the user, the table, the framework or the provider's API gives for this very model. A belief
is one that the provider's answers have taught. A guess is neither, and never cuts or refuses a request.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from elbowroom.history.beliefs import Belief
from elbowroom.history.usage_state import LearntLimits
from elbowroom.providers.limits import Limits, beta_window, is_alias, limits_for
from elbowroom.providers.models import Model
from elbowroom.providers.rules import shortens_prompts
from elbowroom.request.caps import CAPS
from elbowroom.settings import Settings

GUESS = 128_000
A_GUESS = "a guess"

TOKEN_BELIEFS = {
    "window": "the provider's error",
    "input": "the provider's error",
    "attempt": "the provider's error",
    "allowance": "the provider's allowance per minute",
    "truncation": "the usage that the server reports",
}
"""The kinds of belief about tokens, and their sources. A window holds the reply too, and the others only the prompt.

An attempt is a limit for the retries of one call, whose request was larger than it seemed.
"""

_SETTING = "the context_window setting"
_BORROWED_NAME = re.compile(r"gpt-(3|4(-32k)?(-\d{4})?$)")
"""Gateways and local servers offer any model under these names, for the sake of old clients."""
_REPLY_SHARE, _MOST_REPLY = 0.04, 8_192


@dataclass(frozen=True, slots=True)
class Window:
    size: int
    """What usage is a share of."""
    source: str
    is_guess: bool
    """Whether no limit on tokens is known well enough to cut or refuse a request by."""
    is_on_trial: bool
    """Whether `size` is from a belief that has lapsed. Only a larger request can tell if it still holds."""
    room: int
    """The largest prompt that leaves room for the reply."""
    limit: int
    """The largest prompt that a provider takes if it counts the cap on the reply, as not all do."""
    ceiling: int | None
    """The size above which it is a fact that a prompt is refused."""
    keeps_to_room: bool
    """Whether `room` is enforced, because the user has asked for that or a belief is in force."""
    real: int | None
    """The model's own window, which a setting may undercut."""
    caps: Mapping[str, int]
    """The limits that are not on tokens, by their keys in `CAPS`."""
    binds_thinking: bool


@dataclass(frozen=True, slots=True)
class _Bound:
    size: int
    source: str


def window_for(
    settings: Settings, model: Model, limits: Limits, learnt: LearntLimits, asked: int | None = None
) -> Window:
    """`asked` is the window that Anthropic's API states."""
    binds_thinking = limits.binds_thinking or learnt.binds_thinking
    guess = _Bound(GUESS, A_GUESS)
    stated, max_input = _stated(model, limits, asked)
    if named := _from_name_alone(model, limits, limits_for(None if is_alias(learnt.served) else learnt.served)):
        guess, stated, max_input, limits = named, None, None, Limits()
    real, setting = stated.size if stated else None, settings.context_window
    if setting and setting > (real or 0):
        stated = _Bound(setting, _SETTING)  # The user knows of a larger window, or of one that nobody else knows.

    beliefs = learnt.beliefs_about(model)
    in_force = {kind: belief for kind, belief in beliefs.items() if belief.is_in_force}
    taught, believed = in_force.get("window"), _bounds(in_force)
    facts = [_Bound(setting, _SETTING)] if setting else []
    # A provider that states its window has the last word, even where that is larger.
    facts += [stated] if stated and not (taught and taught.limit > stated.size) else []
    facts += [_Bound(max_input, stated.source)] if stated and max_input else []
    known = _smallest(*facts, *believed)
    # A lapsed belief is still the best figure to show and to warn by, unless it stands alone against a better one.
    lapsed = {kind: belief for kind, belief in beliefs.items() if belief.confirmations or not known}
    shown = _smallest(known, *_bounds(lapsed)) or guess

    size = (known or shown).size
    total = taught.limit if taught else stated.size if stated else size
    insisted = taught.reply if taught else 0
    cap = insisted or model.reply_cap or 0
    reply = settings.reply_tokens
    if reply is None:
        reply = cap or min(int(_REPLY_SHARE * size), _MOST_REPLY)
    # A cap beyond half the window is a default that nobody chose, unless the provider has insisted on it.
    most = total if insisted else total // 2
    is_budget = bool(setting and real and setting < real) or settings.reply_tokens is not None
    may_pass_anyway = model.has_fallbacks or (shortens_prompts(model) and not believed)
    caps = {"images": limits.max_images, "bytes": limits.max_bytes}
    caps |= {kind: belief.limit for kind, belief in in_force.items() if kind in CAPS}
    return Window(
        size=shown.size,
        source=shown.source,
        is_guess=known is None or (may_pass_anyway and not settings.auto_compact and not is_budget),
        is_on_trial=shown is not known and shown is not guess,
        room=max(1, min(size, total - min(max(reply, insisted), most))),
        limit=max(1, min(size, total - min(cap, most))),
        ceiling=min((fact.size for fact in facts), default=None),
        keeps_to_room=is_budget or bool(believed),
        real=real and max(real, setting or 0, total),
        caps={kind: limit for kind, limit in caps.items() if limit is not None},
        binds_thinking=binds_thinking,
    )


def _stated(model: Model, limits: Limits, asked: int | None) -> tuple[_Bound | None, int | None]:
    """The window from the best source that gives one, and the cap on input."""
    sources = (
        (beta_window(model), "Anthropic's 1M beta"),
        (asked, "Anthropic's API"),
        # Frameworks give one number, which for some models is the cap on input.
        (model.window if model.window != limits.max_input else None, "the model"),
        (limits.window, "Elbowroom's table"),
    )
    return next((_Bound(size, source) for size, source in sources if size), None), limits.max_input


def _from_name_alone(model: Model, named: Limits, served: Limits) -> _Bound | None:
    """A guess at the window, if the id may not be that of the model behind it."""
    may_have_moved = model.is_deployment or is_alias(model.id)
    if model.window not in (None, named.window, named.max_input):  # From the user, or the framework's own table.
        return _Bound(model.window, "the model") if model.window and may_have_moved else None
    is_borrowed = _BORROWED_NAME.match(model.id or "") and model.endpoint and "api.openai.com" not in model.endpoint
    if not (may_have_moved or (is_borrowed and served != named)):
        return None
    if size := served.max_input or served.window:
        return _Bound(size, "Elbowroom's table, for the model that last answered")
    size = named.max_input or named.window or GUESS
    # A name such as gpt-4 is often kept for a deployment that has moved on to a larger model.
    return _Bound(max(size, GUESS) if model.is_deployment else size, A_GUESS)


def _bounds(beliefs: Mapping[str, Belief]) -> list[_Bound]:
    return [_Bound(max(1, beliefs[kind].limit), source) for kind, source in TOKEN_BELIEFS.items() if kind in beliefs]


def _smallest(*bounds: _Bound | None) -> _Bound | None:
    """The first of the smallest."""
    return min(filter(None, bounds), key=lambda bound: bound.size, default=None)
