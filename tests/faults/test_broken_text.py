"""Half of a surrogate pair, as is left of an emoji that was cut in two, never makes our own text unencodable."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from tests.faults.scenario import SMALL, fill
from tests.support import agents
from tests.support.agents import SUMMARY, prose

BROKEN = "walrus \ud83d"


def assert_all_encodes(chat):
    hits = chat.recall("walrus")
    texts = [chat.export("markdown"), chat.export("json"), chat.digest(), *(chat.read(hit.id) for hit in hits)]
    texts += map(chat.command, ["/context", "/history", "/recall walrus", f"/unpin {BROKEN}"])
    records = [*hits, chat.status(), *chat.compactions(), chat.compact(keep=1, preview=True)]
    texts += [json.dumps(record.to_dict(), ensure_ascii=False) for record in records]
    assert hits
    assert [text for text in texts if text.encode(errors="replace").decode() != text] == []


def test_from_a_summarizer_a_hook_or_a_note(start):
    agent = start(summarizer=lambda request: f"{SUMMARY} {BROKEN}", before_compaction=lambda _: BROKEN, **SMALL)
    fill(agent)
    key = agent.chat.remember(BROKEN, BROKEN)
    assert agent.chat.compact("summarize", keep=2).summary_failure is None
    chat = agent.resumed().chat
    assert_all_encodes(chat)
    assert list(chat.status().notes) == [key]
    assert chat.forget(key)


@pytest.mark.parametrize("place", ["system", "prompt", "name", "argument", "result", "reply"])
def test_from_any_part_of_the_history(provider, place):
    text = dict.fromkeys(["system", "prompt", "name", "argument", "result", "reply"], "walrus") | {place: BROKEN}
    agent = agents.start("trimmer", provider, system=text["system"], summarizer=lambda request: SUMMARY)
    agent.history += [
        HumanMessage(text["prompt"]),
        AIMessage("", tool_calls=[{"id": "a", "name": text["name"], "args": {"name": text["argument"]}}]),
        ToolMessage(f"{text['result']} {prose(900)}", tool_call_id="a"),
        AIMessage(text["reply"]),
        HumanMessage("And?"),
        AIMessage("Done."),
    ]
    assert not any("\ud83d" in excerpt.text for excerpt in agent.chat.compact(keep=2, preview=True).goes)
    assert not agent.chat.compact(keep=2).skipped
    assert_all_encodes(agent.chat)
    assert BROKEN in json.dumps(json.loads(agent.chat.export("json")), ensure_ascii=False), "an original was changed"
