"""What was learnt or guessed can be wrong, and is never why a conversation fails."""

import json
import time
from dataclasses import replace
from itertools import pairwise

import pytest

from elbowroom import ContextTooLargeError
from elbowroom.history.state import decode
from elbowroom.providers.limits import limits_for
from elbowroom.providers.models import Model
from elbowroom.request.window import window_for
from elbowroom.settings import Settings
from tests.support import agents
from tests.support.agents import SUMMARY, agent_calls, prose
from tests.support.core import measure, user
from tests.support.provider import Refusal, Reply, StrictProvider, in_order

SMALL_WINDOW = Refusal(400, "prompt is too long: 4300 tokens > 4000 maximum")


@pytest.fixture
def roomy(start, provider):
    """A conversation of about 4,000 tokens in a window of 200,000."""
    provider.window = 200_000
    agent = start(summarizer=lambda request: SUMMARY)
    for turn in range(4):
        agent.say(prose(600, turn))
    return agent


def refuse_all(refusal):
    def script(request):
        raise refusal

    return script


def test_a_learnt_window_lapses_after_some_calls(roomy, provider):
    provider.script = in_order(SMALL_WINDOW)
    roomy.say("Go on.")
    agent = roomy.resumed()
    assert agent.chat.status().window == 4000
    for _ in range(16):
        agent.say("And?")
    assert agent.chat.status().window == 200_000


def test_it_lapses_with_time_too(roomy, provider, monkeypatch):
    provider.script = in_order(SMALL_WINDOW)
    roomy.say("Go on.")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 2 * 3600)
    assert roomy.chat.status().window == 200_000


def test_it_says_nothing_of_another_server(roomy, provider):
    provider.script = in_order(SMALL_WINDOW)
    roomy.say("Go on.")
    with StrictProvider(window=200_000) as other:
        moved = roomy.resumed(provider=other)
        if moved.entry_point == "client":  # It has no server until it makes a call.
            moved.say("Go on.")
        assert moved.chat.status().window == 200_000


def test_it_says_nothing_once_the_model_states_another_window(roomy, provider):
    provider.script = in_order(SMALL_WINDOW)
    roomy.say("Go on.")
    assert roomy.resumed(model_options={"window": 3000}).chat.status().window == 3000


def test_one_refusal_never_cuts_a_later_prompt(roomy, provider):
    provider.script = in_order(SMALL_WINDOW)
    roomy.say("Go on.")
    roomy.say(prose(9000))
    assert prose(9000) in provider.requests[-1].text
    assert provider.requests[-1].extends(provider.requests[-2])
    assert roomy.chat.status().window == 200_000


@pytest.mark.parametrize("auto_compact", [False, True])
def test_a_true_limit_is_tried_again_at_growing_intervals(provider, auto_compact):
    provider.window, refused_at = 4000, []
    agent = agents.start(
        "trimmer", provider, model={"window": 200_000}, compaction_method="rolling", auto_compact=auto_compact
    )
    for turn in range(105):
        refusals = len(provider.refusals)
        agent.say(prose(250, turn))
        refused_at += [turn] * (len(provider.refusals) - refusals)
    first, second = (later - earlier for earlier, later in pairwise(refused_at))
    assert 16 <= first < 64 <= second
    assert agent.chat.status().window == 4000


def test_a_limit_that_leaves_no_room_is_left_to_the_provider(start, provider):
    agent = start(system=prose(2000))
    agent.say("Hello")
    provider.script = in_order(Refusal(400, "prompt is too long: 3600 tokens > 1000 maximum"))
    assert agent.say("Again") == "ok"
    assert provider.requests[-1].extends(provider.requests[0])
    assert agent.chat.status().window == provider.window


@pytest.mark.parametrize("refusal", [Refusal(413, "Request Entity Too Large"), SMALL_WINDOW], ids=["413", "tokens"])
def test_an_outage_leaves_no_limit_behind(roomy, provider, refusal):
    provider.script = refuse_all(refusal)
    with pytest.raises(ContextTooLargeError):
        roomy.say("Go on.")
    provider.script, agent = in_order(), roomy.resumed()
    compactions = len(agent.chat.compactions())
    for turn in range(3):
        assert agent.say(prose(2000, turn)) == "ok"
    assert (len(agent.chat.compactions()), agent.chat.status().window) == (compactions, 200_000)


