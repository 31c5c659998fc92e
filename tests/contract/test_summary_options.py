"""A summary request inherits only those of the model's options that serve it, wherever the framework keeps them."""

import json

import pytest
from google.genai import types as genai
from strands.models import CacheConfig

from tests.support.agents import STRANDS, agent_calls, asks_for_summary, prose, start, summary_calls, worker
from tests.support.models import langchain_model, strands_model
from tests.support.provider import Refusal

BETAS = {"betas": ["context-management-2025-06-27"]}
MARKER = {"cache_control": {"type": "ephemeral"}}
FORMAT = {"type": "json_schema", "schema": {"type": "object"}}
CONVERSE_FORMAT = {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": {"schema": "{}"}}}}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
MCP = {"mcp_servers": [{"type": "url", "url": "https://example.com/mcp", "name": "docs"}]}
CLEARS_THINKING = {"type": "clear_thinking_20251015", "keep": "all"}
LIVE_SEARCH = {"extra_body": {"search_parameters": {"mode": "auto"}}}


def clearing(after_calls, *other_edits):
    edit = {"type": "clear_tool_uses_20250919", "trigger": {"type": "tool_uses", "value": after_calls}}
    return {"context_management": {"edits": [*other_edits, edit]}}


def cases(rows):
    """A row has a dialect, a word of the request, and the model's keywords on Strands and on LangChain."""
    found = [
        pytest.param(entry_point, dialect, word, options, id=f"{entry_point}-{dialect}-{word}")
        for dialect, word, strands, langchain in rows
        for entry_point, options in (("plugin", strands), ("middleware", langchain), ("trimmer", langchain))
        if options is not None
    ]
    return pytest.mark.parametrize(("entry_point", "dialect", "word", "options"), found)


def anywhere(dialect, word, **options):
    return dialect, word, {"params": options}, {"model_kwargs": options}


def in_body(dialect, word, **options):
    betas = BETAS if dialect == "anthropic" else {}
    return dialect, word, {"params": {"extra_body": options}}, options | betas


NEVER = [
    in_body("anthropic", "clear_tool_uses", **clearing(2)),
    in_body("anthropic", "compact_2026", context_management={"edits": [{"type": "compact_20260112"}]}),
    in_body("anthropic", "json_schema", output_config={"format": FORMAT}),
    in_body("anthropic", "HALT", stop_sequences=["HALT"]),
    in_body("anthropic", "mcp_servers", **MCP),
    ("anthropic", "web_search", {"anthropic_tools": [SEARCH]}, None),
    ("anthropic", "web_search", {"params": {"tools": [SEARCH]}}, None),
    anywhere("openai", "web_search_options", web_search_options={}),
    ("openai", "search_parameters", {"params": LIVE_SEARCH}, LIVE_SEARCH),
    anywhere("openai", "tool_choice", tool_choice="required"),
    ("openai", "HALT", {"params": {"stop": ["HALT"]}}, {"extra_body": {"stop": ["HALT"]}}),
    in_body("responses", "truncation", truncation="auto"),
    in_body("responses", "compact_threshold", context_management=[{"type": "compaction", "compact_threshold": 9000}]),
    anywhere("responses", "json_object", text={"format": {"type": "json_object"}}),
    ("responses", "web_search", {"params": {"tools": [{"type": "web_search"}]}}, None),
    ("bedrock", "clear_tool_uses", {"params": clearing(2)}, {"additional_model_request_fields": clearing(2)}),
    ("bedrock", "HALT", {"stop_sequences": ["HALT"]}, {"stop_sequences": ["HALT"]}),
    (
        "bedrock",
        "textFormat",
        {"additional_args": {"outputConfig": CONVERSE_FORMAT}},
        {"output_config": CONVERSE_FORMAT},
    ),
    ("gemini", "googleSearch", {"gemini_tools": [genai.Tool(google_search=genai.GoogleSearch())]}, None),
    ("gemini", "HALT", {"params": {"stop_sequences": ["HALT"]}}, {"stop": ["HALT"]}),
    ("gemini", "ANY", {"params": {"tool_config": genai.ToolConfig(function_calling_config={"mode": "ANY"})}}, None),
]
ONLY_WHEN_RESUMING = [
    anywhere("openai", "parallel_tool_calls", parallel_tool_calls=False),
    anywhere("openai", "tool_choice", tool_choice="auto"),
    anywhere("responses", "max_tool_calls", max_tool_calls=3),
    in_body("responses", "12h", prompt_cache_options={"ttl": "12h"}),
    anywhere("anthropic", "tool_choice", tool_choice={"type": "auto", "disable_parallel_tool_use": True}),
    in_body("anthropic", "clear_thinking", **clearing(50, CLEARS_THINKING)),
    ("anthropic", "cache_control", {"cache_config": CacheConfig()}, {"model_kwargs": MARKER}),
    (
        "bedrock",
        "cachePoint",
        {"cache_config": CacheConfig()},
        {"system": ["Hi.", {"cachePoint": {"type": "default"}}]},
    ),
]


def summarized(entry_point, provider, dialect, options, **settings):
    """The one summary request of a short conversation. The agent then takes another turn."""
    provider.script = worker(steps=2)
    agent = start(entry_point, provider, dialect, model=options, **settings)
    for turn in range(3):
        agent.say(prose(400, turn))
    assert not agent.chat.compact(keep=2).summary_failure
    agent.say("Go on.")
    assert not provider.refusals
    (summary,) = summary_calls(provider)
    return summary


def has(request, word):
    return word in json.dumps(request.body)


@cases(NEVER)
def test_what_would_spoil_a_summary_is_left_out_and_the_agent_keeps_it(provider, entry_point, dialect, word, options):
    assert not has(summarized(entry_point, provider, dialect, options), word)
    assert all(has(request, word) for request in agent_calls(provider))


@cases(ONLY_WHEN_RESUMING)
def test_what_the_cache_depends_on_is_kept_on_the_agents_conversation(provider, entry_point, dialect, word, options):
    summary = summarized(entry_point, provider, dialect, options)
    assert has(summary, word) and summary.schemas == provider.requests[0].schemas


@cases(NEVER + ONLY_WHEN_RESUMING)
def test_the_users_own_summarizer_gets_none_of_them(provider, entry_point, dialect, word, options):
    summarizer = (strands_model if entry_point in STRANDS else langchain_model)(dialect, provider, **options)
    assert not has(summarized(entry_point, provider, dialect, {}, summarizer=summarizer), word)


@pytest.mark.parametrize("entry_point", ["plugin", "middleware"])
@pytest.mark.parametrize(
    ("options", "reads"),
    [
        ({"stop_sequences": ["HALT"]}, True),
        (clearing(50), True),
        (clearing(2), False),
        ({"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}, True),
        ({"output_config": {"effort": "low"}}, True),
        ({"output_config": {"format": FORMAT}}, False),
    ],
)
def test_it_is_marked_for_the_cache_only_where_it_can_read_that(provider, entry_point, options, reads):
    on_strands = {"cache_config": CacheConfig(), "params": {"extra_body": options}}
    model = on_strands if entry_point in STRANDS else {"model_kwargs": MARKER, **BETAS, **options}
    summary = summarized(entry_point, provider, "anthropic", model)
    assert (has(summary, "cache_control"), summary.cached > summary.tokens / 2) == (reads, reads)


@pytest.mark.parametrize("entry_point", ["plugin", "middleware"])
def test_a_transcript_inherits_the_other_options(provider, entry_point):
    options = {"web_search_options": {}, "extra_body": {"seed": 7, "stop": ["HALT"]}}
    model = (
        {"params": options}
        if entry_point in STRANDS
        else {"extra_body": options.pop("extra_body"), "model_kwargs": options}
    )
    summary = summarized(entry_point, provider, "openai", model)
    assert summary.body["seed"] == 7 and not summary.tools


@pytest.mark.parametrize("entry_point", ["plugin", "middleware"])
@pytest.mark.parametrize(("dialect", "status"), [("anthropic", 429), ("anthropic", 529), ("openai", 429)])
def test_the_client_tries_again_after_a_passing_error(provider, entry_point, dialect, status):
    agent, work = start(entry_point, provider, dialect), worker()
    clients = ("client", "_custom_client", "_client", "root_client")
    for client in filter(None, (getattr(agent.model, name, None) for name in clients)):
        client.max_retries = 1

    def script(request):
        if asks_for_summary(request) and not provider.refusals:
            raise Refusal(status, "Slow down.")
        return work(request)

    provider.script = script
    for turn in range(5):
        agent.say(prose(400, turn))
    report = agent.chat.compact(keep=2)
    assert (report.summary_failure, report.summarizer_calls, len(provider.refusals)) == (None, 1, 1)
