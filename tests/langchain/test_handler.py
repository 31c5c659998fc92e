"""The callback handler, which watches, and its trimmer."""

from copy import deepcopy

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, FunctionMessage, HumanMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.stores import InMemoryByteStore
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import BaseModel

from elbowroom import ElbowroomError, ThresholdCrossed, UsageUpdated
from elbowroom_langchain import ElbowroomCallbackHandler
from tests.support.agents import SUMMARY, prose, summary_calls
from tests.support.models import langchain_model
from tests.support.provider import DIALECTS, Reply, in_order

THREAD = {"configurable": {"thread_id": "one"}}


@pytest.fixture
def model(provider):
    return langchain_model("anthropic", provider)


@pytest.fixture
def events():
    return []


@pytest.fixture
def handler(events):
    return ElbowroomCallbackHandler(context_window=8000, warning_thresholds=[0.3], on_event=events.append)


def warned(events):
    return [event.conversation_id for event in events if isinstance(event, ThresholdCrossed)]


def history(turns, seed=0):
    return [each for turn in range(turns) for each in (("user", prose(400, seed + turn)), ("assistant", "Done."))][:-1]


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_every_way_of_calling_a_model_is_measured(provider, handler, events, dialect):
    model, messages = langchain_model(dialect, provider), [HumanMessage(prose(2500))]
    config, before = {"callbacks": [handler]}, deepcopy(messages)
    model.invoke(messages, config)
    list(model.stream(messages, config))
    model.batch([messages], config)
    await model.ainvoke(messages, config)
    _ = [chunk async for chunk in model.astream(messages, config)]
    await model.abatch([messages], config)
    after_replies = [event.used for event in events if isinstance(event, UsageUpdated)][1::2]
    assert after_replies == [pytest.approx(provider.requests[0].tokens + 10, abs=10)] * 6
    assert warned(events) == [None] * 6
    assert messages == before


def test_conversations_are_kept_apart_by_id_or_else_by_their_history(model, handler, events):
    chain = ChatPromptTemplate([("placeholder", "{messages}")]) | model
    for turns in range(3, 8):
        chain.invoke({"messages": history(turns)}, {"callbacks": [handler], "configurable": {"session_id": "a"}})
        model.invoke(history(turns), {"callbacks": [handler], "metadata": {"thread_id": "b"}})
        model.invoke(history(turns, seed=20), {"callbacks": [handler]})
        model.invoke(history(turns, seed=40), {"callbacks": [handler]})
        model.invoke("Write a title.", {"callbacks": [handler], "metadata": {"thread_id": "b"}})
    assert warned(events) == ["a", "b", None, None]


def test_a_tools_or_a_subagents_call_is_not_the_conversations(model, provider, handler, events):
    @tool
    def research() -> str:
        """Ask around."""
        model.invoke(prose(3000))
        return create_agent(model).invoke({"messages": [prose(3000)]})["messages"][-1].text

    provider.script = in_order(Reply(calls=[("research", {})]))
    create_agent(model, [research], name="lead").invoke({"messages": ["Go."]}, THREAD | {"callbacks": [handler]})
    assert len(provider.requests) == 4
    assert [(event.conversation_id, event.agent_name, event.used < 1000) for event in events] == [
        ("one", "lead", True)
    ] * 4


def test_a_handler_with_no_trimmer_says_once_that_it_only_watches(model, provider, caplog):
    handler = ElbowroomCallbackHandler(auto_compact=True, context_window=2000, notify="off")
    for _ in range(2):
        model.invoke(history(6), {"callbacks": [handler]})
    assert caplog.text.count("only watches") == 1
    assert len(provider.requests[-1].blocks) == 11


def test_a_trimmer_with_its_handler_attached_warns_once(provider, handler, events):
    trimmer = handler.trimmer(langchain_model("anthropic", provider, callbacks=[handler]))
    for turns in (6, 7, 20):
        trimmer.invoke(history(turns), THREAD | {"callbacks": [handler]})
    assert summary_calls(provider)
    assert warned(events) == ["one"]
    assert sum(isinstance(event, UsageUpdated) for event in events) == 7


@pytest.mark.parametrize("config", [None, THREAD])
async def test_a_streaming_chain_retries_on_overflow_and_summarizes_each_stretch_once(provider, config):
    trimmer = ElbowroomCallbackHandler().trimmer(langchain_model("openai", provider, "new-1"))
    chain = ChatPromptTemplate([("system", "Be brief."), ("placeholder", "{messages}")]) | trimmer | StrOutputParser()
    assert "".join(chain.stream({"messages": history(20)}, config)) == "Done."
    summaries, first = len(summary_calls(provider)), provider.requests[-1]
    assert "".join([chunk async for chunk in chain.astream({"messages": history(21)}, config)]) == "Done."
    assert provider.requests[-1].extends(first)
    assert (len(provider.refusals), len(summary_calls(provider)), first.system) == (1, summaries, "Be brief.")


