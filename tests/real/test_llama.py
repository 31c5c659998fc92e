"""Agents on a real model server, whose window neither Elbowroom nor the framework knows at first."""

import logging
from types import SimpleNamespace

import pytest

from elbowroom import CompactionFinished, UsageUpdated
from tests.support import agents

CONTEXT = 1536
TURNS = 18

# So small a model would repeat a tool call for ever. It also stops at a line's end, since writing is slow.
SAMPLING = {"extra_body": {"temperature": 0, "tool_choice": "none", "stop": ["\n", "."]}}


def report(turn):
    return f"Parcel P{turn}X has arrived. {agents.prose(240, turn)}. Reply with OK."


def statuses(caplog):
    """The HTTP status of each call to the server, as the client logged it."""
    return [record.args[3] for record in caplog.records if record.msg.startswith("HTTP Request")]


@pytest.mark.parametrize("entry_point", agents.ENTRY_POINTS)
async def test_the_window_is_learnt_from_one_refusal_and_then_outlived(entry_point, llama, caplog):
    caplog.set_level(logging.INFO)
    server = llama(CONTEXT)
    endpoint = SimpleNamespace(url=server.url, window=None, thinking=False)
    model = {"model_id": server.model, "max_tokens": 48}
    model |= {"params": SAMPLING} if entry_point in agents.STRANDS else SAMPLING
    agent = agents.start(entry_point, endpoint, "openai", model=model, auto_compact=True)

    await agent.asay(report(0))
    assert agent.chat.status().window_source == "a guess"
    for turn in range(1, TURNS):
        assert await agent.asay(report(turn))
        if turn == TURNS // 2:
            agent = agent.resumed()  # What was learnt is stored with the conversation.

    status = agent.chat.status()
    assert (status.window, status.window_source) == (server.context, "the provider's error")
    assert [code for code in statuses(caplog) if code != 200] == [400]

    reports = [event.report for event in agent.seen(CompactionFinished)]
    print(*reports, sep="\n")
    assert reports[0].trigger == "overflow"
    assert sum(each.tokens_saved for each in reports) + status.used > 3 * server.context
    assert any(each.summarizer_output_tokens for each in reports)
    assert agent.seen(UsageUpdated)[-1].used == status.used <= server.context

    for turn in range(TURNS - status.messages_whole // 2):
        found = (agent.chat.read(hit.id) for hit in agent.chat.recall(f"P{turn}X"))
        assert any(report(turn) in text for text in found)
