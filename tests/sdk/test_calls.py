"""Every way in which an SDK calls a model is managed, and gives the caller what it would have given."""

import json
from copy import deepcopy

import anthropic
import openai
import pydantic
import pytest

from elbowroom import UsageUpdated
from tests.support.agents import SUMMARY, agent_calls, asks_for_summary, prose, summary_calls, worker
from tests.support.provider import Refusal, Reply, in_order
from tests.support.sdks import new_client

FORMAT = {"anthropic": "output_format", "openai": "response_format", "responses": "text_format"}
FINAL = {"anthropic": "get_final_message", "openai": "get_final_completion", "responses": "get_final_response"}


class Verdict(pydantic.BaseModel):
    is_late: bool


def with_usage(dialect):
    return {"stream_options": {"include_usage": True}} if dialect == "openai" else {}


def assert_outlived_window(loop, refusals=1):
    """The window was not stated, so it is learnt from a refusal."""
    assert [each.kind for each in loop.provider.refusals] in (["overflow"] * refusals, ["no_room_for_reply"] * refusals)
    assert SUMMARY in agent_calls(loop.provider)[-1].text
    status, last = loop.chat.status(), [each for each in loop.events if isinstance(each, UsageUpdated)][-1]
    assert status.used == last.used == pytest.approx(agent_calls(loop.provider)[-1].tokens, abs=60)
    assert all(report.summarizer_input_tokens for report in loop.chat.compactions())


def test_stream(loop_on, dialect, provider):
    provider.thinking = True
    loop = loop_on(dialect)
    api = loop.api()
    with loop.chat:
        for turn in range(12):
            with api.stream(**loop.asking(prose(800, turn), **with_usage(dialect))) as stream:
                assert loop.take(getattr(stream, FINAL[dialect])()) == "Done."
    assert_outlived_window(loop)


async def test_async_stream(loop_on, dialect):
    loop = loop_on(dialect)
    api = loop.api(is_async=True)
    with loop.chat:
        for turn in range(12):
            async with api.stream(**loop.asking(prose(800, turn), **with_usage(dialect))) as stream:
                assert loop.take(await getattr(stream, FINAL[dialect])()) == "Done."
    assert_outlived_window(loop)


def test_a_stream_has_the_same_type_and_events_and_its_calls_are_counted(loop_on, dialect, provider):
    provider.new_id = lambda: "0" * 24
    provider.script = lambda request: Reply("Look.", calls=[("fetch", {"name": prose(300), "size": 1})])
    loop = loop_on(dialect)
    keywords = loop.asking("Hello", stream=True, **with_usage(dialect))
    loop.calls.resource(new_client(dialect, provider)).create(**keywords).close()  # It fills the cache.
    plain, wrapped = (
        loop.calls.resource(new_client(dialect, provider)).create(**keywords),
        loop.api().create(**keywords),
    )
    assert type(wrapped) is type(plain) and list(wrapped) == list(plain)
    loop.api().create(**keywords | {"stream": False})
    _, streamed, _, whole = loop.events
    assert streamed.used == whole.used > provider.requests[-1].tokens + 250


@pytest.mark.parametrize(("dialect", "last"), [("anthropic", "message_stop"), ("responses", "response.completed")])
def test_a_caller_may_stop_reading_at_the_last_event(loop_on, dialect, last):
    loop = loop_on(dialect)
    next(event for event in loop.api().create(**loop.asking("Hello", stream=True)) if event.type == last)
    assert len(loop.events) == 2


def test_a_stream_that_is_dropped_leaves_the_conversation_free(loop_on, dialect):
    loop = loop_on(dialect)
    loop.talk(3)
    with loop.chat, loop.api().create(**loop.asking("Hello", stream=True)) as stream:
        next(stream)
    assert loop.chat.compact(keep=1).skipped is None


def test_parse(loop_on, dialect, provider):
    provider.script = lambda request: Reply(SUMMARY if asks_for_summary(request) else '{"is_late": true}')
    loop = loop_on(dialect)
    api = loop.api()
    with loop.chat:
        for turn in range(12):
            keywords = loop.asking(f"Parcel P{turn}X. {prose(800, turn)}", **{FORMAT[dialect]: Verdict})
            del keywords["tools"]
            loop.take(reply := api.parse(**keywords))
    parsed = reply.choices[0].message.parsed if dialect == "openai" else None
    assert (parsed or getattr(reply, "parsed_output", None) or reply.output_parsed) == Verdict(is_late=True)
    assert SUMMARY in agent_calls(provider)[-1].text
    assert not any("is_late" in json.dumps(each.body | {"messages": 0, "input": 0}) for each in summary_calls(provider))
    assert loop.chat.redact("true", "false") and "parsed_output" not in str(loop.history[-1])


def test_a_reply_that_does_not_parse_is_no_refusal(loop_on, dialect, provider):
    provider.script = lambda request: Reply("Invalid request: prompt is too long, could not process image")
    loop = loop_on(dialect)
    loop.history.append(loop.calls.user(prose(3000)))
    keywords = loop.asking("Is it late?", **{FORMAT[dialect]: Verdict})
    del keywords["tools"]
    with pytest.raises(pydantic.ValidationError):
        loop.api().parse(**keywords)
    assert len(provider.requests) == 1


