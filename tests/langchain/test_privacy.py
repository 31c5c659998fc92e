"""What middleware keeps from the model reaches no provider: not in a summary request, a digest or recall."""

import asyncio
import json
import sys

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, PIIMiddleware, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from elbowroom_langchain import ElbowroomCallbackHandler, ElbowroomMiddleware
from tests.langchain.talking import THREAD, atalk, fetch, talk, turn
from tests.support.agents import SUMMARY, agent_calls, prose, summary_calls, worker
from tests.support.models import langchain_model
from tests.support.provider import Reply, in_order

MAIL = "pat.doe@example.org"
RECALL = Reply(calls=[("elbowroom_recall", {"query": "customer"})])


def opening():
    return HumanMessage(f"Always write to the customer, {MAIL}.", additional_kwargs={"is_private": True})


def scrubbed(messages):
    return [each.model_copy(update={"content": each.text.replace(MAIL, "[EMAIL]")}) for each in messages]


def flagged_scrubbed(messages):
    """It would let the address through in a digest or a transcript."""
    return [scrubbed([each])[0] if each.additional_kwargs.get("is_private") else each for each in messages]


def flagged_dropped(messages):
    return [each for each in messages if not each.additional_kwargs.get("is_private")]


def written_anew(messages):
    return [HumanMessage(each.text.replace(MAIL, "[EMAIL]")) if each.type == "human" else each for each in messages]


class Filter(AgentMiddleware):
    def __init__(self, change):
        self.change = change

    def wrap_model_call(self, request, handler):
        return handler(request.override(messages=self.change(request.messages)))

    async def awrap_model_call(self, request, handler):
        return await handler(request.override(messages=self.change(request.messages)))


def build(model, other, is_first, saver, tools=(), **settings):
    room = ElbowroomMiddleware(**settings)
    agent = create_agent(model, tools, middleware=[other, room] if is_first else [room, other], checkpointer=saver)
    return agent, room.conversation(agent, THREAD)


def leaks(provider):
    return [request for request in provider.requests if MAIL in json.dumps(request.body)]


either_order = pytest.mark.parametrize("is_first", [True, False], ids=["before", "after"])


@either_order
@pytest.mark.parametrize("change", [scrubbed, flagged_scrubbed, flagged_dropped, written_anew])
def test_automatic_compaction_and_recall_with_a_new_worker_for_each_turn(model, provider, change, is_first):
    saver = InMemorySaver()

    def agent():
        return build(model, Filter(change), is_first, saver, auto_compact=True)[0]

    agent().invoke({"messages": ["Hello.", opening()]}, THREAD)
    for number in range(14):
        talk(agent(), 1, number)
    assert len(summary_calls(provider)) == 1
    provider.script = in_order(RECALL)
    agent().invoke({"messages": ["Look it up."]}, THREAD)
    assert SUMMARY in provider.requests[-1].text
    assert ("[EMAIL]" in provider.requests[-1].blocks[-1].text) == (change is not flagged_dropped)
    assert leaks(provider) == []


@either_order
@pytest.mark.parametrize("summarizer", ["own", "another model", "a function"])
async def test_a_long_history_that_is_compacted_at_its_first_call(model, provider, is_first, summarizer):
    read = []
    given = {"own": None, "another model": model, "a function": lambda request: read.append(request.text) or SUMMARY}
    agent, _ = build(
        model, Filter(flagged_scrubbed), is_first, InMemorySaver(), auto_compact=True, summarizer=given[summarizer]
    )
    past = [message for number in range(14) for message in (AIMessage("Done."), *turn(number)["messages"])]
    await agent.ainvoke({"messages": [opening(), *past]}, THREAD)
    assert SUMMARY in provider.requests[-1].text
    assert leaks(provider) == [] and MAIL not in str(read)


