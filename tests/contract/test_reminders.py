"""What the model is told, and the thinking that must stay valid around it."""

import re
from dataclasses import replace
from itertools import pairwise

import pytest

from elbowroom import CompactionFinished
from tests.support.agents import LANGCHAIN, SUMMARY, agent_calls, asks_for_summary, prose, worker
from tests.support.provider import Reply, count_text, in_order

BINDING_MODELS = {"anthropic": "claude-opus-5-5", "bedrock": "us.anthropic.claude-opus-5-5"}


def reminders(request):
    blocks = map(as_postscript, request.blocks) if request.dialect == "gemini" else request.blocks
    return [block for block in blocks if "<system-reminder>" in block.text]


def as_postscript(block):
    """Where turns alternate, as on Gemini, a reminder ends a tool's result, and has no block of its own."""
    found = block.kind == "result" and re.search(r"<system-reminder>.*</system-reminder>$", block.text)
    return replace(block, kind="text", text=found[0]) if found else block


def place_of_reminder(request):
    """The last block. Where turns alternate, a reminder and a bridge go ahead of the user's words."""
    return request.blocks[-3 if request.dialect == "gemini" and request.blocks[-1].kind == "text" else -1]


def test_reminders_rise_through_the_levels_and_stay_in_place(start, provider):
    provider.script = worker(steps=2, size=40)
    agent = start(reminders=True)
    while agent.chat.status().utilization < 0.91:
        agent.say("Carry on with it.")
        agent = agent.resumed() if len(provider.requests) % 4 == 0 else agent

    assert all(later.extends(earlier) for earlier, later in pairwise(provider.requests))
    sent = reminders(provider.requests[-1])
    percents = [
        int(re.match(r"<system-reminder>Context usage: (\d+)% \([\d.]+k/8k tokens\)\. ", b.text)[1]) for b in sent
    ]
    assert 60 <= percents[0] <= 62
    assert 6 <= len(sent) <= 9
    for percent, block in zip(percents, sent, strict=True):
        assert ("elbowroom_remember" in block.text, "Compaction is near" in block.text) == (
            percent >= 75,
            percent >= 90,
        )
        assert (block.role, block.kind) == ("user", "text")
        assert count_text(block.text) <= 65
    assert "system-reminder" not in provider.requests[-1].system + str(agent.messages) + agent.chat.export()


def test_the_wording_and_the_levels_are_the_users_to_set(start, provider):
    start(reminders={"info": 10, "info_text": "Alles ruhig."}).say(prose(400))
    assert reminders(provider.requests[0])[0].text.endswith("tokens). Alles ruhig.</system-reminder>")


@pytest.mark.parametrize("threshold", [0.5, 0.85])
def test_the_critical_notice_comes_one_call_before_each_compaction(start, provider, threshold):
    provider.script = worker(steps=3, size=120)
    agent = start(reminders=True, auto_compact=True, auto_compact_threshold=threshold)
    while len(agent.seen(CompactionFinished)) < 2:
        agent.say("Carry on with it.")
    rewrites = [pair for pair in pairwise(agent_calls(provider)) if not pair[1].extends(pair[0])]
    assert len(rewrites) >= 2
    for before, after in rewrites:
        assert "Compaction is near" in place_of_reminder(before).text
        assert reminders(after) == []


def test_the_models_notes_survive_every_compaction_and_can_be_replaced(start, provider):
    def note(text, key):
        return ("elbowroom_remember", {"text": text, "key": key})

    provider.script = in_order(
        Reply(calls=[note("Use port 8443.", "port"), note("Tests are half done.", "state")]),
        Reply(calls=[note("Tests are finished.", "state"), note(prose(2000), "essay")]),
    )
    agent = start(reminders=True, auto_compact=True, compaction_method="rolling")
    agent.say("Begin.")
    assert provider.requests[-1].blocks[-1].text.startswith("Not saved. The notes would take")
    for turn in range(30):
        agent.say(prose(400, turn))
    digest = provider.requests[-1].blocks[0].text
    assert "- [port] Use port 8443.\n- [state] Tests are finished.\n</elbowroom-notes>" in digest
    assert "half done" not in digest


def test_a_note_that_the_user_forgets_stays_forgotten(start, provider):
    provider.script = in_order(Reply(calls=[("elbowroom_remember", {"text": "Use port 8443.", "key": "port"})]))
    agent = start(remember_tool=True)
    agent.say("Begin.")
    assert agent.chat.forget("port")
    agent = agent.resumed()
    agent.say("Go on.")
    assert agent.chat.status().notes == {}


@pytest.mark.parametrize("dialect", BINDING_MODELS)
def test_bound_thinking_is_valid_through_reminders_compactions_undo_and_resume(start, provider, dialect):
    provider.thinking = provider.binds_thinking = True
    provider.script = worker(steps=3, size=150)
    model = {"model_id": BINDING_MODELS[dialect]}
    if dialect == "anthropic" and start.args[0] in LANGCHAIN:
        model["thinking"] = {"type": "adaptive"}
    agent = start(dialect, model=model, reminders=True, auto_compact=True)
    for turn in range(14):
        agent.say(f"Request {turn}.")
        agent = agent.resumed() if turn % 5 == 4 else agent
    agent.chat.compact(keep=4)
    agent.say("After a manual one.")
    agent.chat.undo()
    agent = agent.resumed(system="A new system prompt.")
    agent.say("After the undo.")
    assert provider.refusals == []
    assert len(agent.chat.compactions()) >= 2
    assert any(block.kind == "thinking" for block in provider.requests[-1].blocks)


@pytest.mark.not_on("gemini", "responses", reason="Only Claude binds its thinking to what came before.")
def test_binding_is_learnt_for_a_model_that_the_table_lacks(start, provider):
    provider.thinking = provider.binds_thinking = True
    provider.script = worker(steps=2, size=200)
    agent = start(model={"model_id": "claude-sonnet-4-5"}, auto_compact=True)
    for turn in range(8):
        assert agent.say(f"Request {turn}.") == "Done."
    # Strands' own adapter answers this refusal itself, so there it comes once for each compaction.
    assert 1 <= len(provider.refusals) <= len(agent.chat.compactions())


@pytest.mark.parametrize("dialect", BINDING_MODELS)
def test_a_cut_tool_loop_opens_with_the_step_that_thought(start, provider, dialect):
    def script(request):
        if asks_for_summary(request):
            return Reply(SUMMARY)
        step = len(agent_calls(provider))
        calls = [("fetch", {"name": f"page_{step}.md", "size": 150})] * (step < 45)
        return Reply("Next.", calls, thinking="The plan." if step == 0 else "")

    provider.thinking, provider.script = True, script
    agent = start(dialect, auto_compact=True)
    agent.say("Read it all.")
    assert provider.refusals == []
    assert "page_1.md" not in [block.text for block in provider.requests[-1].blocks]
    assert [block.text for block in provider.requests[-1].blocks if block.kind == "thinking"] == ["The plan."]


def test_bedrock_models_that_take_no_text_after_a_result_still_get_reminders(start, provider):
    provider.script = worker(steps=40, size=150)
    agent = start("bedrock", model={"model_id": "us.amazon.nova-pro-v1:0"}, reminders=True, auto_compact=True)
    agent.say("Read it all.")
    assert provider.refusals == []
    assert any(map(reminders, provider.requests))
    assert SUMMARY in provider.requests[-1].text
