"""A call on a long thread skips the old messages, but not those that its request draws on."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableLambda

from elbowroom_langchain import ElbowroomCallbackHandler

CONFIG = {"configurable": {"thread_id": "1"}}
TURNS = 600
EDITED = TURNS - 3


def turn(number, rule="", path="src/app.py", reply=""):
    call = {"id": f"call_{number}", "name": "edit_file", "args": {"path": path}}
    return [
        HumanMessage(rule or f"Carry on with part {number}."),
        AIMessage("", tool_calls=[call]),
        ToolMessage("Edited.", tool_call_id=call["id"]),
        AIMessage(reply or f"Part {number} is done."),
    ]


@pytest.fixture
def thread():
    sent = []
    model = RunnableLambda(lambda messages: sent.append(str(messages)) or AIMessage("ok"))
    trimmer = ElbowroomCallbackHandler(context_window=100_000).trimmer(model)

    def start(number, **fields):
        history = [message for each in range(TURNS) for message in turn(each, **fields if each == number else {})]
        assert not trimmer.conversation(history, CONFIG).compact("rolling", keep=2).skipped
        return history

    def ask(history):
        history.append(HumanMessage("Next."))
        history.append(trimmer.invoke(history, CONFIG))
        return sent[-1]

    return start, ask, lambda history: trimmer.conversation(history, CONFIG)


@pytest.mark.parametrize(
    ("number", "fields"),
    [
        (300, {"rule": "Never deploy to walrus_eu on a Friday."}),
        (300, {"path": "deploy/walrus_eu.yaml"}),
        (EDITED, {"reply": "The password is in walrus_eu."}),
    ],
    ids=["the user's words", "a changed file", "a reply"],
)
def test_an_edit_to_what_the_digest_draws_on_shows_in_the_very_next_request(thread, number, fields):
    start, ask, _ = thread
    history = start(number, **fields)
    assert all("walrus_eu" in ask(history) for _ in range(2))
    history[4 * number : 4 * number + 4] = turn(number)
    assert "walrus_eu" not in ask(history)


def test_recall_sees_any_edit(thread):
    start, ask, chat = thread
    history = start(0)
    ask(history)
    history[1202] = ToolMessage("A walrus.", tool_call_id="call_300")
    ask(history)
    assert [hit.text.partition("[result] ")[2] for hit in chat(history).recall("walrus")] == ["A walrus."]
