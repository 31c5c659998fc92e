"""A listener cannot stop the agent, or a compaction."""

import pytest

from elbowroom import CompactionFinished, CompactionStarted, ThresholdCrossed, UsageUpdated
from tests.faults.scenario import LAST_STRAW, SMALL, assert_goes_on, fill


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_one_that_raises_is_reported_once_and_still_hears_everything(start, caplog, is_async):
    heard = set()

    def listener(event):
        heard.add(type(event))
        raise RuntimeError("The dashboard is down.")

    async def async_listener(event):
        listener(event)

    agent = start(on_event=async_listener if is_async else listener, **SMALL)
    before = fill(agent)
    assert agent.say(LAST_STRAW) == "Done."
    assert heard == {UsageUpdated, ThresholdCrossed, CompactionStarted, CompactionFinished}
    assert sum("on_event raised" in message for message in caplog.messages) == 1
    assert_goes_on(agent, before)


def test_one_may_use_the_handle_from_inside_a_compaction(start):
    answers = []

    def listener(event):
        if isinstance(event, CompactionStarted) and event.trigger != "manual":
            answers.extend([agent.chat.status().compactions, agent.chat.compact().skipped])

    agent = start(on_event=listener, **SMALL)
    before = fill(agent)
    agent.say(LAST_STRAW)
    assert answers == [0, "busy"]
    assert len(agent.chat.compactions()) == 1
    assert_goes_on(agent, before)
