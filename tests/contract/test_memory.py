"""A summary has its room under a long system prompt, and tells only of what is still so."""

import re
from itertools import count

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage

from elbowroom import count_tokens
from tests.support import agents
from tests.support.agents import agent_calls, asks_for_summary, prose, summary_calls
from tests.support.provider import Reply

FACT = re.compile(r"parcel P\d+")


def faithful(request):
    """Its summaries name each parcel that it was shown, outside the digest."""
    if not asks_for_summary(request):
        return Reply("Done.")
    shown = re.sub(r"<elbowroom-digest>.*</elbowroom-digest>", "", request.text, flags=re.DOTALL)
    return Reply("\n".join(["Findings:", *(f"- Heard of {each}." for each in dict.fromkeys(FACT.findall(shown)))]))


def talk(agent, numbers):
    for number in numbers:
        agent.say(f"Send parcel P{number}. {prose(350, number)}")


def summarized(agent):
    return FACT.findall(" ".join(re.findall(r"Heard of .*", agent_calls(agent.provider)[-1].text)))


def edit(agent, old, new):
    """Changes a user's message, or removes it with its reply, as each entry point's users would."""
    place = next(place for place, each in enumerate(agent.messages) if f"Send {old}." in str(each) and place)
    if agent.entry_point == "middleware":
        first, second = agent.messages[place : place + 2]
        changes = [HumanMessage(new, id=first.id)] if new else [RemoveMessage(id=first.id), RemoveMessage(id=second.id)]
        agent.agent.update_state(agent.config, {"messages": changes})
    elif agent.entry_point == "trimmer":
        agent.history[place + 1 : place + (2 if new else 3)] = [HumanMessage(new)] if new else []
    elif agent.entry_point == "client":
        following = next(at for at in range(place + 1, len(agent.history)) if "Send parcel" in str(agent.history[at]))
        agent.history[place : place + 1 if new else following] = [agent.calls.user(new)] if new else []
    elif new:
        agent.messages[place]["content"][0]["text"] = new
    else:
        del agent.messages[place : place + 2]


@pytest.mark.parametrize("new", ["Send nothing.", None], ids=["edited", "removed"])
@pytest.mark.parametrize("method", ["hybrid", "summarize"])
def test_a_summary_goes_when_a_recent_message_that_it_saw_changes(start, provider, method, new):
    provider.script = faithful
    agent = start(compaction_method=method)
    talk(agent, range(4))
    agent.chat.compact(keep=2)
    talk(agent, range(4, 10))
    agent.chat.compact(keep=8)
    agent.say("Go on.")
    assert "parcel P7" in summarized(agent)

    edit(agent, "parcel P7", new)
    agent = agent if agent.entry_point in agents.STRANDS else agent.resumed()
    agent.say("Go on.")
    assert "P7" not in agent_calls(provider)[-1].text
    assert summarized(agent)[:2] == ["parcel P0", "parcel P1"]  # The summary before it stays, or comes back.
    talk(agent, range(10, 13))
    agent.chat.compact(keep=2)
    agent.chat.undo()
    agent.say("Go on.")
    assert "P7" not in agent_calls(provider)[-1].text


@pytest.mark.parametrize("entry_point", agents.LANGCHAIN)
@pytest.mark.parametrize("method", ["hybrid", "summarize"])
def test_a_summary_goes_when_an_old_message_that_it_covers_is_edited(provider, entry_point, method):
    provider.script = faithful
    agent = agents.start(entry_point, provider, compaction_method=method)
    for first in (0, 4, 8):
        talk(agent, range(first, first + 4))
        agent.chat.compact(keep=2)
    edit(agent, "parcel P5", "Send nothing.")
    agent.say("Go on.")
    assert "P5" not in agent_calls(provider)[-1].text
    assert "parcel P0" in summarized(agent)
    assert ("parcel P9" in summarized(agent)) == (method == "hybrid")  # Otherwise it had taken in the stale one.