def test_histories_with_no_id_that_open_alike_never_mix(model, provider):
    trimmer = ElbowroomCallbackHandler(
        context_window=8000, summarizer=lambda request: request.transcript[-900:-700]
    ).trimmer(model)
    opening = [("user", "Hi"), ("assistant", "Hello")]
    talks = {
        name: [*opening, ("user", f"I am {name}."), ("assistant", "Yes."), *history(20)] for name in ("one", "two")
    }
    for _ in range(2):
        for name, messages in talks.items():
            trimmer.invoke(messages)
            assert provider.requests[-1].text.count("I am ") == provider.requests[-1].text.count(f"I am {name}.") == 1
            assert [hit.text for hit in trimmer.conversation(messages).recall("I am", limit=1)] == [f"I am {name}."]
    with pytest.raises(ElbowroomError, match="conversation id"):
        trimmer.conversation(opening).remember("For whom?")


def test_a_rewound_history_drops_the_compactions_that_came_later(model, provider, handler):
    trimmer = handler.trimmer(model)
    for turns in range(1, 28):
        trimmer.invoke(history(turns), THREAD)
    assert len(trimmer.conversation(history(27), THREAD).compactions()) >= 2
    trimmer.invoke([*history(4)[:-1], ("user", "Let us try another way.")], THREAD)
    assert len(provider.requests[-1].blocks) == 7


def test_in_a_hand_written_graph_the_tools_run_in_a_tool_node(model, provider):
    handler = ElbowroomCallbackHandler(context_window=8000, auto_compact=True, remember_tool=True)
    trimmer = handler.trimmer(model).bind_tools(handler.tools)
    graph = StateGraph(MessagesState)
    graph.add_node("agent", lambda state: {"messages": [trimmer.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(handler.tools))
    graph.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    app = graph.compile(checkpointer=InMemorySaver())
    custom = list(
        app.stream(
            {"messages": ["The code word is walrus.", AIMessage("Yes."), *history(14)]}, THREAD, stream_mode="custom"
        )
    )
    assert custom[-1]["elbowroom"]["type"] == "CompactionFinished"
    provider.script = in_order(
        Reply(calls=[("elbowroom_recall", {"query": "code word"}), ("elbowroom_remember", {"text": "Hm."})])
    )
    messages = app.invoke({"messages": ["What was it?"]}, THREAD)["messages"]
    assert "walrus" in messages[-3].text
    assert list(trimmer.conversation(messages, THREAD).status().notes.values()) == ["Hm."]


def test_structured_output_goes_through_the_trimmer(model, provider, handler):
    class Verdict(BaseModel):
        is_good: bool

    provider.script = lambda request: Reply(calls=[("Verdict", {"is_good": True})]) if request.tools else Reply(SUMMARY)
    assert handler.trimmer(model).with_structured_output(Verdict).invoke(history(20)) == Verdict(is_good=True)
    assert SUMMARY in provider.requests[-1].text


@pytest.mark.parametrize(
    "broken",
    [
        [AIMessage("I speak first."), "Go."],
        ["Go.", ToolMessage("An orphan.", tool_call_id="a"), "And?"],
        [
            "Go.",
            AIMessage("", tool_calls=[{"id": id, "name": "f", "args": {}} for id in "ab"]),
            ToolMessage("", tool_call_id="a"),
        ],
        [
            "Go.",
            AIMessage("", tool_calls=[{"id": "a", "name": "f", "args": {}}]),
            "Stop.",
            ToolMessage("Late.", tool_call_id="a"),
        ],
        ["Go.", AIMessage(""), HumanMessage([{"type": "text", "text": " "}, {"type": "text", "text": "Well?"}])],
    ],
)
def test_a_broken_history_is_mended_in_the_request_alone(provider, handler, broken):
    before = deepcopy(broken)
    assert handler.trimmer(langchain_model("openai", provider)).invoke(broken).text == "Done."
    assert broken == before


def test_where_the_provider_holds_the_history_it_only_watches(provider, handler, caplog):
    class Remote(GenericFakeChatModel):
        use_previous_response_id: bool = True

    trimmer = handler.trimmer(Remote(messages=iter(["Yes."])))
    trimmer.invoke(history(20), THREAD)
    assert "turn off use_previous_response_id" in caplog.text
    assert trimmer.conversation(history(20), THREAD).compactions() == []
    with pytest.raises(ElbowroomError, match="only watches"):
        trimmer.conversation(history(20), THREAD).compact()


def test_a_providers_own_compaction_passes_through_and_hides_what_came_before(model, provider, handler):
    block = {"type": "compaction", "content": "All so far, in brief."}
    unknown = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "x"}}
    messages = [*history(30), AIMessage([block, unknown, {"type": "text", "text": "Done."}]), "Go on."]
    sent = []
    trimmer = handler.trimmer(RunnableLambda(lambda messages: sent.extend(messages) or AIMessage("Yes.")))
    trimmer.invoke(messages, THREAD)
    assert sent[-2] is messages[-2]
    assert len(sent) == len(messages)
    assert trimmer.conversation(messages, THREAD).status().used < 100


