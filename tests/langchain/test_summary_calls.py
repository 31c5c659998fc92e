"""A summary call reads the agent's cache, is on the bill, and is in no stream."""

import sys
import time
from contextvars import ContextVar

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import LLMToolSelectorMiddleware, wrap_model_call
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_aws.middleware import BedrockPromptCachingMiddleware
from langchain_core.callbacks import BaseCallbackHandler, UsageMetadataCallbackHandler, get_usage_metadata_callback
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from elbowroom_langchain import ElbowroomMiddleware
from tests.langchain.talking import THREAD, fetch, talk, turn
from tests.support.agents import SUMMARY, SYSTEM, agent_calls, asks_for_summary, start, summary_calls
from tests.support.models import langchain_model
from tests.support.provider import Reply

either_order = pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])


class Answer(BaseModel):
    text: str


@wrap_model_call
def keyed(request, handler):
    return handler(request.override(model_settings={"prompt_cache_key": "thread-one"}))


@wrap_model_call
def newest_marked(request, handler):
    *older, newest = request.messages
    content = [{"type": "text", "text": newest.text, "cache_control": {"type": "ephemeral"}}]
    return handler(request.override(messages=[*older, newest.model_copy(update={"content": content})]))


def build(provider, dialect, others=(), order=1, tools=(fetch,), settings=None, **options):
    model = langchain_model(dialect, provider, profile={"max_input_tokens": provider.window})
    room = ElbowroomMiddleware(**{"auto_compact": True} | (settings or {}))
    middleware = [*others, room][::order]
    agent = create_agent(
        model, tools, system_prompt=SYSTEM, middleware=middleware, checkpointer=InMemorySaver(), **options
    )
    return agent, room.conversation(agent, THREAD)


@either_order
@pytest.mark.parametrize(
    ("dialect", "caching", "mark"),
    [
        ("anthropic", AnthropicPromptCachingMiddleware(), "cache_control"),
        ("anthropic", newest_marked, "cache_control"),
        ("bedrock", BedrockPromptCachingMiddleware(), "cachePoint"),
        ("openai", keyed, "thread-one"),
    ],
    ids=["anthropic", "by hand", "bedrock", "openai"],
)
def test_automatic_and_manual_ones_have_the_agents_markers_and_key(provider, dialect, caching, mark, order):
    agent, chat = build(provider, dialect, [caching], order, tools=())
    talk(agent, 15)
    chat.compact(keep=2)
    assert [(report.trigger, report.summarizer_calls) for report in chat.compactions()] == [
        ("threshold", 1),
        ("manual", 1),
    ]
    for summary in summary_calls(provider):
        assert mark in str(summary.body) and summary.schemas == provider.requests[0].schemas
        assert summary.cached > 0.7 * summary.tokens


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_it_has_the_tools_of_a_response_format_and_is_not_forced_into_that(provider, strategy):
    """This fails when `private.binder` no longer finds how `create_agent` binds a model."""
    answer = Reply(calls=[("Answer", {"text": "Yes."})]) if strategy is ToolStrategy else Reply('{"text": "Yes."}')
    provider.script = lambda request: Reply(SUMMARY) if asks_for_summary(request) else answer
    talk(build(provider, "openai", response_format=strategy(Answer))[0], 13)
    (summary,) = summary_calls(provider)
    assert summary.body["tools"] == provider.requests[0].body["tools"]
    assert not {"tool_choice", "response_format"} & summary.body.keys()


@wrap_model_call
def forced(request, handler):
    return handler(request.override(tool_choice="any"))


@pytest.mark.parametrize(
    ("dialect", "caching", "mark"),
    [
        ("anthropic", AnthropicPromptCachingMiddleware(), "cache_control"),
        ("anthropic", newest_marked, "cache_control"),
        ("bedrock", BedrockPromptCachingMiddleware(), "cachePoint"),
    ],
    ids=["anthropic", "by hand", "bedrock"],
)
@pytest.mark.parametrize("shape", ["tool", "provider", "middleware"])
def test_one_that_would_miss_a_structured_agents_cache_writes_none(provider, dialect, caching, mark, shape):
    answer = Reply(calls=[("Answer", {"text": "Yes."})]) if shape == "tool" else Reply('{"text": "Yes."}')
    provider.script = lambda request: Reply(SUMMARY) if asks_for_summary(request) else answer
    response_format = {"tool": ToolStrategy(Answer), "provider": ProviderStrategy(Answer)}.get(shape)
    others = [caching, forced] if shape == "middleware" else [caching]
    talk(build(provider, dialect, others, response_format=response_format)[0], 14)
    assert mark in str(provider.requests[0].body) and summary_calls(provider)
    assert not any(mark in str(summary.body) for summary in summary_calls(provider))


@pytest.mark.parametrize(
    ("dialect", "tool"),
    [
        ("anthropic", {"type": "web_search_20250305", "name": "web_search"}),
        ("responses", {"type": "web_search"}),
        ("gemini", {"google_search": {}}),
    ],
)
def test_it_is_offered_none_of_the_agents_server_tools_and_keeps_the_calls_other_settings(provider, dialect, tool):
    @wrap_model_call
    def sampled(request, handler):
        return handler(request.override(model_settings={"top_p": 0.125}))

    agent, chat = build(provider, dialect, [sampled], tools=[fetch, tool])
    talk(agent, 5)
    assert not chat.compact(keep=2).summary_failure
    (summary,) = summary_calls(provider)
    assert provider.requests[0].body["tools"] and not summary.body.get("tools")
    assert "0.125" in str(summary.body)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model.bind_tools([fetch], tool_choice="any", parallel_tool_calls=False).with_retry(),
        lambda model: model.with_structured_output(Answer),
        lambda model: model.bind(stop=["END"]).with_fallbacks([model]) | StrOutputParser(),
    ],
    ids=["tools", "structured", "chain"],
)
def test_what_is_bound_to_the_users_summarizer_is_left_out(provider, wrap):
    agent, chat = build(provider, "anthropic", settings={"summarizer": wrap(langchain_model("openai", provider))})
    talk(agent, 5)
    assert not chat.compact(keep=2).summary_failure
    (summary,) = summary_calls(provider)
    assert not {"tools", "tool_choice", "parallel_tool_calls", "response_format", "stop"} & summary.body.keys()


