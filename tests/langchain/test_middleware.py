"""What is particular to `create_agent`: checkpoints, forks, other middleware, approvals and streams."""

import sqlite3
import sys

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from elbowroom import ElbowroomError, ThresholdCrossed
from elbowroom_langchain import ElbowroomMiddleware
from tests.langchain.talking import THREAD, fetch, talk
from tests.support.agents import SUMMARY, agent_calls, asks_for_summary, prose, start, summary_calls, worker
from tests.support.models import langchain_model
from tests.support.provider import Refusal, Reply, StrictProvider, in_order


def test_it_adds_no_step_and_leaves_the_history_whole(model, provider):
    agent = create_agent(
        model, [fetch], middleware=[ElbowroomMiddleware(auto_compact=True)], checkpointer=InMemorySaver()
    )
    assert set(agent.nodes) == set(create_agent(model, [fetch]).nodes)
    result = talk(agent, 14)
    assert SUMMARY in provider.requests[-1].text
    assert list(result) == ["messages"]
    assert [message.text for message in result["messages"][::2]] == [f"Turn {n}. {prose(400, n)}" for n in range(14)]


def test_a_fork_has_the_compactions_of_its_own_past_only(provider, tmp_path):
    saver = SqliteSaver(sqlite3.connect(tmp_path / "talk.db", check_same_thread=False))
    agent = start("middleware", provider, storage=saver)
    talk(agent.agent, 5, config=agent.config)
    past = agent.agent.get_state(agent.config).config
    agent.chat.compact(keep=2)
    talk(agent.agent, 1, 5, agent.config)
    assert SUMMARY in provider.requests[-1].text
    fork = agent.elbowroom.conversation(agent.agent, past)
    assert fork.compactions() == []
    fork.remember("Only on the fork.")
    assert list(fork.status().notes.values()) == ["Only on the fork."]
    talk(agent.agent, 1, 5, past)
    assert SUMMARY not in provider.requests[-1].text
    assert prose(400, 0) in provider.requests[-1].text


@pytest.mark.parametrize("config", [None, THREAD])
def test_with_no_checkpointer_each_stretch_is_summarized_once(model, provider, config):
    events, history = [], [("user", "The code word is walrus."), ("assistant", "Yes.")]
    middleware = ElbowroomMiddleware(auto_compact=True, on_event=events.append, warning_thresholds=[0.3])
    agent = create_agent(model, middleware=[middleware])
    for turn in range(15):
        history.append({"role": "user", "content": prose(400, turn)})
        history.append(
            {"role": "assistant", "content": agent.invoke({"messages": history}, config)["messages"][-1].text}
        )
    assert len(summary_calls(provider)) == sum(isinstance(event, ThresholdCrossed) for event in events) == 1
    provider.script = in_order(Reply(calls=[("elbowroom_recall", {"query": "code word"})]))
    agent.invoke({"messages": [*history, "Look it up."]}, config)
    assert "walrus" in provider.requests[-1].blocks[-1].text
    with pytest.raises(ElbowroomError, match="checkpointer"):
        middleware.conversation(agent, THREAD)


def test_as_a_subgraph_it_summarizes_each_stretch_once(model, provider):
    graph = StateGraph(MessagesState)
    graph.add_node("agent", create_agent(model, middleware=[ElbowroomMiddleware(auto_compact=True)]))
    talk(graph.add_edge(START, "agent").compile(checkpointer=InMemorySaver()), 15)
    assert len(summary_calls(provider)) == 1


@pytest.mark.parametrize("removed", [slice(0, 4), slice(0, 10), slice(0, 14), slice(12, 14), slice(9, 16)])
def test_it_survives_messages_that_other_code_removes(provider, removed):
    agent = start("middleware", provider)
    talk(agent.agent, 8, config=agent.config)
    agent.chat.compact(keep=4)
    agent.agent.update_state(agent.config, {"messages": [RemoveMessage(each.id) for each in agent.messages[removed]]})
    present = [message.text.split(".")[0] for message in agent.messages if message.type == "human"]
    agent.say("What now?")
    assert provider.requests[-1].blocks[-1].text == "What now?"
    assert all(f"{opening}." in provider.requests[-1].text for opening in present)
    assert provider.refusals == []


