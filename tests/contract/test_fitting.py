"""It fits, it is valid, and between compactions it only appends."""

from itertools import pairwise

import pytest

from elbowroom import CompactionFinished, ContextTooLargeError
from tests.support.agents import (
    SUMMARY,
    agent_calls,
    asks_for_summary,
    document,
    prose,
    small_model,
    summary_calls,
    worker,
)
from tests.support.provider import ALL_DIALECTS, Refusal, Reply, in_order


def rewrites(provider):
    return sum(not later.extends(earlier) for earlier, later in pairwise(agent_calls(provider)))


@pytest.mark.parametrize("dialect", ALL_DIALECTS)
def test_an_agent_outlives_several_windows(start, provider, dialect):
    provider.script = worker(steps=3, size=110, parallel=2)
    agent = start(dialect, auto_compact=True)
    for turn in range(14):
        assert agent.say(f"Request number {turn}.") == "Done."

    finished = agent.seen(CompactionFinished)
    assert provider.refusals == []
    assert 3 <= len(finished) == rewrites(provider) <= 8
    assert all(event.tokens_after <= 0.51 * provider.window < event.tokens_before for event in finished)
    last = agent_calls(provider)[-1].text
    assert SUMMARY in last
    assert all(f"Request number {turn}." in last for turn in range(14))


async def test_an_async_agent_does_too(start, provider):
    provider.script = worker(steps=2, size=110, parallel=2)
    agent = start(auto_compact=True)
    for turn in range(10):
        await agent.asay(f"Request number {turn}.")
    assert provider.refusals == []
    assert SUMMARY in agent_calls(provider)[-1].text


def test_one_long_tool_loop_keeps_its_task(start, provider):
    provider.script = worker(steps=50, size=120)
    start(auto_compact=True).say("Read every page.")
    assert provider.refusals == []
    assert rewrites(provider) >= 2
    assert all("Read every page." in [block.text for block in request.blocks] for request in agent_calls(provider))


def test_the_summary_is_asked_for_on_the_cached_prefix(start, provider):
    agent = start(auto_compact=True)
    for turn in range(12):
        agent.say(prose(450, turn))
    [request, *_] = summary_calls(provider)
    assert request.cached > 0.8 * request.tokens


def test_by_default_nothing_changes_until_a_request_would_fail(start, provider):
    agent = start()
    while not agent.seen(CompactionFinished):
        before = rewrites(provider)
        agent.say(prose(200, len(provider.requests)))
    assert before == 0
    assert agent_calls(provider)[-2].tokens > 0.9 * provider.window
    assert agent.chat.compactions()[0].trigger == "overflow"
    assert len(provider.refusals) <= 1  # So near the limit, only the provider can tell.


@pytest.mark.parametrize("dialect", ALL_DIALECTS)
def test_an_unknown_window_is_learnt_from_one_refusal(start, provider, dialect, caplog):
    agent = start(dialect, model={"window": None, "model_id": "vendor.new-1"})
    for turn in range(25):
        agent.say(prose(500, turn))
        agent = agent.resumed() if turn == 15 else agent
    assert len(provider.refusals) == 1
    status = agent.chat.status()
    assert status.window_source == "the provider's error"
    assert 0.7 * provider.window <= status.window <= provider.window
    assert "Set context_window" in caplog.text


def test_refusals_are_retried_a_bounded_number_of_times(start, provider):
    def refuse(request):
        raise Refusal(400, "Input is too long for requested model.")

    agent = start(compaction_method="rolling")
    for turn in range(8):
        agent.say(prose(400, turn))
    provider.script = refuse
    with pytest.raises(ContextTooLargeError):
        agent.say("And now?")
    assert 2 <= len(provider.refusals) <= 5


def test_other_errors_reach_the_caller_untouched(start, provider):
    provider.script = in_order(Refusal(400, "The temperature is out of range."))
    agent = start(auto_compact=True)
    with pytest.raises(Exception, match="temperature"):
        agent.say("Hello")
    assert (len(provider.refusals), agent.chat.compactions()) == (1, [])


@pytest.mark.not_on("gemini", "responses", reason="No stop reason of theirs tells the window from the reply's cap.")
def test_a_reply_that_the_window_cut_short_is_asked_for_again(start, provider):
    agent = start(compaction_method="rolling")
    for turn in range(8):
        agent.say(prose(400, turn))
    provider.script = in_order(Reply("Half an", stop="model_context_window_exceeded"), Reply("A whole answer."))
    assert agent.say("Explain.") == "A whole answer."
    assert provider.requests[-1].tokens < 0.7 * provider.requests[-2].tokens


