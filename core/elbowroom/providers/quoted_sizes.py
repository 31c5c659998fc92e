"""Tells an overflow by its numbers, where its words are new: it quotes about our count, and a smaller limit."""

import re
from itertools import combinations

from elbowroom.providers.refusals import Overflow, describe, is_about_the_account

_NUMBER = re.compile(r"(?<![\w.,/-])(\d{1,3}(?:[,._ \u00a0\u202f]\d{3}){1,2}|\d{3,8})(?!\w|[.,:/-]\d)", re.ASCII)
"""One that stands alone, so not part of an id, a date or a version. Thousands may be marked in any country's way."""
_LEAST_LIMIT = 1_000
"""Smaller numbers are statuses, lines and places in a list."""
_NEAR = (0.6, 1.85)
"""How far a provider's count may be from ours, as shares of ours."""
_MOST_NUMBERS = 12
"""Among more, some would match by chance."""


def overflow_by_numbers(error: BaseException | str, tokens: int) -> Overflow | None:
    """The overflow that an error seems to state for a request of about this many tokens. It is only a guess."""
    quoted = sorted({int(re.sub(r"\D", "", number)) for number in _NUMBER.findall(describe(error))})
    if len(quoted) > _MOST_NUMBERS or is_about_the_account(error):
        return None
    # A total may be given beside the prompt and the reply that make it up. Neither of those is the limit.
    readings = [(prompt, reply) for reply, prompt in combinations(quoted, 2) if prompt + reply in quoted]
    readings += [(prompt, 0) for prompt in reversed(quoted)]
    for prompt, reply in readings:
        limits = [number for number in quoted if _LEAST_LIMIT <= number < prompt + reply]
        limit = max(set(limits) - {prompt, reply}, default=None)
        if limit and _NEAR[0] * tokens <= prompt <= _NEAR[1] * tokens:
            return Overflow("tokens", limit, prompt, reply or None)
    return None
