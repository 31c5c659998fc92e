"""One reading of usage and stop reasons, for providers' own responses and the frameworks' forms."""

import anthropic
import openai
import pytest
from langchain_core.messages import AIMessage

from elbowroom.integration import reply_from
from elbowroom_langchain.models import read_reply

OPENAI_CACHE = {"cached_tokens": 700, "cache_write_tokens": 200}
CONVERSE = {"outputTokens": 50, "totalTokens": 1050, "cacheReadInputTokens": 700, "cacheWriteInputTokens": 200}
LANGCHAIN = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
RESPONSES = {
    "anthropic": anthropic.types.Message.construct(
        usage={
            "input_tokens": 100,
            "output_tokens": 50,
            "cache_read_input_tokens": 700,
            "cache_creation_input_tokens": 200,
        }
    ),
    "chat": openai.types.chat.ChatCompletion.construct(
        usage={"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": OPENAI_CACHE}
    ),
    "responses": {"usage": {"input_tokens": 1000, "output_tokens": 50, "input_tokens_details": OPENAI_CACHE}},
    "converse": {"usage": CONVERSE | {"inputTokens": 100}},
    "strands, cache included": {"metadata": {"usage": CONVERSE | {"inputTokens": 1000}}},
    "langchain": {"usage_metadata": LANGCHAIN | {"input_token_details": {"cache_read": 700, "cache_creation": 200}}},
    "langchain, by tier and lifetime": {
        "usage_metadata": LANGCHAIN
        | {
            "input_token_details": {
                "flex_cache_read": 700,
                "ephemeral_5m_input_tokens": 150,
                "ephemeral_1h_input_tokens": 50,
            }
        }
    },
}


@pytest.mark.parametrize("name", RESPONSES)
def test_the_same_call_reads_alike_in_every_form(name):
    reply = reply_from(None, RESPONSES[name])
    assert (reply.input_tokens, reply.output_tokens) == (1000, 50)
    assert (reply.cache_read_tokens, reply.cache_write_tokens) == (700, 200)


def test_a_sum_over_several_samplings_is_not_the_prompts_size():
    usage = {"input_tokens": 9000, "output_tokens": 50, "iterations": [{"type": "compaction"}, {"type": "message"}]}
    assert reply_from(None, {"usage": usage}).input_tokens == 0
    assert read_reply(AIMessage("", usage_metadata=LANGCHAIN, response_metadata={"usage": usage})).input_tokens == 0


@pytest.mark.parametrize("usage", [None, "many", [], {"input_tokens": "9"}, {"inputTokens": None}])
def test_odd_usage_is_none(usage):
    assert reply_from(None, {"usage": usage}).input_tokens == 0


@pytest.mark.parametrize(
    ("details", "is_cut_off"),
    [
        ({"stop_reason": "end_turn"}, False),
        ({"stop_reason": "max_tokens"}, True),
        ({"stop_reason": "pause_turn"}, True),
        ({"stopReason": "tool_use"}, False),
        ({"stopReason": "guardrail_intervened"}, True),
        ({"finish_reason": "MAX_TOKENS"}, True),
        ({"finish_reason": "eos"}, False),
        ({"status": "incomplete"}, True),
    ],
    ids=str,
)
def test_a_stop_reason_means_the_same_wherever_it_is(details, is_cut_off):
    assert reply_from(None, details).is_cut_off is is_cut_off
    assert reply_from(None, {"choices": [details]}).is_cut_off is is_cut_off
    assert read_reply(AIMessage("", response_metadata=details)).is_cut_off is is_cut_off
