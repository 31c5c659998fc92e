"""Whatever a release stored opens, whole, in every later one."""

from pathlib import Path

import pytest

from elbowroom import ThresholdCrossed
from elbowroom.history.document import VERSION
from tests.faults import released_state
from tests.support.agents import SUMMARY, document, summary_calls

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("state-v?/*"))

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(params=FIXTURES, ids=lambda path: f"{path.parent.name}-{path.name}")
def opened(request, provider, tmp_path):
    return released_state.reopen(request.param.name, provider, request.param, tmp_path)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_each_home_has_each_version(version):
    homes = {path.name for path in FIXTURES if path.parent.name == f"state-v{version}"}
    assert homes == {"file", "snapshot", "checkpoint", "store"}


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
