"""Older records are filed apart from the state, and undo reads only the last window."""

import json

import pytest
from strands.session import FileSessionManager

from elbowroom_strands.archive import stored
from tests.strands.support import ask_briefly, files, on_disk, turns_in, wordy
from tests.support.agents import prose, start

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

COMPACTIONS = 11


@pytest.fixture(params=["file", "snapshot", "none"])
def aged(request, provider, tmp_path):
    """An agent, and its messages before each of its compactions."""
    provider.script = wordy
    numbers, windows = iter(range(100)), []
    storage = (lambda id: None) if request.param == "none" else on_disk(request.param, tmp_path)
    agent = start("plugin", provider, storage=storage, summarizer=lambda _: f"Part{next(numbers)}x. {prose(100)}")
    for first in range(0, 3 * COMPACTIONS, 3):
        ask_briefly(agent, 3, first)
        windows.append(list(agent.messages))
        report = agent.chat.compact("summarize", keep=1)
        assert (report.skipped, report.fallback) == (None, None)
    return agent.resumed() if agent.session else agent, windows


def test_every_compaction_is_listed_searched_and_undone(aged):
    agent, windows = aged
    state = json.loads(agent.agent.conversation_manager.get_state()["elbowroom"]["memory"])["state"]
    assert len(state["records"]) < COMPACTIONS or not agent.session
    assert agent.chat.status().compactions == len(agent.chat.compactions()) == COMPACTIONS
    assert "Part0x" in agent.chat.recall("Part0x")[0].text
    for window in reversed(windows):
        assert agent.chat.undo()
        assert agent.messages[: len(window)] == window
        assert not agent.session or agent.resumed().messages == agent.messages
    assert (agent.chat.undo(), len(agent.messages)) == (None, 6 * COMPACTIONS)


@pytest.mark.parametrize("aged", ["file"], indirect=True)
def test_an_undo_reads_one_window_and_lists_nothing(aged, monkeypatch):
    read, original = [], FileSessionManager._read_file
    monkeypatch.setattr(FileSessionManager, "_read_file", lambda self, path: read.append(path) or original(self, path))
    monkeypatch.setattr(FileSessionManager, "list_messages", None)
    assert aged[0].chat.undo()
    assert len(read) < 15


@pytest.mark.parametrize("aged", ["file", "snapshot"], indirect=True)
def test_a_redaction_reaches_the_filed_records_and_the_digests_kept_for_undo(aged, tmp_path):
    agent, _ = aged
    for secret in ("Part0x", "Turn 20"):
        assert agent.chat.redact(secret)
        assert [path for path, text in files(tmp_path).items() if secret in text] == []
    assert len(agent.resumed().chat.compactions()) == COMPACTIONS
    assert agent.chat.undo() and "Turn 20" not in str(agent.messages)


@pytest.mark.parametrize("aged", ["file", "snapshot"], indirect=True)
def test_a_stored_session_is_read_whole_with_no_agent(aged, tmp_path):
    (agent, _), before = aged, files(tmp_path)
    [found] = stored.find(tmp_path)
    assert stored.find(found.session_folder) == stored.find(found.path) == [found]
    conversation = stored.read(found, lambda path: json.loads(path.read_text()))
    assert (found.session_id, conversation.window, conversation.is_whole) == (agent.id, agent.messages, True)
    assert len(conversation.originals) == 2 * len(turns_in(agent.chat)) == 6 * COMPACTIONS
    assert [record.report for record in conversation.state.compaction.records] == agent.chat.compactions()
    assert files(tmp_path) == before
