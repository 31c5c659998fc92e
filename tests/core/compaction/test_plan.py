"""The planner, with no framework and no model."""

import random
from dataclasses import replace

import pytest

from elbowroom import tools
from elbowroom.call.draft import blank_report, draft
from elbowroom.call.triggers import Due, is_worthwhile
from elbowroom.compaction.goals import Goals
from tests.support.agents import prose
from tests.support.core import assistant, measure, step, user

WINDOW = 8_000


def turns(count, words=150):
    return [
        message
        for turn in range(count)
        for message in (user(f"Request {turn}."), *step(f"t{turn}", words), assistant(f"Answer {turn}."))
    ]


def planned(messages, state=None, keep=None, trigger="threshold", **settings):
    before = measure(messages, state, context_window=WINDOW, **settings)
    return draft(before, blank_report(before, trigger), keep)


def shown(compaction):
    return [entry.message for entry in compaction.after.view]


def test_it_goes_under_the_target_and_keeps_the_newest_messages_whole():
    messages = [*turns(30), user("And now?")]
    compaction = planned(messages)
    assert compaction.after.used <= compaction.after.settings.target * WINDOW < compaction.before.used
    assert shown(compaction)[-5:] == messages[-5:]


def test_the_same_input_gives_the_same_plan():
    first, second = (planned(turns(30)) for _ in range(2))
    assert first.plan.record.cut == second.plan.record.cut
    assert shown(first) == shown(second)


def test_the_request_that_opened_a_long_tool_loop_stays():
    task = user("Read every page.")
    compaction = planned([task, *(message for number in range(40) for message in step(number, 150))])
    assert shown(compaction)[1] == task
    assert len(compaction.plan.leaving) > 40


def test_a_tool_loop_still_opens_with_its_thinking():
    steps = [step(number, 150, thinks=not number) for number in range(40)]
    compaction = planned([user("Read every page."), *(message for each in steps for message in each)])
    assert shown(compaction)[2] == steps[0][0]


def test_a_pin_keeps_the_whole_exchange():
    messages = turns(30)
    before = measure(messages)
    state = replace(before.state, compaction=replace(before.compaction, pins=(before.entries[2].id,)))
    assert shown(planned(messages, state))[1:3] == messages[1:3]


def test_as_many_messages_as_were_asked_for_stay_whole():
    messages = turns(30)
    assert shown(planned(messages, keep=40, trigger="manual"))[1:] == messages[-40:]


def test_asking_for_more_than_fits_is_remarked_on():
    compaction = planned(turns(60), keep=200, trigger="manual")
    assert "could not all be kept whole" in compaction.plan.record.report.remarks[0]
    assert compaction.after.utilization < 0.85


def test_an_unread_result_that_can_fit_is_not_cut():
    messages = [*turns(20), user("Read this."), *step("large", 3_000)]
    assert shown(planned(messages))[-1] == messages[-1]


def test_an_unread_result_that_cannot_fit_is_cut_and_names_its_recall_id():
    compaction = planned([*turns(5), user("Read this."), *step("huge", 20_000)], trigger="overflow")
    assert compaction.after.used <= compaction.after.window.room
    assert f'recall-id="{compaction.before.entries[-1].id}"' in str(shown(compaction)[-1])


def test_rolling_sets_no_room_aside_for_a_summary():
    assert planned(turns(30), compaction_method="rolling").plan.summary_tokens == 0
    assert planned(turns(30)).plan.summary_tokens > 0


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.exhaustive
def test_any_cut_fits_keeps_the_task_and_parts_no_call_from_its_result(seed):
    chance, messages, state, compactions = random.Random(seed), [], None, 0
    while compactions < 3:
        if not messages or chance.random() < 0.3:
            task = user(f"Task {len(messages)}. {prose(chance.choice([3, 40, 300]), len(messages))}")
            messages += [assistant("Done.")] * bool(messages) + [task]
        else:
            sizes = chance.choices([5, 100, 900, 9_000], [8, 8, 3, 1], k=chance.choice([1, 1, 2, 5]))
            messages += step(len(messages), *sizes)
        if measure(messages, state, context_window=WINDOW).utilization < 0.85:
            continue
        compaction = planned(list(messages), state, trigger="overflow")
        before, after, plan = compaction.before, compaction.after, compaction.plan
        state, compactions = after.state, compactions + 1

        assert after.used <= after.window.room
        assert task in shown(compaction)
        assert plan.kept[-1] == before.entries[-1]
        assert sorted([*plan.kept, *plan.leaving], key=lambda entry: entry.index) == before.kept
        assert [id for entry in plan.kept for id in entry.calls] == [id for entry in plan.kept for id in entry.results]


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_its_goals_keep_a_margin_for_a_count_that_is_low(is_calibrated):
    """What is planned to fill the room must still fit if the provider counts 3% more, and so must the target."""
    before = measure(turns(30), context_window=WINDOW, reply_tokens=0)
    before = before.with_report(before.used) if is_calibrated else before
    goals, head = Goals.of(before), before.head_with(tools.possible(before.settings)).tokens
    assert 0.9 * WINDOW < 1.03 * (goals.room + head) <= WINDOW
    assert 1.03 * (goals.target + head) <= before.settings.target * WINDOW


def test_a_compaction_that_would_free_little_is_not_worth_the_cache():
    """Only an urgent compaction is made for so small a gain."""
    slight = planned([*turns(2, words=300), user(prose(4900))], auto_compact=True, keep=1)
    assert 0 < slight.gain < 0.1 * WINDOW
    assert not is_worthwhile(slight, Due("threshold"))
    assert is_worthwhile(slight, Due("threshold", is_urgent=True))
    assert is_worthwhile(planned([*turns(30), user("And now?")], auto_compact=True), Due("threshold"))
