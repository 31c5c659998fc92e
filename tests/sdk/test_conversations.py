"""Which calls make a conversation, where its state is, and its tools."""

import asyncio
import json
from contextlib import nullcontext

import httpx2
import pytest
from openai.types.responses import ResponseFunctionToolCall

from elbowroom import ElbowroomError, ThresholdCrossed
from elbowroom_sdk import Elbowroom
from tests.support.agents import SUMMARY, agent_calls, asks_for_summary, prose, summary_calls
from tests.support.provider import Reply
from tests.support.sdks import new_client


def test_with_a_store_any_worker_takes_the_next_turn(loop_on, dialect, provider, caplog):
    store, history = {}, []
    for turn in range(12):
        worker = loop_on(dialect, context_window=8000, store=store)
        worker.history[:] = history or worker.history
        with worker.chat:
            worker.take(worker.api().create(**worker.asking(prose(800, turn))))
        history = worker.history
    assert len(summary_calls(provider)) == len(worker.chat.compactions()) >= 2
    assert sorted(store) == ["elbowroom/talk/gauge.json", "elbowroom/talk/memory.json"] and "alone" not in caplog.text


def test_without_a_store_it_says_once_what_would_be_lost(loop_on, caplog):
    loop_on("openai", context_window=8000, store=None).talk(14)
    assert caplog.text.count("kept in this process alone") == 1


def test_users_with_no_id_who_open_alike_share_nothing(loop_on, provider):
    provider.script = lambda request: Reply(
        f"Summary: about {'Ann' if 'Ann' in request.text else 'Bob'}." if asks_for_summary(request) else "Done."
    )
    store = {}
    api = loop_on("openai", context_window=8000, store=store).api()
    histories = {"Ann": [], "Bob": []}
    for turn in range(12):
        for name, history in histories.items():
            text = "Hello" if not turn else f"I am {name}." if turn == 1 else prose(800, turn)
            history.append({"role": "user", "content": text})
            history.append(api.create(model="gpt-4o", messages=history).choices[0].message)
            assert {"Ann": "Bob", "Bob": "Ann"}[name] not in provider.requests[-1].text
    assert "about Bob" in provider.requests[-1].text and len(summary_calls(provider)) <= 4 and store == {}


async def test_conversations_at_once_keep_apart(loop_on, provider):
    loop = loop_on("openai")
    api = loop.api(is_async=True)

    async def talk(id):
        with loop.room.conversation(id):
            for _ in range(2):
                await api.create(model=id, messages=[{"role": "user", "content": "Hello"}])

    await asyncio.gather(*map(talk, "abc"))
    assert {(event.conversation_id, event.model) for event in loop.events} == {(id, id) for id in "abc"}


def test_a_side_call_costs_no_summary_and_does_not_become_the_conversation(loop_on, provider):
    loop = loop_on("openai", context_window=8000)
    api = loop.api()
    with loop.room.conversation("talk") as chat:
        for turn in range(12):
            loop.take(api.create(**loop.asking(f"Parcel P{turn}X. {prose(800, turn)}")))
            api.create(model="gpt-4o-mini", messages=[{"role": "user", "content": "Give this chat a title."}])
    assert len(summary_calls(provider)) == len(chat.compactions()) >= 2
    assert chat.status().model == "gpt-4o" and "P1X" in chat.recall("P1X")[0].text


def test_a_handle_with_no_messages_and_no_call_says_what_it_lacks():
    with pytest.raises(ElbowroomError, match=r"room\.conversation\(id, messages\)"):
        Elbowroom().conversation("talk").remember("A note.")


@pytest.mark.parametrize("arguments", [([],), ("",), (7,), ("talk", "Hello"), ("talk", iter([]))])
def test_wrong_arguments_are_refused(arguments):
    with pytest.raises(TypeError, match=r"id is a string|messages is the list"):
        Elbowroom().conversation(*arguments)


def test_without_the_recall_tool_nothing_points_to_it(loop_on, dialect, provider):
    loop = loop_on(dialect, context_window=8000)
    loop.talk(8)
    with loop.chat:
        loop.api().create(**loop.asking(prose(9000)))
    assert "elbowroom-cut" in provider.requests[-1].text
    assert not any("elbowroom_recall" in json.dumps(request.body) for request in provider.requests)


