"""One measurement, and the warnings that follow from it."""

import json

import pytest

from elbowroom import CompactionFinished, CompactionStarted, SettingsError, ThresholdCrossed, UsageUpdated
from tests.support.agents import agent_calls, prose, small_model, worker
from tests.support.provider import ALL_DIALECTS


def fill(agent, share, words=100):
    while agent.chat.status().utilization < share:
        agent.say(prose(words, len(agent.provider.requests)))


@pytest.mark.parametrize("dialect", ALL_DIALECTS)
def test_usage_is_the_providers_own_with_the_cache_counted_once(start, provider, dialect):
    provider.script = worker(steps=2)
    agent = start(dialect)
    for turn in range(4):
        agent.say(prose(200, turn))
    measured = agent.seen(UsageUpdated)
    assert len(measured) == 2 * len(provider.requests)
    assert provider.requests[-1].cached > 1000
    assert measured[-2].used == pytest.approx(provider.requests[-1].tokens, rel=0.02)
    assert 0 < measured[-1].used - provider.requests[-1].tokens < 20
    assert agent.chat.status().used == measured[-1].used == sum(agent.chat.status().breakdown.values())


def test_the_count_is_right_straight_after_a_compaction(start, provider):
    agent = start(compaction_method="rolling")

    def truth_over_count():
        fill(agent, 0.75, words=300)
        report = agent.chat.compact(keep=4)
        assert agent.chat.status().used == report.tokens_after
        agent.say("Go on.")
        return provider.requests[-1].tokens / report.tokens_after

    # The first digest is counted at a rate that was learnt on prose alone, which this provider charges more for.
    assert 0.9 < truth_over_count() < 1.02
    assert truth_over_count() == pytest.approx(1, rel=0.03)


def test_a_provider_that_reports_no_usage_still_gets_a_count(start, provider):
    provider.report_usage = False
    agent = start("openai")
    for turn in range(6):
        agent.say(f"Turn {turn}: please look at the invoice, and keep the rounding as it is. " * 20)
    assert agent.chat.status().used == pytest.approx(provider.requests[-1].tokens, rel=0.25)
    assert "report" not in agent.chat.status().count_source


def test_each_threshold_warns_once_with_rising_severity(start, caplog):
    agent = start()
    fill(agent, 0.82)
    agent = agent.resumed()
    fill(agent, 0.952, words=20)
    warnings = agent.seen(ThresholdCrossed)
    assert [(each.threshold, each.severity) for each in warnings] == [
        (0.8, "info"),
        (0.9, "warning"),
        (0.95, "critical"),
    ]
    assert [record.getMessage() for record in caplog.records] == [each.message for each in warnings]
    assert warnings[1].message == "🟠 Context usage: 7.2K / 8K tokens (90%). To free room, compact the conversation."
    assert {each.conversation_id for each in agent.events} == {agent.id}


def test_a_jump_gives_one_warning_for_the_highest_threshold(start):
    agent = start(warning_thresholds=[20, 30, 40, 99])
    agent.say(prose(3000))
    assert [each.threshold for each in agent.seen(ThresholdCrossed)] == [0.4]


@pytest.mark.parametrize(("rearm", "expected"), [(True, 2), (False, 1)])
def test_a_threshold_warns_again_after_a_compaction(start, rearm, expected):
    agent = start(warning_thresholds=[0.7], rearm_warnings=rearm)
    fill(agent, 0.72, words=300)
    agent.chat.compact(keep=2)
    fill(agent, 0.72, words=300)
    assert len(agent.seen(ThresholdCrossed)) == expected


def test_a_call_is_measured_then_warned_of_then_compacted(start, caplog):
    agent = start(auto_compact=True, notify="off", warning_thresholds=[0.85])
    while not agent.seen(CompactionFinished):
        agent.say(prose(300, len(agent.events)))
    kinds = [type(event) for event in agent.events[-6:]]
    assert kinds == [UsageUpdated, ThresholdCrossed, CompactionStarted, CompactionFinished, UsageUpdated, UsageUpdated]
    assert "compact" not in agent.events[-5].message
    assert caplog.records == []
    assert "river" not in json.dumps([event.to_dict() for event in agent.events])


def test_an_async_listener_is_awaited_by_a_sync_agent(start):
    heard = []

    async def listen(event):
        heard.append(event)

    start(on_event=listen).say("Hello")
    assert [type(event) for event in heard] == [UsageUpdated, UsageUpdated]


def test_a_smaller_window_can_be_set_and_the_reply_is_not_counted_against_it(start, provider):
    provider.window = 200_000
    agent = start(context_window="8k", model={"max_tokens": 6000}, auto_compact=True)
    for turn in range(20):
        agent.say(prose(300, turn))
    assert 0.75 * 8000 < max(request.tokens for request in agent_calls(provider)) <= 8000
    assert agent.chat.status().window_source == "the context_window setting"


def test_compaction_comes_early_where_the_reply_would_have_no_room(start, provider):
    agent = start(model={"max_tokens": 3000} | small_model(start), auto_compact=True)
    for turn in range(20):
        agent.say(prose(300, turn))
    assert agent.chat.compactions()
    assert provider.refusals == []


@pytest.mark.not_on("gemini", "responses", reason="Exact counts come from Anthropic's API alone.")
def test_exact_counts_are_asked_for_only_near_the_line(start, provider):
    agent = start(exact_counts=True, auto_compact=True, model={"window": None, "model_id": "claude-next"})
    for turn in range(24):
        agent.say(prose(400, turn))
    assert agent.chat.status().window_source == "Anthropic's API"
    assert 1 <= len(provider.count_requests) <= 6
    assert all(request.tokens > 0.75 * provider.window for request in provider.count_requests)
    assert provider.refusals == []


@pytest.mark.parametrize(
    "wrong", [{"auto_compct": True}, {"compact_to": 0.9}, {"summarizer": "claude-haiku"}, {"on_event": []}]
)
def test_wrong_settings_fail_at_construction(start, wrong):
    if "summarizer" in wrong and "client" in start.args:  # There, a model is named by its id.
        wrong = {"summarizer": 7}
    with pytest.raises(SettingsError):
        start(**wrong)


def test_the_words_that_repair_a_request_are_not_counted_as_reminders(start, provider):
    agent = start()
    provider.script = worker(steps=1)
    for _ in range(3):
        agent.say(prose(300))
    agent.chat.pin(agent.messages[2])
    agent.chat.compact("rolling", keep=4)
    agent.say("Go on.")
    assert "Noted." in provider.requests[-1].text and "reminders" not in agent.chat.status().breakdown
