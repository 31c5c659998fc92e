import re
import socket
import subprocess
import sys
from importlib.metadata import version

from elbowroom import extras


def test_version_imports_no_framework():
    command = [sys.executable, "-X", "importtime", "-m", "elbowroom_cli", "--version"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert run.stdout == f"elbowroom {version('elbowroom')}\n"
    assert not re.search(r"\| +(strands|prompt_toolkit|boto3)$", run.stderr, re.MULTILINE)


def test_help_lists_the_commands(elbowroom):
    run = elbowroom("--help")
    assert run.code == 0
    assert re.findall(r"^  ([a-z]+) ", run.out.partition("Commands:")[2], re.MULTILINE) == [
        "demo",
        "chat",
        "context",
        "replay",
        "compact",
    ]


def test_a_wrong_flag_is_a_usage_error(elbowroom):
    assert elbowroom("demo", "--loud").code == 2


def test_a_missing_extra_is_named_in_one_line(elbowroom, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None if name == "typer" else name)
    run = elbowroom("demo")
    assert run.code == 1
    assert "elbowroom[cli]" in run.err and run.err.count("\n") == 1


def test_the_demo_outlives_its_window_and_recalls(elbowroom, monkeypatch, home):
    reached = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: reached.append(address))
    (home / ".chatrc").write_text("context: {misspelt: true}")

    run = elbowroom("demo")

    assert (run.code, run.err, reached) == (0, "", [])
    assert "The model is scripted" in run.out and "\x1b" not in run.out
    assert run.out.count("% saved") >= 3 and run.out.count("Context usage") >= 3
    assert max(map(int, re.findall(r" (\d+)%$", run.out, re.MULTILINE))) < 110
    assert "used by composite video signals" in run.out.partition("has left the window")[2]
    assert "Never run code." in run.out.partition("<elbowroom-digest>")[2]
    assert re.search(r"Summaries took \d calls to scripted, [\d.]+K tokens in \([5-9]\d% from the cache", run.out)
