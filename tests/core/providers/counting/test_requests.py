import statistics

import pytest
from pydantic import BaseModel

from elbowroom.messages.formats.requests import read_tool
from elbowroom.messages.formats.turns import read_message
from elbowroom.providers.counting.counter import counter_for
from elbowroom.providers.counting.requests import count_tokens
from tests.benchmarks.counting_data import request_errors
from tests.core.providers.counting.files import attached

CLAUDE = "claude-sonnet-4-5"
ASK = {"role": "user", "content": "What is the weather in Paris?"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"name": "weather", "description": "Gives the forecast.", "input_schema": SCHEMA}
THOUGHT = {"type": "thinking", "thinking": "Let me think about it. " * 100, "signature": "s"}


def count(*messages, model=CLAUDE, **keywords):
    return count_tokens(model=model, messages=[ASK, *messages], **keywords)


def test_a_request_is_its_head_and_its_messages():
    counter = counter_for(CLAUDE)
    expected = counter.head("Be brief.", [read_tool(TOOL)]) + counter.message(read_message(ASK))
    assert count(system="Be brief.", tools=[TOOL], max_tokens=9, stream=True) == pytest.approx(expected, abs=5)


def test_converse_counts_as_messages_does():
    spec = {"name": "weather", "description": "Gives the forecast.", "inputSchema": {"json": SCHEMA}}
    assert count(system="Be brief.", tools=[TOOL], tool_choice={"type": "any"}) == count_tokens(
        modelId="us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        system=[{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        messages=[{"role": "user", "content": [{"text": ASK["content"]}]}],
        toolConfig={"tools": [{"toolSpec": spec}, {"cachePoint": {"type": "default"}}], "toolChoice": {"any": {}}},
    )


def test_plain_gpt_text_is_exact(o200k):
    expected = len(o200k.encode(ASK["content"])) + 4 + 3
    assert count(model="gpt-4o") == count_tokens(model="gpt-4o", input=ASK["content"]) == expected


def test_claude_adds_a_preamble_to_tools():
    assert 500 < count(tools=[TOOL]) - count() < 600


def test_a_deferred_tool_counts_once_it_is_found():
    tools = [TOOL, {**TOOL, "name": "tides", "description": "Gives the tides. " * 100, "defer_loading": True}]
    found = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "tool_reference", "tool_name": "tides"}]}
    assert count(tools=tools) - count(tools=[TOOL]) < 100
    assert count({"role": "user", "content": [found]}, tools=tools) - count(tools=tools) > 300


def test_earlier_thinking_counts_only_where_the_model_keeps_it():
    reply = {"role": "assistant", "content": [THOUGHT, {"type": "text", "text": "Sunny."}]}
    assert count(reply, ASK) < 100 < count(reply)
    assert count(reply, ASK, model="claude-opus-4-6") > 500


def test_nothing_before_a_provider_summary_counts():
    summary = {"role": "assistant", "content": [{"type": "compaction", "content": "So far."}]}
    assert count(*[ASK] * 50, summary) == count(summary)


def test_a_reply_schema_counts():
    class Forecast(BaseModel):
        city: str

    as_dict = {"type": "json_schema", "json_schema": {"schema": Forecast.model_json_schema()}}
    assert count(model="gpt-4o", response_format=Forecast) == count(model="gpt-4o", response_format=as_dict)
    assert count(model="gpt-4o", response_format=Forecast) > count(model="gpt-4o") + 15


def test_a_schema_that_refers_to_itself():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    tool = {"type": "function", "name": "walk", "parameters": {**node, "$defs": {"Node": node}}}
    assert 20 < count(model="gpt-4o", tools=[tool]) - count(model="gpt-4o") < 60


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"model": CLAUDE, "text": "Hi"}, "nothing to count"),
        ({"messages": "Hi"}, "messages must be a list of dicts"),
        ({"messages": [ASK, "Hi"]}, r"messages\[1\] must be a dict"),
        ({"messages": [], "tools": [print]}, r"tools\[0\] must be a dict"),
        ({"messages": [], "model": object()}, "model must be an id"),
    ],
)
def test_bad_input(keywords, complaint):
    with pytest.raises(TypeError, match=complaint):
        count_tokens(**keywords)


@pytest.mark.usefixtures("o200k")
def test_recorded_requests(data):
    errors = request_errors(data)
    assert max(statistics.median(errors[group]) for group in ("claude", "gpt", "image")) < 2
    assert statistics.quantiles(errors["claude"], n=20)[-1] < 10
    assert statistics.quantiles(errors["gpt"], n=20)[-1] < 15


def test_search_results_and_fetched_files_that_stay_in_the_history_count():
    def added(block):
        return count({"role": "assistant", "content": [block]}) - count()

    results = [{"type": "web_search_result", "encrypted_content": "Eq8B" * 1500}] * 10
    assert added({"type": "web_search_tool_result", "content": results}) == pytest.approx(12_000, abs=10)
    assert added({"type": "server_tool_result", "output": results}) == pytest.approx(12_000, abs=10)
    pdf = attached(b"%PDF-1.4" + b"<</Type /Page>>" * 20)
    pdf["source"]["media_type"] = "application/pdf"
    fetched = {"type": "web_fetch_tool_result", "content": {"type": "web_fetch_result", "content": pdf}}
    assert added(fetched) == pytest.approx(added(pdf), rel=0.01)
