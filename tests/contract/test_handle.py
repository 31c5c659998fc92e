"""Compacting by hand, undo, pins and notes."""

import asyncio
from copy import deepcopy

import pytest

from elbowroom import CompactionSkipped, ElbowroomError
from tests.support.agents import SUMMARY, agent_calls, document, prose, summary_calls, worker
from tests.support.provider import Reply


@pytest.fixture
def agent(start, provider):
    """After six turns of one tool call each, with two thirds of the window used."""
    provider.script = worker(steps=1, size=400)
    agent = start()
    for turn in range(6):
        agent.say(f"Request number {turn}.")
    provider.script = worker()
    return agent


def contents(messages):
    return [
        each["content"] if isinstance(each, dict) and "content" in each else getattr(each, "content", each)
        for each in messages
    ]


def next_request(agent):
    agent.say("And now?")
    return agent_calls(agent.provider)[-1]


@pytest.mark.not_on("client-responses", reason="It counts messages, and there reasoning is one more.")
def test_a_preview_changes_nothing_and_calls_no_model(agent, provider):
    status, calls, events = agent.chat.status(), len(provider.requests), len(agent.events)
    preview = agent.chat.compact(keep=4, preview=True)
    assert (len(provider.requests), len(agent.events), agent.chat.compactions()) == (calls, events, [])
    assert preview.tokens_before == status.used == agent.chat.status().used
    provider.script = lambda request: Reply(f"Facts: {prose(2_000)}")  # A preview assumes the longest summary.
    report = agent.chat.compact(keep=4)
    assert (preview.stays, preview.goes) == (report.stays, report.goes)
    assert (len(report.stays), len(report.goes), report.stays[0].text) == (4, 20, "Request number 5.")
    assert 0.8 * preview.tokens_after < report.tokens_after <= preview.tokens_after


@pytest.mark.parametrize(("method", "summaries"), [("rolling", 0), ("summarize", 1), ("hybrid", 2)])
def test_each_method_leaves_its_own_kind_of_digest(agent, provider, method, summaries):
    agent.chat.compact(method, keep=12)
    report = agent.chat.compact(method, keep=4)
    assert next_request(agent).text.count(SUMMARY) == summaries == agent.chat.status().summaries
    assert len(summary_calls(provider)) == 2 * report.summarizer_calls == 2 * (method != "rolling")
    assert report.summarizer_input_tokens == sum(request.tokens for request in summary_calls(provider)[-1:])


def test_a_manual_compaction_is_stored_with_no_turn_after_it(agent):
    report = agent.chat.compact(keep=4)
    resumed = agent.resumed()
    assert resumed.chat.status().used == report.tokens_after
    assert [each.id for each in resumed.chat.compactions()] == [report.id]
    assert SUMMARY in next_request(resumed).text


@pytest.mark.not_on("client", reason="A client has no model until it makes a call.")
def test_a_process_that_has_made_no_call_can_summarize(agent):
    assert agent.resumed().chat.compact(keep=4).fallback is None


def test_with_nothing_to_gain_it_says_so(start):
    agent = start()
    assert agent.chat.compact().skipped == "no_gain"
    agent.say("Hello")
    assert str(agent.chat.compact(keep=0)).startswith("Nothing to gain")
    assert [event.reason for event in agent.seen(CompactionSkipped)] == ["no_gain"] * 2
    assert agent.chat.undo() is None


def test_a_manual_compaction_during_a_turn_is_skipped(agent, provider):
    reports, script = [], provider.script
    provider.script = lambda request: reports.append(agent.chat.compact(keep=2)) or script(request)
    agent.say("Go on.")
    assert [report.skipped for report in reports] == ["busy"]


@pytest.mark.not_on("client-responses", reason="It counts messages, and there reasoning is one more.")
def test_the_messages_asked_for_are_kept_whole_or_the_report_says_why_not(agent, provider):
    report = agent.chat.compact(keep=20)
    assert (report.messages_after, report.stubbed, report.remarks) == (20, 0, ())
    assert report.tokens_after > 0.51 * provider.window
    tight = agent.resumed(settings={"auto_compact_threshold": 0.4}).chat.compact(keep=16)
    assert tight.stubbed
    assert "could not all be kept whole" in str(tight)