def test_recall_does_not_give_the_model_what_the_caller_kept_from_it(loop_on, provider):
    loop = loop_on("openai", context_window=8000)
    api, call = loop.api(), {"function": {"name": "elbowroom_recall", "arguments": '{"query": "parcel P1X"}'}}
    with loop.chat:
        for turn in range(12):
            keywords = loop.asking(f"Parcel P{turn}X has the code hunter2. {prose(800, turn)}")
            masked = json.loads(json.dumps(loop.history).replace("hunter2", "(hidden)"))
            api.create(**keywords | {"messages": masked})
            loop.history.append({"role": "assistant", "content": "Done."})
    assert "P1X has the code (hidden)" in loop.chat.answer(call)
    loop.chat.compact(keep=2)
    assert "hunter2" not in loop.chat.digest() and not any("hunter2" in each.text for each in provider.requests)


def test_a_blocking_handle_does_not_use_an_async_client(loop_on, provider):
    loop = loop_on("openai")

    async def talk():
        with loop.chat:
            for turn in range(4):
                loop.take(await loop.api(is_async=True).create(**loop.asking(prose(800, turn))))
        return await loop.chat.acompact(keep=4), loop.chat.compact(keep=2)

    assert [report.summary_failure for report in asyncio.run(talk())] == [None, "no_model"]
    assert SUMMARY in loop.chat.digest()


@pytest.mark.parametrize(
    ("dialect", "option", "value"),
    [
        ("responses", "previous_response_id", "resp_1"),
        ("responses", "conversation", "conv_1"),
        ("anthropic", "thread", {"type": "continue", "previous_message_id": "msg_1"}),
    ],
)
def test_where_the_server_holds_the_history_it_only_watches(loop_on, provider, caplog, dialect, option, value):
    """The server here has the calls that these results answer, which the strict provider could not know."""
    sent, loop = [], loop_on(dialect, context_window=8000, warning_thresholds=[0.5])

    def respond(request):
        sent.append(json.loads(request.content))
        return httpx2.Response(200, json={"usage": {"input_tokens": 1500 * len(sent), "output_tokens": 1}})

    api = loop.api(http_client=httpx2.Client(transport=httpx2.MockTransport(respond)))
    with loop.room.conversation("talk"):
        for turn in range(5):
            call = type("Call", (), {"id": f"call_{turn}", "call_id": f"call_{turn}"})
            keywords = loop.calls.keywords(loop.calls.results([(call, f"Result {turn}")]))
            api.create(**keywords, extra_body={option: value})
            assert sent[-1] == keywords | {option: value}
    assert caplog.text.count(f"turn off {option}") == 1
    assert len([event for event in loop.events if isinstance(event, ThresholdCrossed)]) == 1


def test_anthropics_tool_runner_without_its_thread(loop_on, provider):
    from anthropic import beta_tool

    from tests.support.agents import document, worker

    @beta_tool
    def fetch(name: str, size: int) -> str:
        """Fetch a document."""
        return document(name, size)

    provider.script, loop = worker(steps=12, size=800), loop_on("anthropic", context_window=8000)
    client, messages = loop.room.wrap(new_client("anthropic", provider)), [{"role": "user", "content": "Read them."}]
    with loop.room.conversation("talk") as chat:
        tools = [fetch, *map(beta_tool, chat.functions)]
        runner = client.beta.messages.tool_runner(
            model="claude-sonnet-4-5", max_tokens=256, messages=messages, tools=tools, thread=False
        )
        assert runner.until_done().content[0].text == "Done."
    assert "elbowroom_recall" in agent_calls(provider)[-1].text and provider.refusals == []


@pytest.mark.parametrize("is_bound", [False, True])
def test_generators_that_take_turns_keep_apart(loop_on, provider, is_bound):
    loop = loop_on("openai", context_window=8000)

    def talk(name):
        history = []
        chat = loop.room.conversation(name, None if is_bound else history)
        client = loop.room.wrap(new_client("openai", provider), chat if is_bound else None)
        with nullcontext() if is_bound else chat:
            for turn in range(10):
                history.append({"role": "user", "content": prose(800, turn) if turn else f"I am {name}."})
                history.append(client.chat.completions.create(model=name, messages=history).choices[0].message)
                yield

    list(zip(talk("ann"), talk("bob"), strict=True))
    assert {(event.conversation_id, event.model) for event in loop.events} == {("ann", "ann"), ("bob", "bob")}


