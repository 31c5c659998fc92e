"""An undo or a recent edit builds only the last few digests again, on any worker, and gets the same ones."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from elbowroom.compaction.digest.builder import DigestBuilder
from elbowroom_langchain import ElbowroomMiddleware
from tests.langchain.talking import THREAD

COMPACTIONS = 14
MEMORY = "elbowroom_memory"


class Thread:
    """Each use is a new worker's."""

    def __init__(self):
        self._saver = InMemorySaver()

    def worker(self):
        middleware = ElbowroomMiddleware(context_window=20_000)
        agent = create_agent(FakeListChatModel(responses=["Done."]), middleware=[middleware], checkpointer=self._saver)
        return agent, middleware.conversation(agent, THREAD)

    def say(self, text):
        self.worker()[0].invoke({"messages": [HumanMessage(text, id=text.partition(".")[0])]}, THREAD)

    def update(self, values):
        self.worker()[0].update_state(THREAD, values)

    @property
    def memory(self):
        return json.loads(self.worker()[0].get_state(THREAD).values[MEMORY])

    @property
    def digest(self):
        return self.memory["state"]["digest"]


@pytest.fixture
def thread():
    thread = Thread()
    thread.digests = []
    for number in range(COMPACTIONS):
        thread.say(f"Part {number}. Look at walrus_{number}.py. " + "It rounds badly. " * 200)
        thread.say(f"Next {number}.")
        assert not thread.worker()[1].compact("rolling", keep=2).skipped
        thread.digests.append(thread.digest)
    return thread


@pytest.fixture
def built(thread, monkeypatch):
    """An item for each digest that is built from here on."""
    built, compose = [], DigestBuilder.compose
    monkeypatch.setattr(DigestBuilder, "compose", lambda *arguments: built.append(1) or compose(*arguments))
    return built


def test_undo_restores_each_digest_and_the_first_few_do_not_start_from_the_beginning(thread, built):
    assert len(thread.memory["state"]["checkpoints"]) == 2
    counts = []
    for digest in reversed(thread.digests[:-1]):
        built.clear()
        thread.worker()[1].undo()
        assert thread.digest == digest
        counts.append(len(built))
    assert max(counts[:4]) <= 4


@pytest.mark.parametrize(("number", "rebuilt"), [(13, 2), (10, 6), (2, COMPACTIONS)])
@pytest.mark.exhaustive
def test_an_edit_rebuilds_from_before_it_and_gets_the_digest_of_a_whole_replay(thread, built, number, rebuilt):
    memory = thread.memory
    thread.update({"messages": [HumanMessage("Look at narwhal.py.", id=f"Part {number}")]})
    thread.say("Go on.")
    digest = thread.digest
    assert len(built) == rebuilt
    assert "narwhal.py" in digest["text"]
    assert f"walrus_{number}.py" not in json.dumps(thread.memory)

    del memory["state"]["checkpoints"]
    thread.update({MEMORY: json.dumps(memory)})
    thread.say("And on.")
    assert len(built) == rebuilt + COMPACTIONS
    assert thread.digest == digest


def test_redact_leaves_nothing_in_a_checkpoint(thread):
    assert "walrus_3" in json.dumps(thread.memory["state"]["checkpoints"])
    thread.worker()[1].redact("walrus_3")
    assert "walrus_3" not in json.dumps(thread.memory)
    thread.worker()[1].undo()
    assert "walrus_3" not in json.dumps(thread.memory)
