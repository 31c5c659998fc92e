"""An agent that is a node of a larger graph: where its state is kept, and the handle on it."""

import operator
import re
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.stores import InMemoryByteStore
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send

from elbowroom import ElbowroomError, SettingsError
from elbowroom_langchain import ElbowroomMiddleware
from tests.langchain.talking import THREAD, atalk, talk, turn
from tests.support.agents import SUMMARY, asks_for_summary, prose, summary_calls
from tests.support.provider import Reply, in_order

LASTING = ("store=", "the graph's store", "its own checkpoints")


class Team:
    """Each `worker()` is a new graph and middleware on the same storage."""

    def __init__(self, model, kept_in, **settings):
        self.model, self.kept_in, self.settings, self.saver = model, kept_in, settings, InMemorySaver()
        self.byte_store = InMemoryByteStore() if kept_in == "store=" else None
        self.store = InMemoryStore() if kept_in == "the graph's store" else None

    def worker(self, config=THREAD):
        room = ElbowroomMiddleware(store=self.byte_store, **self.settings)
        agent = create_agent(self.model, middleware=[room], checkpointer=self.kept_in == "its own checkpoints" or None)
        graph = StateGraph(MessagesState).add_node("member", agent).add_edge(START, "member")
        graph = graph.compile(self.saver, store=self.store)
        return graph, room.conversation(graph, config)


@pytest.mark.parametrize("kept_in", LASTING)
async def test_compactions_outlast_the_worker(model, provider, caplog, kept_in):
    team, config = Team(model, kept_in, auto_compact=True), {"configurable": {"thread_id": "pat@example.org/1"}}
    for number in range(15):
        await atalk(team.worker()[0], 1, number, config)
    provider.script = in_order(Reply(calls=[("elbowroom_recall", {"query": "Turn 1"})]))
    result = team.worker()[0].invoke({"messages": ["Look it up."]}, config)
    assert list(result) == ["messages"] and "Turn 1." in result["messages"][-2].text
    reports = team.worker(config)[1].compactions()
    assert 0 < len(summary_calls(provider)) == sum(report.summarizer_calls for report in reports)
    assert "store=" not in caplog.text


def test_with_nowhere_to_keep_them_one_warning_says_what_to_pass(model, caplog):
    graph, _ = Team(model, "the process", auto_compact=True).worker()
    talk(graph, 5)
    assert "store=" not in caplog.text
    talk(graph, 10, 5)
    assert caplog.text.count("ElbowroomMiddleware(store=...)") == 1


@pytest.mark.parametrize("kept_in", [*LASTING, "the process"])
def test_the_handle_works_from_the_parent(model, provider, kept_in):
    team = Team(model, kept_in)
    graph, chat = team.worker()
    talk(graph, 5)
    chat = chat if kept_in == "the process" else team.worker()[1]
    assert chat.status().used == pytest.approx(provider.requests[-1].tokens, abs=20)
    chat.remember("The code word is walrus.")
    assert chat.compact(keep=2).fallback is None
    assert chat.redact("Turn 0.", "At first.")
    result = talk(graph, 1, 5)
    sent = provider.requests[-1].text
    assert all(text in sent for text in (SUMMARY, "walrus", "At first.")) and "Turn 0." not in sent
    assert len(result["messages"]) == 12 and result["messages"][0].text.startswith("At first.")
    assert chat.undo()
    talk(graph, 1, 6)
    assert SUMMARY not in provider.requests[-1].text


