"""`elbowroom context` answers why an agent forgot something."""

import sqlite3
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.sqlite import SqliteStore
from strands.storage import LocalFileStorage

from elbowroom_langchain import ElbowroomCallbackHandler, ElbowroomMiddleware
from tests.support import agents
from tests.support.agents import agent_calls, prose
from tests.support.models import langchain_model


def connect(path):
    return sqlite3.connect(path, check_same_thread=False, isolation_level=None)


@pytest.fixture(params=["plugin", "middleware"])
def stored(request, provider):
    """An agent after three compactions of three turns each, the digest that each left, and where it is stored."""
    storage = LocalFileStorage("saved") if request.param == "plugin" else SqliteSaver(connect("saved"))
    agent, digests = agents.start(request.param, provider, storage=storage), []
    for turn in range(10):
        agent.say(f"{prose(300, turn)} Parcel P{turn}X.")
        if turn and turn % 3 == 0:
            agent.chat.compact(keep=2)
            digests.append(agent.chat.digest())
    return agent, digests


def test_each_compactions_digest(stored, report, elbowroom):
    assert [report("context", "saved", "--digest", "--compaction", n)["digest"] for n in (1, 2, 3)] == stored[1]
    assert "it has had 3 compactions" in elbowroom("context", "saved", "--compaction", 4).err


def test_a_search_says_where_each_hit_is(stored, report, elbowroom):
    places = [report("context", "saved", "--search", f"P{turn}X")["hits"][0] for turn in (0, 4, 8)]
    assert [(hit["place"], hit["compaction"]) for hit in places] == [("archive", 1), ("archive", 2), ("archive", 3)]
    assert "user, left the window in compaction 2" in elbowroom("context", "saved", "--search", "P4X").out
    assert "user, in the window" in elbowroom("context", "saved", "--search", "P9X").out


def test_a_search_lists_each_exact_match_first_wherever_it_is(stored, elbowroom):
    exact, _, similar = elbowroom("context", "saved", "--search", "P9X").out.partition("Similar:")
    assert "P9X" in exact and exact.count("--read") == 1 and "P9X" not in similar
    stored[0].say("Parcel P9X is lost.")
    out = elbowroom("context", "saved", "--search", "Parcel").out
    assert (out.count("UTC, asked for)"), out.count("user, in the window")) == (9, 2)
    assert elbowroom("context", "saved", "--search", "P77X").out.startswith("Nothing has exactly those words.")


def test_the_request_is_what_the_model_is_then_sent(stored, report, elbowroom, provider):
    text, data = elbowroom("context", "saved", "--request").out, report("context", "saved", "--request")
    stored[0].say("Next.")
    *sent, _ = agent_calls(provider)[-1].blocks
    assert len(sent) == len(data["messages"]) == 3 and all(block.text in text for block in sent)
    assert prose(300, 8) not in text


@pytest.mark.parametrize("store_file", ["graph.db", "store.db"])
def test_a_trimmers_state_in_a_sqlite_store(provider, report, elbowroom, store_file):
    trimmer = ElbowroomCallbackHandler(auto_compact=True, context_window=8000).trimmer(
        langchain_model("anthropic", provider)
    )
    graph = StateGraph(MessagesState).add_node("model", lambda state: {"messages": trimmer.invoke(state["messages"])})
    (store := SqliteStore(connect(store_file))).setup()
    graph = graph.add_edge(START, "model").compile(SqliteSaver(connect("graph.db")), store=store)
    config = {"configurable": {"thread_id": "ann@example.com"}}
    for turn in range(10):
        graph.invoke({"messages": [f"Parcel P{turn}X. {prose(800, turn)}"]}, config)
    chat, flags = trimmer.conversation(graph, config), ("--store", store_file) * (store_file != "graph.db")
    assert report("context", "graph.db", "--digest", *flags)["digest"] == chat.digest() is not None
    assert report("context", "graph.db", *flags)["used"] == chat.status().used
    assert report("context", "graph.db", "--search", "P1X", *flags)["hits"][0]["compaction"] == 1
    if flags:
        assert "not the file of a SqliteStore" in elbowroom("context", "graph.db", "--store", "graph.db").err
        assert "There is no file" in elbowroom("context", "graph.db", "--store", "typo.db").err
        assert not Path("typo.db").exists()


def test_a_nodes_state_in_a_sqlite_store(provider, report, elbowroom):
    middleware = ElbowroomMiddleware(auto_compact=True, context_window=8000)
    agent = create_agent(langchain_model("anthropic", provider), middleware=[middleware])
    (store := SqliteStore(connect("graph.db"))).setup()
    team = StateGraph(MessagesState).add_node("writer", agent).add_edge(START, "writer")
    graph = team.compile(SqliteSaver(connect("graph.db")), store=store)
    for turn in range(10):
        graph.invoke({"messages": [f"Parcel P{turn}X. {prose(800, turn)}"]}, {"configurable": {"thread_id": "t"}})
    chat = middleware.conversation(graph, {"configurable": {"thread_id": "t", "checkpoint_ns": "writer"}})
    assert "add --agent writer" in elbowroom("context", "graph.db").err
    assert report("context", "graph.db", "--agent", "writer", "--digest")["digest"] == chat.digest() is not None
    assert report("context", "graph.db", "--agent", "writer")["used"] == chat.status().used
