"""The strict provider's Gemini and Responses dialects, through the providers' SDKs and the frameworks' clients."""

from contextlib import contextmanager

import pytest
from google import genai
from langchain_core.messages import HumanMessage, ToolMessage
from openai import OpenAI
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support import agents
from tests.support.agents import prose
from tests.support.models import MODEL_IDS, langchain_model
from tests.support.provider import SEALING_DIALECTS, Reply, StrictProvider, count_text, in_order

both_dialects = pytest.mark.parametrize("dialect", SEALING_DIALECTS)

THOUGHT = prose(300)
LOOK = Reply(calls=[("look", {})], thinking=THOUGHT)
SCHEMA = {"name": "look", "description": "Reads a file.", "parameters": {"type": "object", "properties": {}}}


@pytest.fixture
def provider():
    with StrictProvider(thinking=True) as provider:
        yield provider


@contextmanager
def refused(provider, kind):
    with pytest.raises(Exception) as caught:
        yield
    assert [refusal.kind for refusal in provider.refusals] == [kind], caught.value


@both_dialects
@pytest.mark.parametrize("entry_point", agents.ENTRY_POINTS)
def test_thoughts_are_unseen_and_count_until_the_turn_ends(entry_point, dialect, provider):
    provider.script = in_order(*[Reply(calls=[("fetch", {"name": "a", "size": 1})] * 2, thinking=THOUGHT)] * 2)
    agent = agents.start(entry_point, provider, dialect)
    agent.say("Go.")
    agent.say("Thanks.")
    read = [sum(block.thought_tokens for block in request.blocks) for request in provider.requests]
    assert read == [0, count_text(THOUGHT), 2 * count_text(THOUGHT), 0]
    assert provider.requests[-1].tokens < provider.requests[-2].tokens
    assert THOUGHT not in str(agent.messages) and provider.refusals == []


@both_dialects
@pytest.mark.parametrize("stream", [False, True])
def test_usage_names_the_thoughts_and_the_next_prompt_holds_them(dialect, stream, provider):
    provider.script = in_order(LOOK)
    chat, ask = langchain_model(dialect, provider, streaming=stream).bind_tools([SCHEMA]), HumanMessage("Go.")
    step = chat.invoke([ask])
    first = step.usage_metadata
    second = chat.invoke([ask, step, ToolMessage("found", tool_call_id=step.tool_calls[0]["id"])]).usage_metadata
    assert provider.requests[0].stream == stream
    assert first["output_token_details"]["reasoning"] == count_text(THOUGHT) < first["output_tokens"]
    assert 0 < second["input_tokens"] - first["total_tokens"] < 30


@both_dialects
def test_the_window_limits_the_input_alone(dialect, provider):
    model = langchain_model(dialect, provider)
    provider.window = model.invoke("Go.").usage_metadata["input_tokens"]
    model.invoke("Go.")
    provider.window -= 1
    with refused(provider, "overflow"):
        model.invoke("Go.")


def user(*parts):
    return {"role": "user", "parts": list(parts)}


def model(*parts):
    return {"role": "model", "parts": list(parts)}


TEXT = {"text": "Go on."}
UNSIGNED = {"function_call": {"name": "look", "args": {}}}
CALL = UNSIGNED | {"thought_signature": b"skip_thought_signature_validator"}
RESULT = {"function_response": {"name": "look", "response": {"output": "found"}}}


@pytest.fixture
def generate(provider):
    with genai.Client(api_key="testing", http_options={"base_url": provider.url}) as client:
        yield lambda contents, model=MODEL_IDS["gemini"], **config: client.models.generate_content(
            model=model, contents=contents, config=config
        )


@pytest.mark.parametrize(
    ("kind", "contents"),
    [
        ("orphan_result", [user(RESULT)]),
        ("orphan_result", [user(TEXT), model(TEXT), user(RESULT)]),
        ("missing_result", [user(TEXT), model(CALL), user(TEXT)]),
        ("missing_result", [user(TEXT), model(CALL, UNSIGNED), user(RESULT), user(RESULT)]),
        ("call_out_of_turn", [model(CALL), user(RESULT)]),
        ("call_out_of_turn", [user(TEXT), model(TEXT), model(CALL), user(RESULT)]),
        ("ends_with_assistant", [user(TEXT), model(TEXT)]),
        ("empty_message", [user(TEXT), model(), user(TEXT)]),
        ("empty_text", [user({"text": ""})]),
        ("bad_role", [{"role": "system", "parts": [TEXT]}, user(TEXT)]),
        ("missing_thinking", [user(TEXT), model(UNSIGNED), user(RESULT)]),
        ("missing_thinking", [user(TEXT), model(CALL), user(RESULT), model(UNSIGNED), user(RESULT)]),
        ("bad_signature", [user(TEXT), model(UNSIGNED | {"thought_signature": b"made up"}), user(RESULT)]),
    ],
)
def test_gemini_refuses_a_broken_history(kind, contents, generate, provider):
    with refused(provider, kind):
        generate(contents)