def test_under_a_supervisor_each_member_has_its_own(model, provider):
    saver, store = InMemorySaver(), InMemoryStore()

    def worker():
        room, graph = ElbowroomMiddleware(auto_compact=True), StateGraph(MessagesState)
        graph.add_node("supervisor", lambda state: Command(goto=("writer", "critic")[len(state["messages"]) // 2 % 2]))
        for name in ("writer", "critic"):
            graph.add_node(name, create_agent(model, name=name, middleware=[room]))
        return room, graph.add_edge(START, "supervisor").compile(saver, store=store)

    for number in range(16):
        talk(worker()[1], 1, number)
    assert len(summary_calls(provider)) == 2
    room, graph = worker()
    with pytest.raises(ElbowroomError, match="Name one of writer, critic"):
        room.conversation(graph, THREAD)
    chat = room.conversation(graph, {"configurable": {"thread_id": "one", "checkpoint_ns": "critic"}})
    assert len(chat.compactions()) == 1
    assert {item.key for item in store.search(("elbowroom", "one"))} == {
        f"{name}/{document}.json" for name in ("writer", "critic") for document in ("memory", "gauge")
    }


def test_redaction_does_not_append_in_a_graph_whose_reducer_only_appends(model):
    class Appending(TypedDict):
        messages: Annotated[list, operator.add]

    room = ElbowroomMiddleware(store=InMemoryByteStore())
    agent = create_agent(model, middleware=[room])
    graph = StateGraph(Appending).add_node("member", lambda state: {"messages": agent.invoke(state)["messages"][-1:]})
    graph = graph.add_edge(START, "member").compile(InMemorySaver())
    talk(graph, 2)
    assert room.conversation(graph, THREAD).redact("Turn 0.") == 1
    assert [message.text[:10] for message in graph.get_state(THREAD).values["messages"]] == [
        "[redacted]",
        "Done.",
        turn(1)["messages"][0].text[:10],
        "Done.",
    ]


def test_an_agent_with_a_store_and_no_checkpointer_keeps_its_compactions(model, provider):
    store, history = InMemoryByteStore(), []
    for number in range(15):
        agent = create_agent(model, middleware=[ElbowroomMiddleware(auto_compact=True, store=store)])
        history.append({"role": "user", "content": turn(number)["messages"][0].text})
        history.append(
            {"role": "assistant", "content": agent.invoke({"messages": history}, THREAD)["messages"][-1].text}
        )
    assert len(summary_calls(provider)) == 1


def test_branches_that_run_one_node_side_by_side_keep_their_own(model, provider):
    @tool
    def fetch(name: str) -> str:
        """Fetch a document."""
        return f"{prose(300)} The walrus is {name}. {prose(300)}"

    def script(request):
        if asks_for_summary(request):
            return Reply(SUMMARY)
        if any(block.name == "elbowroom_recall" for block in request.blocks):
            recalled.append(request.blocks[-1].text)
            return Reply("Done.")
        if SUMMARY in request.text:
            return Reply(calls=[("elbowroom_recall", {"query": "walrus"})])
        return Reply(calls=[("fetch", {"name": re.search("Branch (.)", request.text)[1]})])

    provider.script, recalled = script, []
    agent = create_agent(model, [fetch], middleware=[ElbowroomMiddleware(auto_compact=True)])
    graph = StateGraph(MessagesState).add_node("member", agent)
    sends = [Send("member", {"messages": ["Hello.", AIMessage("Yes?"), f"Branch {name}."]}) for name in "AB"]
    graph = graph.add_conditional_edges(START, lambda state: sends).compile(InMemorySaver(), store=InMemoryStore())
    graph.invoke({"messages": []}, THREAD)
    assert sorted("".join(set(re.findall("walrus is (.)", text))) for text in recalled) == ["A", "B"]
    assert len(summary_calls(provider)) == 2


def test_a_nodes_state_is_in_no_stream_of_its_parent(model):
    graph, _ = Team(model, "the graph's store").worker()
    items = list(graph.stream(turn(0), THREAD, stream_mode=["values", "updates"]))
    assert items and "elbowroom_" not in str(items)


def test_state_in_a_checkpoint_is_in_no_output_and_can_be_left_out_of_streams(model):
    agent = create_agent(model, middleware=[ElbowroomMiddleware()], checkpointer=InMemorySaver())
    assert list(talk(agent, 1)) == ["messages"]
    assert "elbowroom_" not in str([agent.get_input_jsonschema(), agent.get_output_jsonschema()])
    items = list(agent.stream(turn(1), THREAD, stream_mode=["values", "updates"], output_keys=agent.output_channels))
    assert items and "elbowroom_" not in str(items)


def test_a_store_of_the_wrong_kind_fails_at_once():
    with pytest.raises(SettingsError, match="ByteStore"):
        ElbowroomMiddleware(store="redis://localhost")
