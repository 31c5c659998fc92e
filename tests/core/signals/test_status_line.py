from types import SimpleNamespace

import pytest

from elbowroom.signals.status_line import Segment, StatusItem, StatusLine


def status(**changes):
    fields = {"used": 157_000, "window": 200_000, "model": None, "agent_name": None, "severity": None}
    return SimpleNamespace(**fields | changes)


def test_the_gauge():
    assert StatusLine().render(status(model="claude-sonnet-4-6", agent_name="build")) == [
        Segment("build · sonnet-4-6 · ctx 78% ▓▓▓▓▓▓▓░░░", "green", "157K / 200K tokens (78%)")
    ]


def test_the_bar_keeps_its_width():
    assert StatusLine().text(status(used=0)) == "ctx 0% ░░░░░░░░░░"
    assert StatusLine().text(status(used=300_000)) == "ctx 150% ▓▓▓▓▓▓▓▓▓▓"


@pytest.mark.parametrize(("severity", "color"), [("info", "yellow"), ("warning", "yellow"), ("critical", "red")])
def test_colour_follows_severity(severity, color):
    assert StatusLine().render(status(severity=severity))[0].color == color


@pytest.mark.parametrize(
    ("model", "short"),
    [
        ("us.anthropic.claude-sonnet-4-6-v1:0", "sonnet-4-6"),
        ("global.anthropic.claude-opus-4-6-v1", "opus-4-6"),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-haiku-4-5-20251001-v1:0", "haiku-4-5"),
        ("anthropic:claude-3-5-haiku-latest", "3-5-haiku"),
        ("claude-opus-4-1@20250805", "opus-4-1"),
        ("amazon.nova-pro-v1:0", "nova-pro"),
        ("openai/gpt-4.1-2025-04-14", "gpt-4.1"),
        ("llama3.1:8b", "llama3.1:8b"),
        ("mistral:instruct", "mistral:instruct"),
        ("deepseek-v3", "deepseek-v3"),
        ("/models/smol.gguf", "smol"),
    ],
)
def test_model_names_are_short(model, short):
    assert StatusLine().text(status(model=model)).split(" · ")[0] == short


def test_items_are_ordered_replaced_and_removed():
    line = StatusLine()
    line.add(StatusItem("cost", 1, lambda status: "free"))
    line.add(StatusItem("cost", 1, lambda status: f"{status.used} used\n"))
    line.add(StatusItem("branch", 200, lambda status: Segment("main", "blue")))
    line.add(StatusItem("idle", 50, lambda status: None))
    assert line.text(status()) == "main · ctx 78% ▓▓▓▓▓▓▓░░░ · 157000 used"
    line.remove("context")
    line.remove("absent")
    assert line.text(status()) == "main · 157000 used"


@pytest.mark.parametrize("render", [lambda status: 1 / 0, lambda status: 42, lambda status: Segment(None)])
def test_a_failing_item_is_left_out_and_logged_once(caplog, render):
    line = StatusLine()
    line.add(StatusItem("broken", 200, render))
    assert line.text(status()) == line.text(status()) == StatusLine().text(status())
    (record,) = caplog.records
    assert "'broken'" in record.message