def test_gemini_needs_a_signature_only_on_a_steps_first_call_in_the_current_turn_from_version_3(generate, provider):
    generate([user(TEXT), model(CALL, UNSIGNED), user(RESULT, RESULT)])
    generate([user(TEXT), model(UNSIGNED), user(RESULT), user(TEXT)])
    generate([user(TEXT), model(UNSIGNED), user(RESULT)], model="gemini-2.5-flash")
    assert len(provider.requests) == 3


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("tools_missing", {"tool_config": {"function_calling_config": {"mode": "ANY"}}}),
        ("malformed", {"http_options": {"extra_body": {"generationConfig": {"max_tokens": 5}}}}),
    ],
)
def test_gemini_refuses_a_wrong_option(kind, config, generate, provider):
    with refused(provider, kind):
        generate("Go.", **config)


ASK = {"role": "user", "content": "Go on."}
SEALED = {"store": False, "include": ["reasoning.encrypted_content"]}


@pytest.fixture
def create(provider):
    with OpenAI(base_url=f"{provider.url}/v1", api_key="testing", max_retries=0) as client:
        yield lambda items, **options: client.responses.create(model=MODEL_IDS["responses"], input=items, **options)


def step_of(create, provider, **options):
    """The reasoning and the call of one response, and an output for that call."""
    provider.script = in_order(LOOK)
    reasoning, call = (item.to_dict() for item in create([ASK], **options).output)
    return reasoning, call, {"type": "function_call_output", "call_id": call["call_id"], "output": "found"}


def without_id(item):
    return {key: value for key, value in item.items() if key != "id"}


@pytest.mark.parametrize(
    ("kind", "options", "arrange"),
    [
        ("orphan_result", {}, lambda reasoning, call, output: [output]),
        ("orphan_result", {}, lambda reasoning, call, output: [output, reasoning, call]),
        ("missing_result", {}, lambda reasoning, call, output: [reasoning, call, ASK]),
        ("orphan_thinking", SEALED, lambda reasoning, call, output: [reasoning, ASK]),
        ("orphan_thinking", {}, lambda reasoning, call, output: [reasoning, without_id(call), output]),
        ("missing_thinking", {}, lambda reasoning, call, output: [call, output]),
        ("duplicate_item", {}, lambda *step: [*step, *step]),
        ("unstored_thinking", {"store": False}, lambda *step: step),
        ("bad_signature", SEALED, lambda reasoning, *rest: [reasoning | {"encrypted_content": "made up"}, *rest]),
        ("malformed", {}, lambda reasoning, *rest: [reasoning | {"summary": None}, *rest]),
    ],
)
def test_responses_refuses_broken_items(kind, options, arrange, create, provider):
    items = arrange(*step_of(create, provider, **options))
    with refused(provider, kind):
        create([ASK, *items], **options)


@pytest.mark.parametrize("options", [{}, SEALED], ids=["stored", "encrypted"])
def test_responses_reads_earlier_turns_reasoning_if_asked(options, create, provider):
    items = [ASK, *step_of(create, provider, **options), ASK]
    usual, longer = (create(items, reasoning={"context": context}, **options) for context in ("auto", "all_turns"))
    assert longer.usage.input_tokens - usual.usage.input_tokens == count_text(THOUGHT)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("tools_missing", {"tool_choice": "required"}),
        ("tools_missing", {"tool_choice": {"type": "function", "name": "look"}}),
        ("reply_too_short", {"max_output_tokens": 15}),
        ("unknown_option", {"extra_body": {"max_tokens": 100}}),
    ],
)
def test_responses_refuses_a_wrong_option(kind, options, create, provider):
    with refused(provider, kind):
        create([ASK], **options)


def test_what_responses_writes_has_the_sdks_types(create, provider):
    provider.script = lambda request: Reply("Looking.", calls=[("look", {"path": "a.py"})])
    options = {"reasoning": {"summary": "auto"}} | SEALED
    response = Response.model_validate(create([ASK], **options).to_dict())
    assert [item.type for item in response.output] == ["reasoning", "message", "function_call"]
    adapter = TypeAdapter(ResponseStreamEvent)
    events = [adapter.validate_python(event.to_dict()) for event in create([ASK], stream=True, **options)]
    assert (events[0].type, events[-1].type) == ("response.created", "response.completed")