def test_a_redaction_does_not_cost_the_summaries(start, provider):
    provider.script = faithful
    agent = start()
    talk(agent, range(6))
    agent.chat.compact(keep=6)
    assert agent.chat.redact("P4")
    agent.say("Go on.")
    assert "parcel P0" in summarized(agent) and "P4" not in agent_calls(provider)[-1].text


def test_a_filter_that_changes_only_the_newest_message_does_not_cost_the_summaries(provider):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_model_call

    @wrap_model_call
    def with_context(request, handler):
        place = max(place for place, each in enumerate(request.messages) if each.type == "human")
        messages = list(request.messages)
        messages[place] = messages[place].model_copy(update={"content": f"{messages[place].text} It is Monday."})
        return handler(request.override(messages=messages))

    provider.script = agents.worker(steps=14, size=500)
    agent = agents.start("middleware", provider, auto_compact=True)
    agent.agent = create_agent(
        agent.model, [agent.fetch], middleware=[with_context, agent.elbowroom], checkpointer=agent.storage
    )
    agent.say("Read them all.")
    provider.script = agents.worker()
    agent.say("Thanks.")
    assert summary_calls(provider) and agents.SUMMARY in agent_calls(provider)[-1].text


def test_summaries_that_keep_to_their_words_are_whole_under_a_long_system_prompt(start, provider):
    numbers = count()

    def script(request):
        if not asks_for_summary(request):
            return Reply(prose(700, next(numbers)))
        words = int(re.findall(r"at most (\d+) words", request.text)[-1])
        line = "- `src/tax_{0}.py` now rounds once, and went in as 9f3c{0}ab1 with PR #15{0} today."
        return Reply("\n".join([*(line.format(next(numbers)) for _ in range(words // 15 - 1)), "Open: Tell Ann."]))

    provider.window, provider.script = 24_000, script
    agent = start(auto_compact=True, system=prose(6_000))
    for turn in range(36):
        agent.say(f"Do part {turn}.")
    reports = agent.chat.compactions()
    assert len(reports) >= 4 and [report.remarks for report in reports if report.remarks] == []
    assert sum(report.summarizer_calls for report in reports) <= 1.35 * len(reports)
    told = re.findall(r"<elbowroom-summary.*?</elbowroom-summary>", agent.chat.digest(), re.DOTALL)
    assert "[…]" not in "".join(told)
    assert count_tokens(messages=[{"role": "user", "content": "".join(told)}]) > 0.05 * (24_000 - 6_000)


def test_the_request_for_a_summary_is_not_put_in_the_users_mouth(start, provider):
    provider.script = faithful
    agent = start()
    talk(agent, range(4))
    agent.chat.compact(keep=2)
    question = summary_calls(provider)[0].blocks[-1].text
    assert question.startswith("<elbowroom-request>") and "The user did not write it" in question


@pytest.mark.parametrize("entry_point", agents.ENTRY_POINTS)
def test_a_replaced_summary_that_saw_the_same_message_does_not_come_back(provider, entry_point):
    provider.script, provider.window = faithful, 32_000
    agent = agents.start(entry_point, provider, compaction_method="summarize")
    talk(agent, range(14))
    for keep in (14, 8):
        agent.chat.compact(keep=keep)
        agent.say("Go on.")
    edit(agent, "parcel P12", "Send nothing.")
    agent.say("Go on.")
    assert "P12" not in agent_calls(provider)[-1].text


def test_a_cleared_result_does_not_cost_the_summaries(provider):
    provider.script = agents.worker(steps=1, size=300)
    agent = agents.start("trimmer", provider)
    talk(agent, range(5))
    agent.chat.compact(keep=8)
    for place in (3, -6):
        agent.history[place] = agent.history[place].model_copy(update={"content": "[cleared]"})
    agent.say("Go on.")
    assert agents.SUMMARY in agent_calls(provider)[-1].text
