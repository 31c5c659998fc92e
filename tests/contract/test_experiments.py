"""A remedy is an experiment: confirmed if chance could explain it, taken back if it did not help, and lapsing."""

import base64
import time

import pytest

from elbowroom import ContextTooLargeError
from tests.contract.test_caps import attach
from tests.support import agents
from tests.support.agents import OWN_LOOPS, SUMMARY, agent_calls, asks_for_summary, png, prose
from tests.support.provider import Refusal, Reply, in_order

GARBLED = Refusal(400, "Tool call validation failed: parameters for tool fetch did not match schema")


def images(request):
    return sum(block.kind == "image" for block in request.blocks)


def refusing(is_refused, wording="No.", status=400):
    def script(request):
        if is_refused(request):
            raise Refusal(status, wording.format(tokens=request.tokens))
        return Reply(SUMMARY if asks_for_summary(request) else "Fine.")

    return script


def an_hour_later(monkeypatch):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3601)


@pytest.fixture
def long_talk(start, provider):
    """About 4,000 tokens in a window that seems to be far larger."""
    provider.window = 200_000
    agent = start(summarizer=lambda request: SUMMARY)
    for turn in range(5):
        agent.say(prose(500, turn))
    return agent


@pytest.fixture
def with_our_tools(start):
    agent = start(auto_compact=True)
    if agent.entry_point in OWN_LOOPS:
        pytest.skip("It offers only the tools that its caller lists.")
    return agent


@pytest.mark.parametrize("wording", ["Invalid temperature. See the documentation.", "Could not process image"])
def test_a_file_that_was_not_the_cause_comes_back(start, provider, wording, caplog):
    agent = start()
    provider.script = refusing(lambda request: True, wording)
    with pytest.raises(Exception, match=wording):
        agent.say("Look.", images=1)
    provider.script = in_order()
    agent.resumed().say("Again.")
    assert (images(provider.requests[-1]), agent.chat.compactions()) == (1, [])
    assert "left out" not in caplog.text


@pytest.mark.parametrize("fault", [Refusal(400, "Could not process image"), Refusal(413, "Request Entity Too Large")])
def test_a_fault_of_chance_changes_nothing(long_talk, provider, fault):
    provider.script = in_order(fault)
    long_talk.say("Look.", images=1)
    assert provider.requests[-1].body == provider.refusals[0].request.body
    assert long_talk.chat.compactions() == []


def test_only_the_file_at_fault_is_withheld(start, provider):
    bad = png(100, 100)
    provider.script = refusing(lambda request: base64.b64encode(bad).decode() in str(request.body))
    attach(start(), "Look.", ("png", png(900, 900)), ("png", bad), ("png", png(10, 10)))
    assert images(provider.requests[-1]) == 2


def test_a_withheld_file_is_tried_again_later(start, provider, monkeypatch):
    provider.script, agent = refusing(images), start()
    agent.say("Look.", images=1)
    agent = agent.resumed()
    agent.say("Go on.")
    assert len(provider.refusals) == 2
    an_hour_later(monkeypatch)
    agent.say("It still refuses.")
    assert len(provider.refusals) == 3
    assert provider.requests[-1].extends(provider.requests[-2])
    provider.script = in_order()
    for _ in range(4):
        an_hour_later(monkeypatch)
    agent.say("Now it takes images.")
    assert images(provider.requests[-1]) == 1


def test_a_file_that_is_attached_again_is_tried_again(start, provider):
    provider.script, agent = refusing(images), start()
    agent.say("Look.", images=1)
    provider.script = in_order()
    agent.say("Here it is again.", images=1)
    assert images(provider.requests[-1]) == 1


@pytest.mark.parametrize("times", [1, 2])
def test_garbled_calls_cost_no_later_turn_its_recall(with_our_tools, provider, times):
    with_our_tools.say("Hello")
    provider.script = in_order(*[GARBLED] * times)
    with_our_tools.say("Go on.")
    with_our_tools.say("And?")
    assert "elbowroom_recall" in provider.requests[-1].tools