@either_order
async def test_a_manual_compaction_summarizes_what_the_model_was_shown(model, provider, is_first):
    agent, chat = build(model, Filter(flagged_scrubbed), is_first, InMemorySaver())
    await agent.ainvoke({"messages": [opening()]}, THREAD)
    await atalk(agent, 5)
    assert (await chat.acompact(keep=2)).fallback is None
    await atalk(agent, 1, 5)
    assert "[EMAIL]" in summary_calls(provider)[0].text
    assert leaks(provider) == []
    assert MAIL in await chat.aexport()


@either_order
def test_another_worker_writes_no_summary_and_says_why(model, provider, is_first):
    saver = InMemorySaver()
    agent, _ = build(model, Filter(flagged_scrubbed), is_first, saver)
    agent.invoke({"messages": [opening()]}, THREAD)
    talk(agent, 5)
    agent, chat = build(model, Filter(flagged_scrubbed), is_first, saver)
    assert "other middleware may keep" in chat.compact(keep=2).fallback
    talk(agent, 1, 5)
    assert "Always write to the customer, [EMAIL]" in provider.requests[-1].text
    assert leaks(provider) == summary_calls(provider) == []


@either_order
def test_another_worker_summarizes_where_middleware_kept_nothing_back(model, provider, is_first):
    saver = InMemorySaver()
    talk(build(model, Filter(scrubbed), is_first, saver)[0], 5)
    assert build(model, Filter(scrubbed), is_first, saver)[1].compact(keep=2).fallback is None


@pytest.mark.parametrize("other", [PIIMiddleware("email"), Filter(flagged_scrubbed)], ids=["node", "wrapper"])
def test_messages_that_no_call_has_had_yet_are_not_summarized(model, provider, other):
    agent, chat = build(model, other, False, InMemorySaver())
    talk(agent, 3)
    unseen = [opening(), AIMessage("Yes."), *turn(3)["messages"], AIMessage("Yes."), HumanMessage("Go on.")]
    agent.update_state(THREAD, {"messages": [*unseen, AIMessage("Yes.")]})
    assert chat.compact(keep=2).fallback
    assert summary_calls(provider) == []


def test_an_agent_with_no_other_middleware_is_always_summarized(model):
    """This fails when `private.wrappers` can no longer tell."""
    room = ElbowroomMiddleware()
    agent = create_agent(model, middleware=[room], checkpointer=InMemorySaver())
    past = [message for number in range(5) for message in (*turn(number)["messages"], AIMessage("Done."))]
    agent.update_state(THREAD, {"messages": past}, "model")
    assert room.conversation(agent, THREAD).compact(keep=2).fallback is None


def test_a_digest_that_the_handle_built_from_unseen_messages_is_built_again(model, provider):
    agent, chat = build(model, Filter(flagged_scrubbed), False, InMemorySaver())
    talk(agent, 3)
    later = [message for number in range(3, 6) for message in (AIMessage("Yes."), *turn(number)["messages"])]
    agent.update_state(THREAD, {"messages": [opening(), *later, AIMessage("Yes.")]})
    assert not chat.compact(keep=2).skipped
    talk(agent, 1, 6)
    assert "[EMAIL]" in provider.requests[-1].text and leaks(provider) == []


@either_order
@pytest.mark.exhaustive
def test_a_long_history_that_the_handle_has_read_is_read_again_for_a_call(model, provider, is_first):
    saver, settings = InMemorySaver(), {"auto_compact": True, "compaction_method": "rolling"}
    past = [(AIMessage, HumanMessage)[number % 2](prose(10, number)) for number in range(2400)]
    agent, chat = build(model, Filter(flagged_scrubbed), is_first, saver, **settings)
    agent.invoke({"messages": ["Hello.", *past[:1201], opening(), *past[1202:]]}, THREAD)
    for _ in range(2):
        chat.status()
        provider.script = in_order(RECALL)
        agent.invoke({"messages": ["Look it up."]}, THREAD)
        assert "[EMAIL]" in provider.requests[-1].blocks[-1].text and leaks(provider) == []
        agent, chat = build(model, Filter(flagged_scrubbed), is_first, saver, **settings)


