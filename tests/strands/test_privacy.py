"""What the user's middleware, hooks and guardrails keep from the model reaches it by no other way."""

import json
import shutil
from copy import deepcopy
from pathlib import Path

import pytest
from strands.hooks import BeforeModelCallEvent
from strands.middleware import InvokeModelStage

from elbowroom_strands import ElbowroomPlugin
from tests.strands.support import ask_briefly, on_disk, wordy
from tests.support.agents import SUMMARY, prose, summary_calls
from tests.support.models import strands_model
from tests.support.provider import Reply

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SECRET = "pat.doe@example.org"


def scrubbed(value):
    return json.loads(json.dumps(value).replace(SECRET, "[EMAIL]"))


def as_input(change):
    return lambda agent: agent.add_middleware(InvokeModelStage.Input, change)


def as_wrapper(change):
    async def wrapper(context, proceed):
        async for event in proceed(change(context)):
            yield event

    return lambda agent: agent.add_middleware(InvokeModelStage, wrapper)


def scrub(context):
    return context.replace(messages=scrubbed(context.messages))


def rebuild(context):
    return context.replace(messages=[{"role": m["role"], "content": scrubbed(m["content"])} for m in context.messages])


def blank_the_first(context):
    """It goes by the message and not by its words, so it would let a quotation through."""
    for message in context.messages:
        if message["content"][0].get("text", "").startswith("The customer"):
            message["content"] = [{"text": "Private."}]
    return context


def hook(agent):
    def edit(event):
        event.agent.messages[:] = scrubbed(event.agent.messages)

    agent.add_hook(edit, BeforeModelCallEvent)


SCREENS = {
    "input": as_input(scrub),
    "input that rebuilds": as_input(rebuild),
    "input by message": as_input(blank_the_first),
    "wrapper": as_wrapper(scrub),
    "wrapper by message": as_wrapper(blank_the_first),
    "hook": hook,
}


@pytest.fixture
def opened(build, provider, tmp_path):
    provider.script = wordy

    def opened(screen, messages=None, system_prompt=None, **settings):
        room, session = ElbowroomPlugin(**settings), on_disk("file", tmp_path)("one")
        screen(agent := build(room, session_manager=session, messages=messages, system_prompt=system_prompt))
        return agent, room.conversation(agent)

    return opened


def leaks(provider):
    return [request.text[:200] for request in provider.requests if SECRET in request.text + request.system]


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("how", ["automatic", "manual", "manual on another worker"])
def test_no_summary_digest_or_recall_reveals_it(opened, provider, screen, how):
    settings = {"auto_compact": how == "automatic", "context_window": 4000}
    agent, chat = opened(SCREENS[screen], **settings)
    agent(f"The customer is {SECRET}.")
    ask_briefly(agent, 5 if how == "automatic" else 3)
    if how == "manual on another worker":
        agent, chat = opened(SCREENS[screen], **settings)
    if how != "automatic":
        chat.compact(keep=2)
    first = chat.compactions()[0]
    is_known = how != "manual on another worker" and not screen.startswith("wrapper")
    assert first.fallback is None if is_known else "middleware" in first.fallback
    assert "[withheld]" not in chat.digest() or not is_known

    agent, chat = opened(SCREENS[screen], **settings)
    ask_briefly(agent, 2, 10)
    chat.compact("rolling", keep=2)
    chat.undo()
    recall = Reply(calls=[("elbowroom_recall", {"query": "customer private withheld"})])
    provider.script = lambda request: recall if request.blocks[-1].text == "Who was it?" else wordy(request)
    agent("Who was it?")
    assert any(word in provider.requests[-1].blocks[-1].text for word in ("[EMAIL]", "Private.", "[withheld]"))
    assert leaks(provider) == []
    assert SECRET in chat.export() or screen == "hook"


def seed():
    said = [f"The customer is {SECRET}.", *(prose(300, turn) for turn in range(7))]
    return [{"role": ("user", "assistant")[n % 2], "content": [{"text": text}]} for n, text in enumerate(said)]


