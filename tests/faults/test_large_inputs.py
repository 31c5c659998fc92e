"""Inputs far larger than any window go through, and are kept exactly."""

import pytest

from tests.faults.inspection import history
from tests.faults.scenario import SMALL, summarize
from tests.support import agents
from tests.support.agents import agent_calls, worker

ODD = {
    "a million spaces": " " * 1_000_000,
    "a million brackets": "<" * 1_000_000,
    "a million lines": "\n" * 1_000_000,
    "one word": "a" * 1_000_000,
    "one path": "a/b." * 250_000,
    "unfinished tags": "< /elbowroo" * 100_000,
}


def assert_kept(agent, text):
    agent.say("Thanks.")
    agent.say("That is all.")
    agent.chat.compact(keep=2)
    agent = agent.resumed()
    assert "walrus" in agent.chat.recall("walrus")[0].text
    assert text in history(agent)
    assert agent.provider.refusals == []


@pytest.mark.exhaustive
def test_a_tool_result_of_50_megabytes(provider, monkeypatch):
    """Through one entry point and with no resume, since each fresh reading of it takes seconds."""
    log = "First line.\n" + "2026-01-05 12:00:01 INFO served /api/items in 12 ms\n" * 1_000_000 + "Error: walrus"
    monkeypatch.setattr(agents, "document", lambda name, size: log)
    provider.script = worker(steps=1)
    agent = agents.start("trimmer", provider, "openai", model={"model_id": "local-1"}, **SMALL)
    assert agent.say("Read the log.") == "Done."
    result = agent_calls(provider)[-1].blocks[-1].text
    assert result.startswith("First line.")
    assert result.endswith("Error: walrus")
    assert log in history(agent)
    assert provider.refusals == []


@pytest.mark.parametrize("entry_point", ["plugin", "trimmer"])
@pytest.mark.parametrize("filler", ODD)
@pytest.mark.exhaustive
def test_an_odd_message_of_a_million_characters(entry_point, provider, filler):
    agent = agents.start(entry_point, provider, "openai", summarizer=summarize, **SMALL)
    text = f"Look: {ODD[filler]} the walrus."
    assert agent.say(text) == "Done."
    assert "the walrus." in provider.requests[0].text
    assert_kept(agent, text)


@pytest.mark.parametrize("entry_point", ["plugin", "trimmer"])
def test_a_tool_result_of_nothing_but_a_million_spaces(entry_point, provider, monkeypatch):
    monkeypatch.setattr(agents, "document", lambda name, size: ODD["a million spaces"])
    provider.script = worker(steps=1)
    agent = agents.start(entry_point, provider, "anthropic", **SMALL)
    assert agent.say("Read it.") == "Done."
    assert ODD["a million spaces"] in history(agent)
    assert provider.refusals == []