def test_a_request_that_later_middleware_has_yet_to_see_is_not_sent_to_be_counted(model, provider):
    agent, _ = build(model, Filter(scrubbed), False, InMemorySaver(), exact_counts=True, auto_compact=True)
    agent.invoke({"messages": [f"{MAIL} {prose(5600)}"]}, THREAD)
    assert provider.count_requests and not any(MAIL in request.text for request in provider.count_requests)


def test_a_result_that_is_too_large_to_send_is_filtered_before_it_is_summarized(model, provider):
    @tool
    def dump(name: str, size: int) -> str:
        """Dump a table."""
        return f"{prose(size)} {MAIL} {prose(size, 1)}"

    def results_scrubbed(messages):
        return [scrubbed([each])[0] if each.type == "tool" else each for each in messages]

    agent, chat = build(model, Filter(results_scrubbed), False, InMemorySaver(), [dump], auto_compact=True)
    talk(agent, 4)
    provider.script = worker(steps=1, size=4000, tool="dump")
    talk(agent, 1, 4)
    assert chat.compactions() and summary_calls(provider)
    assert leaks(provider) == []


def test_recall_that_is_resumed_by_another_worker_fails_once_rather_than_leak(model, provider):
    saver = InMemorySaver()

    def agent():
        others = [Filter(flagged_scrubbed), HumanInTheLoopMiddleware({"elbowroom_recall": True})]
        return create_agent(model, middleware=[*others, ElbowroomMiddleware(auto_compact=True)], checkpointer=saver)

    agent().invoke({"messages": [opening()]}, THREAD)
    talk(agent(), 14)
    provider.script = in_order(RECALL)
    talk(agent(), 1, 14)
    result = agent().invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert result["messages"][-2].status == "error"
    assert leaks(provider) == []


@either_order
@pytest.mark.parametrize("is_manual", [False, True])
def test_what_a_guardrail_answers_by_itself_is_not_summarized(model, provider, is_first, is_manual):
    @wrap_model_call
    def guard(request, handler):
        return AIMessage("No.") if any(MAIL in message.text for message in request.messages) else handler(request)

    agent, chat = build(model, guard, is_first, InMemorySaver(), auto_compact=not is_manual)
    talk(agent, 2)
    agent.invoke({"messages": [opening()]}, THREAD)
    talk(agent, 4 if is_manual else 24, 2)
    if is_manual:
        assert chat.compact(keep=2).fallback
    assert leaks(provider) == []


def test_later_middleware_that_only_watches_has_what_the_model_gets(model, provider):
    """This fails when `private.model_call` or `private.ending_in` no longer finds the end of the chain."""
    answered = []

    @wrap_model_call
    def watch(request, handler):
        response = handler(request)
        answered.append([message.text for message in request.messages])
        return response

    talk(build(model, watch, False, InMemorySaver(), [fetch], auto_compact=True)[0], 14)
    assert len(answered) == len(agent_calls(provider)) == 14
    assert SUMMARY in answered[-1][0] and len(answered[-1]) < 20


class Timed(ElbowroomMiddleware):
    """Its handler is not `create_agent`'s, so Elbowroom cannot act after later middleware, or tell if there is any."""

    def wrap_model_call(self, request, handler):
        return super().wrap_model_call(request, lambda final: handler(final))


def subclassed(model, change, saver, **settings):
    room = Timed(auto_compact=True, **settings)
    agent = create_agent(model, middleware=[room, Filter(change)], checkpointer=saver)
    return agent, room.conversation(agent, THREAD)


