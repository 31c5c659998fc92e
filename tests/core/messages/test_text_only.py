"""A LangChain message that holds only text is read by a shorter way, which must give the same result."""

import pytest

from elbowroom.messages.formats.langchain import LangChainFormat

TEXTS = ["Hello.", "", " ", "You must format the previous response as structured output.", ["Hello."]]
FIELDS = [
    {},
    {"id": "1", "name": None, "tool_calls": [], "additional_kwargs": {}, "response_metadata": {"model": "m"}},
    {"name": "pat"},
    {"tool_calls": [{"id": "1", "name": "look", "args": {}}]},
    {"invalid_tool_calls": [{"id": "1", "name": "look", "args": "{"}]},
    {"additional_kwargs": {"lc_source": "summarization"}},
    {"reasoning_content": "A subclass's own field."},
]


@pytest.mark.parametrize("kind", ["human", "ai", "system"])
def test_a_live_message_reads_as_a_wrapped_one_does(kind):
    for body in ({"type": kind, "content": text, **fields} for text in TEXTS for fields in FIELDS):
        assert LangChainFormat().read(body) == LangChainFormat("data").read({"type": kind, "data": body})
