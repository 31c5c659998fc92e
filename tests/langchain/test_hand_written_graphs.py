"""A trimmer in a hand-written `StateGraph`: where its state is kept, its handle, and a meter on the stream."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import SystemMessage
from langchain_core.stores import InMemoryByteStore
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.store.memory import InMemoryStore

from elbowroom import ElbowroomError
from elbowroom_langchain import ElbowroomCallbackHandler, ElbowroomMiddleware
from tests.langchain.talking import THREAD, atalk, talk, turn
from tests.support.agents import SUMMARY, prose, summary_calls
from tests.support.provider import Reply, in_order

PROMPT = SystemMessage(f"Be brief. {prose(300)}")
LASTING = ("the graph's store", "a ByteStore", "a LangGraph store")
ADVICE = "ElbowroomCallbackHandler(store=...)"


class Site:
    """Each `worker()` is a new graph and handler on the same storage."""

    def __init__(self, model, kept_in="the graph's store", is_async=False, schema=MessagesState, **settings):
        self.model, self.is_async, self.schema, self.settings = model, is_async, schema, settings
        self.saver, self.graph_store = InMemorySaver(), InMemoryStore() if kept_in == "the graph's store" else None
        self.store = {"a ByteStore": InMemoryByteStore(), "a LangGraph store": InMemoryStore()}.get(kept_in)

    def worker(self):
        handler = ElbowroomCallbackHandler(store=self.store, **self.settings)
        self.trimmer = trimmer = handler.trimmer(self.model).bind_tools(handler.tools)

        def answer(state):
            return {"messages": [trimmer.invoke([PROMPT, *state["messages"]])]}

        async def aanswer(state, config):
            return {"messages": [await trimmer.ainvoke([PROMPT, *state["messages"]], config)]}

        graph = StateGraph(self.schema).add_node("agent", aanswer if self.is_async else answer)
        graph.add_node("tools", ToolNode(handler.tools)).add_conditional_edges("agent", tools_condition)
        graph = graph.add_edge(START, "agent").add_edge("tools", "agent").compile(self.saver, store=self.graph_store)
        return graph, trimmer.conversation(graph, THREAD)


@pytest.mark.parametrize("kept_in", LASTING)
@pytest.mark.parametrize("is_async", [False, True])
async def test_notes_and_summaries_outlast_a_restart(model, provider, caplog, kept_in, is_async):
    site = Site(model, kept_in, is_async, auto_compact=True)
    await site.worker()[1].aremember("The code word is walrus.")  # Before the first turn.
    for number in range(14):
        await atalk(site.worker()[0], 1, number) if is_async else talk(site.worker()[0], 1, number)
    assert len(summary_calls(provider)) == len(await site.worker()[1].acompactions()) == 1
    assert all(text in provider.requests[-1].text for text in (SUMMARY, "walrus", "Be brief."))
    provider.script = in_order(Reply(calls=[("elbowroom_recall", {"query": "Turn 1"})]))
    graph, question = site.worker()[0], {"messages": ["Look it up."]}
    result = await graph.ainvoke(question, THREAD) if is_async else graph.invoke(question, THREAD)
    assert "Turn 1." in result["messages"][-2].text and ADVICE not in caplog.text


def test_a_note_on_a_list_before_the_first_turn_reaches_the_graphs_store(model):
    graph, _ = (site := Site(model)).worker()
    site.trimmer.conversation([], THREAD).remember("The code word is walrus.")
    talk(graph, 1)
    assert "walrus" in str(site.worker()[1].status().notes)


@pytest.mark.parametrize("is_manual", [False, True])
def test_with_no_store_the_first_compaction_says_what_to_pass(model, caplog, is_manual):
    graph, chat = Site(model, "the process", auto_compact=not is_manual).worker()
    talk(graph, 5)
    assert ADVICE not in caplog.text
    chat.compact(keep=2) if is_manual else talk(graph, 18, 5)
    assert caplog.text.count(ADVICE) == 1


@pytest.mark.parametrize("is_restarted", [False, True])
def test_the_handle_counts_the_nodes_prompt_and_compacts(model, provider, is_restarted):
    graph, chat = (site := Site(model)).worker()
    talk(graph, 5)
    graph, chat = site.worker() if is_restarted else (graph, chat)
    assert chat.status().used == pytest.approx(provider.requests[-1].tokens, abs=20)
    assert chat.compact(keep=2).fallback is None
    predicted = chat.status().used
    graph.invoke({"messages": ["Hi."]}, THREAD)
    assert SUMMARY in provider.requests[-1].text
    assert predicted == pytest.approx(provider.requests[-1].tokens, rel=0.1)


class Appending(TypedDict):
    messages: Annotated[list, operator.add]


@pytest.mark.parametrize("schema", [MessagesState, Appending])
def test_redact_changes_the_thread_and_the_store(model, provider, schema):
    site = Site(model, schema=schema, auto_compact=True)
    talk(site.worker()[0], 14)
    graph, chat = site.worker()
    assert "Turn 0." in chat.digest() and chat.redact("Turn 0.")
    state = graph.get_state(THREAD)
    assert (len(state.values["messages"]), state.next) == (28, ())
    talk(graph, 1, 14)
    assert "Turn 0." not in f"{state.values} {site.graph_store.search(('elbowroom',))} {provider.requests[-1].text}"
    assert provider.requests[-1].text.count(SUMMARY) == len(summary_calls(provider)) == len(chat.compactions())


def test_a_graph_with_no_checkpointer_has_no_handle(model):
    site = Site(model)
    site.saver = None
    with pytest.raises(ElbowroomError, match="checkpointer"):
        site.worker()


@pytest.mark.parametrize("kind", ["middleware", "trimmer", "async trimmer"])
@pytest.mark.parametrize("stream_usage", [False, True])
async def test_a_meter_can_be_drawn_from_the_stream(model, provider, kind, stream_usage):
    if kind == "middleware":
        graph = create_agent(model, middleware=[ElbowroomMiddleware(stream_usage=stream_usage)])
    else:
        graph, _ = Site(model, is_async=kind != "trimmer", stream_usage=stream_usage).worker()
    items = [item["elbowroom"] async for item in graph.astream(turn(0), THREAD, stream_mode="custom")]
    assert {item["type"] for item in items} == ({"UsageUpdated"} if stream_usage else set())
    if stream_usage:
        assert items[-1]["window"] == provider.window
        assert items[-1]["used"] == pytest.approx(provider.requests[-1].tokens, abs=20)