def test_with_no_id_another_system_prompt_is_another_conversation(loop_on, provider):
    provider.script = lambda request: Reply(f"Summary: for {request.system}" if asks_for_summary(request) else "Done.")
    api, history = loop_on("anthropic", context_window=8000).api(), []
    for turn in range(8):
        history.append({"role": "user", "content": prose(800, turn)})
        api.create(model="claude", max_tokens=256, system="Ann", messages=history)
        history.append({"role": "assistant", "content": "Done."})
    assert "for Ann" in provider.requests[-1].text
    api.create(model="claude", max_tokens=256, system="Bob", messages=[*history, {"role": "user", "content": "Hi"}])
    assert "Ann" not in provider.requests[-1].text


def test_a_title_and_a_subagent_within_the_block_leave_its_state_alone(loop_on):
    loop = loop_on("openai", context_window=8000)
    loop.talk(10)
    loop.chat.remember("Walrus")
    before, api, other = loop.chat.compactions(), loop.api(), []
    with loop.chat:
        with loop.chat:
            api.create(model="small", messages=[*loop.history[:3], {"role": "user", "content": "Give it a title."}])
        for turn in range(14):
            other.append({"role": "user", "content": prose(800, 100 + turn)})
            other.append(api.create(model="small", messages=other).choices[0].message)
        loop.take(api.create(**loop.asking("Hello")))
    assert loop.chat.compactions() == before and list(loop.chat.status().notes.values()) == ["Walrus"]
    assert loop.events[-1].conversation_id == "talk"


def test_a_redaction_keeps_the_client_and_the_names_of_fields(loop_on):
    loop = loop_on("responses")
    loop.talk(4)
    fields = {
        "type": "function_call",
        "call_id": "1",
        "name": "fetch",
        "arguments": '{"name": "hunter2"}',
        "async": False,
    }
    loop.history.append(ResponseFunctionToolCall.model_validate(fields))
    loop.history += loop.calls.results([(loop.history[-1], "Found.")])
    assert loop.chat.redact("hunter2") and loop.history[-2] == fields | {"arguments": '{"name": "[redacted]"}'}
    assert loop.chat.compact(keep=2).fallback is None


@pytest.mark.parametrize(
    ("dialect", "messages"),
    [
        (
            "responses",
            [
                {"type": "item_reference", "id": "fc_1"},
                {"type": "function_call_output", "call_id": "1", "output": "42"},
            ],
        ),
        ("responses", [{"id": "fc_1"}, {"type": "function_call_output", "call_id": "1", "output": "42"}]),
        ("openai", [{"role": "assistant", "content": "<tool_call>f</tool_call>"}, {"role": "tool", "content": "42"}]),
        (
            "openai",
            [
                {
                    "role": "assistant",
                    "tool_calls": [{"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
                },
                {"role": "tool", "name": "f", "content": "42"},
            ],
        ),
    ],
)
def test_a_result_whose_call_cannot_be_told_is_still_sent(loop_on, dialect, messages):
    sent, loop = [], loop_on(dialect)
    transport = httpx2.MockTransport(lambda request: sent.append(request) or httpx2.Response(200, json={}))
    keywords = loop.calls.keywords([loop.calls.user("Hello"), *messages])
    loop.api(http_client=httpx2.Client(transport=transport)).create(**keywords)
    assert json.loads(sent[0].content) == keywords


def test_an_overflow_that_is_only_an_event_is_learnt_from(loop_on):
    sizes, loop = [], loop_on("responses", compaction_method="rolling")
    error = {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}

    def respond(request):
        sizes.append(len(request.content))
        event = json.dumps({"type": "response.failed", "response": {"error": error}})
        return httpx2.Response(200, text=f"data: {event}\n\n", headers={"content-type": "text/event-stream"})

    loop.talk(6)
    api = loop.api(http_client=httpx2.Client(transport=httpx2.MockTransport(respond)))
    keywords = loop.asking("Hello", stream=True)
    with loop.chat:
        assert [event.type for _ in range(2) for event in api.create(**keywords)] == ["response.failed"] * 2
    assert sizes[1] < 0.8 * sizes[0]
