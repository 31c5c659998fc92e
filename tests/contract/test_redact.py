"""`redact` erases text from all that Elbowroom keeps or can send again."""

import re

import pytest

from elbowroom import ElbowroomError
from tests.support.agents import asks_for_summary, prose, worker
from tests.support.provider import Reply

MAIL = "pat.doe@example.org"


@pytest.fixture
def agent(start, provider):
    work = worker(steps=1)

    def script(request):
        if asks_for_summary(request):
            return Reply(f"Facts: a refund is due to {MAIL if MAIL in request.text else 'them'}.")
        if request.blocks[-1].text.startswith("Write to"):
            return Reply(calls=[("fetch", {"name": f"mail/{MAIL}", "size": 20})])
        return work(request)

    provider.script = script
    agent = start()
    agent.say(f"Write to {MAIL}, and never to anyone else.")
    for turn in range(6):
        agent.say(prose(100, turn))
    agent.chat.remember(f"The customer is {MAIL}.", "customer")
    agent.say(f"Is it still {MAIL}?")
    assert not agent.chat.compact(keep=6).skipped
    assert MAIL in agent.chat.digest() and agent.chat.recall(MAIL)
    return agent


def everything(agent):
    agent.say("Go on.")
    chat = agent.chat
    kept = (chat.digest(), chat.export("json"), chat.export(), chat.status().notes, agent.messages, chat.recall("pat"))
    return f"{kept} {agent.provider.requests[-1].body}"


@pytest.mark.parametrize("given", [MAIL, re.compile(r"[\w.]+@example\.org")], ids=["text", "pattern"])
def test_nothing_holds_it_afterwards_in_this_process_or_the_next(agent, given):
    messages = agent.chat.status().messages
    assert agent.chat.redact(given) >= 7
    assert agent.chat.redact(given) == 0
    assert agent.chat.status().messages == messages
    assert "[redacted], and never to anyone else" in agent.chat.digest()
    assert MAIL not in everything(agent)
    agent = agent.resumed()
    assert MAIL not in everything(agent)
    assert len(agent.chat.compactions()) == 1
    assert agent.provider.refusals == []


def test_undo_brings_back_the_redacted_messages(agent):
    agent.chat.redact(MAIL, "[customer]")
    assert agent.chat.undo()
    assert MAIL not in everything(agent)
    assert "Start of mail/[customer]" in agent.provider.requests[-1].text


def test_a_pin_follows_its_message(agent):
    agent.chat.pin(agent.chat.recall("never to anyone else")[0].id)
    agent.chat.redact(MAIL)
    (pin,) = agent.chat.status().pins
    assert agent.chat.read(pin) == "Write to [redacted], and never to anyone else."


def test_a_broad_pattern_leaves_the_conversation_valid(agent):
    agent.chat.redact(re.compile(r"\d+|user|fetch|text"), "#")
    assert agent.say("Go on.") == "Done."
    assert agent.chat.undo()
    assert agent.say("And on.") == "Done."
    assert agent.provider.refusals == []


async def test_it_has_an_async_twin(agent):
    assert await agent.chat.aredact(MAIL)
    assert MAIL not in await agent.chat.adigest()


@pytest.mark.parametrize("arguments", [("",), (None,), (re.compile("a*"),), (re.compile(b"a"),), ("a", 1), ("red",)])
def test_a_wrong_argument_is_refused(start, arguments):
    with pytest.raises(ElbowroomError):
        start().chat.redact(*arguments)


def test_thinking_that_holds_it_goes_since_its_signature_would_not_hold(start, provider):
    provider.thinking, provider.script = True, lambda request: Reply("Noted.", thinking=f"It is {MAIL}.")
    agent = start(model={"shows_thinking": True})
    agent.say("Who is it?")
    assert agent.chat.redact(MAIL) == 1
    provider.script = worker()
    assert MAIL not in everything(agent)
    assert provider.refusals == []
