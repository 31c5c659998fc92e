"""The strict provider, seen through the frameworks' real model classes."""

import base64
from contextlib import contextmanager

import anthropic
import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from strands import Agent, tool
from strands.types.exceptions import ContextWindowOverflowException, ModelThrottledException

from tests.support.models import MAX_TOKENS, langchain_model, strands_model
from tests.support.provider import (
    ALL_DIALECTS,
    DIALECTS,
    Refusal,
    Reply,
    StrictProvider,
    count_text,
    in_order,
)
from tests.support.provider.tokenizer import image_tokens

every_dialect = pytest.mark.parametrize("dialect", ALL_DIALECTS)
# Gemini and Responses have rules of their own, which test_sealing_dialects.py covers.
dialects_of_common_rules = pytest.mark.parametrize("dialect", DIALECTS)
claude_dialects = pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])

NOVA = "us.amazon.nova-pro-v1:0"
LOOK = Reply("Looking.", calls=[("look", {"path": "a.py"}), ("look", {"path": "文.py"})])
SCHEMA = {"name": "look", "description": "Reads a file.", "parameters": {"type": "object", "properties": {}}}
ASK = HumanMessage("Go on.")
CALL = AIMessage("", tool_calls=[{"id": "call_1", "name": "look", "args": {}}])
RESULT = ToolMessage("found", tool_call_id="call_1")
IMAGE = {"type": "image", "base64": base64.b64encode(bytes(100_000)).decode(), "mime_type": "image/png"}


@tool
def look(path: str) -> str:
    """Reads a file."""
    return f"contents of {path}"


@pytest.fixture
def provider():
    with StrictProvider() as provider:
        yield provider


def agent_on(dialect, provider, **config):
    model = strands_model(dialect, provider, **config)
    return Agent(model=model, tools=[look], system_prompt="Be brief.", callback_handler=None, retry_strategy=None)


def chat_on(dialect, provider, **config):
    return langchain_model(dialect, provider, **config).bind_tools([SCHEMA])


def streamed(model, messages):
    first, *rest = model.stream(messages)
    return first + rest


@contextmanager
def refused(provider, kind):
    with pytest.raises(Exception) as caught:
        yield
    assert [refusal.kind for refusal in provider.refusals] == [kind], caught.value
    assert provider.refusals[0].message in str(caught.value)


@every_dialect
def test_a_strands_tool_loop_reads_the_same_in_every_dialect(dialect, provider):
    provider.script = in_order(LOOK, Reply("Done."))
    assert str(agent_on(dialect, provider)("Read both.")) == "Done.\n"
    first, second = provider.requests
    assert (second.dialect, second.system, second.tools) == (dialect, "Be brief.", ["look"])
    assert [(block.role, block.kind, block.text) for block in second.blocks] == [
        ("user", "text", "Read both."),
        ("assistant", "text", "Looking."),
        ("assistant", "call", '{"path": "a.py"}'),
        ("assistant", "call", '{"path": "文.py"}'),
        ("user", "result", "contents of a.py"),
        ("user", "result", "contents of 文.py"),
    ]
    assert second.extends(first) and not first.extends(second)


@every_dialect
@pytest.mark.parametrize("stream", [False, True])
def test_langchain_gets_text_calls_and_usage_with_the_cache_counted_once(dialect, stream, provider):
    provider.script = in_order(Reply("ok"), LOOK)
    chat = chat_on(dialect, provider)
    history = [ASK, chat.invoke([ASK]), ASK]
    reply = streamed(chat, history) if stream else chat.invoke(history)
    request = provider.requests[-1]
    assert request.stream == stream
    assert (reply.text, [(call["name"], call["args"]) for call in reply.tool_calls]) == (LOOK.text, LOOK.calls)
    assert reply.usage_metadata["input_tokens"] == request.tokens
    assert 0 < reply.usage_metadata["input_token_details"]["cache_read"] == request.cached < request.tokens


@every_dialect
def test_strands_gets_usage_in_each_providers_own_way(dialect, provider):
    agent = agent_on(dialect, provider)
    agent("One.")
    usage = agent("Two.").message["metadata"]["usage"]
    request = provider.requests[-1]
    is_apart = dialect in ("anthropic", "bedrock")
    beside = usage["cacheReadInputTokens"] + usage["cacheWriteInputTokens"] if is_apart else 0
    assert usage["inputTokens"] + beside == request.tokens
    assert usage["cacheReadInputTokens"] == request.cached > 0


@every_dialect
def test_usage_can_be_withheld(dialect, provider):
    provider.report_usage = False
    assert not (chat_on(dialect, provider).invoke([ASK]).usage_metadata or {}).get("input_tokens")


