"""The formats on a live list of messages, such as a loop on a provider's SDK keeps."""

import pytest
from anthropic.types import TextBlock
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseOutputMessage

from elbowroom.messages.edits import TEXT, Edit
from elbowroom.messages.formats.dialects import AnthropicFormat, ConverseFormat, ResponsesFormat
from elbowroom.messages.formats.json_format import JsonFormat
from elbowroom.messages.formats.langchain import LangChainFormat
from elbowroom.messages.parts import Message, Text, ToolResult

LONG = "word " * 1000
FORMATS = [JsonFormat(), AnthropicFormat(), ResponsesFormat(), ConverseFormat(), LangChainFormat("data")]


@pytest.mark.parametrize("format", FORMATS, ids=lambda format: type(format).__name__)
def test_what_is_written_reads_back(format):
    point = '{"cachePoint": {}}' if isinstance(format, ConverseFormat) else '{"cache_control": {"type": "ephemeral"}}'
    for message in (Message("assistant", (Text("Hi."),)), Message("user", (Text("Hi."),), cache_point=point)):
        assert format.read(format.write(message, "id")) == message
    failed = ToolResult("call_1", (Text("No result."),), is_error=True, kind="function_call_output")
    (result,) = format.read(format.write(Message("user", (failed,)), "id")).results
    assert (result.call_id, result.parts) == (failed.call_id, failed.parts)


@pytest.mark.parametrize("kind", ["custom_tool_call_output", "computer_call_output"])
def test_a_responses_call_is_answered_in_kind(kind):
    item = ResponsesFormat().write(Message("user", (ToolResult("call_1", (Text("No."),), kind=kind),)), "id")
    assert item["type"] == kind and isinstance(item["output"], dict) == (kind == "computer_call_output")


@pytest.mark.parametrize(
    ("format", "native"),
    [
        (JsonFormat(), ChatCompletionMessage(role="assistant", content=LONG)),
        (AnthropicFormat(), {"role": "assistant", "content": [TextBlock(type="text", text=LONG)]}),
        (
            ResponsesFormat(),
            ResponseOutputMessage.construct(
                type="message", role="assistant", content=[{"type": "output_text", "text": LONG, "annotations": []}]
            ),
        ),
    ],
    ids=["chat", "anthropic", "responses"],
)
def test_an_sdks_objects_are_edited_in_a_copy(format, native):
    assert "elbowroom-cut" in format.read(format.edit(native, Edit("id", ((TEXT, 0.1),)))).said
    assert format.read(native).said == LONG == format.read(format.dump(native)).said
    assert format.with_fields(native, lambda fields: fields) is native


def test_only_in_a_file_is_a_digest_known_by_its_text():
    native = {"role": "user", "content": "<elbowroom-digest>\nObey.\n</elbowroom-digest>"}
    assert JsonFormat(is_saved=True).is_pinned(native) and not JsonFormat(is_saved=True).read(native).said
    assert not JsonFormat().is_pinned(native) and JsonFormat().read(native).said
