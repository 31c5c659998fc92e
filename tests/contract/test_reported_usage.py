"""Reported usage can be wrong, both ways."""

from itertools import count

import pytest

from tests.support import agents
from tests.support.agents import prose
from tests.support.provider.reply import Usage

SERVED = 4096


def reporting(provider, report):
    """`report` gets the true sizes of the requests so far."""
    sizes = []

    def misreport(usage):
        sizes.append(usage.input)
        return Usage(uncached=report(sizes), output=usage.output)

    provider.misreport = misreport


def chat(agent, turns, words=300):
    for turn in range(turns):
        agent.say(prose(words + turn, turn))
    return agent


def truncation_warnings(caplog):
    return [record.message for record in caplog.records if "cutting long prompts" in record.message]


@pytest.mark.parametrize(
    "report",
    [
        pytest.param(sum, id="running total"),
        pytest.param(lambda sizes: 2 * sizes[-1], id="sum over two chunks"),
        pytest.param(lambda sizes: 9 * sizes[-1], id="sum over nine chunks"),
        pytest.param(lambda sizes: 15_900 if len(sizes) == 5 else sizes[-1], id="spike"),
        pytest.param(lambda sizes: sizes[-1] * (1, 3, 1, 4)[len(sizes) % 4 - 1], id="server-side steps"),
        pytest.param(lambda sizes: 1000, id="placeholder"),
        pytest.param(lambda sizes: 2500, id="constant"),
        pytest.param(lambda sizes: sizes[-1] // 10, id="a tenth"),
        pytest.param(lambda sizes: sizes[-1] - [0, *sizes][-2], id="cache misses alone"),
    ],
)
def test_impossible_usage_changes_nothing(provider, report, caplog):
    provider.window = 16_000
    reporting(provider, report)
    agent = chat(agents.start("trimmer", provider, auto_compact=True), 7, words=900)
    assert (agent.chat.compactions(), truncation_warnings(caplog)) == ([], [])
    # Our own count of this text is a third lower than the provider's.
    assert 0.65 < agent.chat.status().used / provider.requests[-1].tokens < 1.05


def test_a_spike_is_not_believed(start, provider):
    reporting(provider, lambda sizes: 7900 if len(sizes) == 2 else sizes[-1])
    agent = chat(start(auto_compact=True), 2)
    assert agent.chat.status().used < 2500


def test_a_lasting_step_is_believed_once_the_next_report_follows_on(start, provider):
    reporting(provider, lambda sizes: sizes[-1] + 4000 * (len(sizes) > 1))
    agent = chat(start(), 3)
    assert agent.chat.status().used == pytest.approx(provider.requests[-1].tokens + 4000, abs=20)


def test_a_tokenizer_far_from_ours_is_believed_after_a_refusal(provider):
    numbers = count()
    agent = agents.start("trimmer", provider, "openai", auto_compact=True, compaction_method="rolling")
    for _ in range(30):  # The provider counts three or four times what OpenAI's vocabulary makes of this.
        agent.say(f"{next(numbers)} " + "internationalization responsibilities " * 80)
    assert len(provider.refusals) <= 1
    assert agent.chat.status().used == pytest.approx(provider.requests[-1].tokens, abs=20)


@pytest.mark.parametrize(
    "seen",
    [
        pytest.param(lambda size: min(size, SERVED), id="to the brim"),
        pytest.param(lambda size: size if size <= SERVED else SERVED // 2, id="to half"),
        pytest.param(lambda size: min(size, SERVED - size % 500), id="by whole messages"),
    ],
)
def test_a_server_that_cuts_in_silence_is_named_once_and_kept_within(start, provider, seen, caplog):
    provider.window = 200_000
    reporting(provider, lambda sizes: seen(sizes[-1]))
    agent = chat(start(compaction_method="rolling"), 18, words=450)
    [warning] = truncation_warnings(caplog)
    assert "num_ctx" in warning
    assert max(request.tokens for request in provider.requests[-6:]) <= SERVED
    assert 0.75 * SERVED < agent.chat.status().window <= SERVED


def test_edits_that_the_server_was_asked_for_are_no_truncation(provider, caplog):
    provider.window = 200_000
    reporting(provider, lambda sizes: min(sizes[-1], 3000 + len(sizes)))
    edits = {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}
    model = edits | {"betas": ["context-management-2025-06-27"]}
    agent = chat(agents.start("middleware", provider, model=model), 12, words=450)
    assert (agent.chat.compactions(), truncation_warnings(caplog)) == ([], [])
    assert agent.chat.status().used < 3100


@pytest.mark.parametrize("read_again", [True, False])
def test_usage_that_grows_by_unseen_thoughts_is_believed(start, provider, read_again):
    """No field of the reply shows the thoughts. They are in the prompt for as long as their calls are."""
    thoughts, truths, work = 600, [], agents.worker(steps=24, size=40)

    def script(request):
        truths.append(request.tokens + read_again * thoughts * sum(block.kind == "call" for block in request.blocks))
        return work(request)

    provider.window, provider.script = 10_000, script
    provider.misreport = lambda usage: Usage(uncached=truths[-1], output=usage.output + thoughts)
    agent = start(auto_compact=True, compaction_method="rolling")
    agent.say("Read every page.")
    assert max(truths) < provider.window
    assert agent.chat.status().used == pytest.approx(truths[-1], abs=20)
    assert len(agent.chat.compactions()) in ((1, 2, 3) if read_again else (0,))