@pytest.mark.parametrize("change", [scrubbed, flagged_scrubbed, flagged_dropped, written_anew])
@pytest.mark.parametrize("workers", ["one", "one for each turn"])
def test_a_filter_that_cannot_be_passed_is_caught_by_what_the_model_gets(model, provider, change, workers):
    saver = InMemorySaver()
    agent, chat = subclassed(model, change, saver)
    agent.invoke({"messages": ["Hello.", opening()]}, THREAD)
    for number in range(14):
        agent, chat = (agent, chat) if workers == "one" else subclassed(model, change, saver)
        talk(agent, 1, number)
    provider.script = in_order(RECALL)
    agent.invoke({"messages": ["Look it up."]}, THREAD)
    assert "would go around it" in chat.compactions()[0].fallback
    assert "Hello." in provider.requests[-1].blocks[0].text
    assert leaks(provider) == summary_calls(provider) == []


def test_a_filter_that_cannot_be_passed_and_hides_nothing_costs_nothing(model, provider):
    saver = InMemorySaver()
    subclassed(model, scrubbed, saver)[0].invoke({"messages": ["The customer is Pat."]}, THREAD)
    for number in range(14):
        talk(subclassed(model, scrubbed, saver)[0], 1, number)
    provider.script = in_order(RECALL)
    subclassed(model, scrubbed, saver)[0].invoke({"messages": ["Look it up."]}, THREAD)
    assert SUMMARY in provider.requests[-1].text and "[withheld]" not in provider.requests[-1].text
    assert "The customer is Pat." in provider.requests[-1].blocks[-1].text


@pytest.mark.parametrize("turns", [10, 30], ids=["due", "too large"])
def test_a_history_that_such_a_filter_has_yet_to_see_is_first_shown_or_else_withheld(model, provider, turns):
    agent, chat = subclassed(model, flagged_scrubbed, InMemorySaver(), auto_compact_threshold=0.6)
    past = [message for number in range(turns) for message in (AIMessage("Done."), *turn(number)["messages"])]
    agent.invoke({"messages": [opening(), *past]}, THREAD)
    assert ["has not seen" in report.fallback for report in chat.compactions()] == ([] if turns == 10 else [True])
    provider.script = in_order(RECALL)
    agent.invoke({"messages": ["Look it up."]}, THREAD)
    assert chat.compactions() and leaks(provider) == []


@pytest.mark.parametrize("change", [flagged_scrubbed, flagged_dropped, written_anew])
def test_a_filter_that_first_hides_something_after_a_compaction(model, provider, change):
    saver = InMemorySaver()
    agent, chat = build(model, Filter(change), False, saver, auto_compact=True)
    talk(agent, 14)
    agent.invoke({"messages": [opening(), "Thanks."]}, THREAD)
    for number in range(14, 28):
        talk(build(model, Filter(change), False, saver, auto_compact=True)[0], 1, number)
    assert len(summary_calls(provider)) >= 2 and not any(report.fallback for report in chat.compactions())
    assert leaks(provider) == provider.refusals == []


@either_order
def test_a_filter_that_is_added_after_a_compaction_applies_to_the_digest(model, provider, is_first):
    saver = InMemorySaver()
    agent, chat = build(model, Filter(list), is_first, saver)
    agent.invoke({"messages": ["Hello.", opening()]}, THREAD)
    talk(agent, 5)
    chat.compact(keep=2)
    talk(agent, 1, 5)
    provider.requests.clear()
    for number in range(6, 9):
        talk(build(model, Filter(scrubbed), is_first, saver)[0], 1, number)
    assert leaks(provider) == []
    for request in provider.requests[1:]:
        assert SUMMARY in request.text and "customer, [EMAIL]" in request.text and "[withheld]" not in request.text