def test_leaving_out_truncation_does_not_change_which_of_openais_apis_is_used(provider):
    agent = start("middleware", provider, "responses", model={"use_responses_api": None, "truncation": "auto"})
    talk(agent.agent, 5, config=agent.config)
    assert not agent.chat.compact(keep=2).summary_failure
    (summary,) = summary_calls(provider)
    assert "input" in summary.body and "truncation" not in summary.body and summary.cached


@either_order
def test_the_recall_tool_survives_a_tool_selector(provider, order):
    chooser = langchain_model("anthropic", provider)
    object.__setattr__(chooser, "with_structured_output", lambda _: RunnableLambda(lambda _: {"tools": ["fetch"]}))
    talk(build(provider, "anthropic", [LLMToolSelectorMiddleware(model=chooser, max_tools=1)], order)[0], 14)
    assert summary_calls(provider)
    assert {tuple(request.tools) for request in provider.requests} == {("fetch", "elbowroom_recall")}


def input_tokens(handler):
    return sum(usage["input_tokens"] for usage in handler.usage_metadata.values())


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("entry_point", ["middleware", "trimmer"])
async def test_its_tokens_are_counted_once_by_each_kind_of_usage_callback(provider, entry_point, is_async):
    agent, handler = start(entry_point, provider, auto_compact=True), UsageMetadataCallbackHandler()
    config, history = {**THREAD, "callbacks": [handler]}, []
    with get_usage_metadata_callback() as counted:
        for number in range(14):
            history += turn(number)["messages"]
            runnable, input = (agent.agent, turn(number)) if entry_point == "middleware" else (agent.trimmer, history)
            reply = await runnable.ainvoke(input, config) if is_async else runnable.invoke(input, config)
            history += [reply] * (entry_point == "trimmer")
    assert summary_calls(provider)
    assert input_tokens(counted) == sum(request.tokens for request in provider.requests)
    if not (is_async and entry_point == "middleware" and sys.version_info < (3, 11)):  # No callbacks reach the model.
        assert input_tokens(handler) == input_tokens(counted)


def test_one_that_is_written_ahead_is_counted_by_the_turn_that_finds_it(provider):
    def slow(request):
        time.sleep(0.2 * asks_for_summary(request))
        return Reply(SUMMARY if asks_for_summary(request) else "Done.")

    provider.script, total = slow, 0
    agent, chat = build(provider, "anthropic", settings={"summarize_ahead": True})
    for number in range(12):
        with get_usage_metadata_callback() as counted:
            talk(agent, 1, number)
        total += input_tokens(counted)
    assert chat.compactions()[0].summarized_ahead
    assert total == sum(request.tokens for request in provider.requests)


def test_a_model_that_a_summarizer_function_calls_is_counted_and_not_heard(model, provider):
    class Listener(BaseCallbackHandler):
        def on_llm_end(self, response, **kwargs):
            heard.append(response.generations[0][0].text)

    heard, handler = [], UsageMetadataCallbackHandler()
    agent, _ = build(provider, "anthropic", settings={"summarizer": lambda request: model.invoke(request.text).text})
    talk(agent, 13, config={**THREAD, "callbacks": [Listener(), handler]})
    assert summary_calls(provider) and heard == ["Done."] * len(agent_calls(provider))
    assert input_tokens(handler) == sum(request.tokens for request in provider.requests)


@pytest.mark.parametrize("entry_point", ["middleware", "trimmer"])
def test_a_tracers_span_says_that_the_conversation_was_compacted(provider, entry_point):
    from opentelemetry import context, trace
    from opentelemetry.sdk.trace import TracerProvider

    class Tracer(BaseCallbackHandler):
        def on_chat_model_start(self, *args, **kwargs):
            spans.append(tracer.start_span("chat", attributes={"gen_ai.operation.name": "chat"}))
            self.token = context.attach(trace.set_span_in_context(spans[-1]))

        def on_llm_end(self, *args, **kwargs):
            spans[-1].end()
            context.detach(self.token)

    spans, tracer, agent = [], TracerProvider().get_tracer("test"), start(entry_point, provider)
    for number in range(6):
        if number == 5:
            agent.chat.compact(keep=2)
        RunnableLambda(agent.say).invoke(turn(number)["messages"][0].text, {"callbacks": [Tracer()]})
    assert [span.attributes.get("gen_ai.conversation.compacted") for span in spans] == [None] * 5 + [True]


def test_it_is_outside_what_later_middleware_sets_for_the_agents_call(provider):
    where, seen = ContextVar("where", default="nowhere"), []

    @wrap_model_call
    def inside(request, handler):
        token = where.set("in the agent's call")
        try:
            return handler(request)
        finally:
            where.reset(token)

    settings = {"summarizer": lambda request: seen.append(where.get()) or SUMMARY}
    agent, _ = build(provider, "anthropic", [inside], order=-1, settings=settings)
    where.set("in the request")
    talk(agent, 15)
    assert set(seen) == {"in the request"}
