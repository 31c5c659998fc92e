"""Tells an overflow by its numbers, where its words are new: it quotes about our count, and a smaller limit."""

import re
from collections.abc import Collection
from itertools import combinations

from elbowroom.providers.refusals import Overflow, describe, is_about_the_account

_NUMBER = re.compile(r"(?<![\w.,/-])(\d{1,3}(?:[,._ \u00a0\u202f]\d{3}){1,2}|\d{3,8})(?!\w|[.,:/-]\d)", re.ASCII)
"""One that stands alone, so not part of an id, a date or a version. Thousands may be marked in any country's way."""
_FRACTION = re.compile(r"(?<![\w/])(\d[\d,]{3,10})/(\d[\d,]{3,10})(?![\w/])", re.ASCII)
"""Such as 5000/4096, which `_NUMBER` would take for a part of a date or a path."""
_THOUSANDS = re.compile(r"(?<![\w.,/-])(\d{1,4})k\b", re.ASCII)
_LEAST_LIMIT = 1_000
"""Smaller numbers are statuses, lines and places in a list."""
_NEAR = (0.6, 1.85)
"""How far a provider's count may be from ours, as shares of ours."""
_MOST_NUMBERS = 12
"""Among more, some would match by chance."""


def overflow_by_numbers(
    error: BaseException | str, tokens: int, reply_cap: int | None, image_sides: Collection[int]
) -> Overflow | None:
    """The overflow that an error seems to state for a request of about this many tokens. It is only a guess.

    A number that is the request's cap on the reply, or one of its `image_sides`, is not taken for the prompt's size.
    """
    quoted = _numbers_in(describe(error))
    if len(quoted) > _MOST_NUMBERS or is_about_the_account(error):
        return None
    # A total may be given beside the prompt and the reply that make it up. Neither of those is the limit.
    readings = [(prompt, reply) for reply, prompt in combinations(quoted, 2) if prompt + reply in quoted]
    if (
        reply_cap and reply_cap in quoted
    ):  # The limit may then lie above the prompt, so only our count tells them apart.
        readings += [(prompt, reply_cap) for prompt in sorted(quoted, key=lambda number: abs(number - tokens))]
    readings += [(prompt, 0) for prompt in reversed(quoted)]
    for prompt, reply in readings:
        limits = [number for number in quoted if _LEAST_LIMIT <= number < prompt + reply]
        limit = max(set(limits) - {prompt, reply}, default=None)
        is_something_else = prompt == reply_cap or prompt in image_sides
        if limit and _NEAR[0] * tokens <= prompt <= _NEAR[1] * tokens and not is_something_else:
            return Overflow("tokens", limit, prompt, reply or None)
    return None


def _numbers_in(text: str) -> list[int]:
    """Each once, the smallest first."""
    text = _THOUSANDS.sub(r"\g<1>000", _FRACTION.sub(r"\1 of \2", text))
    return sorted({int(re.sub(r"\D", "", number)) for number in _NUMBER.findall(text)})