@every_dialect
def test_a_changed_system_prompt_loses_the_cache(dialect, provider):
    for system in ("One.", "Two."):
        langchain_model(dialect, provider).invoke([SystemMessage(system), ASK])
    first, second = provider.requests
    assert second.cached == 0 and not second.extends(first)


@claude_dialects
def test_markers_limit_the_cache_and_are_no_part_of_the_prefix(dialect, provider):
    text = {"type": "text", "text": "One."}
    marked = {
        "anthropic": [text | {"cache_control": {"type": "ephemeral"}}],
        "bedrock": [text, {"cachePoint": {"type": "default"}}],
    }
    for opening in (marked[dialect], [text]):
        langchain_model(dialect, provider).invoke([HumanMessage(opening), AIMessage("ok"), ASK])
    first, second = provider.requests
    assert second.extends(first)
    assert second.cached == first.prefix_tokens[1]


@dialects_of_common_rules
def test_the_window_holds_the_input_and_the_reply_to_the_token(dialect, provider):
    chat = chat_on(dialect, provider)
    provider.window = chat.invoke([ASK]).usage_metadata["input_tokens"] + MAX_TOKENS
    chat.invoke([ASK])
    provider.window -= 1
    with refused(provider, "no_room_for_reply"):
        chat.invoke([ASK])


@pytest.mark.parametrize(("dialect", "model_id"), [*((dialect, None) for dialect in ALL_DIALECTS), ("bedrock", NOVA)])
def test_strands_recognises_the_overflow(dialect, model_id, provider):
    with pytest.raises(ContextWindowOverflowException):
        agent_on(dialect, provider, model_id=model_id)("word " * 9000)
    assert {refusal.kind for refusal in provider.refusals} == {"overflow"}


@dialects_of_common_rules
@pytest.mark.parametrize(
    ("kind", "messages"),
    [
        ("opens_with_assistant", [AIMessage("Hello."), ASK]),
        ("ends_with_assistant", [ASK, AIMessage("Hello.")]),
        ("orphan_result", [ASK, AIMessage("Hello."), RESULT]),
        ("orphan_result", [RESULT]),
        ("orphan_result", [ASK, CALL, RESULT, RESULT]),
        ("missing_result", [ASK, CALL, ASK]),
        ("result_not_first", [ASK, CALL, ASK, RESULT]),
        ("duplicate_call", [ASK, CALL, RESULT, CALL, RESULT]),
    ],
)
def test_a_broken_history_is_refused(dialect, kind, messages, provider):
    with refused(provider, kind):
        chat_on(dialect, provider).invoke(messages)


@dialects_of_common_rules
@pytest.mark.parametrize(("kind", "text"), [("empty_text", ""), ("blank_text", " \n")])
async def test_empty_text_is_refused(dialect, kind, text, provider):
    messages = [{"role": "user", "content": [{"text": "Hello."}, {"text": text}]}]
    with refused(provider, kind):
        await anext(strands_model(dialect, provider).stream(messages))


def test_an_empty_message_is_refused(provider):
    with refused(provider, "empty_message"):
        chat_on("openai", provider).invoke([ASK, AIMessage(""), ASK])


def test_converse_needs_tools_for_tool_blocks(provider):
    # Both frameworks work around this rule, so only the SDK can break it.
    call = {"toolUse": {"toolUseId": "1", "name": "look", "input": {}}}
    result = {"toolResult": {"toolUseId": "1", "content": []}}
    turns = [("user", {"text": "Hello."}), ("assistant", call), ("user", result)]
    messages = [{"role": role, "content": [part]} for role, part in turns]
    with refused(provider, "tools_missing"):
        strands_model("bedrock", provider).client.converse(modelId=NOVA, messages=messages)


def test_on_converse_only_claude_takes_text_beside_results(provider):
    chat_on("bedrock", provider).invoke([ASK, CALL, RESULT, ASK])
    with refused(provider, "text_beside_result"):
        chat_on("bedrock", provider, model_id=NOVA).invoke([ASK, CALL, RESULT, ASK])


@claude_dialects
@pytest.mark.parametrize("binds", [False, True])
def test_thinking_is_accepted_when_replayed_unchanged(dialect, binds, provider):
    provider.thinking, provider.binds_thinking, provider.script = True, binds, in_order(LOOK, LOOK)
    agent = agent_on(dialect, provider)
    agent("Read both.")
    agent("Thanks.")
    assert not provider.refusals
    assert [block.kind for block in provider.requests[-1].blocks].count("thinking") == 3


@claude_dialects
def test_only_a_binding_model_refuses_thinking_whose_prefix_changed(dialect, provider):
    provider.thinking = True
    chat = chat_on(dialect, provider)
    edited = [HumanMessage("Something else."), chat.invoke([ASK]), ASK]
    chat.invoke(edited)
    provider.binds_thinking = True
    with refused(provider, "stale_thinking"):
        chat.invoke(edited)


