import re

import pytest

from elbowroom import Segment
from elbowroom_cli.screen import Screen


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "40"}.items():
        monkeypatch.setenv(name, value)


def test_escapes_and_markup_are_shown_as_text(capsys):
    screen = Screen()
    for chunk in ("[red]a[/oops] :smile: \x1b", "]0;title\x07 \x9b2J \u202eb\rc \ud83d"):
        screen.stream(chunk)
    screen.say("\x1b[2J[bold]")
    assert capsys.readouterr().out == "[red]a[/oops] :smile: �]0;title� �2J �bc �\n�[2J[bold]\n"


def test_a_long_paragraph_scrolls_by_rows_and_loses_no_character():
    screen, text = Screen(), " ".join(f"word{number}" for number in range(60))
    rows = []
    screen._write = lambda console, line: rows.append(line.plain)
    with screen.working():
        for character in text:
            screen.stream(character)
    assert " ".join(rows).split() == text.split()
    assert max(map(len, rows)) <= 40


def test_the_status_line_is_drawn_under_each_line(capsys):
    screen = Screen()
    screen.status = [Segment("ctx 12%", "green")]
    with screen.working():
        screen.stream("first\nsec")
        screen.stream("ond\n")
    assert re.search(r"first.*sec.*ctx 12%.*second.*ctx 12%", capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(no_color, monkeypatch, capsys):
    monkeypatch.setenv("NO_COLOR", no_color)
    Screen().say(("full", "red"))
    assert (capsys.readouterr().out == "full\n") == bool(no_color)