@pytest.mark.parametrize("workers", ["one", "one for each turn"])
@pytest.mark.parametrize(("size", "rules"), [(4000, {}), (600, {"dump": 200})], ids=["too large", "capped"])
def test_what_was_cut_from_a_result_before_such_a_filter_had_it_is_not_told(model, provider, size, rules, workers):
    @tool
    def dump(name: str, size: int) -> str:
        """Dump a table."""
        return f"{prose(size)} customer {MAIL} {prose(size, 1)}"

    def start():
        room = Timed(auto_compact=True, tool_rules=rules)
        other = Filter(lambda messages: [scrubbed([each])[0] if each.name == "dump" else each for each in messages])
        agent = create_agent(model, [dump], middleware=[room, other], checkpointer=saver)
        return agent, room.conversation(agent, THREAD)

    saver = InMemorySaver()
    agent, chat = start()
    provider.script = worker(steps=1, size=size, tool="dump")
    talk(agent, 1)
    provider.script = worker()
    talk(agent, 3, 1)
    assert (chat if workers == "one" else start()[1]).compact(keep=2).fallback is None
    provider.script = in_order(RECALL)
    talk(agent if workers == "one" else start()[0], 1, 4)
    assert SUMMARY in provider.requests[-1].text and leaks(provider) == []


def test_a_picker_that_cannot_be_passed_keeps_summaries_from_a_provider_that_it_does_not_use(model, provider):
    picked, saver = langchain_model("openai", provider), InMemorySaver()

    @wrap_model_call
    def pick(request, handler):
        return handler(request.override(model=picked))

    for number in range(14):
        room = Timed(auto_compact=True)
        talk(agent := create_agent(model, middleware=[room, pick], checkpointer=saver), 1, number)
    assert "would go around it" in room.conversation(agent, THREAD).compactions()[0].fallback
    assert summary_calls(provider) == []


@pytest.mark.skipif(sys.version_info < (3, 11), reason="TaskGroup came with Python 3.11.")
@pytest.mark.parametrize("change", [scrubbed, list])
async def test_later_middleware_may_call_the_model_in_a_task_group(model, provider, change):
    seen = []

    @wrap_model_call
    async def grouped(request, handler):
        async with asyncio.TaskGroup() as group:
            call = group.create_task(handler(request.override(messages=change(request.messages))))
        seen.append(call.result())
        return call.result()

    agent, _ = build(model, grouped, False, InMemorySaver(), auto_compact=True)
    await agent.ainvoke({"messages": [opening() if change is scrubbed else "Hello."]}, THREAD)
    await atalk(agent, 14)
    assert len(seen) == 15 and SUMMARY in provider.requests[-1].text and leaks(provider) == []


@pytest.mark.parametrize("is_first", [True, False], ids=["before the trimmer", "inside it"])
def test_a_step_of_a_chain_that_scrubs_is_not_bypassed(model, provider, is_first):
    handler = ElbowroomCallbackHandler(auto_compact=True)
    bound = model.bind_tools(handler.tools)
    scrub = RunnableLambda(lambda messages: [scrubbed([each])[0] if MAIL in each.text else each for each in messages])
    trimmer = handler.trimmer(bound if is_first else scrub | bound)
    chain = scrub | trimmer if is_first else trimmer
    graph = StateGraph(MessagesState).add_node("tools", ToolNode(handler.tools))
    graph.add_node("model", lambda state, config: {"messages": [chain.invoke(state["messages"], config)]})
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    agent = graph.compile(InMemorySaver())
    agent.invoke({"messages": [opening()]}, THREAD)
    history = talk(agent, 4)["messages"]
    assert bool(trimmer.conversation(history, THREAD).compact(keep=2).fallback) == is_first
    talk(agent, 12, 4)
    provider.script = in_order(RECALL)
    agent.invoke({"messages": ["Look it up."]}, THREAD)
    assert "[EMAIL]" in provider.requests[-1].blocks[-1].text
    assert summary_calls(provider) and leaks(provider) == []


def test_a_summarizer_that_would_bypass_a_step_inside_the_trimmer_is_not_asked(model, provider):
    trimmer = ElbowroomCallbackHandler(summarizer=model).trimmer(RunnableLambda(scrubbed) | model)
    history = [opening()]
    for seed in range(5):
        history += [trimmer.invoke(history, THREAD), HumanMessage(prose(300, seed))]
    history.append(trimmer.invoke(history, THREAD))
    assert "would bypass" in trimmer.conversation(history, THREAD).compact(keep=2).fallback
    assert summary_calls(provider) == leaks(provider) == []
