import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elbowroom.messages.formats import blocks
from elbowroom.messages.formats.blocks import read_content
from elbowroom.messages.formats.requests import read_tool
from elbowroom.messages.formats.turns import read_message
from elbowroom.messages.parts import Media, Message, Other, ProviderSummary, Text, Thinking, Tool, ToolCall, ToolResult
from elbowroom.providers.counting.counter import counter_for

CALL = ToolCall("c1", "find", {"q": "é"})
RESULT = ToolResult("c1", (Text("found"),))
PNG = Media("image", "QUJD", "png")
SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}}

BLOCKS = [
    ("plain", Text("plain")),
    ({"text": ""}, Text("")),
    ({"type": "text", "text": "", "cache_control": {"type": "ephemeral"}}, Text("")),
    ({"type": "output_text", "text": "hi", "annotations": []}, Text("hi")),
    ({"type": "refusal", "refusal": "no"}, Text("no")),
    ({"json": {"名": 1}}, Text('{"名": 1}')),
    ({"guardContent": {"text": {"text": "guarded"}}}, Text("guarded")),
    ({"citationsContent": {"content": [{"text": "cited"}], "citations": [{"title": "t"}]}}, Text("cited")),
    ({"offloaded": {"reference": "r"}, "text": "preview"}, Text("preview")),
    ({"type": "tool_use", "id": "c1", "name": "find", "input": {"q": "é"}}, CALL),
    ({"type": "tool_call", "id": "c1", "name": "find", "args": {"q": "é"}}, CALL),
    ({"type": "function_call", "id": "fc", "call_id": "c1", "name": "find", "arguments": '{"q":"é"}'}, CALL),
    ({"toolUse": {"toolUseId": "c1", "name": "find", "input": {"q": "é"}}}, CALL),
    ({"type": "invalid_tool_call", "id": "c1", "name": "find", "args": '{"q'}, ToolCall("c1", "find", '{"q')),
    ({"type": "tool_result", "tool_use_id": "c1", "content": "found"}, RESULT),
    ({"toolResult": {"toolUseId": "c1", "content": [{"text": "found"}], "status": "success"}}, RESULT),
    ({"toolResult": {"toolUseId": "c1", "content": [], "status": "error"}}, ToolResult("c1", (), is_error=True)),
    ({"type": "thinking", "thinking": "hm", "signature": "sig"}, Thinking("hm", 3)),
    ({"type": "reasoning", "reasoning": "hm", "extras": {"signature": "sig"}}, Thinking("hm", 3)),
    ({"type": "reasoning_content", "reasoning_content": {"text": "hm", "signature": "sig"}}, Thinking("hm", 3)),
    ({"reasoningContent": {"reasoningText": {"text": "hm", "signature": "sig"}}}, Thinking("hm", 3)),
    ({"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]}, Thinking("hm")),
    ({"reasoningContent": {"redactedContent": b"abc"}}, Thinking("", 4)),
    ({"type": "non_standard", "value": {"type": "redacted_thinking", "data": "QUJD"}}, Thinking("", 4)),
    ({"summary": {"text": "so far", "provider": "anthropic"}}, ProviderSummary("so far")),
    ({"type": "compaction", "content": "so far"}, ProviderSummary("so far")),
    ({"type": "compaction", "encrypted_content": "QUJD"}, ProviderSummary("", 4)),
    ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}, PNG),
    ({"type": "image", "base64": "QUJD", "mime_type": "image/png"}, PNG),
    ({"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}, PNG),
    ({"type": "input_image", "image_url": "data:image/png;base64,QUJD"}, PNG),
    ({"image": {"format": "png", "source": {"bytes": b"ABC"}}}, Media("image", b"ABC", "png")),
    ({"type": "input_image", "file_id": "f1", "detail": "low"}, Media("image", name="f1", detail="low")),
    (
        {"video": {"format": "mp4", "source": {"location": {"type": "s3", "uri": "s3://b/k"}}}},
        Media("video", None, "mp4", "s3://b/k"),
    ),
    ({"type": "input_audio", "input_audio": {"data": "QUJD", "format": "wav"}}, Media("audio", "QUJD", "wav")),
    (
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,QUJD"}},
        Media("document", "QUJD", "pdf", "a.pdf"),
    ),
    (
        {"document": {"format": "md", "name": "notes", "source": {"bytes": b"# Hi"}}},
        Media("document", b"# Hi", "md", "notes", text="# Hi"),
    ),
    (
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "data: 1, 2"}},
        Media("document", None, "plain", text="data: 1, 2"),
    ),
    ({"type": "text-plain", "text": "Hi", "mime_type": "text/plain"}, Media("document", None, "plain", text="Hi")),
    ({"injected": {"text": "note", "source": "plugin"}}, Other("injected", "note")),
    ({"searchResult": {"title": "T", "content": [{"text": "body"}]}}, Other("searchResult", "T\nbody")),
    (
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [{"title": "T", "blob": "A" * 500}]},
        Other("web_search_tool_result", "T", "s1"),
    ),
]