def test_a_server_that_stops_taking_our_tools_is_believed_at_the_second_call(with_our_tools, provider):
    with_our_tools.say("Hello")
    provider.script = refusing(lambda request: len(request.tools) > 1, "Too many tools.")
    assert [with_our_tools.say("Go on.") for _ in range(5)] == ["Fine."] * 5
    assert len(provider.refusals) == 3


def test_our_tools_come_back(with_our_tools, provider):
    provider.script = refusing(lambda request: len(request.tools) > 1)
    with pytest.raises(Exception, match=r"No\."):  # Nothing in these words points to tools.
        with_our_tools.say("Hello")
    assert with_our_tools.say("Hello again") == "Fine."
    provider.script = in_order()
    offered = []
    for _ in range(17):
        with_our_tools.say("Go on.")
        offered.append("elbowroom_recall" in provider.requests[-1].tools)
    assert offered == [False] * 16 + [True]


def test_two_complaints_are_met_together(with_our_tools, provider):
    provider.script = refusing(lambda request: len(request.tools) > 1 or images(request))
    assert with_our_tools.say("Look.", images=1) == "Fine."


def test_the_caller_gets_the_first_error_and_not_that_of_an_experiment(start, provider):
    provider.script = in_order(Refusal(400, "The real cause."), Refusal(400, "The real cause."), Refusal(400, "Odd."))
    with pytest.raises(Exception, match="The real cause"):
        start().say("Look.", images=1)


def test_a_rate_limit_ends_the_experiment_and_keeps_nothing(start, provider):
    provider.script, agent = in_order(Refusal(400, "No."), Refusal(400, "No."), Refusal(429, "Slow down.")), start()
    with pytest.raises(Exception, match="Slow down"):
        agent.say("Look.", images=1)
    agent.say("Again.")
    assert images(provider.requests[-1]) == 1


@pytest.mark.parametrize("lesson", ["did not help", "lapsed"])
def test_a_request_rule_does_not_stay(start, provider, lesson, monkeypatch):
    rule, agent = Refusal(400, "Conversation roles must alternate."), start("openai")
    provider.script = in_order(Refusal(401, "Bad key."), *[rule] * (2 if lesson == "did not help" else 1))
    with pytest.raises(Exception, match="Bad key"):
        agent.say("Unanswered.")
    if lesson == "lapsed":
        agent.say("Second.")
        assert "Noted." in provider.requests[-1].text
        an_hour_later(monkeypatch)
    else:
        with pytest.raises(Exception, match="alternate"):
            agent.say("Second.")
    agent.say("Third.")
    assert "Noted." not in provider.requests[-1].text


@pytest.mark.parametrize("compacted_before", [False, True])
@pytest.mark.parametrize(
    "outage", [("Request Entity Too Large", 413), ("prompt is too long", 400), ("Job 3900 failed on node 2048", 500)]
)
def test_a_compaction_that_did_not_help_is_taken_back(long_talk, provider, outage, compacted_before):
    if compacted_before:
        long_talk.chat.compact(keep=8)
        long_talk.say(prose(300))
    before, last = (long_talk.chat.compactions(), long_talk.chat.digest()), provider.requests[-1]
    provider.script = refusing(lambda request: True, *outage)
    with pytest.raises(Exception, match=outage[0] if outage[1] == 500 else "Even fully compacted"):
        long_talk.say("Go on.")
    assert min(each.request.tokens for each in provider.refusals) < 0.8 * last.tokens
    provider.script, agent = in_order(), long_talk.resumed()
    agent.say("Again.")
    assert provider.requests[-1].extends(last)
    assert (agent.chat.compactions(), agent.chat.digest()) == before
    assert agent.chat.status().window == 200_000


def test_a_compaction_outlasts_a_passing_fault_in_the_retry(long_talk, provider):
    provider.script = in_order(Refusal(400, "prompt is too long: 4300 tokens > 4000 maximum"), Refusal(500, "Oops."))
    with pytest.raises(Exception, match="Oops") as raised:
        long_talk.say("Go on.")
    assert not isinstance(raised.value, ContextTooLargeError)
    assert len(long_talk.chat.compactions()) == 1