def test_when_nothing_can_fit_the_error_says_why_and_nothing_is_sent(start, provider):
    # OpenAI's own tokenizer has a token for each of these words, and only a sure overflow is held back.
    agent = start(system=prose(11_000 if "responses" in start.args else 9000))
    with pytest.raises(ContextTooLargeError, match="taken by: system prompt") as caught:
        agent.say("Hello")
    assert max(caught.value.breakdown, key=caught.value.breakdown.get) == "system prompt"
    assert provider.requests == provider.refusals == []


def test_too_many_pins_leave_the_conversation_usable(start, provider):
    agent = start(model=small_model(start), auto_compact=True)
    with pytest.raises(ContextTooLargeError, match="Unpin"):
        for turn in range(60):
            agent.say(prose(300, turn))
            agent.chat.command("pin")
    refused = len(provider.refusals)
    for id in agent.chat.status().pins[:8]:
        agent.chat.unpin(id)
    assert agent.say("Still there?") == "Done."
    assert len(provider.refusals) == refused <= 2


def test_an_oversized_first_message_is_cut_and_can_be_read(start, provider):
    agent = start(auto_compact=True)
    agent.say(f"Please review this. {prose(15_000)} the walrus clause {prose(15_000, 1)} What do you think?")
    assert "Please review this." in provider.requests[0].text
    assert "What do you think?" in provider.requests[0].text
    agent.say("Thanks.")
    assert "walrus clause" in agent.chat.recall("walrus")[0].text
    assert (provider.refusals, rewrites(provider)) == ([], 0)


def test_a_fresh_result_arrives_whole_if_it_can_fit(start, provider):
    provider.script = worker(steps=4, size=2600)
    start(auto_compact=True).say("Read them.")
    for number, request in enumerate(agent_calls(provider)[1:], 1):
        assert request.blocks[-1].text == document(f"docs/page_{number}.md", 2600)
    assert provider.refusals == []


def test_of_results_that_overflow_together_most_stay_whole(start, provider):
    agent = start(auto_compact=True)
    agent.say("Hello")
    agent.say(prose(500))  # Until it has seen such text counted, the estimator is a quarter too low on it.
    provider.script = worker(steps=1, size=1100, parallel=5)
    agent.say("Read them.")
    results = [block.text for block in provider.requests[-1].blocks if block.kind == "result"]
    assert len(results) == 5
    assert 2 <= sum("elbowroom-cut" not in text for text in results) < 5
    assert provider.refusals == []


def test_a_huge_result_on_every_turn_is_read_by_the_summarizer_only_once(start, provider):
    provider.script = worker(steps=1, size=20_000)
    agent = start(auto_compact=True)
    for turn in range(5):
        agent.say(f"Read page {turn}.")
    assert provider.refusals == []
    read = "".join(request.text for request in summary_calls(provider))
    assert [read.count(f"End of docs/page_{page}.md") for page in range(1, 5)] == [1] * 4


def test_a_system_prompt_above_the_threshold_does_not_thrash(start, provider):
    agent = start(system=prose(3900), auto_compact=True, recall_tool=False)
    for turn in range(20):
        agent.say(f"Question {turn}?")
    assert agent_calls(provider)[0].tokens > 0.8 * provider.window
    assert provider.refusals == []
    assert rewrites(provider) <= 2


def screenshots(request):
    return Reply(SUMMARY) if asks_for_summary(request) else Reply("Seen.")


@pytest.mark.not_on("gemini", "responses", reason="The limit of 100 is Claude's. Theirs are in the thousands.")
def test_screenshots_are_shed_at_the_models_limit_on_images(start, provider):
    provider.window, provider.max_images, provider.script = 1_000_000, 100, screenshots
    agent = start(auto_compact=True)
    for turn in range(12):
        agent.say(f"Look at batch {turn}.", images=20)
        assert sum(block.kind == "image" for block in provider.requests[-1].blocks[-20:]) == 20
    assert provider.refusals == []
    assert rewrites(provider) <= 3


@pytest.mark.parametrize("limit", [{"max_images": 6}, {"max_bytes": 20_000}])
def test_a_lower_limit_on_images_or_bytes_is_learnt(start, provider, limit):
    provider.window = 1_000_000
    vars(provider).update(limit)
    agent = start()
    for turn in range(16):
        agent.say(prose(400, turn), images=1)
    assert 1 <= len(provider.refusals) <= 2
