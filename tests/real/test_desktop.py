"""Notifications as a real daemon receives and draws them."""

from xml.etree import ElementTree

import pytest

from elbowroom.signals.desktop import notify


@pytest.fixture
def show(desktop, monkeypatch):
    for name, value in desktop.environment.items():
        monkeypatch.setenv(name, value)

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