def test_a_message_that_other_code_redacts_leaves_the_digest_and_recall(provider):
    agent = start("middleware", provider)
    agent.say("My key is sk-secret-12345.")
    talk(agent.agent, 5, config=agent.config)
    agent.chat.compact(keep=2)
    assert agent.chat.recall("sk-secret-12345")
    agent.agent.update_state(agent.config, {"messages": [HumanMessage("My key is [gone].", id=agent.messages[0].id)]})
    agent.say("Go on.")
    assert "sk-secret" not in provider.requests[-1].text + str(agent.chat.recall("sk-secret-12345"))
    assert "My key is [gone]." in provider.requests[-1].text
    assert SUMMARY not in provider.requests[-1].text  # Its summarizer had read the key.


@pytest.mark.parametrize(
    "answer", [Command(resume={"decisions": [{"type": "approve"}]}), {"messages": ["Never mind."]}]
)
def test_a_pending_approval_is_left_alone_and_may_be_abandoned(model, provider, answer):
    middleware = ElbowroomMiddleware(auto_compact=True)
    approval = HumanInTheLoopMiddleware({"fetch": True})
    agent = create_agent(model, [fetch], middleware=[approval, middleware], checkpointer=InMemorySaver())
    chat = middleware.conversation(agent, THREAD)
    talk(agent, 5)
    provider.script = worker(steps=1)
    talk(agent, 1, 5)
    assert chat.compact(keep=2).skipped == "busy"
    with pytest.raises(ElbowroomError, match="waiting for approval"):
        chat.remember("Later.")
    assert agent.get_state(THREAD).interrupts
    assert agent.invoke(answer, THREAD)["messages"][-1].text == "Done."
    assert not chat.compact(keep=2).skipped
    assert (agent.get_state(THREAD).next, provider.refusals) == ((), [])


def test_a_call_that_fails_after_a_compaction_does_not_cost_a_second_summary(provider):
    def fail_once_compacted(request):
        if SUMMARY in request.text and not provider.refusals:
            raise Refusal(500, "Overloaded.")
        return Reply(SUMMARY if asks_for_summary(request) else "Done.")

    provider.script = fail_once_compacted
    agent = start("middleware", provider, auto_compact=True)
    with pytest.raises(Exception, match="Overloaded"):
        talk(agent.agent, 14, config=agent.config)
    agent.agent.invoke(None, agent.config)
    assert len(summary_calls(provider)) == len(agent.resumed().chat.compactions()) == 1


def test_a_model_with_a_smaller_window_can_be_swapped_in(model, provider):
    with StrictProvider(window=3000, script=worker()) as small:
        fallback = langchain_model("openai", small, profile={"max_input_tokens": 3000})

        @wrap_model_call
        def swap(request, handler):
            return handler(request.override(model=fallback) if len(request.messages) > 18 else request)

        middleware = [swap, ElbowroomMiddleware(auto_compact=True)]
        talk(create_agent(model, middleware=middleware, checkpointer=InMemorySaver()), 12)
    assert (len(agent_calls(small)), small.refusals) == (3, [])
    assert SUMMARY in agent_calls(small)[0].text


async def test_events_reach_the_custom_stream_and_the_summary_reaches_none(model, provider):
    agent = create_agent(model, middleware=[ElbowroomMiddleware(auto_compact=True)], checkpointer=InMemorySaver())
    text, kinds = "", []
    for turn in range(13):
        async for mode, item in agent.astream(
            {"messages": [prose(400, turn)]}, THREAD, stream_mode=["messages", "custom"]
        ):
            text += item[0].text if mode == "messages" else ""
            kinds += [item["elbowroom"]["type"]] if mode == "custom" else []
    for turn in range(8):
        async for event in agent.astream_events({"messages": [prose(400, turn)]}, THREAD):
            text += event["data"]["chunk"].text if event["event"] == "on_chat_model_stream" else ""
    assert len(summary_calls(provider)) >= 2
    # On Python 3.10, LangChain gives an async agent's model no callbacks, so no call makes a stream event.
    assert text == "Done." * (21 if sys.version_info >= (3, 11) else 13)
    assert kinds[-3:] == ["ThresholdCrossed", "CompactionStarted", "CompactionFinished"]


