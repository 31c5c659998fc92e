import asyncio
import os
import re
import signal
import sys
import threading

import pytest

from elbowroom_cli import providers
from elbowroom_cli.scripted import ScriptedModel
from tests.support.models import MODEL_IDS
from tests.support.provider import DIALECTS, Refusal, Reply, StrictProvider, in_order

LONG = "The ferry leaves the north pier at seven, once the crates are weighed. " * 12


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("ELBOWROOM_REPLY_TOKENS", "50")
    with StrictProvider(window=2_000, script=lambda request: Reply("Noted.")) as provider:
        yield provider


def flags(provider, dialect="anthropic", session="trip"):
    url = provider.url + "/v1" * (dialect == "openai")
    return [
        "chat",
        "--model",
        f"{dialect}:{MODEL_IDS[dialect]}",
        "--base-url",
        url,
        *["--session", session] * bool(session),
    ]


@pytest.fixture
def chat(elbowroom, provider):
    return lambda *lines, **options: elbowroom(*flags(provider, **options), stdin="\n".join(lines))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_replies_alone_go_to_stdout(chat, provider, dialect):
    run = chat("Hello\r", "", "compact this JSON", "/quit", "unread", dialect=dialect)
    assert (run.code, run.out) == (0, "Noted.\nNoted.\n")
    assert [block.text for block in provider.requests[-1].blocks] == ["Hello", "Noted.", "compact this JSON"]
    assert provider.requests[-1].max_tokens == 50


def test_warning_preview_compaction_and_resume(chat, provider, home):
    (home / ".chatrc").write_text("agents: {chat: {context: {context_window: 2k, warning_thresholds: [50%]}}}")
    notes = [f"Note {number}. {LONG}" for number in range(7)]

    first = chat("The locker code is 7391.", *notes, "compact --preview", "/compact --keep 2")
    second = chat("/history", "/recall locker", "Go on.")

    assert (first.out + first.err).count("Context usage:") == 1
    assert "Nothing changed" in first.out and first.out.count("% saved") == 2
    assert "Resumed trip: 16 messages" in second.err
    assert re.search(r"manual.*\n\w+  user: The locker code is 7391", second.out)
    assert "7391" in provider.requests[-1].text and provider.requests[-1].tokens < 1_500
    assert not provider.refusals


def test_an_automatic_compaction_is_reported_and_notify_is_obeyed(elbowroom, provider, home):
    (home / "mine.yaml").write_text("context: {context_window: 2k, auto_compact: true, notify: off}")
    run = elbowroom(*flags(provider), "--config", "mine.yaml", stdin=f"{LONG}\n" * 7)
    assert run.code == 0 and "% saved" in run.err and "Context usage" not in run.err


def test_a_chat_with_no_name_can_be_resumed(chat, home):
    name = re.search(r"--session (\S+)", chat("Hello", session=None).err)[1]
    assert "Hello" in chat("/export", session=name).out
    assert (home / ".local/share/elbowroom").stat().st_mode & 0o077 == 0


def test_a_failed_turn_ends_a_pipe_and_keeps_the_prompt(chat, provider):
    provider.script = in_order(Refusal(401, "invalid key"))
    failed = chat("Keep me", "Never sent")
    assert (failed.code, failed.out) == (1, "") and "invalid key" in failed.err
    assert chat("Again").code == 0
    assert [block.text for block in provider.requests[-1].blocks] == ["Keep me", "Again"]


def test_a_reply_that_is_cut_off_is_kept(chat, provider):
    provider.script = in_order(Reply("Once upon", stop="max_tokens"))
    run = chat("A story", "Go on")
    assert run.code == 0 and "limit on length" in run.err
    assert "Once upon" in provider.requests[-1].text


def test_a_reply_cannot_drive_the_terminal(chat, provider):
    provider.script = lambda request: Reply("\x1b[2J[/bold]\tend")
    assert chat("Hello").out == "�[2J[/bold]\tend\n"
    assert "\x1b" not in chat("/export").out


