"""How many tokens a request takes, how many a model takes, and what a provider's refusal says about both."""

from elbowroom.counting.counter import Counter, counter_for
from elbowroom.counting.limits import Limits, limits_for
from elbowroom.counting.overflow import Overflow, is_binding_error, is_overflow, read_overflow
from elbowroom.counting.requests import count_tokens

__all__ = [
    "Counter",
    "Limits",
    "Overflow",
    "count_tokens",
    "counter_for",
    "is_binding_error",
    "is_overflow",
    "limits_for",
    "read_overflow",
]
