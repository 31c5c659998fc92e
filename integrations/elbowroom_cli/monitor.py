"""Shows on the screen what Elbowroom and the agent are doing. Warnings come through the log, which obeys `notify`."""

from dataclasses import replace
from textwrap import shorten

from strands.types.tools import ToolUse

from elbowroom import (
    CompactionFinished,
    CompactionSkipped,
    CompactionStarted,
    Event,
    Settings,
    Status,
    StatusLine,
    wording,
)
from elbowroom.signals import thresholds
from elbowroom_cli.screen import Screen


class Monitor:
    def __init__(self, screen: Screen, settings: Settings) -> None:
        self._screen, self._levels = screen, settings.warning_thresholds
        self._line = StatusLine()
        self._status: Status | None = None

    def show(self, status: Status) -> None:
        self._status = status
        self._screen.status = self._line.render(replace(status, agent_name=None))  # There is only the one agent.

    def on_event(self, event: Event) -> None:
        if self._status:
            # In the middle of a call, only the event knows the size of the request.
            passed = thresholds.passed(self._levels, event.utilization)
            severity = thresholds.severity(passed[-1], self._levels) if passed else None
            self.show(replace(self._status, used=event.used, window=event.window, severity=severity))
        if isinstance(event, CompactionStarted):
            self._screen.activity = f"Compacting {wording.plural(event.messages_leaving, 'message')} ({event.method})"
        elif isinstance(event, CompactionFinished | CompactionSkipped):
            self._screen.activity = ""
        if isinstance(event, CompactionFinished) and event.report.trigger != "manual":  # A command reports for itself.
            self._screen.note(str(event.report), "cyan")


def tool_label(use: ToolUse) -> str:
    arguments = use["input"].values() if isinstance(use["input"], dict) else ()
    return shorten(" ".join([use["name"], *map(str, arguments)]), 70, placeholder="…")
