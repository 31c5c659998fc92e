"""`DeltaState` on SQLite."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.langchain.delta_checks import DeltaChecks, start
from tests.langchain.talking import THREAD, talk


@pytest.fixture
def saver():
    with SqliteSaver.from_conn_string(":memory:") as saver:
        yield saver


class TestOnSqlite(DeltaChecks):
    pass


def test_what_a_compaction_writes_does_not_grow_with_those_before_it(model, provider):
    provider.window, model.profile = 3000, {"max_input_tokens": 3000}
    agent, chat = start(model, saver := InMemorySaver())
    talk(agent, 32)
    writes = [write for each in saver.writes.values() for write in each.values()]
    sizes = [len(data) for _, channel, (_, data), *_ in writes if channel == "elbowroom_memory"]
    whole = len(agent.get_state(THREAD).values["elbowroom_memory"])
    assert len(chat.compactions()) >= 10 and sizes[-1] < whole / 2
    assert not any(data for (_, _, channel, _), (_, data) in saver.blobs.items() if channel == "messages")


def test_its_state_is_in_no_output_or_schema(model, saver):
    agent, chat = start(model, saver)
    chat.remember("The code word is walrus.")
    assert list(talk(agent, 1)) == ["messages"] and "walrus" in str(chat.status().notes)
    assert "elbowroom_" not in str([agent.get_input_jsonschema(), agent.get_output_jsonschema()])


def test_patches_go_on_after_the_state_is_stored_whole(model, provider, saver):
    provider.window, model.profile = 3000, {"max_input_tokens": 3000}
    agent, chat = start(model, saver)
    talk(agent, 1)
    for number in range(22):
        chat.remember(f"Note {number}.", "note")
    talk(agent, 10, 1)
    chat = start(model, saver)[1]
    assert len(chat.compactions()) > 1 and "Note 21." in chat.digest()