class Interrupted(ScriptedModel):
    async def stream(self, *arguments, **options):
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockDelta": {"delta": {"text": "Once upon"}}}
        signal.raise_signal(signal.SIGINT)
        await asyncio.Event().wait()


def test_an_interrupt_keeps_the_prompt_and_what_was_shown(chat, provider, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(providers, "connect", lambda *_: Interrupted(0))
        assert chat("A story")[:2] == (130, "Once upon\n")
    chat("Go on")
    assert [block.text for block in provider.requests[-1].blocks] == ["A story", "Once upon [interrupted]", "Go on"]


def test_a_damaged_session_is_left_as_it_is(chat, home):
    chat("Hello")
    (snapshot,) = home.rglob("snapshot_latest.json")
    snapshot.write_text('{"half')
    run = chat("Hello again")
    assert run.code == 1 and "Cannot open the session trip" in run.err
    assert snapshot.read_text() == '{"half'


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model gpt-4o", "PROVIDER:ID"),
        ("--model openai:", "PROVIDER:ID"),
        ("--model openai:gpt-4o", "OPENAI_API_KEY"),
        ("--model anthropic:claude-sonnet-4-5", "ANTHROPIC_API_KEY"),
        ("--model openai:small --base-url localhost:8080", "http://localhost"),
        ("--model openai:small --base-url URL --session ../up", "cannot name a session"),
        ("--model openai:small --base-url URL --config absent.yaml", "absent.yaml"),
    ],
)
def test_a_mistake_is_explained_in_one_line(elbowroom, provider, arguments, message):
    run = elbowroom("chat", *arguments.replace("URL", provider.url).split())
    assert run.code == 1 and message in run.err and run.err.count("\n") == 1


def test_at_a_terminal(provider):
    pexpect = pytest.importorskip("pexpect")  # It comes with ipykernel, where there are pseudo-terminals.
    asked, released = threading.Event(), threading.Event()

    def script(request):
        if request.blocks[-1].text == "Take your time":
            asked.set()
            released.wait(60)
        return Reply("Noted.")

    provider.script = script
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "PYTHONUTF8": "1"}
    # Bedrock's SDK is by far the quickest to import.
    arguments, at_prompt = ["-m", "elbowroom_cli", *flags(provider, "bedrock")], "\x1b[?2004h"
    with pexpect.spawn(sys.executable, arguments, env=environment, encoding="utf-8", timeout=60) as terminal:
        terminal.expect_exact("ctx 0%")
        terminal.send("Take your time\r")
        terminal.expect("(?s)Waiting for the model.*ctx 0%")
        assert asked.wait(60)
        terminal.send("typed \x03")
        terminal.expect_exact("Stopped.")
        released.set()
        terminal.expect_exact(at_prompt)
        terminal.send("ahead\x03")  # Ctrl-C clears the draft, and the up arrow brings it back.
        terminal.expect_exact(at_prompt)
        terminal.expect_exact("ctx 0%")
        terminal.send("\x1b[A\r")
        terminal.expect_exact("Noted.")
        terminal.send("/quit\r")
        terminal.expect_exact("--session trip")
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0
    assert ["Take your time", "typed ahead"] in [[block.text for block in each.blocks] for each in provider.requests]


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("/compcat --preview", "Did you mean /compact?"),
        (" /Qiut", "Did you mean /quit?"),
        ("/clear", "there is no command /clear."),
        ("/help?", "/help cannot be followed by that."),
    ],
)
def test_a_mistyped_command_gets_a_hint_and_is_not_sent(chat, provider, line, hint):
    run = chat(line)
    assert run.code == 1 and hint in run.err and not provider.requests


def test_a_line_that_opens_with_a_path_is_sent(chat, provider):
    lines = [
        "/etc/hosts is empty",
        "/tmp is full",
        "/context.py fails",
        "/compact/ is a folder",
        "/ means root",
        "// why",
    ]
    assert chat(*lines).code == 0
    assert [request.blocks[-1].text for request in provider.requests] == lines