@pytest.mark.parametrize(
    "wording",
    [
        "Die Anfrage hat {tokens} Einheiten, erlaubt sind 4.000.",
        "请求长度{tokens}超过上限4000",
        "E1093: got {tokens:,}, capacity 4,000 (request req_8812, 2026-12-27T10:15:00)",
    ],
)
def test_an_overflow_in_new_words_is_told_by_its_numbers(start, provider, wording):
    provider.window, provider.script = 200_000, refusing(lambda request: request.tokens > 4000, wording)
    agent = start(summarizer=lambda request: SUMMARY)
    assert [agent.say(prose(500, turn)) for turn in range(10)] == ["Fine."] * 10
    assert (len(provider.refusals), agent.chat.status().window) == (2, 4000)


def test_numbers_that_are_far_from_our_count_are_no_overflow(long_talk, provider):
    provider.script = refusing(lambda request: True, "Wanted 90000, got 2000.", 500)
    with pytest.raises(Exception, match="Wanted"):
        long_talk.say("Go on.")
    assert len(provider.refusals) == 1


def test_the_log_blames_no_provider_for_a_lack_of_room(provider, caplog):
    provider.window = 3000
    agents.start("plugin", provider, auto_compact=True).say("Look.", images=4)
    assert images(agent_calls(provider)[-1]) < 4
    assert "had no room for it" in caplog.text and "because the provider" not in caplog.text


@pytest.mark.parametrize("wording", ["Budget: {tokens}/4000", "Got {tokens}, and the plan has 4K."])
def test_numbers_are_read_in_short_forms(long_talk, provider, wording):
    provider.script = refusing(lambda request: request.tokens > 4000, wording)
    assert long_talk.say(prose(500)) == "Fine."
    assert long_talk.chat.status().window == 4000


def test_a_limit_above_the_prompt_is_read_where_the_reply_counts_against_it(start, provider):
    provider.window = 200_000
    provider.script = refusing(lambda request: request.tokens + 1500 > 6000, "{tokens} in, 1500 out, capacity 6000")
    agent = start(summarizer=lambda request: SUMMARY, model={"max_tokens": 1500})
    assert [agent.say(prose(500, turn)) for turn in range(8)] == ["Fine."] * 8
    assert (len(provider.refusals), agent.chat.status().window) == (2, 6000)


def test_the_cap_on_the_reply_is_not_taken_for_the_prompts_size(start, provider):
    provider.window = 200_000
    agent = start(summarizer=lambda request: SUMMARY, model={"max_tokens": 4096})
    for turn in range(5):
        agent.say(prose(500, turn))
    provider.script = refusing(lambda request: True, "max_tokens: 4096 > 2048, the most that this model writes")
    with pytest.raises(Exception, match="the most that this model writes"):
        agent.say("Go on.")
    assert len(provider.refusals) == 1


def test_an_images_width_is_not_taken_for_the_prompts_size(start, provider):
    provider.window, provider.script = 200_000, refusing(images, "It is 2400 wide, and 2000 are allowed.")
    agent = start()
    attach(agent, "Look.", ("png", png(2400, 2400)))
    assert images(provider.requests[-1]) == 0
    assert (agent.chat.compactions(), agent.chat.status().window) == ([], 200_000)


def test_numbers_that_a_smaller_request_gets_too_are_not_its_size(start, provider):
    """The system prompt keeps every request near the numbers."""
    provider.window = 200_000
    agent = start(system=prose(4000), summarizer=lambda request: SUMMARY)
    for turn in range(5):
        agent.say(prose(300, turn))
    provider.script = refusing(lambda request: True, "Job 8600 failed on node 8400", 500)
    with pytest.raises(Exception, match="Job 8600") as raised:
        agent.say("Go on.")
    assert not isinstance(raised.value, ContextTooLargeError)
    assert (len(provider.refusals), agent.chat.compactions()) == (3, [])


@pytest.mark.parametrize("new_images", [0, 1])
def test_a_link_that_has_expired_blocks_no_turn(provider, new_images):
    link, agent = "https://files.example/a.png?expires=1", agents.start("middleware", provider, "openai")
    content = [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": link}}]
    agent.agent.invoke({"messages": [{"role": "user", "content": content}]}, agent.config)
    provider.script = refusing(lambda request: link in str(request.body), "Error while downloading.")
    assert agent.say("Go on.", images=new_images) == "Fine."
    assert images(provider.requests[-1]) == new_images