def test_usage_summed_over_a_server_tools_steps_is_not_believed(handler, events):
    usage = {"input_tokens": 7000, "output_tokens": 1, "total_tokens": 7001}
    reply = AIMessage([{"type": "server_tool_use", "id": "1", "name": "web_search", "input": {}}], usage_metadata=usage)
    GenericFakeChatModel(messages=iter([reply])).invoke("Search.", {"callbacks": [handler]})
    assert events[-1].used < 100


def test_a_template_that_wraps_the_newest_question_is_still_one_conversation(model, provider, events):
    handler = ElbowroomCallbackHandler(
        context_window=8000, warning_thresholds=[0.5], auto_compact=True, preserve_recent=1, on_event=events.append
    )
    trimmer, past = handler.trimmer(model), []
    chain = ChatPromptTemplate([("placeholder", "{past}"), ("human", "Context: none.\nQuestion: {question}")]) | trimmer
    chat = trimmer.conversation(past, THREAD)
    chat.remember("A note.")
    for turn in range(16):
        reply = chain.invoke({"past": past, "question": prose(400, turn)}, THREAD)
        past += [{"role": "user", "content": prose(400, turn)}, {"role": "assistant", "content": reply.text}]
        assert turn or chat.pin(past[0])
    assert len(summary_calls(provider)) == len(chat.compactions()) == len(warned(events)) - 1 == 1
    assert "A note." in provider.requests[-1].blocks[0].text
    assert provider.requests[-1].blocks[1].text == prose(400)


def test_the_old_function_calling_passes_through(handler):
    call = AIMessage("", additional_kwargs={"function_call": {"name": "f", "arguments": "{}"}})
    messages = [HumanMessage("Go."), call, FunctionMessage("A result.", name="f")]
    assert handler.trimmer(RunnableLambda(lambda sent: sent)).invoke(messages) == messages


def test_a_copy_of_a_config_has_the_same_handler(handler):
    assert deepcopy({"callbacks": [handler]})["callbacks"][0] is handler


@pytest.mark.parametrize("has_examples", [False, True])
def test_a_side_call_leaves_the_conversation_alone(model, provider, has_examples):
    trimmer, past = ElbowroomCallbackHandler(context_window=8000).trimmer(model), []
    chat = trimmer.conversation(past, THREAD)
    for turn in range(5):
        past.append(HumanMessage(prose(300, turn)))
        past.append(trimmer.invoke(past, THREAD))
    chat.remember("A note.", key="note")
    chat.compact(keep=2)
    opening = [HumanMessage("Title for: rain"), AIMessage("Rain")] if has_examples else past[:1]
    trimmer.invoke([*opening, HumanMessage("Give this a title.")], THREAD)
    assert len(chat.compactions()) == 1
    assert chat.forget("note")


def test_a_new_conversation_under_an_old_id_is_stored_once_it_is_compacted(model, provider):
    store = InMemoryByteStore()
    for word in ("First", "Second"):
        past = []
        for turn in range(16):
            trimmer = ElbowroomCallbackHandler(context_window=8000, auto_compact=True, store=store).trimmer(model)
            past.append(HumanMessage(f"{word} {prose(400, turn)}"))
            past.append(AIMessage(f"{word} {trimmer.invoke(past, THREAD).text}"))
    assert len(summary_calls(provider)) == 2 * len(trimmer.conversation(past, THREAD).compactions()) > 0
    assert "First" not in provider.requests[-1].blocks[0].text


def test_a_late_result_moves_up_to_its_call_and_a_repeated_one_is_left_out(model, provider):
    calls = AIMessage("", tool_calls=[{"id": id, "name": "fetch", "args": {}} for id in "ab"])
    a, b = (ToolMessage(f"Result {id}", tool_call_id=id) for id in "ab")
    trimmer = ElbowroomCallbackHandler(context_window=8000).trimmer(model)
    past = [HumanMessage("Fetch them."), calls, a, a, HumanMessage("Are you there?")]
    trimmer.invoke(past)
    trimmer.invoke([*past, AIMessage("Yes."), b, HumanMessage("Go on.")])
    results = [[block.text[:8] for block in request.blocks if block.kind == "result"] for request in provider.requests]
    assert results == [["Result a", "No resul"], ["Result a", "Result b"]]
