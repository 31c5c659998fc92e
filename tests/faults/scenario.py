"""The steps that the fault tests share: bring a conversation to the brink of a compaction, and see it go on."""

from tests.faults.inspection import history, read_whole, window
from tests.support.agents import SUMMARY, agent_calls, prose

RULE = "Never deploy on a Friday, walrus."
SMALL = {"context_window": 4_000, "auto_compact": True}
"""Settings under which `fill` stops short of a compaction, and the `LAST_STRAW` brings one."""
LAST_STRAW = f"The last straw. {prose(450, 'straw')}"


def summarize(request):
    return SUMMARY


def fill(agent):
    """Returns the history."""
    for turn, words in enumerate([700, 700, 450]):
        agent.say(f"{RULE if turn == 0 else 'Next.'} {prose(words, turn)}")
    assert agent.chat.compactions() == []
    return history(agent)


def assert_goes_on(agent, before):
    """The conversation takes a turn and a compaction, and a new process can then give back all of `before`."""
    assert agent.say("Are you there?") == "Done."
    assert RULE in agent_calls(agent.provider)[-1].text
    assert agent.chat.compact("rolling", keep=2).skipped in (None, "no_gain")
    whole = history(agent)
    assert whole[: len(before)] == before
    assert whole[-2:] == ["Are you there?", "Done."]

    agent = agent.resumed()
    assert read_whole(agent.chat, agent.chat.recall("walrus")[0].id) == before[0]
    while agent.chat.undo():
        pass
    assert window(agent) == whole
    assert agent.provider.refusals == []
