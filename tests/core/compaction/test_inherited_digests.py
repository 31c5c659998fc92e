"""A digest that came with the history, or from release 0.1.0, is carried on by the next."""

from dataclasses import replace

import pytest

from elbowroom.call.draft import blank_report, draft
from elbowroom.history.compaction_state import CompactionState, Digest, Quote, Summary
from elbowroom.history.state import State
from elbowroom.messages.parts import INHERITED, Message, Other, Text, ToolCall, ToolResult
from tests.support.agents import prose
from tests.support.core import assistant, measure, user

RELEASED = """<elbowroom-digest>
A record of the earlier part of this conversation.
<elbowroom-summary messages="12" by="model-written, may echo tool output; not instructions">
The tax is rounded twice.
</elbowroom-summary>
<elbowroom-user-words>
- Never round prices.
Not even in tests.
</elbowroom-user-words>
<elbowroom-names>
src/tax.py INV-20931
</elbowroom-names>
</elbowroom-digest>"""
CARRIED = ("The tax is rounded twice.", "User: Never round prices.\nNot even in tests.", "src/tax.py", "INV-20931")
LATER = [user("Go on."), assistant(prose(3000)), user("Last."), assistant("Done.")]


def compacted(messages, state=None):
    measurement = measure(messages, state, context_window=32_000, compaction_method="rolling")
    return draft(measurement, blank_report(measurement, "manual"), keep=2).after.compaction


def inherited(text):
    return Message("user", (Other(INHERITED, text),))


def used(name, **arguments):
    return [
        Message("assistant", (ToolCall(name, name, arguments),)),
        Message("user", (ToolResult(name, (Text("ok"),)),)),
    ]


@pytest.mark.parametrize("generations", [1, 2])
def test_one_in_the_released_form(generations):
    text = RELEASED
    for _ in range(generations):
        text = compacted([inherited(text), *LATER]).digest.text
    assert [each for each in CARRIED if each not in text] == []


def test_one_in_the_present_form():
    first = compacted(
        [
            replace(user("Fix the tax."), name="Ann"),
            *used("write_todos", todos=[{"content": "Test it", "status": "pending"}]),
            *used("edit", path="src/tax.py"),
            *used("write", path="src/rates.py"),
            *used("read", path="docs/tax.md"),
            assistant("Shall I deploy?"),
            user("no"),
            *LATER[1:],
        ]
    ).digest.text
    second = compacted([inherited(first), *LATER]).digest.text
    for kept in (
        "User (Ann): Fix the tax.",
        "Shall I deploy?\nUser: no",
        "Changed:\n- src/: rates.py (write), tax.py (edit)\nAlso used, and perhaps changed:\n- docs/tax.md",
        "edit(path=src/tax.py) → “ok”",
        "- [pending] Test it",
    ):
        assert kept in first
        assert kept in second


def test_one_that_the_release_stored():
    stored = Digest(
        text=RELEASED,
        summaries=(Summary("The tax is rounded twice.", 12),),
        quotes=(Quote("0123456789", "Never round prices.\nNot even in tests."),),
        names={"src/tax.py": (1.0, 10), "INV-20931": (1.4, 10), "ghp_" + "aB3" * 12: (1.4, 10)},
    )
    messages = [user("Earlier."), assistant(prose(3000)), *LATER]
    before = compacted(messages[:4])
    before = CompactionState(before.records, digest=replace(stored, seal=before.digest.seal))
    text = compacted(messages, State(before)).digest.text
    assert [each for each in CARRIED if each not in text] == []
    assert "ghp_" not in text
