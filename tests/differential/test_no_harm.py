"""Elbowroom beside an agent with no context management, which shares none of its blind spots.

A seed fixes each conversation. To try others, set `HARM_SEEDS=100-400`, or `HARM_SEEDS=17`.
"""

import json
import os
import random
from contextlib import contextmanager
from difflib import unified_diff
from itertools import count, product

import pytest

from tests.differential.agents import AGENTS
from tests.differential.scenarios import USAGE, scenario
from tests.support.agents import SUMMARY, asks_for_summary
from tests.support.models import MAX_TOKENS
from tests.support.provider import DIALECTS, Refusal, Reply, StrictProvider

_FIRST, _, _LAST = os.environ.get("HARM_SEEDS", "0-2").partition("-")
_ALL_CASES = product(range(int(_FIRST), int(_LAST or _FIRST) + 1), AGENTS, DIALECTS)
_CASES = [case for case in _ALL_CASES if case[1:] != ("client", "bedrock")]  # Neither SDK speaks Converse.

_LARGE_WINDOW = 120_000
# Other tests are held to the strictest server's rules. Here, what a lenient one takes must go out as it is.
_OPENAI_TAKES = ("empty_message", "empty_text", "blank_text", "opens_with_assistant")
_WAIVED = {"gpt-4o": _OPENAI_TAKES, "gpt-4.1-mini": _OPENAI_TAKES, "qwen3:8b": (*_OPENAI_TAKES, "missing_result")}
_FAULTS = (
    Refusal(413, "Request Entity Too Large"),
    Refusal(429, "Too many tokens, please wait before trying again."),
    Refusal(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 300, Requested 4000."),
    Refusal(500, "Internal server error"),
    Refusal(400, "Input is too long for requested model."),
    Refusal(400, "prompt is too long: 9000 tokens > 200 maximum"),
    Refusal(400, "This model's maximum context length is 512 tokens. However, your messages resulted in 900 tokens."),
    Refusal(400, "A maximum of 100 PDF pages may be provided."),
    Refusal(400, "Too much media: 0 document pages + 2 images > 1"),
    Refusal(400, "Conversation roles must alternate user/assistant/user/assistant/..."),
    Reply("Cut sh", stop="model_context_window_exceeded"),
)


@contextmanager
def _provider_for(talk, window):
    numbers, reports = count(1), []

    def misreport(usage):
        reports.append(usage)
        return USAGE[talk.usage](reports)

    with StrictProvider(
        window=window,
        thinking=talk.thinks,
        misreport=misreport,
        waives=_WAIVED.get(talk.model, ()),
        new_id=lambda: f"{next(numbers):024}",
    ) as provider:
        yield provider


def _script(*steps):
    remaining = iter(steps)

    def script(request):
        step = Reply(SUMMARY) if asks_for_summary(request) else next(remaining, Reply("Done."))
        if isinstance(step, Refusal):
            raise step
        return step

    return script


def _received(provider):
    """With those that it refused, since Strands mends some requests itself and sends them again."""
    return [*provider.requests, *(refusal.request for refusal in provider.refusals)]


def _unmanaged(talk, entry_point):
    """The requests of the turns that succeed without Elbowroom, those turns, and a window that only just holds them."""
    requests, turns = [], []
    with _provider_for(talk, _LARGE_WINDOW) as provider:
        say = AGENTS[entry_point](talk, provider, None, is_managed=False)
        for turn in talk.turns:
            provider.script = _script(*turn.replies)
            try:
                say(turn.prompt)
            except Exception:
                if not provider.refusals:
                    raise
                break
            requests, turns = _received(provider), [*turns, turn]
    largest = max((request.tokens for request in requests), default=_LARGE_WINDOW)
    return requests, turns, min(round(largest * (1 + talk.spare)) + MAX_TOKENS, _LARGE_WINDOW)


@pytest.mark.parametrize(("seed", "entry_point", "dialect"), _CASES)
def test_default_settings_send_what_an_unmanaged_agent_sends(seed, entry_point, dialect):
    for attempt in range(10):  # A conversation that fails at once without Elbowroom has nothing to compare.
        talk = scenario(f"{seed}/{entry_point}{'+' * attempt}", dialect)
        expected, turns, window = _unmanaged(talk, entry_point)
        if turns:
            break
    print(talk.model, talk.usage, talk.spare, talk.states_window, talk.history)
    assert expected
    with _provider_for(talk, window) as provider:
        say = AGENTS[entry_point](talk, provider, window if talk.states_window else None, is_managed=True)
        for turn in turns:
            provider.script = _script(*turn.replies)
            say(turn.prompt)
    for number, (sent, wanted) in enumerate(zip(_received(provider), expected, strict=True)):
        assert sent.checksum == wanted.checksum, f"Request {number}, {wanted.tokens} of {window}: {_diff(wanted, sent)}"


def _diff(*requests):
    before, after = (json.dumps(request.body, indent=0, ensure_ascii=False).splitlines() for request in requests)
    return [line[:80] for line in unified_diff(before, after, n=0) if not line.startswith(("@@", "---", "+++"))][:8]


@pytest.mark.parametrize(("seed", "entry_point", "dialect"), _CASES)
def test_the_conversation_goes_on_after_a_passing_fault(seed, entry_point, dialect):
    talk = scenario(f"{seed}/{entry_point}/fault", dialect)
    rng = random.Random(repr(talk))
    fault, faulty_turn = rng.choice(_FAULTS), rng.choice(talk.turns[:-1])
    step = rng.randrange(len(faulty_turn.replies))
    print(talk.model, talk.usage, talk.history, repr(fault), talk.turns.index(faulty_turn), step)

    def outcomes(is_managed):
        """For each other turn, whether it was answered with the user's words in view."""
        with _provider_for(talk, _LARGE_WINDOW) as provider:
            say = AGENTS[entry_point](talk, provider, _LARGE_WINDOW if talk.states_window else None, is_managed)
            for turn in talk.turns:
                steps = [*turn.replies[:step], fault, *turn.replies[step:]] if turn is faulty_turn else turn.replies
                provider.script, before = _script(*steps), len(provider.requests)
                try:
                    say(turn.prompt)
                except Exception as error:
                    print(f"{is_managed=}, turn {talk.turns.index(turn)}: {error!r:.300}")
                    is_answered = False
                else:
                    calls = [request for request in provider.requests[before:] if not asks_for_summary(request)]
                    is_answered = turn.prompt[0].strip() in calls[0].text
                if turn is not faulty_turn:
                    yield is_answered

    # The handler only watches, so it cannot mend a history that the provider refuses.
    expected = list(outcomes(is_managed=False)) if entry_point == "handler" else [True] * (len(talk.turns) - 1)
    assert list(outcomes(is_managed=True)) == expected
