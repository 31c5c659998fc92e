"""When LangChain renames something that it does not publish, an agent neither crashes nor leaks, and says so once."""

import inspect
import re
import sys
from functools import partial
from types import ModuleType

import pytest
from langchain.agents import create_agent, factory
from langchain.agents.middleware import AgentMiddleware
from langchain.chat_models import base
from langchain_anthropic import chat_models
from langgraph.checkpoint.memory import InMemorySaver

from elbowroom_langchain import ElbowroomCallbackHandler, ElbowroomMiddleware, delta_state, private
from tests.langchain.talking import THREAD, atalk, talk
from tests.support.agents import SUMMARY, prose, summary_calls
from tests.support.provider import Reply, in_order

MAIL = "pat@example.org"
VARIABLES = [
    "inner",
    "outer",
    "handler",
    "accumulated_commands",
    "single_handler",
    "wrap_model_call_handler",
    "_get_bound_model",
    "_execute_model_sync",
    "_execute_model_async",
    "default_tools",
    "initial_response_format",
]


@pytest.fixture
def losses(caplog):
    private._say_lost.cache_clear()
    return lambda: [line for line in caplog.messages if "this release of LangChain" in line]


@pytest.fixture
def released(monkeypatch):
    """`released(module, old, new)` is a copy of a module, as a release that changed its source would have it."""

    def change(module, old, new, name=None):
        source, count = re.subn(old, new, inspect.getsource(module))
        assert count, f"{old} has already moved."
        copy = ModuleType(name or module.__name__)
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, copy.__name__, copy)
            exec(source, vars(copy))
        return copy

    return change


