"""All that a LangChain message sends back is counted, and cache figures are read in each provider's form."""

import pytest
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from elbowroom_langchain import ElbowroomCallbackHandler
from tests.support.agents import SUMMARY, prose

CONFIG = {"configurable": {"thread_id": "1"}}
TEXT, SEALED = prose(2000), "x" * 11_000
CALL = {"name": "fetch", "args": {}, "id": "call_1"}


def handle(history, *replies):
    model = FakeMessagesListChatModel(responses=list(replies))
    return ElbowroomCallbackHandler(context_window=20_000).trimmer(model).conversation(history, CONFIG)


@pytest.mark.parametrize(
    "fields",
    [
        {"additional_kwargs": {"reasoning_content": TEXT}},
        {"additional_kwargs": {"reasoning": {"type": "reasoning", "summary": [], "encrypted_content": SEALED}}},
        {"additional_kwargs": {"reasoning_details": [{"type": "reasoning.encrypted", "data": SEALED}]}},
        {"additional_kwargs": {"tool_outputs": [{"type": "mcp_call", "id": "mcp_1", "output": TEXT}]}},
        {"additional_kwargs": {"__gemini_function_call_thought_signatures__": {"call_1": SEALED}}},
        {"content": [{"type": "text", "text": "Let me look.", "extras": {"signature": SEALED}}]},
    ],
)
def test_what_travels_beside_the_content_is_counted_and_changes_no_id(fields):
    def talk(**fields):
        reply = AIMessage(**{"content": "Let me look.", "tool_calls": [CALL]} | fields)
        return handle([HumanMessage("Look."), reply, ToolMessage("Found.", tool_call_id="call_1")])

    bare, laden = talk(), talk(**fields)
    assert laden.status().used - bare.status().used == pytest.approx(2000, rel=0.1)
    assert laden.export().count("## ") == 3 and laden.export() == bare.export()


@pytest.mark.parametrize(
    "details",
    [
        {"cache_read": 500, "cache_creation": 300},
        {"cache_read": 500, "cache_creation": 0, "ephemeral_5m_input_tokens": 200, "ephemeral_1h_input_tokens": 100},
        {"cache_read": 500, "cache_creation": 300, "ephemeral_5m_input_tokens": 300},
        {"flex_cache_read": 500, "flex_cache_creation": 300, "flex": 200},
        {"priority_cache_read": 500, "priority_cache_creation": 300, "priority": 200},
    ],
)
def test_cache_figures_are_read_in_every_form(details):
    usage = {"input_tokens": 1000, "output_tokens": 9, "total_tokens": 1009, "input_token_details": details}
    history = [message for turn in range(4) for message in (HumanMessage("Go on."), AIMessage(prose(900, turn)))]
    report = handle(history, AIMessage(SUMMARY, usage_metadata=usage)).compact(keep=2)
    assert (report.summarizer_cache_read_tokens, report.summarizer_cache_write_tokens) == (500, 300)


def test_a_providers_compaction_that_failed_hides_nothing_from_the_count():
    failed = AIMessage([{"type": "compaction", "content": None}, {"type": "text", "text": "Ready."}])
    assert handle([HumanMessage(TEXT), failed, HumanMessage("Go on.")]).status().used > 2000
