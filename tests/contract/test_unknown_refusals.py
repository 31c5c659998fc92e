"""A refusal in words that no table holds does not end the conversation."""

import pytest

from tests.support.agents import OWN_LOOPS, SUMMARY, asks_for_summary, prose
from tests.support.provider import Refusal, Reply, in_order


def images(request):
    return sum(block.kind == "image" for block in request.blocks)


@pytest.mark.parametrize("wording", ["gemma3:12b does not support tools", "Invalid 'tools': array too long."])
def test_a_server_that_refuses_our_tools_gets_none(start, provider, caplog, wording):
    def script(request):
        if len(request.tools) > 1:
            raise Refusal(400, wording)
        return Reply(SUMMARY if asks_for_summary(request) else "Fine.")

    provider.script = script
    agent = start("openai", auto_compact=True)
    if agent.entry_point in OWN_LOOPS:
        pytest.skip("It offers only the tools that its caller lists.")
    for turn in range(8):
        agent = agent.resumed() if turn == 4 else agent
        assert agent.say(prose(800, turn)) == "Fine."
    assert (len(provider.refusals), caplog.text.count("refuses requests that offer")) == (2, 1)
    assert SUMMARY in agent.chat.digest() and "elbowroom_recall" not in agent.chat.digest()


def test_our_tools_stay_if_they_were_not_the_cause(start, provider):
    def script(request):
        raise Refusal(400, "Your tool fetch has an odd schema.")

    provider.script = script
    agent = start("openai", auto_compact=True)
    with pytest.raises(Exception, match="odd schema"):
        agent.say("Hello")
    provider.script = in_order()
    agent.say("Again")
    assert "elbowroom_recall" in provider.requests[-1].tools


@pytest.mark.parametrize("wording", ["Exceeded limit on max bytes per data-uri item", "Provided image is not valid."])
def test_a_new_file_that_is_refused_in_any_words_blocks_no_turn(start, provider, wording):
    def script(request):
        if images(request):
            raise Refusal(400, wording)
        return Reply("Fine.")

    provider.script = script
    agent = start("openai")
    assert [agent.say("Hello"), agent.say("Look.", images=1), agent.say("Go on.")] == ["Fine."] * 3
    assert len(provider.refusals) == 2


@pytest.mark.parametrize(
    "wording", ["max_tokens (20000) exceeds the model's maximum output length (8192)", "That file name is rude."]
)
def test_a_refusal_that_no_smaller_request_would_mend_is_passed_on(start, provider, wording):
    agent = start("openai")
    for turn in range(4):
        agent.say(prose(300, turn), images=turn == 0)
    provider.script = in_order(Refusal(400, wording))
    with pytest.raises(Exception, match=wording[-12:-7]):
        agent.say("Go on.")
    assert (len(provider.refusals), agent.chat.compactions()) == (1, [])


def test_files_above_a_minutes_allowance_block_no_later_turn(start, provider):
    def script(request):
        if request.tokens > 3_000:
            raise Refusal(429, "This request would exceed your rate limit of 3,000 input tokens per minute.")
        return Reply("Fine.")

    provider.window, provider.script = 200_000, script
    agent = start()
    with pytest.raises(Exception, match="per minute"):  # The first time, it may be an ordinary rate limit.
        agent.say("Look.", images=6)
    assert agent.say("Go on.") == "Fine."