@pytest.mark.parametrize(("block", "part"), BLOCKS)
def test_a_block_is_one_part(block, part):
    assert read_content([block]) == (part,)


def test_a_cache_point_is_no_part():
    assert read_content([{"cachePoint": {"type": "default"}}]) == ()


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ({"role": "developer", "content": "rules"}, Message("system", (Text("rules"),))),
        ({"role": "tool", "tool_call_id": "c1", "content": "found"}, Message("user", (RESULT,))),
        ({"type": "function_call_output", "call_id": "c1", "output": "found"}, Message("user", (RESULT,))),
        (
            {"type": "function_call", "call_id": "c1", "name": "find", "arguments": '{"q":"é"}'},
            Message("assistant", (CALL,)),
        ),
        (
            {
                "role": "assistant",
                "content": None,
                "reasoning_content": "hm",
                "tool_calls": [
                    {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"q":"é"}'}}
                ],
            },
            Message("assistant", (Thinking("hm"), CALL)),
        ),
        (
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c1", "name": "find", "input": {"q": "é"}}],
                "tool_calls": [{"id": "c1", "name": "find", "args": {"q": "é"}}],
            },
            Message("assistant", (CALL,)),
        ),
    ],
)
def test_messages(raw, message):
    assert read_message(raw) == message


@pytest.mark.parametrize(
    "raw",
    [
        {"name": "find", "description": "Finds.", "input_schema": SCHEMA},
        {"type": "function", "function": {"name": "find", "description": "Finds.", "parameters": SCHEMA}},
        {"type": "function", "name": "find", "description": "Finds.", "parameters": SCHEMA},
        {"toolSpec": {"name": "find", "description": "Finds.", "inputSchema": {"json": SCHEMA}}},
        {"name": "find", "description": "Finds.", "inputSchema": {"json": SCHEMA}},
    ],
)
def test_tools(raw):
    assert read_tool(raw) == Tool("find", "Finds.", SCHEMA)


def test_a_provider_tool_is_builtin():
    assert read_tool({"type": "web_search_20250305", "name": "web_search"}) == Tool("web_search", "", {}, builtin=True)


def test_blocks_of_an_sdk_reply():
    from anthropic.types import ToolUseBlock

    assert read_content([ToolUseBlock(type="tool_use", id="c1", name="find", input={"q": "é"})]) == (CALL,)


def test_a_block_that_contains_itself():
    block = {"type": "tool_result", "tool_use_id": "c1"}
    block["content"] = [block]
    (part,) = read_content([block])
    assert counter_for(None).part(part) < 10


WORDS = st.sampled_from(
    [
        *blocks._BY_KEY,
        *blocks._BY_TYPE,
        *["type", "content", "source", "data", "bytes", "input", "role", "tool_calls"] * 6,
    ]
)
ODD = st.recursive(
    st.none() | st.integers() | st.binary() | st.text() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS | st.tuples(), inner, max_size=4),
    max_leaves=12,
)


@settings(deadline=None, max_examples=200)
@given(st.lists(ODD, max_size=3), st.sampled_from([None, "claude-sonnet-4-5", "gpt-4o"]))
@pytest.mark.exhaustive
def test_odd_blocks_are_read_and_counted(content, model):
    message = read_message({"role": "user", "content": content})
    assert len(message.parts) <= len(content)
    assert counter_for(model).message(message) > 0
