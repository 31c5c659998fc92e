"""Finds how much of something fits in a budget."""

from bisect import bisect_right
from collections.abc import Callable


def most_that_fits(whole: int, size_of: Callable[[int], int], budget: int) -> int:
    """The largest amount, up to `whole`, whose size is within the budget. Zero if there is none.

    An amount is any count, such as of characters or lines. Sizes must grow with it.
    """
    return whole if size_of(whole) <= budget else bisect_right(range(1, whole), budget, key=size_of)
