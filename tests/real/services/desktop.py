"""A notification daemon, dunst, on a screen and a session bus of its own."""

import json
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .install import system_programs
from .process import ServiceError, run, serving, wait_for

_PROGRAMS = ("Xvfb", "dbus-daemon", "dbus-send", "dunst", "dunstctl", "notify-send")
_PACKAGES = ("xvfb", "dbus", "dunst", "libnotify-bin", "fonts-dejavu-core")

# Markup is on, as on most desktops, so that a sender which does not escape is caught.
_DUNSTRC = """\
[global]
markup = full
history_length = 0
stack_duplicates = false
"""


@dataclass(frozen=True)
class Notification:
    """`summary` and `body` are as they were sent; `markup` is what dunst made of the two to draw them."""

    app: str
    summary: str
    body: str
    markup: str


@dataclass(frozen=True)
class Desktop:
    environment: dict[str, str]

    def history(self, at_least=0):
        """Every notification so far, oldest first. Waits until there are `at_least` that many."""
        history = wait_for(self._history, until=lambda history: len(history) >= at_least)
        if len(history) < at_least:
            raise ServiceError(f"Expected {at_least} notifications, and got {history}.")
        return history

    def _history(self):
        run("dunstctl", "close-all", env=self.environment)  # Only closed notifications are in the history.
        (entries,) = json.loads(run("dunstctl", "history", env=self.environment))["data"]
        entries.sort(key=lambda entry: entry["id"]["data"])
        fields = ("appname", "summary", "body", "message")
        return [Notification(*(entry[field]["data"] for field in fields)) for entry in entries]


@contextmanager
def notification_desktop():
    system_programs(_PROGRAMS, _PACKAGES)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="elbowroom-desktop-")))
        environment = {
            "DISPLAY": stack.enter_context(_screen(folder)),
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder / 'bus'}",
            "WAYLAND_DISPLAY": "",  # Or dunst would draw on the user's own screen.
        }
        bus = ("dbus-daemon", "--session", "--nofork", f"--address={environment['DBUS_SESSION_BUS_ADDRESS']}")
        stack.enter_context(serving(*bus, env=environment, ready=(folder / "bus").exists))
        (folder / "dunstrc").write_text(_DUNSTRC)
        dunst = ("dunst", "-config", folder / "dunstrc")
        stack.enter_context(serving(*dunst, env=environment, ready=lambda: _has_daemon(environment)))
        yield Desktop(environment)


@contextmanager
def _screen(folder):
    number = folder / "display"  # Xvfb finds a free display, and writes its number here once it is ready.
    with number.open("w") as file:
        command = ("Xvfb", "-displayfd", file.fileno(), "-screen", "0", "800x600x24", "-nolisten", "tcp")
        with serving(*command, pass_fds=[file.fileno()], ready=lambda: number.read_text().endswith("\n")):
            yield f":{number.read_text().strip()}"


def _has_daemon(environment):
    # Asks the bus, since a call to the daemon itself would make the bus start a second one.
    question = ("/", "org.freedesktop.DBus.NameHasOwner", "string:org.freedesktop.Notifications")
    return "true" in run("dbus-send", "--print-reply", "--dest=org.freedesktop.DBus", *question, env=environment)
