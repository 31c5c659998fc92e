"""What happens to a conversation while its summary is being written is not overwritten."""

import asyncio

import pytest

from elbowroom import ElbowroomError
from tests.faults.inspection import exported, history, window
from tests.faults.scenario import LAST_STRAW, SMALL, assert_goes_on, fill
from tests.support.agents import SUMMARY, agent_calls


def meanwhile(action):
    """A summarizer that does something else first, once. Its `results` holds what came of that."""

    def summarizer(request):
        if not summarizer.results:
            summarizer.results.append(None)
            try:
                summarizer.results[0] = action()
            except ElbowroomError as error:
                summarizer.results[0] = error
        return SUMMARY

    summarizer.results = []
    return summarizer


def test_a_turn_during_a_manual_compaction_is_kept(start):
    agent = start(summarizer=meanwhile(lambda: agent.say("One more thing.")), **SMALL)
    before = [*fill(agent), "One more thing.", "Done."]
    assert agent.chat.compact(keep=2).skipped == "changed"
    assert window(agent) == window(agent.resumed()) == before
    assert_goes_on(agent, before)


def test_a_manual_compaction_that_ends_during_a_turn_is_dropped(start, provider):
    async def race():
        compaction = asyncio.ensure_future(agent.chat.acompact(keep=2))
        await summarizing.wait()
        waiting.append(compaction)
        await agent.asay("One more thing.")
        return await compaction

    async def summarizer(request):
        summarizing.set()
        await in_turn.wait()
        return SUMMARY

    async def listener(event):
        if waiting:
            in_turn.set()
            await waiting.pop()

    summarizing, in_turn, waiting = asyncio.Event(), asyncio.Event(), []
    agent = start(summarizer=summarizer, on_event=listener, **SMALL)
    before = [*fill(agent), "One more thing.", "Done."]
    assert asyncio.run(race()).skipped == "changed"
    assert window(agent) == window(agent.resumed()) == before


def test_a_second_compaction_is_skipped_as_busy(start):
    agent = start(summarizer=(summarizer := meanwhile(lambda: agent.chat.compact(keep=2).skipped)), **SMALL)
    before = fill(agent)
    assert agent.chat.compact(keep=2).skipped is None
    assert (summarizer.results, len(agent.chat.compactions())) == (["busy"], 1)
    assert_goes_on(agent, before)


@pytest.mark.parametrize("is_manual", [False, True], ids=["automatic", "manual"])
@pytest.mark.parametrize("change", ["pin", "note"])
def test_a_change_during_a_compaction_is_kept_or_else_refused(start, provider, change, is_manual):
    changes = {"pin": lambda: agent.chat.pin(first), "note": lambda: agent.chat.remember("Staging first.")}
    agent = start(summarizer=(summarizer := meanwhile(changes[change])), **SMALL)
    before = fill(agent)
    first = exported(agent)[0]["id"]
    if is_manual:
        agent.chat.compact(keep=2)
    agent.say(LAST_STRAW)

    [result], status = summarizer.results, agent.resumed().chat.status()
    if isinstance(result, ElbowroomError):
        assert "turn is under way" in str(result)
    else:
        assert [*status.pins, *status.notes] == [result]
        assert (before[0] in agent_calls(provider)[-1].text) == (change == "pin")
    assert history(agent) == [*before, LAST_STRAW, "Done."]


@pytest.mark.parametrize("home", ["file", "snapshot"])
def test_a_message_added_to_a_strands_agent_during_its_own_compaction_is_kept(start):
    arrival = {"role": "user", "content": [{"text": "One more thing."}]}
    agent = start(summarizer=meanwhile(lambda: agent.messages.append(arrival)), **SMALL)
    before = [*fill(agent), LAST_STRAW, "One more thing.", "Done."]
    agent.say(LAST_STRAW)
    assert agent.chat.compactions()
    assert history(agent) == before
    assert_goes_on(agent, before)
