"""When Elbowroom keeps failing, a conversation that outgrows the window still gets its answers."""

import pytest
from strands.types.exceptions import ContextWindowOverflowException

from tests.strands.support import on_disk, talk, turns_in
from tests.support.agents import prose, start, worker
from tests.support.provider import DIALECTS

WARNING = "without their oldest messages"
NO_CALL = "elbowroom_strands.middleware.turn_of_call"
STEPS = [
    NO_CALL,
    "elbowroom.call.engine.Engine.measure",
    "elbowroom.call.model_call.compact_if_due",
    "elbowroom.call.experiment.Experiment.next_attempt",
    "elbowroom_strands.middleware.joined",
]


@pytest.fixture
def break_step(monkeypatch, caplog):
    def fail(*arguments):
        raise RuntimeError("A bug.")

    caplog.expects_failure = True
    return lambda step: monkeypatch.setattr(step, fail)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("kind", ["file", "snapshot"])
def test_it_goes_on_and_the_session_loses_nothing(provider, break_step, monkeypatch, caplog, tmp_path, step, kind):
    provider.window = 4000
    # The model claims more, so that the provider refuses even where only the recovery is broken.
    agent = start("plugin", provider, storage=on_disk(kind, tmp_path), model={"window": 20_000})
    break_step(step)
    talk(agent, 12)
    assert "Turn 11." in provider.requests[-1].text and "Turn 0." not in provider.requests[-1].text
    assert caplog.text.count(WARNING) == 1

    monkeypatch.undo()
    agent = agent.resumed()
    assert agent.say("Go on.") == "Done."
    assert turns_in(agent.chat) == list(range(12))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_long_tool_loop_keeps_its_prompt_and_the_digest(provider, break_step, dialect):
    agent = start("manager", provider, dialect)
    provider.script = worker(steps=1, size=800)
    talk(agent, 2)
    agent.chat.compact("rolling", keep=2)
    digest = agent.chat.digest()
    break_step(NO_CALL)
    provider.script = worker(steps=10, size=500, parallel=2)
    assert agent.say("Read them all.") == "Done."
    assert all(text in provider.requests[-1].text for text in (digest, "Read them all.", "End of docs/page_20.md"))
    assert len(provider.refusals) == 1


def test_a_result_larger_than_the_window_is_cut_in_the_request_alone(provider, break_step):
    agent = start("plugin", provider)
    break_step(NO_CALL)
    provider.script = worker(steps=1, size=20_000)
    assert agent.say("Read it.") == "Done."
    assert "Start of docs/page_1.md" in provider.requests[-1].text
    assert "End of docs/page_1.md" in str(agent.messages)


def test_a_prompt_that_cannot_fit_fails_its_own_turn_alone(provider, break_step):
    agent = start("plugin", provider)
    break_step(NO_CALL)
    with pytest.raises(ContextWindowOverflowException):
        agent.say(prose(9000))
    assert agent.say("Never mind.") == "Done."