def test_a_system_message_in_the_history_is_not_dropped(provider):
    agent = start("middleware", provider, "openai", auto_compact=True)
    agent.agent.invoke({"messages": ["Hi", AIMessage("Hello"), SystemMessage("Answer in Dutch."), "Go."]}, agent.config)
    talk(agent.agent, 16, config=agent.config)
    assert agent.chat.compactions()
    assert {"role": "system", "content": "Answer in Dutch."} in provider.requests[-1].body["messages"]


def test_a_users_tool_of_the_same_name_is_an_error(model):
    mine = tool("elbowroom_recall", description="The user's own.")(lambda: "")
    with pytest.raises(ElbowroomError, match="Rename yours"):
        create_agent(model, [mine], middleware=[ElbowroomMiddleware()]).invoke({"messages": ["Hello"]})


def test_a_new_process_finds_the_agents_model_prompt_and_tools(provider):
    """This fails when `create_agent` no longer keeps them where `private.agent_parts` looks."""
    status = start("middleware", provider, system=prose(500)).chat.status()
    assert (status.model, status.window) == ("claude-sonnet-4-5", provider.window)
    assert status.breakdown["system prompt"] > 400 < status.breakdown["tool schemas"]


def test_a_model_that_cannot_call_tools_is_offered_none():
    middleware = ElbowroomMiddleware(auto_compact=True, context_window=3000)
    agent = create_agent(FakeListChatModel(responses=["Yes."]), middleware=[middleware], checkpointer=InMemorySaver())
    talk(agent, 10)
    assert middleware.conversation(agent, THREAD).compactions()


def test_it_says_so_when_another_middleware_drops_messages_first(model, caplog):
    @wrap_model_call
    def newest_only(request, handler):
        return handler(request.override(messages=request.messages[-1:]))

    talk(create_agent(model, middleware=[newest_only, ElbowroomMiddleware()], checkpointer=InMemorySaver()), 3)
    assert caplog.text.count("for_deep_agent") == 1


def test_a_message_added_for_one_call_is_no_part_of_the_conversation(model, provider):
    @wrap_model_call
    def add_the_time(request, handler):
        return handler(request.override(messages=[*request.messages, HumanMessage(f"It is {len(provider.requests)}.")]))

    middleware = ElbowroomMiddleware(auto_compact=True, preserve_recent=1)
    agent = create_agent(model, middleware=[add_the_time, middleware], checkpointer=InMemorySaver())
    for turn in range(16):
        talk(agent, 1, turn)
        assert [block.text[:5] for block in agent_calls(provider)[-1].blocks[-2:]] == ["Turn ", "It is"]
    assert len(middleware.conversation(agent, THREAD).compactions()) == len(summary_calls(provider)) == 1


@pytest.mark.parametrize("has_checkpointer", [False, True])
async def test_an_async_agent_knows_its_thread_streams_events_and_recalls(model, provider, has_checkpointer):
    middleware, saver = ElbowroomMiddleware(auto_compact=True), InMemorySaver() if has_checkpointer else None
    agent, past, streamed = create_agent(model, middleware=[middleware], checkpointer=saver), [], []
    for turn in range(13):
        if turn == 12:
            provider.script = in_order(Reply(calls=[("elbowroom_recall", {"query": "Turn 0"})]))
        new = {"messages": [*([] if has_checkpointer else past), HumanMessage(f"Turn {turn}. {prose(400, turn)}")]}
        async for mode, item in agent.astream(new, THREAD, stream_mode=["values", "custom"]):
            past = item["messages"] if mode == "values" else past
            streamed += [item["elbowroom"]] if mode == "custom" else []
    assert {event["conversation_id"] for event in streamed} == {"one"}
    assert sum("report" in event for event in streamed) == len(summary_calls(provider)) == 1
    assert "Turn 0." in past[-2].text


@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
def test_other_middleware_may_add_a_message_that_is_no_message_object(model, provider, order):
    @wrap_model_call
    def add_a_hint(request, handler):
        return handler(request.override(messages=[*request.messages, ("user", "Be brief.")]))

    middleware = [add_a_hint, ElbowroomMiddleware(auto_compact=True)][::order]
    talk(create_agent(model, middleware=middleware, checkpointer=InMemorySaver()), 13)
    assert SUMMARY in provider.requests[-1].text and provider.requests[-1].blocks[-1].text == "Be brief."