def test_the_limits_that_version_1_stored_are_tried_again():
    limits = {"window": 100, "max_input": 80, "reply": 50, "max_images": 1, "max_bytes": 10}
    gauge = {"version": 1, "state": {"models": {"claude-sonnet-4-5": limits}}}
    measurement = measure([user(prose(500))], decode(None, json.dumps(gauge), "a test"))
    assert (measurement.window.size, measurement.is_over) == (200_000, False)


def test_a_request_that_only_the_cap_on_the_reply_would_push_over_is_sent(start, provider):
    provider.window = 100_000  # As the newer Claude models do, it takes any cap.
    agent = start(model={"window": 8000, "max_tokens": 4000})
    for turn in range(8):
        agent.say(prose(550, turn))
    assert 7000 < provider.requests[-1].tokens < 8000
    assert agent.chat.compactions() == []


def test_a_request_that_is_surely_too_large_is_not_sent(start, provider):
    agent = start()
    agent.say("Hello")
    agent.say(prose(20_000))
    assert provider.refusals == []


def test_a_smaller_window_that_the_user_set_is_kept_to(start, provider):
    provider.window = 200_000
    agent = start(context_window=4000, compaction_method="rolling")
    for turn in range(12):
        agent.say(prose(300, turn))
    assert 3400 < max(request.tokens for request in agent_calls(provider)) <= 4000


@pytest.mark.parametrize(
    ("served", "size"), [("", 128_000), ("gpt-4.1-2025-04-14", 1_047_576), ("gpt-35-turbo", 16_385)]
)
def test_a_deployments_name_is_only_a_guess(served, size):
    model = Model("gpt-4", window=8192, client="AzureChatOpenAI")
    learnt = replace(measure([]).learnt, served=served)
    window = window_for(Settings(), model, limits_for(model.id), learnt)
    assert (window.size, window.is_guess) == (size, True)


def test_so_is_an_old_name_on_another_server(start, provider):
    provider.window = 128_000
    start("openai", model={"window": None, "model_id": "gpt-4"}).say(prose(20_000))
    assert prose(20_000) in provider.requests[0].text


def test_what_a_gateways_fallback_taught_ends_when_the_main_model_answers():
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    from elbowroom_langchain import ElbowroomCallbackHandler

    answers = iter(["main", "main", None, "small", "main"])

    class Gateway(BaseChatModel):
        @property
        def _llm_type(self):
            return "gateway"

        def _generate(self, messages, *args, **kwargs):
            if (name := next(answers)) is None:
                raise RuntimeError("This model's maximum context length is 4000 tokens.")
            message = AIMessage("ok", response_metadata={"model_name": name})
            return ChatResult(generations=[ChatGeneration(message=message)])

    handler = ElbowroomCallbackHandler(compaction_method="rolling")
    trimmer, history = handler.trimmer(Gateway(profile={"max_input_tokens": 200_000})), []
    config = {"configurable": {"thread_id": "1"}}
    for turn in range(4):
        history += [("user", prose(1500, turn))]
        history += [trimmer.invoke(history, config)]
    assert trimmer.conversation(history, config).status().window == 200_000


def test_the_error_blames_what_takes_the_room(start, provider):
    provider.script = in_order(Reply(calls=[("fetch", {"name": f"page {n}", "size": 1}) for n in range(250)]))
    with pytest.raises(ContextTooLargeError, match=r"\. Have the model make fewer tool calls at once, or use a model"):
        start(compaction_method="rolling").say("Go.")


@pytest.mark.parametrize("stated", [None, 16_000])
@pytest.mark.parametrize("alias", ["deepseek-chat", "mistral-medium-latest", "qwen-plus", "chatgpt-4o-latest"])
def test_the_window_of_an_alias_is_only_a_guess(alias, stated):
    model = Model(alias, window=stated)
    assert window_for(Settings(), model, limits_for(alias), measure([]).learnt).is_guess
    assert not window_for(Settings(context_window=9000), model, limits_for(alias), measure([]).learnt).is_guess


def test_a_version_does_not_get_the_window_that_its_alias_has_moved_on_to():
    model = Model("deepseek/deepseek-chat-v3-0324")
    window = window_for(Settings(), model, limits_for(model.id), measure([]).learnt)
    assert (window.size, window.is_guess) == (128_000, True)
