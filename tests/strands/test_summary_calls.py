"""A summary call is like the agent's own to the provider's cache, and is on the agent's bill."""

import asyncio
import threading

import pytest
from strands import Agent
from strands.models import CacheConfig
from strands.retry import ModelRetryStrategy

from elbowroom_strands import ElbowroomPlugin
from tests.strands.support import talk
from tests.strands.test_agent import Canned
from tests.support.agents import agent_calls, asks_for_summary, prose, start, summary_calls, worker
from tests.support.models import strands_model
from tests.support.provider import DIALECTS, Refusal


@pytest.mark.parametrize("is_manual", [False, True])
def test_it_has_the_agents_cache_key(provider, is_manual):
    agent = start("plugin", provider, "openai", model={"cache_config": CacheConfig()}, auto_compact=not is_manual)
    talk(agent, 4 if is_manual else 16)
    if is_manual:
        agent.chat.compact(keep=2)
    [key] = {request.body.get("prompt_cache_key") for request in provider.requests}
    assert key and summary_calls(provider)


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
def test_it_reads_the_agents_cache(provider, dialect):
    agent = start("plugin", provider, dialect, model={"cache_config": CacheConfig(strategy="auto")}, auto_compact=True)
    talk(agent, 16)
    report = agent.chat.compactions()[0]
    assert report.summarizer_cache_read_tokens > 0.8 * report.summarizer_input_tokens


@pytest.mark.parametrize("dialect", DIALECTS)
def test_its_tokens_are_in_the_invocations_usage(provider, dialect):
    provider.script = worker(steps=12, size=600)
    context = start("plugin", provider, dialect, auto_compact=True).agent("Go.").invocation_context
    assert summary_calls(provider)
    assert context.usage["totalTokens"] - context.usage["outputTokens"] == sum(r.tokens for r in provider.requests)
    assert context.usage["turns_taken"] == len(agent_calls(provider))
    assert len(context.usage_by_model) == 1


def test_a_summary_that_hangs_on_bedrock_does_not_hold_the_turn(provider):
    work, turns_are_over, has_answered = worker(), threading.Event(), threading.Event()

    def script(request):
        if asks_for_summary(request):
            turns_are_over.wait(30)
            has_answered.set()
        return work(request)

    provider.script = script
    agent = start("plugin", provider, "bedrock", auto_compact=True, summary_timeout=0.3)
    talk(agent, 16)
    assert not has_answered.is_set()
    turns_are_over.set()
    assert "took more than" in agent.chat.compactions()[0].fallback


async def test_a_model_of_the_users_own_is_called_on_the_callers_loop(build):
    loops = set()

    class Bound(Canned):
        def stream(self, *arguments, **options):
            loops.add(asyncio.get_running_loop())
            return super().stream(*arguments, **options)

    agent = build(room := ElbowroomPlugin(auto_compact=True, context_window=3000), Bound())
    for turn in range(8):
        await agent.invoke_async(prose(400, turn))
    assert room.conversation(agent).compactions()[0].summarizer_calls
    assert loops == {asyncio.get_running_loop()}


def compacted_despite(provider, dialect, refusals, strategy, **settings):
    """The report of a compaction whose first summary requests are refused."""
    work, remaining = worker(), list(refusals)

    def script(request):
        if asks_for_summary(request) and remaining:
            raise remaining.pop()
        return work(request)

    provider.script, room = script, ElbowroomPlugin(context_window=provider.window, **settings)
    agent = Agent(strands_model(dialect, provider), plugins=[room], retry_strategy=strategy, callback_handler=None)
    for turn in range(5):
        agent(prose(400, turn))
    return room.conversation(agent).compact(keep=2)


@pytest.mark.parametrize(("dialect", "status"), [("anthropic", 529), *((dialect, 429) for dialect in DIALECTS)])
@pytest.mark.parametrize(("attempts", "failure"), [(3, None), (2, "error")])
def test_it_is_tried_as_often_as_the_agents_retry_strategy_says(provider, dialect, status, attempts, failure):
    strategy = ModelRetryStrategy(max_attempts=attempts, initial_delay=0)
    report = compacted_despite(provider, dialect, [Refusal(status, "Slow down.")] * 2, strategy)
    assert (report.summary_failure, report.summarizer_calls) == (failure, 1)


def test_it_does_not_wait_for_an_attempt_that_would_come_too_late(provider):
    strategy = ModelRetryStrategy(initial_delay=30)
    report = compacted_despite(provider, "anthropic", [Refusal(429, "Slow down.")], strategy, summary_timeout=20)
    assert report.summary_failure == "error"


def test_a_request_that_is_too_large_for_the_rate_limit_is_not_repeated(provider):
    refusal = Refusal(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 2000, Requested 3000.")
    assert not compacted_despite(provider, "openai", [refusal], ModelRetryStrategy(initial_delay=0)).summary_failure
    assert provider.refusals[0].request.checksum not in [request.checksum for request in provider.requests]
