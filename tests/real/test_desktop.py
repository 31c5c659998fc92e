"""Notifications as a real daemon receives and draws them."""

from xml.etree import ElementTree

import pytest

from elbowroom import ThresholdCrossed
from elbowroom.signals.desktop import notify
from tests.support import agents


@pytest.fixture(autouse=True)
def on_that_desktop(desktop, monkeypatch):
    for name, value in desktop.environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def show(desktop):
    def show(title, body, severity):
        earlier = len(desktop.history())
        notify(title, body, severity)
        (notification,) = desktop.history(at_least=earlier + 1)[earlier:]
        return notification

    return show


@pytest.mark.parametrize("severity", ["info", "warning", "critical"])
def test_each_severity_arrives(show, severity):
    notification = show("Context 80% full", "160K / 200K tokens", severity)
    assert (notification.app, notification.summary) == ("Elbowroom", "Context 80% full")
    assert notification.body == "160K / 200K tokens"


@pytest.mark.parametrize(
    "text",
    [
        "--help",
        "<b>bold</b> &amp; <i>open",
        '<a href="x">link</a><img src="x">',
        "$(echo x) `echo x`; \"quoted\" 'too'",
        r"C:\temp\101\\",
        "%s %b 100%",
        "🔴 東京",
    ],
)
def test_text_is_drawn_as_it_was_given(show, text):
    markup = show(text, text, "warning").markup
    drawn = "".join(ElementTree.fromstring(f"<markup>{markup}</markup>").itertext())
    assert drawn == f"{text}\n{text}"


@pytest.mark.parametrize("entry_point", agents.ENTRY_POINTS)
def test_an_agents_warning_reaches_the_desktop_and_not_the_log(entry_point, provider, desktop, caplog):
    earlier = len(desktop.history())
    agent = agents.start(entry_point, provider, notify="os", warning_thresholds=[0.2])
    agent.say(agents.prose(2500))

    (crossing,) = agent.seen(ThresholdCrossed)
    (notification,) = desktop.history(at_least=earlier + 1)[earlier:]
    usage, about = notification.body.splitlines()
    assert notification.summary == "Elbowroom: warning"
    assert usage.endswith(f"8K tokens ({int(100 * crossing.utilization)}%)")
    assert about.endswith(f"{agent.id} · {crossing.model}")
    assert crossing.message not in caplog.messages
