"""Agents on a real model server, whose window neither Elbowroom nor the framework knows at first."""

import logging
from types import SimpleNamespace

import pytest

from elbowroom import CompactionFinished, UsageUpdated
from tests.support import agents

CONTEXT = 1536
TURNS = 22

# So small a model would repeat a tool call for ever, or ramble until it is cut off. The grammar ends each reply.
SAMPLING = {"extra_body": {"temperature": 0, "tool_choice": "none", "grammar": "root ::= [A-Z] [a-z ]{1,20}"}}


def report(turn):
    return f"Parcel P{turn}X has arrived. {agents.prose(120, turn)}. Reply with OK."


def statuses(caplog, server):
    """The HTTP status of each call to the server, as the client logged it."""
    calls = [record.args for record in caplog.records if record.msg.startswith("HTTP Request")]
    return [status for _, url, _, status, _ in calls if str(url).startswith(server.url)]


@pytest.mark.parametrize("entry_point", ["manager", "middleware", "client"])  # One of each kind, since it is slow.
async def test_the_window_is_learnt_from_one_refusal_and_then_outlived(entry_point, llama, caplog):
    caplog.set_level(logging.INFO)
    server = llama(CONTEXT)
    endpoint = SimpleNamespace(url=server.url, window=None, thinking=False)
    model = {"model_id": server.model, "max_tokens": 48}
    model |= {"params": SAMPLING} if entry_point in agents.STRANDS else SAMPLING
    # In so small a window, the recall tool's schema would take the room that a summary needs.
    agent = agents.start(entry_point, endpoint, "openai", model=model, auto_compact=True, recall_tool=False)

    await agent.asay(report(0))
    assert agent.chat.status().window_source == "a guess"
    for turn in range(1, TURNS):
        assert await agent.asay(report(turn))
        if turn == TURNS // 2:
            agent = agent.resumed()  # What was learnt is stored with the conversation.

    status = agent.chat.status()
    assert (status.window, status.window_source) == (server.context, "the provider's error")
    assert [code for code in statuses(caplog, server) if code != 200] == [400]

    reports = [event.report for event in agent.seen(CompactionFinished)]
    assert reports[0].trigger == "overflow"
    assert len(reports) >= 3
    assert sum(each.tokens_saved for each in reports) + status.used > 2 * server.context
    assert any(each.summarizer_output_tokens for each in reports)
    assert agent.seen(UsageUpdated)[-1].used == status.used <= server.context

    for turn in range(TURNS - status.messages_whole // 2):
        found = (agent.chat.read(hit.id) for hit in agent.chat.recall(f"P{turn}X"))
        assert any(report(turn) in text for text in found)
