"""On any worker, the handle uses the model that the thread last used, and no provider that it did not."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.store.memory import InMemoryStore

from elbowroom_langchain import ElbowroomCallbackHandler, ElbowroomMiddleware
from tests.langchain.talking import THREAD, talk
from tests.support.agents import summary_calls, worker
from tests.support.models import langchain_model
from tests.support.provider import StrictProvider


@pytest.fixture
def chosen():
    with StrictProvider(window=6000, script=worker()) as provider:
        yield provider


def switched(kind, default, other, saver, store, **settings):
    """A graph that declares one model and calls another, and its handle."""
    if kind == "middleware":
        pick = wrap_model_call(lambda request, handler: handler(request.override(model=other)))
        room = ElbowroomMiddleware(**settings)
        graph = create_agent(default, middleware=[pick, room], checkpointer=saver)
        return graph, room.conversation(graph, THREAD)
    handler = ElbowroomCallbackHandler(**settings)
    graph = StateGraph(MessagesState)
    graph.add_node("agent", lambda state: {"messages": [handler.trimmer(other).invoke(state["messages"])]})
    graph = graph.add_edge(START, "agent").compile(saver, store=store)
    return graph, handler.trimmer(default).conversation(graph, THREAD)


@pytest.mark.parametrize("kind", ["middleware", "trimmer"])
@pytest.mark.parametrize(
    ("dialect", "name"), [("openai", "gpt-4.1"), ("anthropic", "claude-sonnet-4-5")], ids=["model", "endpoint"]
)
def test_a_new_worker_sends_nothing_to_the_declared_provider(model, provider, chosen, kind, dialect, name):
    parts = kind, model, langchain_model(dialect, chosen, name, profile={"max_input_tokens": 6000})
    storage = InMemorySaver(), InMemoryStore()
    talk(switched(*parts, *storage)[0], 5)
    chat = switched(*parts, *storage)[1]
    status = chat.status()
    assert (status.model, status.window) == (name, 6000)
    assert status.used == pytest.approx(chosen.requests[-1].tokens, abs=20)
    assert chat.compact(keep=2).fallback and provider.requests == []

    assert chat.undo()
    assert switched(*parts, *storage, summarizer=model)[1].compact(keep=2).fallback is None
    assert summary_calls(provider)


@pytest.mark.parametrize("kind", ["middleware", "trimmer"])
def test_a_new_worker_keeps_to_the_last_model_after_its_own_change(model, provider, chosen, kind):
    parts = kind, model, langchain_model("openai", chosen, "gpt-4.1", profile={"max_input_tokens": 6000})
    storage = InMemorySaver(), InMemoryStore()
    talk(switched(*parts, *storage)[0], 5)
    switched(*parts, *storage)[1].remember("A VIP.")
    assert switched(*parts, *storage)[1].redact("Turn 0.")
    chat = switched(*parts, *storage)[1]
    assert chat.status().model == "gpt-4.1" and chat.compact(keep=2).fallback and provider.requests == []


@pytest.mark.parametrize("kind", ["middleware", "trimmer"])
def test_a_worker_follows_a_switch_that_another_made_after_its_own_last_call(model, chosen, kind):
    other = langchain_model("openai", chosen, "gpt-4.1", profile={"max_input_tokens": 6000})
    storage = InMemorySaver(), InMemoryStore()
    graph, chat = switched(kind, model, model, *storage)
    talk(graph, 2)
    talk(switched(kind, model, other, *storage)[0], 2, 2)
    assert (chat.status().model, chat.status().window) == ("gpt-4.1", 6000)


def test_a_remote_handle_is_not_misled_by_the_dated_name_in_a_reply(model, provider):
    agent = create_agent(
        model, system_prompt="Be brief.", middleware=[ElbowroomMiddleware()], checkpointer=InMemorySaver()
    )
    talk(agent, 3)

    class Served(RemoteGraph):
        def get_state(self, config):
            snapshot = agent.get_state(config)
            messages = [message.model_dump() for message in snapshot.values["messages"]]
            for message in messages[1::2]:
                message["response_metadata"] |= dict.fromkeys(("model", "model_name"), "claude-sonnet-4-5-20250929")
            return snapshot._replace(values=snapshot.values | {"messages": messages})

    status = ElbowroomMiddleware().conversation(Served("agent", url=provider.url, api_key=None), THREAD).status()
    assert (status.model, status.window) == ("claude-sonnet-4-5", provider.window)
    assert status.used == pytest.approx(provider.requests[-1].tokens, abs=20)
