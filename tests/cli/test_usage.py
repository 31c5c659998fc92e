"""The model and the usage that were saved with the replies."""

import json
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, HumanMessage, messages_to_dict

from tests.support.agents import prose

MODEL = "claude-sonnet-4-5-20250929"


def save(*turns):
    """Each turn is its prompt and the tokens reported for it."""
    messages = []
    for prompt, tokens in turns:
        usage = {"input_tokens": tokens, "output_tokens": 2, "total_tokens": tokens + 2}
        messages += [HumanMessage(prompt), AIMessage("Done.", response_metadata={"model": MODEL}, usage_metadata=usage)]
    Path("chat.json").write_text(json.dumps(messages_to_dict(messages)))
    return "chat.json"


def test_what_was_not_saved_is_not_put_down_to_the_messages(report):
    shown = report("context", save(("Hi", 20_000), (prose(1000), 21_200)))
    assert (shown["model"], shown["window"], shown["used"]) == (MODEL, 200_000, pytest.approx(21_200, abs=20))
    assert shown["breakdown"]["user messages"] == pytest.approx(1_200, rel=0.15)


@pytest.mark.parametrize(
    "reply",
    [
        {"metadata": {"usage": {"inputTokens": 9000, "outputTokens": 5, "totalTokens": 9005}}},
        {
            "metadata": {
                "usage": {"inputTokens": 7, "cacheReadInputTokens": 8993, "outputTokens": 5, "totalTokens": 9005}
            }
        },
        {"usage": {"input_tokens": 7, "cache_read_input_tokens": 8993, "cache_creation_input_tokens": None}},
        {"metadata": {"usage": {"inputTokens": 9000, "outputTokens": 5, "totalTokens": 11_005}}},
        {"usage": {"prompt_tokens": 9000, "prompt_tokens_details": {"cached_tokens": 8993}}},
    ],
    ids=["strands", "strands, cached", "anthropic", "strands, with reasoning in the total", "openai"],
)
def test_the_cache_counts_once(reply, report):
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Done.", **reply}]
    Path("chat.json").write_text(json.dumps(messages))
    assert report("context", "chat.json")["used"] == pytest.approx(9000, abs=20)


@pytest.mark.parametrize("tokens", [30, 900_000], ids=["far too few", "more than the window"])
def test_usage_that_cannot_be_this_requests_is_left_aside(tokens, report):
    assert report("context", save((prose(1000), tokens)))["used"] == pytest.approx(1_150, rel=0.15)


def test_usage_counts_only_for_its_own_model(report):
    assert report("context", save(("Hi", 20_000)), "--model", "claude-sonnet-4-5")["used"] > 20_000
    assert report("context", "chat.json", "--model", "gpt-4o")["used"] < 100


def test_a_compacted_copy_is_not_measured_by_the_usage_of_the_original(report):
    done = report("compact", save(*((prose(1000, turn), 1200 * turn) for turn in range(1, 9))), "--keep", 2)
    assert done["tokens_before"] == pytest.approx(9_600, abs=20)
    assert report("context", done["output"])["used"] == pytest.approx(done["tokens_after"], rel=0.15)