@claude_dialects
def test_strands_recovers_from_stale_thinking_and_the_refusal_is_on_record(dialect, provider):
    provider.thinking = provider.binds_thinking = True
    agent = agent_on(dialect, provider)
    agent("One.")
    agent.messages[0]["content"] = [{"text": "Edited."}]
    agent("Two.")
    agent("Three.")
    assert [refusal.kind for refusal in provider.refusals] == ["stale_thinking"]
    assert [block.kind for block in provider.requests[-1].blocks].count("thinking") == 1


def test_rewritten_thinking_is_refused(provider):
    provider.thinking = True
    chat = chat_on("anthropic", provider)
    reply = chat.invoke([ASK])
    reply.content[0]["thinking"] = "Another thought."
    with refused(provider, "bad_signature"):
        chat.invoke([ASK, reply, ASK])


@claude_dialects
def test_a_tool_loop_must_open_with_thinking_unless_the_model_binds_it(dialect, provider):
    provider.thinking = True
    provider.script = in_order(Reply(calls=[("look", {})]))
    chat = chat_on(dialect, provider)
    step = chat.invoke([ASK])
    chat.invoke([ASK, step, ToolMessage("found", tool_call_id=step.tool_calls[0]["id"]), CALL, RESULT])
    chat.invoke([ASK, CALL, RESULT, AIMessage("Done."), ASK])
    with refused(provider, "missing_thinking"):
        chat.invoke([ASK, CALL, RESULT])
    provider.binds_thinking = True
    assert chat.invoke([ASK, CALL, RESULT]).text == "ok"


@every_dialect
def test_images_have_a_fixed_price_and_a_limit(dialect, provider):
    provider.max_images = 1
    model = langchain_model(dialect, provider)
    assert model.invoke([HumanMessage([IMAGE])]).usage_metadata["input_tokens"] == pytest.approx(
        image_tokens(dialect), abs=10
    )
    with refused(provider, "too_many_images"):
        model.invoke([HumanMessage([IMAGE, IMAGE])])


@claude_dialects
def test_images_in_tool_results_count_too(dialect, provider):
    provider.max_images = 1
    with refused(provider, "too_many_images"):
        chat_on(dialect, provider).invoke([ASK, CALL, ToolMessage([IMAGE, IMAGE], tool_call_id="call_1")])


@every_dialect
def test_too_many_bytes_are_refused(dialect, provider):
    provider.max_bytes = 100_000
    with refused(provider, "too_many_bytes"):
        langchain_model(dialect, provider).invoke([HumanMessage([IMAGE])])


@every_dialect
def test_a_script_can_act_out_a_rate_limit(dialect, provider):
    provider.script = in_order(Refusal(429, "Slow down."))
    with pytest.raises(ModelThrottledException):
        agent_on(dialect, provider)("Hello.")
    assert [refusal.kind for refusal in provider.refusals] == ["scripted"] and not provider.requests


@pytest.mark.parametrize("stop", ["max_tokens", "model_context_window_exceeded"])
@pytest.mark.parametrize(("dialect", "key"), [("anthropic", "stop_reason"), ("bedrock", "stopReason")])
def test_a_script_can_force_the_stop_reason(dialect, key, stop, provider):
    provider.script = in_order(Reply("Cut o", stop=stop))
    assert langchain_model(dialect, provider).invoke([ASK]).response_metadata[key] == stop


def test_a_mistake_in_a_script_fails_the_test_even_if_the_caller_survives():
    with pytest.raises(ZeroDivisionError), StrictProvider(script=lambda request: 1 / 0) as provider:
        survivor = langchain_model("openai", provider).with_fallbacks([RunnableLambda(str)])
        survivor.invoke([ASK])


def test_anthropic_counts_tokens_and_states_its_window(provider):
    model = langchain_model("anthropic", provider)
    assert model.get_num_tokens_from_messages([ASK]) == model.invoke([ASK]).usage_metadata["input_tokens"]
    assert len(provider.count_requests) == len(provider.requests) == 1
    with anthropic.Anthropic(base_url=provider.url, api_key="testing") as client:
        assert client.models.retrieve("claude-sonnet-4-5").max_input_tokens == provider.window


@pytest.mark.parametrize(
    ("text", "fewest", "most"),
    [
        ("The committee reviewed the proposal on Tuesday, and asked for another estimate of what it costs.", 3.5, 4.2),
        ("if (rows[i].userId !== 0x3f9a) { cache.set(`k_${i}`, null); }", 1.5, 3),
        ("上下文窗口快满了", 1, 1),
    ],
)
def test_characters_per_token_are_plausible(text, fewest, most):
    assert fewest <= len(text) / count_text(text) <= most
