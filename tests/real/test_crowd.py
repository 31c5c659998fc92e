"""Five hundred conversations at once on one instance. Run with `-s` to see what the instance holds."""

import asyncio
import re
import time
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_core.stores import InMemoryByteStore
from langgraph.checkpoint.memory import InMemorySaver
from strands import Agent

from elbowroom import CompactionFinished, ThresholdCrossed
from elbowroom.keeping import keeper
from elbowroom.util import lru
from elbowroom_langchain import ElbowroomCallbackHandler, ElbowroomMiddleware
from elbowroom_strands import ElbowroomPlugin
from notebooks.helpers import ScriptedChatModel, ScriptedStrandsModel
from tests.real import memory
from tests.support.agents import prose

CROWD = 500
TURNS = 4
SETTINGS = {"auto_compact": True, "context_window": 2000, "warning_thresholds": [0.5], "notify": "off"}
PASSWORD = re.compile(r"password\d+x")


def passwords(text):
    return sorted(set(PASSWORD.findall(text)))


def script(texts):
    """Replies and summaries list every password in the request, so that any leak shows.

    The strict provider would not do here, since it keeps every request in this process.
    """
    return f"I saw {' '.join(passwords(' '.join(texts)))}."


class StrandsService:
    def __init__(self, on_event):
        self.elbowroom = ElbowroomPlugin(on_event=on_event, **SETTINGS)
        self._model = ScriptedStrandsModel(script)

    def open(self, id):
        """A function that takes a turn, and the handle on the conversation."""
        agent = Agent(self._model, name=id, plugins=[self.elbowroom], callback_handler=None)

        async def say(text):
            return str(await agent.invoke_async(text)).strip()

        return say, self.elbowroom.conversation(agent)

    def delete(self, id):
        """With no session, a conversation ends when its agent is dropped."""


class MiddlewareService:
    def __init__(self, on_event):
        self.elbowroom = ElbowroomMiddleware(on_event=on_event, **SETTINGS)
        model = ScriptedChatModel(script=script)
        self._agent = create_agent(model, middleware=[self.elbowroom], checkpointer=InMemorySaver())

    def open(self, id):
        config = {"configurable": {"thread_id": id}}

        async def say(text):
            return (await self._agent.ainvoke({"messages": [text]}, config))["messages"][-1].text

        return say, self.elbowroom.conversation(self._agent, config)

    def delete(self, id):
        self._agent.checkpointer.delete_thread(id)


class TrimmerService:
    def __init__(self, on_event):
        self._store = InMemoryByteStore()
        self.elbowroom = ElbowroomCallbackHandler(on_event=on_event, store=self._store, **SETTINGS)
        self._trimmer = self.elbowroom.trimmer(ScriptedChatModel(script=script))

    def open(self, id):
        config, history = {"configurable": {"thread_id": id}}, []

        async def say(text):
            history.append(HumanMessage(text))
            history.append(await self._trimmer.ainvoke(history, config))
            return history[-1].text

        return say, self._trimmer.conversation(history, config)

    def delete(self, id):
        self._store.mdelete(list(self._store.yield_keys(prefix=f"elbowroom/{id}/")))


async def converse(service, number):
    """Every conversation opens with the same words, and tells its password once, in a turn that is compacted away."""
    id, password = f"guest-{number}", f"password{number}x"
    say, chat = service.open(id)
    await say("Hello.")
    for turn in range(TURNS):
        secret = f"Mine is {password}. " if turn == 0 else ""
        assert await say(secret + prose(450, turn)) == f"I saw {password}."

    assert len(await chat.acompactions()) == 1
    assert passwords(" ".join(hit.text for hit in await chat.arecall("Mine is"))) == [password]
    assert passwords(await chat.aexport("json")) == [password]
    service.delete(id)


async def run_crowd(kind, size=CROWD):
    """Returns the service, after all its conversations have ended."""
    heard = {}

    def listen(event):
        if isinstance(event, ThresholdCrossed | CompactionFinished):
            heard.setdefault(event.conversation_id or event.agent_name, []).append(type(event))

    service = kind(listen)
    await asyncio.gather(*(converse(service, number) for number in range(size)))
    assert len(heard) == size
    assert all(kinds[:2] == [ThresholdCrossed, CompactionFinished] for kinds in heard.values())
    return service


def still_held(service, when):
    """How many conversations have text anywhere in the process."""
    count = len(memory.matches_in_process(PASSWORD))
    print(f"\n{when}: {memory.bytes_held_by(service.elbowroom):,} bytes, and text of {count} conversations")
    return count


async def test_on_strands_a_conversation_goes_with_its_agent():
    service = await run_crowd(StrandsService)
    if still_held(service, "Just ended"):
        await asyncio.sleep(2)  # On a busy machine, the last few take a moment to be let go.
    assert still_held(service, "Ended") == 0


@pytest.mark.parametrize("kind", [MiddlewareService, TrimmerService])
async def test_on_langchain_a_conversation_goes_once_it_is_idle(kind, monkeypatch):
    service = await run_crowd(kind)
    assert still_held(service, "Ended") == CROWD

    # Nothing tells Elbowroom that a conversation has ended. Any later call sweeps out those that are idle.
    monkeypatch.setattr(lru, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 16 * 60))
    say, _ = service.open("latecomer")
    await say("Hello.")
    assert still_held(service, "After 16 idle minutes") == 0


@pytest.mark.parametrize("kind", [MiddlewareService, TrimmerService])
async def test_on_langchain_a_crowd_larger_than_the_cache_is_served_within_it(kind, monkeypatch):
    monkeypatch.setattr(keeper, "_MOST_CACHES", 10)
    service = await run_crowd(kind, size=40)
    assert still_held(service, "With room for 10") <= 10
