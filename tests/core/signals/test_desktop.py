import json
import sys
import threading
from types import SimpleNamespace

import pytest

from elbowroom.signals import desktop

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The stand-in commands need a #! line.")

TEXT = '--help "$(x)" \'<b>&\\n'


@pytest.fixture(autouse=True)
def empty_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(desktop, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(desktop, "_first_failure", threading.Lock())


def install(directory, name, code):
    (directory / name).write_text(f"#!{sys.executable} -S\nimport json, os, sys, time\n{code}\n")
    (directory / name).chmod(0o755)


def senders():
    return [thread for thread in threading.enumerate() if thread.name == "elbowroom-desktop"]


def wait():
    for thread in senders():
        thread.join()


@pytest.fixture
def send(tmp_path):
    def send(platform, program, *notification):
        record = tmp_path / "record.json"
        toast = "{name: value for name, value in os.environ.items() if name.startswith('TOAST_')}"
        install(tmp_path, program, f"with open({str(record)!r}, 'w') as file: json.dump([sys.argv[1:], {toast}], file)")
        desktop.sys.platform = platform
        desktop.notify(*notification)
        wait()
        return json.loads(record.read_text())

    return send


def test_linux_escapes_the_body(send):
    arguments, _ = send("linux", "notify-send", TEXT, TEXT, "critical")
    assert "--urgency=critical" in arguments
    assert arguments[-3:] == ["--", TEXT, '--help "$(x)" \'&lt;b&gt;&amp;\\\\n']


def test_macos_gets_the_text_outside_the_script(send):
    (_, script, *rest), _ = send("darwin", "osascript", TEXT, "body", "info")
    assert rest == ["--", TEXT, "body"]
    assert "$(x)" not in script


def test_windows_gets_the_text_outside_the_script(send):
    arguments, variables = send("win32", "powershell.exe", TEXT, "body", "warning")
    assert variables == {"TOAST_TITLE": TEXT, "TOAST_BODY": "body"}
    assert "$(x)" not in " ".join(arguments)


def test_text_that_no_process_could_take_is_still_shown(send):
    arguments, _ = send("linux", "notify-send", "a\0b\ud800", "x" * 1_000_000, "info")
    assert arguments[-2:] == ["a b?", "x" * 500]


@pytest.mark.parametrize(
    ("code", "cause"), [(None, "not installed"), ("sys.exit(1)", "no desktop"), ("time.sleep(60)", "no answer")]
)
def test_a_failure_is_logged_once(tmp_path, monkeypatch, caplog, code, cause):
    if code:
        install(tmp_path, "notify-send", code)
    if cause == "no answer":
        monkeypatch.setattr(desktop, "_TIMEOUT", 0.1)
    for _ in range(3):
        desktop.notify("title", "body", "info")
    wait()
    (record,) = caplog.records
    assert record.name == "elbowroom"
    assert cause in record.message


def test_a_frozen_desktop_holds_few_threads_and_never_the_caller(tmp_path, caplog):
    thaw = tmp_path / "thaw"
    install(tmp_path, "notify-send", f"while not os.path.exists({str(thaw)!r}): time.sleep(0.02)")
    for _ in range(50):
        desktop.notify("title", "body", "info")
    waiting = senders()
    thaw.touch()
    wait()
    assert [thread.daemon for thread in waiting] == [True] * desktop._MAX_THREADS
    assert "too many" in caplog.text
