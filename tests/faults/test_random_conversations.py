"""Random conversations keep every promise, after every step.

A seed fixes the setup and all that is said and done. To try others, set `FAULT_SEEDS=100-400`, or `FAULT_SEEDS=17`.
Some of those fail on a refusal for size that no estimate foresaw, though the retry then succeeds.
"""

import os

import pytest

from tests.faults.walk import Walk

STEPS = 20

_FIRST, _, _LAST = os.environ.get("FAULT_SEEDS", "0-23").partition("-")
# In the first two, a pinned tool exchange has no thinking. In the others, a pin brings a message back.
_RARE_CASES = (131, 210, 184, 322)


@pytest.mark.parametrize("seed", sorted({*range(int(_FIRST), int(_LAST or _FIRST) + 1), *_RARE_CASES}))
def test_a_random_conversation_keeps_every_promise(seed, provider, tmp_path):
    walk = Walk(seed, provider, tmp_path)
    try:
        for _ in range(STEPS):
            walk.step()
        walk.resume()
        while walk.auditor.epochs:
            walk.undo()
        walk.check()
        assert all(message["in_window"] for message in walk.messages)
        assert len(walk.agent.messages) == len(walk.messages)
        walk.turn()
        walk.check()
    finally:
        print(walk.cast, " ".join(walk.steps), sep="\n")