def test_undo_restores_each_step_exactly_and_keeps_later_turns(agent):
    steps = []
    for keep in (20, 14, 4):
        steps.append((deepcopy(agent.messages), next_request(agent)))
        agent.chat.compact(keep=keep)
    agent.say("A later turn.")
    agent = agent.resumed()
    for messages, request in reversed(steps):
        assert agent.chat.undo()
        assert contents(agent.messages)[: len(messages)] == contents(messages)
        restored = next_request(agent)
        assert restored.blocks[: len(request.blocks)] == request.blocks
        assert "A later turn." in restored.text
    assert agent.chat.compactions() == []


def test_a_pin_brings_its_pair_and_outlives_compactions_and_a_resume(agent, provider):
    agent.chat.pin(agent.messages[2])
    provider.script = worker(steps=1, size=500)
    agent = agent.resumed(settings={"auto_compact": True})
    for turn in range(16):
        agent.say(f"More, {turn}.")
    request = next_request(agent.resumed())
    assert len(agent.chat.compactions()) >= 2
    assert [block.kind for block in request.blocks[:3]] == ["text", "call", "result"]
    assert request.blocks[2].text == document("docs/page_1.md", 400)
    assert provider.refusals == []


def test_pinning_a_message_that_has_left_brings_it_back(agent):
    agent.chat.compact(keep=4)
    [hit, *_] = agent.chat.recall("End of docs/page_2.md")
    assert agent.chat.pin(hit.id) == hit.id
    agent = agent.resumed()
    assert document("docs/page_2.md", 400) in next_request(agent).text
    assert agent.chat.unpin(hit.id)
    assert not agent.chat.unpin(hit.id)
    agent.chat.compact(keep=2)
    assert document("docs/page_2.md", 400) not in next_request(agent).text
    assert agent.chat.read(hit.id) == document("docs/page_2.md", 400)


def test_notes_are_in_every_digest_until_forgotten(start, provider):
    agent = start()
    key = agent.chat.remember("Deploys go through staging.")
    agent.chat.remember("Use tabs.", key="style")
    agent.chat.remember("Use spaces.", key="style")
    for forget in (False, True):
        for turn in range(4):
            agent.say(prose(500, (forget, turn).__hash__()))
        assert not forget or agent.chat.forget(key)
        agent.chat.compact(keep=2)
        digest = next_request(agent.resumed()).blocks[0].text
        assert ("Deploys go through staging." in digest) != forget
        assert "Use spaces." in digest
        assert "Use tabs." not in digest
        agent = agent.resumed()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda chat: chat.compact("gentle"), "method is 'gentle'"),
        (lambda chat: chat.compact(keep=-1), "keep is -1"),
        (lambda chat: chat.pin("nonesuch"), "no message with the id"),
        (lambda chat: chat.pin(7), "Give a message or its id"),
        (lambda chat: chat.read("nonesuch"), "no message with the id"),
        (lambda chat: chat.remember(" "), "needs some text"),
        (lambda chat: chat.remember(prose(5000)), "Shorten this note"),
        (lambda chat: chat.recall("rule", limit=0), "limit of 1 or more"),
        (lambda chat: chat.export("pdf"), "Use 'markdown' or 'json'"),
    ],
)
def test_bad_input_gets_a_clear_error(start, mistake, message):
    agent = start()
    agent.say("Hello")
    with pytest.raises(ElbowroomError, match=message):
        mistake(agent.chat)


@pytest.mark.not_on("client-responses", reason="It counts messages, and there reasoning is one more.")
async def test_each_method_has_an_async_twin(agent):
    chat = agent.chat
    key, pin = await chat.aremember("A note."), await chat.apin(agent.messages[0])
    first, second = await asyncio.gather(chat.acompact(keep=4), chat.acompact(keep=4))
    assert {first.skipped, second.skipped} == {None, "busy"}
    [hit, *_] = await chat.arecall("Request number 2")
    assert await chat.aread(hit.id) == "Request number 2."
    assert "Request number 2." in await chat.aexport()
    assert await chat.aunpin(pin) and await chat.aforget(key)
    assert await chat.acompactions() == [await chat.aundo()]
    assert (await chat.acommand("context")).startswith("Context usage:")
    assert (await chat.astatus()).messages_whole == 24