@pytest.mark.parametrize("form", ["with_raw_response", "with_streaming_response"])
async def test_raw_responses(loop_on, dialect, form):
    loop = loop_on(dialect)
    api, async_api = getattr(loop.api(), form), getattr(loop.api(is_async=True), form)
    with loop.chat:
        for turn in range(12):
            keywords = loop.asking(prose(800, turn))
            if form == "with_raw_response":
                loop.take(api.create(**keywords).parse())
            else:
                async with async_api.create(**keywords) as raw:
                    loop.take(await raw.parse())
    assert_outlived_window(loop)


def test_the_bytes_of_a_raw_stream_are_left_for_the_caller(loop_on, dialect):
    loop = loop_on(dialect)
    with loop.api().with_streaming_response.create(**loop.asking("Hello", stream=True)) as raw:
        assert next(raw.iter_lines()).startswith(("event: message_start", "event: response.created", "data: {"))


def test_a_refusal_within_a_raw_stream_is_learnt_from(loop_on, provider):
    loop = loop_on("responses")
    loop.talk(6)
    keywords, api = loop.asking(prose(2000), stream=True), loop.api().with_streaming_response
    with loop.chat:
        with pytest.raises(openai.APIError, match="context window"), api.create(**keywords) as raw:
            list(raw.parse())
        with api.create(**keywords) as raw:
            assert list(raw.parse())[-1].type == "response.completed"
    assert sum(not asks_for_summary(each.request) for each in provider.refusals) == 1


def test_errors_keep_their_type_and_the_sdk_still_retries(loop_on, dialect, provider, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    loop, sdk = loop_on(dialect, context_window=8000), anthropic if dialect == "anthropic" else openai
    provider.script = in_order(Refusal(401, "Invalid key"))
    with pytest.raises(sdk.AuthenticationError):
        loop.api().create(**loop.asking("Hello"))
    work, attempts = worker(), []

    def flaky(request):
        attempts.append(request)
        if len(attempts) % 2:
            raise Refusal(529, "Overloaded")
        return work(request)

    provider.script = flaky
    loop.history.pop()
    loop.talk(8, loop.api(max_retries=1))
    reports = loop.chat.compactions()
    assert [report.fallback for report in reports] == [None] * len(summary_calls(provider)) != []


def test_the_callers_list_is_not_changed(loop_on, dialect):
    loop = loop_on(dialect, context_window=8000, reminders=True)
    loop.talk(8)
    before = deepcopy(keywords := loop.asking(prose(9000)))
    with loop.chat:
        loop.api().create(**keywords)
    assert keywords == before and "P0X" in str(loop.history[:2]) and len(loop.chat.compactions()) > 1


def test_iterators_and_extra_body_are_read_once_and_sent(loop_on, provider):
    loop = loop_on("anthropic", context_window=8000)
    loop.talk(8)
    keywords = loop.asking("Hello", extra_body={"top_k": 3}, extra_headers={"Idempotency-Key": "1"})
    loop.history[-1]["content"] = iter([{"type": "text", "text": "Walrus"}])
    with loop.chat:
        loop.api().create(**keywords | {"messages": iter(loop.history), "tools": iter(keywords["tools"])})
    sent = provider.requests[-1]
    assert (sent.blocks[-1].text, sent.tools, sent.body["top_k"]) == ("Walrus", ["fetch"], 3) and SUMMARY in sent.text


def test_a_responses_input_may_be_text(loop_on, provider):
    loop = loop_on("responses")
    assert loop.api().create(model="gpt-5", input="Hello").output_text == "Done."
    assert provider.requests[0].body["input"] == "Hello" and loop.events


def test_a_summarizer_may_be_another_model_of_the_same_client(loop_on, dialect, provider):
    loop = loop_on(dialect, context_window=8000, summarizer="small")
    loop.talk(8, temperature=0.5) if dialect != "anthropic" else loop.talk(8, stop_sequences=["END"])
    [summary, *_] = summary_calls(provider)
    assert (summary.model, summary.tools, summary.system) == ("small", [], "")
    assert not {"temperature", "stop_sequences"} & set(summary.body)
    assert loop.chat.compactions()[0].summarizer_model == "small"


def test_a_summary_is_marked_for_the_cache_where_the_caller_marks_the_newest_message(loop_on, provider):
    loop = loop_on("anthropic", context_window=8000)
    api = loop.api()
    with loop.chat:
        for turn in range(8):
            keywords = loop.asking(text := prose(800, turn))
            marked = {"role": "user", "content": [loop.calls.text(text) | {"cache_control": {"type": "ephemeral"}}]}
            loop.take(api.create(**keywords | {"messages": [*loop.history[:-1], marked]}))
    [summary, *_] = summary_calls(provider)
    assert summary.cache_points == (len(summary.blocks),)


def test_a_server_tool_passes_through_and_is_kept_out_of_summaries(loop_on, provider):
    loop, search = loop_on("anthropic", context_window=8000), {"type": "web_search_20250305", "name": "web_search"}
    loop.talk(8, tools=[search])
    assert all(each.body["tools"] == [search] for each in agent_calls(provider))
    assert {tuple(each.tools) for each in summary_calls(provider)} == {()}