class Scrubber(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        texts = (each.model_copy(update={"content": each.text.replace(MAIL, "[EMAIL]")}) for each in request.messages)
        return handler(request.override(messages=list(texts)))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


def worker(create, model, saver, place="alone"):
    room = ElbowroomMiddleware(auto_compact=True)
    middleware = {"alone": [room], "first": [room, Scrubber()], "last": [Scrubber(), room]}[place]
    agent = create(model, middleware=middleware, checkpointer=saver)
    return agent, room.conversation(agent, THREAD)


async def check_agents(create, model, provider):
    """Each way in which text could reach the provider, with a scrubber on either side, and then without one."""
    script = provider.script
    for place in ("first", "last"):
        saver = InMemorySaver()
        past = [f"Write to {MAIL}.", ("ai", "Yes."), prose(900), ("ai", "Yes."), "Go on.", ("ai", "Yes.")]
        worker(create, model, saver, place)[0].update_state(THREAD, {"messages": past}, "model")
        assert worker(create, model, saver, place)[1].compact(keep=2).fallback
        agent, chat = worker(create, model, saver, place)
        talk(agent, 2)
        await agent.ainvoke({"messages": [f"{MAIL} {prose(2400)}"]}, THREAD)
        await agent.ainvoke({"messages": [prose(2400, 1)]}, THREAD)
        provider.script = in_order(Reply(calls=[("elbowroom_recall", {"query": "Write to"})]))
        agent.invoke({"messages": ["Look it up."]}, THREAD)
        assert chat.compactions()
        provider.script = script
    assert [request for request in provider.requests if MAIL in request.text] == []

    agent, chat = worker(create, model, InMemorySaver())
    talk(agent, 3)
    assert chat.compact(keep=2).fallback is None
    assert provider.refusals == []


async def test_nothing_is_lost_on_this_release(model, provider, losses):
    await check_agents(create_agent, model, provider)
    assert losses() == []


@pytest.mark.parametrize("name", VARIABLES)
async def test_a_renamed_variable_of_create_agent(model, provider, losses, released, caplog, name):
    await check_agents(released(factory, rf"\b{name}\b", f"new_{name}").create_agent, model, provider)
    assert 0 < len(losses()) == len(set(losses()))
    assert "Elbowroom failed" not in caplog.text


async def test_a_factory_that_has_moved(model, provider, losses, released):
    await check_agents(released(factory, r"\A", "", "langchain.agents.moved").create_agent, model, provider)
    assert len(losses()) == 1


async def test_a_handler_that_has_gained_an_argument(model, provider, losses, released):
    old = r"def inner_handler\(req: ModelRequest\[ContextT\]"
    await check_agents(released(factory, old, r"\g<0>, extra=1, *, other=2").create_agent, model, provider)
    assert losses() == []


def test_a_renamed_hook_node_is_still_taken_for_a_filter(model, provider, released):
    class Earlier(AgentMiddleware):
        def before_model(self, state, runtime):
            return None

    create, room = released(factory, r"\}\.before_model", "}_pre_model").create_agent, ElbowroomMiddleware()
    agent = create(model, middleware=[Earlier(), room], checkpointer=InMemorySaver())
    agent.update_state(
        THREAD, {"messages": [f"{MAIL} {prose(900)}", ("ai", "Yes."), "Go on.", ("ai", "Yes.")]}, "model"
    )
    assert room.conversation(agent, THREAD).compact(keep=2).fallback
    assert provider.requests == []


@pytest.mark.parametrize(("key", "lost"), [("_CHECKPOINTER_KEY", 0), ("_CALL_KEY", 1)])
async def test_a_renamed_key_of_the_config(model, provider, losses, monkeypatch, key, lost):
    monkeypatch.setattr(private, key, "__absent")
    saver = InMemorySaver()
    for number in range(0, 16, 2):
        talk(worker(create_agent, model, saver)[0], 1, number)
        await atalk(worker(create_agent, model, saver)[0], 1, number + 1)
    assert len(summary_calls(provider)) == 1 and SUMMARY in provider.requests[-1].text
    assert len(losses()) == lost


@pytest.mark.parametrize(("name", "lost"), [("_model", 1), ("_ConfigurableModel", 0)])
def test_a_renamed_part_of_a_configurable_model(provider, losses, released, caplog, name, lost):
    options = {"configurable_fields": ["model"], "api_key": "testing", "base_url": f"{provider.url}/v1"}
    renamed = released(base, rf"\b{name}\b", f"new{name}").init_chat_model
    trimmer = ElbowroomCallbackHandler(context_window=8000).trimmer(renamed("gpt-4.1", **options))
    assert [trimmer.invoke("Hello.", THREAD).text for _ in range(2)] == ["Done."] * 2
    assert trimmer.conversation(["Hello."], THREAD).status().used
    assert len(losses()) == lost and "Elbowroom failed" not in caplog.text


@pytest.mark.parametrize("name", ["_client", "_get_request_payload"])
def test_a_renamed_part_of_chat_anthropic(provider, losses, released, caplog, name):
    kind = released(chat_models, rf"\b{name}\b", f"_new{name}").ChatAnthropic
    model = kind(model="claude-sonnet-4-5", base_url=provider.url, api_key="testing", max_tokens=100)
    handler = ElbowroomCallbackHandler(context_window=8000, exact_counts=True, auto_compact=True)
    assert [handler.trimmer(model).invoke(prose(5600)).text for _ in range(2)] == ["Done."] * 2
    assert len(losses()) == 1 and "Elbowroom failed" not in caplog.text


def test_a_renamed_reducer_of_deltas(model, provider, losses, released, monkeypatch):
    saver = InMemorySaver()
    talk(worker(partial(create_agent, state_schema=delta_state.DeltaState), model, saver)[0], 7)
    monkeypatch.delattr("langgraph.graph.message._messages_delta_reducer")
    create = partial(create_agent, state_schema=released(delta_state, r"\A", "").DeltaState)
    assert len(talk(worker(create, model, saver)[0], 8, 7)["messages"]) == 30
    assert len(summary_calls(provider)) == len(losses()) == 1
