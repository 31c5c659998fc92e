"""Random conversations keep every promise, after every step.

A seed fixes the setup and all that is said and done. To try others, set `FAULT_SEEDS=100-400`, or `FAULT_SEEDS=17`.
Some of those fail on a refusal for size that no estimate foresaw, though the retry then succeeds.
"""

import os

import pytest

from tests.faults.rough_walk import RoughWalk
from tests.faults.walk import Walk

# In the first two, a pinned tool exchange has no thinking. In the others, a pin brings a message back.
_RARE_CASES = (131, 210, 184, 322)


def seeds(usual):
    first, _, last = os.environ.get("FAULT_SEEDS", usual).partition("-")
    return range(int(first), int(last or first) + 1)


def take(walk, steps):
    try:
        for _ in range(steps):
            walk.step()
        walk.unwind()
    finally:
        print(walk.cast, " ".join(walk.steps), sep="\n")


@pytest.mark.parametrize("seed", sorted({*seeds("0-23"), *_RARE_CASES}))
@pytest.mark.exhaustive
def test_a_random_conversation_keeps_every_promise(seed, provider, tmp_path):
    take(Walk(seed, provider, tmp_path), steps=20)


@pytest.mark.parametrize("seed", seeds("0-7"))
def test_so_does_one_that_mixes_features_and_faults(seed, provider, tmp_path):
    take(RoughWalk(seed, provider, tmp_path), steps=16)
