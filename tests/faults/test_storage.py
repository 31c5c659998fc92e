"""Storage that fails, at any write, loses nothing that it had accepted."""

import errno
from itertools import count

import pytest

from elbowroom import ElbowroomError
from elbowroom_strands.archive.session_archive import SessionArchive
from tests.faults import homes
from tests.faults.inspection import exported, history, window
from tests.faults.scenario import LAST_STRAW, SMALL, assert_goes_on, fill, summarize
from tests.support.agents import prose


class Disk:
    def __init__(self):
        self.mend()

    def fill_up_after(self, writes):
        self._room = writes

    def mend(self):
        self._room, self.has_refused = float("inf"), False

    def __call__(self):
        if self._room <= 0:
            self.has_refused = True
            raise OSError(errno.ENOSPC, "No space left on device")
        self._room -= 1


def at_each_write(home, provider, tmp_path, prepare, action):
    """Yields the agent, its earlier history and any error, for each write of `action` at which the disk can fill."""
    for writes in count():
        (folder := tmp_path / str(writes)).mkdir()
        agent = homes.start(home, provider, folder, before_write=(disk := Disk()), summarizer=summarize, **SMALL)
        before, error = prepare(agent), None
        disk.fill_up_after(writes)
        try:
            action(agent)
        except Exception as caught:
            error = caught
        if not disk.has_refused:
            assert writes > 0
            assert error is None
            return
        disk.mend()
        yield agent, before, error


def compacted(agent):
    before = fill(agent)
    agent.chat.compact(keep=4)
    return before


def standing(agent):
    status = agent.chat.status()
    return window(agent), status.compactions, status.pins, status.notes


ACTIONS = {
    "compact": lambda agent: agent.chat.compact(keep=2),
    "undo": lambda agent: agent.chat.undo(),
    "pin": lambda agent: agent.chat.pin(exported(agent)[1]["id"]),
    "remember": lambda agent: agent.chat.remember("Staging first."),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_a_change_that_cannot_be_stored_is_an_error_and_is_not_made(home, provider, tmp_path, action):
    for agent, before, error in at_each_write(home, provider, tmp_path, compacted, ACTIONS[action]):
        assert standing(agent) == standing(agent.resumed())
        if error or standing(agent) == (before[2:], 1, (), {}):
            assert isinstance(error, ElbowroomError)
            assert "No space left" in str(error)
            assert standing(agent) == (before[2:], 1, (), {})
        assert_goes_on(agent, before)


@pytest.mark.parametrize("is_restarted", [False, True], ids=["same process", "new process"])
def test_a_turn_that_compacts_survives_a_full_disk_at_each_write(home, provider, tmp_path, is_restarted):
    for agent, before, error in at_each_write(home, provider, tmp_path, fill, lambda agent: agent.say(LAST_STRAW)):
        # The framework may give up when it cannot store a message. Only a store is Elbowroom's alone.
        assert error is None or (home != "store" and "No space left" in str(error))
        assert not isinstance(error, ElbowroomError)
        if is_restarted:
            agent = agent.resumed()
        assert_goes_on(agent, before)


@pytest.mark.parametrize("home", ["store"])
@pytest.mark.parametrize("methods", [["mset"], ["mget", "mset"]], ids=["writes", "reads and writes"])
def test_an_agent_works_through_a_long_outage_of_its_store(start, provider, caplog, monkeypatch, methods):
    def fail(_):
        raise ConnectionError("The store is down.")

    agent = start(summarizer=summarize, **SMALL)
    fill(agent)
    agent.chat.remember("Staging first.", "deploys")
    with monkeypatch.context() as outage:
        for method in methods:
            outage.setattr(agent.storage, method, fail)
        for turn in range(8):
            assert agent.say(prose(500, turn)) == "Done."
    assert sum("could not use its storage" in message for message in caplog.messages) == 1
    assert "Staging first." in provider.requests[-1].text

    agent.say("It is back.")
    assert provider.requests[-1].extends(provider.requests[-2])
    assert standing(agent.resumed()) == standing(agent)
    assert_goes_on(agent, history(agent))


@pytest.mark.parametrize("home", ["store"])
def test_what_a_new_process_could_not_read_is_not_overwritten(start, monkeypatch):
    def fail(_):
        raise ConnectionError("The store is down.")

    agent = start(summarizer=summarize, **SMALL)
    before = fill(agent)
    agent.chat.remember("Staging first.", "deploys")
    agent, writes = agent.resumed(), []
    with monkeypatch.context() as outage:
        outage.setattr(agent.storage, "mget", fail)
        outage.setattr(agent.storage, "mset", writes.append)
        assert agent.say(LAST_STRAW) == "Done."
    assert writes == []
    agent.say("It is back.")
    assert agent.resumed().chat.status().notes == {"deploys": "Staging first."}
    assert_goes_on(agent, before)


@pytest.mark.parametrize("home", ["snapshot"])
def test_messages_stay_live_until_their_archive_can_be_written(start, provider, monkeypatch):
    agent = start(summarizer=summarize, **SMALL)
    fill(agent)
    write = agent.storage.write

    async def refuse_archives(key, data):
        if "/elbowroom/" in key:
            raise PermissionError(key)
        await write(key, data)

    with monkeypatch.context() as outage:
        outage.setattr(agent.storage, "write", refuse_archives)
        for turn in range(8):
            assert agent.say(prose(500, turn)) == "Done."
    assert len(agent.chat.compactions()) >= 2
    assert max(request.tokens for request in provider.requests) < SMALL["context_window"]
    assert len(history(agent.resumed())) == 2 * (3 + 8)
    assert_goes_on(agent, history(agent))


@pytest.mark.parametrize("home", ["file", "snapshot"])
def test_an_outage_of_the_archive_leaves_no_old_digest_among_the_messages(start, provider, monkeypatch):
    def fail(*arguments):
        raise OSError("The storage is down.")

    agent = start(summarizer=summarize, **SMALL)
    before = compacted(agent)
    with monkeypatch.context() as outage:
        outage.setattr(SessionArchive, "move_out", fail)
        for turn in range(8):
            before += [prompt := prose(500, turn), agent.say(prompt)]
    assert len(agent.chat.compactions()) >= 3
    for each in (agent, agent.resumed()):
        assert history(each) == before
        assert each.messages[0]["content"] == [{"text": each.chat.digest()}]
    assert_goes_on(agent.resumed(), before)


@pytest.mark.parametrize("home", ["checkpoint"])
def test_redact_reaches_the_state_that_a_failed_turn_left_pending(home, provider, tmp_path):
    def prepare(agent):
        agent.chat.remember("The code word is walrus.", "code")
        return fill(agent)

    for agent, _, _ in at_each_write(home, provider, tmp_path, prepare, lambda agent: agent.say(LAST_STRAW)):
        if not agent.agent.get_state(agent.config).next:
            assert agent.chat.redact("walrus")
            assert "walrus" not in agent.resumed().chat.export("json")