@pytest.mark.parametrize("screen", ["input", "wrapper", "hook"])
def test_messages_that_no_call_has_carried_are_not_summarized(opened, provider, screen):
    agent, chat = opened(SCREENS[screen], deepcopy(seed()))
    assert "has not seen what your middleware" in chat.compact(keep=2).fallback
    agent("Go on.")
    assert leaks(provider) == summary_calls(provider) == []


def test_a_scrubbed_system_prompt_stays_scrubbed_in_a_manual_summary(opened, provider):
    screen = as_input(lambda context: context.replace(system_prompt=scrubbed(context.system_prompt)))
    agent, chat = opened(screen, system_prompt=f"You serve {SECRET}.")
    ask_briefly(agent, 4)
    assert chat.compact(keep=2).fallback is None
    assert summary_calls(provider)[0].system == "You serve [EMAIL]."


@pytest.mark.parametrize("way", [as_input, as_wrapper])
def test_middleware_that_hides_nothing_costs_no_summary(opened, provider, way):
    def add_the_date(context):
        context.messages[-1]["content"][-1]["text"] += " It is Monday."
        return context

    ask_briefly(opened(way(add_the_date))[0], 4)
    _, chat = opened(way(add_the_date))
    for _ in range(2):
        assert chat.compact(keep=2).fallback is None
        assert SUMMARY in chat.digest() and "Turn 0." in chat.digest()
        chat.undo()


@pytest.mark.parametrize("added", [as_input, as_wrapper])
@pytest.mark.parametrize("is_resumed", [False, True])
def test_what_went_through_other_filters_is_not_taken_as_seen(opened, provider, added, is_resumed):
    harmless = as_input(lambda context: context)
    agent, chat = opened(harmless)
    agent(f"The customer is {SECRET}.")
    ask_briefly(agent, 3)
    if is_resumed:
        agent, chat = opened(harmless)
    added(scrub)(agent)
    chat.remember("A note, with which the state is stored again.")
    provider.requests.clear()
    assert "has not seen what your middleware" in chat.compact(keep=2).fallback
    assert provider.requests == [] and SECRET not in chat.digest()


@pytest.mark.parametrize(
    ("session", "screen", "fallback"),
    [
        ("nothing-hidden", "input", None),
        ("hidden-ahead", "input", "has not seen what your middleware"),
        ("hidden-after", "wrapper", "would go around it"),
    ],
)
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_what_release_0_2_0_saw_still_counts(build, provider, tmp_path, session, screen, fallback, is_saved_again):
    """That release wrote these sessions, in four turns behind the same middleware. Two of them hold the secret."""
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "screening-0.2.0", tmp_path / "sessions")

    def resumed():
        room = ElbowroomPlugin()
        SCREENS[screen](agent := build(room, session_manager=on_disk("snapshot", folder)(session)))
        return room.conversation(agent)

    if is_saved_again:
        resumed().remember("A note.")
    report = (chat := resumed()).compact(keep=2)
    assert report.fallback is None if fallback is None else fallback in report.fallback
    assert (SUMMARY in chat.digest()) == (fallback is None)
    assert "Turn 0." in chat.digest() and SECRET not in chat.digest()
    assert leaks(provider) == []


@pytest.mark.parametrize("is_guarded", [False, True])
def test_a_summarizer_needs_the_agents_guardrail(build, provider, is_guarded):
    provider.script = wordy
    guardrail = {"guardrail_id": "g", "guardrail_version": "1"}
    room = ElbowroomPlugin(summarizer=strands_model("bedrock", provider, **guardrail if is_guarded else {}))
    ask_briefly(agent := build(room, strands_model("bedrock", provider, context_window_limit=8000, **guardrail)), 4)
    report = room.conversation(agent).compact(keep=2)
    assert (bool(summary_calls(provider)), "guardrail_id" in str(report.fallback)) == (is_guarded, not is_guarded)
