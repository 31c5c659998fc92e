"""Whatever a release stored opens, whole, in every later one."""

from pathlib import Path

import pytest
import time_machine

from elbowroom import ThresholdCrossed
from elbowroom.history.document import VERSION
from tests.faults import aged_state, released_state
from tests.support.agents import SUMMARY, document, summary_calls

STORED = sorted((Path(__file__).parents[1] / "fixtures").glob("state-v*/*"))
AGED = [path for path in STORED if path.parent.name.endswith("-aged")]
FIXTURES = [path for path in STORED if path not in AGED]

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def named(path):
    return f"{path.parent.name}-{path.name}"


@pytest.fixture(params=FIXTURES, ids=named)
def opened(request, provider, tmp_path):
    return released_state.reopen(request.param.name, provider, request.param, tmp_path)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_each_home_has_each_version(version):
    found = {path.name for path in FIXTURES if path.parent.name == f"state-v{version}"}
    assert found == {"file", "snapshot", "checkpoint", "store"}


def test_the_next_request_extends_the_last(opened, provider):
    agent, last = opened
    agent.say("Go on.")
    assert [block.text for block in provider.requests[-1].blocks][: len(last)] == last
    for kept in (SUMMARY, "Never round prices.", "through staging", "Pin this one.", "<elbowroom-cut", "Context usage"):
        assert kept in "".join(last)
    assert not (summary_calls(provider) or agent.seen(ThresholdCrossed) or provider.refusals)


def test_the_originals_can_be_recalled_and_restored(opened, provider):
    agent, _ = opened
    assert agent.chat.read(agent.chat.recall("Start of docs/page_1.md")[0].id).count("docs/page_1.md") == 2
    assert agent.chat.forget("deploys")
    assert [bool(agent.chat.undo()) for _ in range(3)] == [True, True, False]
    assert agent.chat.status().messages == 26
    assert all(document(f"docs/page_{page}.md", 300) in str(agent.messages) for page in range(1, 7))


@pytest.fixture(params=AGED, ids=named)
def aged(request, provider, tmp_path):
    """The agent, the last request and the clock, which stands a minute after that request."""
    agent, recorded = aged_state.reopen(request.param.name, provider, request.param, tmp_path)
    with time_machine.travel(recorded["time"] + 60) as clock:
        yield agent, recorded["request"], clock


def test_what_an_old_conversation_learnt_still_holds(aged, provider):
    agent, last, _ = aged
    agent.say("Go on.")
    assert [block.text for block in provider.requests[-1].blocks][: len(last)] == last
    assert agent.chat.status().window == aged_state.LEARNT_WINDOW
    assert list(provider.requests[-1].tools) == ["fetch"] or agent.entry_point == "trimmer"


def test_what_it_learnt_has_lapsed_a_day_later(aged, provider):
    agent, last, clock = aged
    clock.shift(24 * 3600)
    agent.say("Go on.")
    assert agent.chat.status().window == released_state.WINDOW
    assert "elbowroom_recall" in provider.requests[-1].tools
    assert "Noted." in last, "It was put between two user messages."
    assert "Noted." not in [block.text for block in provider.requests[-1].blocks]


@pytest.mark.parametrize("passing", ["time", "calls"])
@pytest.mark.parametrize(
    "aged", [path for path in AGED if path.parent.name == "state-v2-aged"], ids=named, indirect=True
)
def test_what_it_stored_with_no_date_lapses_as_a_new_lesson_does(aged, provider, passing):
    agent, _, clock = aged
    if passing == "time":
        clock.shift(2 * 3600)
    for _ in range(1 if passing == "time" else 17):
        agent.say("Go on.")
    assert agent.chat.status().window == released_state.WINDOW
    assert "elbowroom_recall" in provider.requests[-1].tools
    texts = [block.text for block in provider.requests[-1].blocks]
    assert texts[texts.index("This one gets no answer.") + 1] == "So this one follows it."


def test_its_filed_records_open(aged):
    agent, _, _ = aged
    triggers = [report.trigger for report in agent.chat.compactions()]
    assert triggers == ["manual"] * aged_state.COMPACTIONS + ["overflow"]
    assert all(agent.chat.undo() for _ in triggers)
    assert all(f"Request {turn}." in str(agent.messages) for turn in range(aged_state.COMPACTIONS))
