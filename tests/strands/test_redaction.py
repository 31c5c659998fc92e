"""A redaction rewrites many files, and is all or nothing at each of them."""

import asyncio
from contextlib import suppress
from itertools import count

import pytest
from strands import Agent
from strands.agent.conversation_manager import SummarizingConversationManager

from elbowroom import ElbowroomError
from tests.faults import homes
from tests.strands.support import ask_briefly, files, on_disk, wordy
from tests.support.agents import SUMMARY, prose, start
from tests.support.provider import Reply

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SECRET = "ZEBRA-991"


def holders(folder):
    return [path for path, text in files(folder).items() if SECRET in text]


def confide(agent):
    agent.provider.script = wordy
    for turn in range(3):
        agent.say(f"The code is {SECRET}.")
        ask_briefly(agent, 1, turn)
        if turn < 2:
            agent.chat.compact("rolling", keep=2)


@pytest.mark.parametrize("home", ["file", "snapshot"])
def test_storage_that_fails_from_any_write_on_leaves_the_old_conversation(provider, tmp_path, home):
    left = [float("inf")]

    def before_write():
        left[0] -= 1
        if left[0] < 0:
            raise OSError("No space left on device")

    confide(agent := homes.start(home, provider, tmp_path, before_write=before_write))
    before = (list(agent.messages), agent.chat.export("json"))
    for writes in count():
        left[0] = writes
        try:
            places = agent.chat.redact(SECRET)
            break
        except ElbowroomError:
            left[0] = float("inf")
            assert (agent.messages, agent.chat.export("json")) == before
            agent = agent.resumed()
            assert (agent.messages, agent.chat.export("json")) == before
    assert writes > 2 and places >= 3
    assert holders(tmp_path) == []
    assert agent.resumed().chat.export("json") == before[1].replace(SECRET, "[redacted]")


def test_with_no_session_nothing_of_it_stays_in_a_snapshot(provider):
    confide(agent := start("plugin", provider, storage=lambda id: None))
    assert agent.chat.redact(SECRET)
    assert SECRET not in str(agent.agent.take_snapshot(preset="session"))


def test_a_segment_that_only_an_older_snapshot_refers_to_is_redacted_too(provider, tmp_path):
    agent = start("plugin", provider, storage=on_disk("snapshot", tmp_path))
    empty = agent.agent.take_snapshot(preset="session")
    confide(agent)
    agent.agent.load_snapshot(empty)
    agent.say(SECRET)
    assert asyncio.run(agent.chat.aredact(SECRET)) == 1
    assert holders(tmp_path) == []


def test_the_summary_of_strands_own_manager_is_redacted(provider, sessions, tmp_path):
    provider.script = lambda request: Reply(f"{SUMMARY} {SECRET} {prose(100)}")
    model = start("plugin", provider).model
    manager = SummarizingConversationManager()
    ask_briefly(
        old := Agent(model, conversation_manager=manager, session_manager=sessions("talk-1"), callback_handler=None), 8
    )
    manager.reduce_context(old)
    ask_briefly(old, 1)
    assert start("plugin", provider, storage=sessions).chat.redact(SECRET)
    assert holders(tmp_path) == []


@pytest.mark.parametrize("home", ["file", "snapshot"])
def test_what_a_failed_compaction_left_behind_is_redacted_by_another_process(provider, tmp_path, home):
    left = [float("inf")]

    def before_write():
        left[0] -= 1
        if left[0] < 0:
            raise OSError("No space left on device")

    def summarize(request):
        return f"{SUMMARY} {SECRET} {prose(150)}"

    provider.script = wordy
    agent = homes.start(home, provider, tmp_path, before_write=before_write, summarizer=summarize)
    for turn in range(9):  # Enough for undo points, and for a page of filed records.
        ask_briefly(agent, 2, turn)
        for writes in count():
            left[0] = writes
            with suppress(ElbowroomError):
                agent.chat.compact("summarize", keep=2)
                break
        left[0] = float("inf")
    assert any("records-" in str(path) for path in holders(tmp_path))
    assert agent.resumed().chat.redact(SECRET)
    assert holders(tmp_path) == []


def test_text_that_is_only_in_what_was_abandoned_is_redacted(provider, sessions, tmp_path):
    agent = start("plugin", provider, storage=sessions)
    confide(agent)
    agent.messages.clear()
    agent.say("Let us start again.")
    assert holders(tmp_path)
    assert agent.chat.redact(SECRET) == 0
    assert holders(tmp_path) == []
