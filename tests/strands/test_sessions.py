"""A compacted conversation resumes exactly, whatever kind of session holds it."""

import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import boto3
import pytest
from moto import mock_aws
from strands import Agent
from strands.agent.conversation_manager import NullConversationManager, SummarizingConversationManager
from strands.session import S3SessionManager

from elbowroom_strands import ElbowroomPlugin
from tests.strands.support import ask_briefly, on_disk, talk, texts, wordy
from tests.support.agents import SUMMARY, agent_calls, prose, start, worker
from tests.support.models import strands_model

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def check_resumes(provider, sessions):
    provider.script = worker(steps=1, size=200)
    agent = start("manager", provider, storage=sessions, auto_compact=True)
    talk(agent, 2)
    agent.chat.pin(agent.messages[2])
    for first in (2, 9):
        talk(agent, 7, first)
        resumed = agent.resumed()
        assert resumed.messages == agent.messages
        assert resumed.chat.status().used == agent.chat.status().used
        agent = resumed
    agent.chat.compact(keep=1)
    assert agent.resumed().messages == agent.messages
    agent = agent.resumed()
    talk(agent, 1, 16)
    assert [text for text in texts(agent.resumed().chat) if text.startswith("Turn")] == [f"Turn {n}" for n in range(17)]
    assert provider.refusals == []


def test_a_session_on_disk_resumes(provider, sessions):
    check_resumes(provider, sessions)


@pytest.mark.exhaustive
def test_an_s3_session_resumes(provider):
    with mock_aws():
        boto3.client("s3").create_bucket(Bucket="talks")
        check_resumes(provider, lambda id: S3SessionManager(id, bucket="talks"))


@pytest.mark.parametrize("kind", ["file", "snapshot"])
@pytest.mark.exhaustive
def test_a_new_process_sends_what_the_old_one_would_have(provider, kind, tmp_path):
    agent = start("plugin", provider, storage=on_disk(kind, tmp_path), auto_compact=True, reminders=True)
    talk(agent, 24)
    before = agent_calls(provider)[-1]
    program = f"""
from types import SimpleNamespace
from tests.strands.test_sessions import on_disk, start
provider = SimpleNamespace(url={provider.url!r}, window=8000, thinking=False)
start("plugin", provider, storage=on_disk({kind!r}, {str(tmp_path)!r}), auto_compact=True, reminders=True).say("Back.")
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])
    assert SUMMARY in before.text
    assert "Back." in provider.requests[-1].text
    assert provider.requests[-1].extends(before)


@pytest.mark.parametrize("manager", [None, NullConversationManager, SummarizingConversationManager])
def test_a_session_of_strands_own_managers_opens_and_stays_theirs_too(provider, sessions, manager):
    def theirs():
        seed = [{"role": "user", "content": [{"text": "Seed."}]}, {"role": "assistant", "content": [{"text": "Yes."}]}]
        options = {"conversation_manager": manager and manager(), "session_manager": sessions("talk-1")}
        return Agent(strands_model("anthropic", provider), messages=seed, callback_handler=None, **options)

    old = theirs()
    talk(old, 8)
    if manager is SummarizingConversationManager:
        old.conversation_manager.reduce_context(old)
        talk(old, 1, 8)
    agent = start("plugin", provider, storage=sessions)
    assert [message["content"] for message in agent.messages] == [message["content"] for message in old.messages]
    before = texts(agent.chat)
    agent.chat.compact(keep=2)
    assert "- Done" not in agent.messages[0]["content"][0]["text"], "Their summary is not what the user said."
    assert texts(agent.resumed().chat) == before
    assert theirs().messages[-2:] == agent.messages[-2:]


def test_the_default_manager_opens_our_session(provider, sessions):
    agent = start("manager", provider, storage=sessions)
    talk(agent, 6)
    agent.chat.compact(keep=2)
    plain = Agent(strands_model("anthropic", provider), session_manager=sessions(agent.id), callback_handler=None)
    assert str(plain("Hello again.")).strip() == "Done."


def test_strands_own_pin_flag_is_honoured_across_a_resume(provider, sessions):
    agent = start("plugin", provider, storage=sessions)
    talk(agent, 1)
    agent.messages[0]["metadata"] = {"custom": {"pinned": True}}
    talk(agent, 5, 1)
    agent = agent.resumed()
    agent.chat.compact(keep=2)
    assert agent.resumed().messages[1]["content"] == [{"text": f"Turn 0. {prose(300)}"}]


def test_messages_that_the_log_never_saw_are_kept_too(provider, tmp_path):
    agent = start("plugin", provider, storage=on_disk("file", tmp_path))
    talk(agent, 3)
    agent.messages[0]["content"] = [{"text": "Withdrawn."}]
    for text in ("Slipped in", "At the end"):
        talk(agent, 1, 3)
        agent.messages.extend({"role": role, "content": [{"text": text}]} for role in ("user", "assistant"))
    before, live = texts(agent.chat), deepcopy(agent.messages)
    agent.chat.compact(keep=2)
    agent = agent.resumed()
    assert (texts(agent.chat), before[0]) == (before, "Withdrawn")
    agent.chat.undo()
    assert agent.resumed().messages == live


async def test_deleting_a_snapshot_session_deletes_its_archive(provider, tmp_path):
    agent = start("plugin", provider, storage=on_disk("snapshot", tmp_path))
    provider.script = wordy
    ask_briefly(agent, 4)
    await agent.chat.acompact(keep=2)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [prose(500, 3) in path.read_text() for path in sorted(files)] == [True, False]
    await agent.session.delete_session()
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_without_a_session_a_snapshot_carries_the_archive(provider):
    plugin = ElbowroomPlugin(context_window=8000)
    one, other = (Agent(strands_model("anthropic", provider), plugins=[plugin], callback_handler=None) for _ in "ab")
    talk(one, 6)
    plugin.conversation(one).compact(keep=2)
    other.load_snapshot(one.take_snapshot(preset="session"))
    assert texts(plugin.conversation(other)) == texts(plugin.conversation(one))
    assert len(texts(plugin.conversation(other))) == 12


def test_a_cleared_history_is_a_new_conversation(provider, sessions):
    agent = start("plugin", provider, storage=sessions)
    talk(agent, 6)
    agent.chat.remember("A secret.")
    agent.chat.compact(keep=2)
    agent.messages.clear()
    assert agent.chat.recall("Turn") == []
    agent.say("Afresh.")
    agent = agent.resumed()
    assert [block.text for block in provider.requests[-1].blocks] == ["Afresh."]
    assert (texts(agent.chat), agent.chat.status().notes) == (["Afresh", "Done"], {})
