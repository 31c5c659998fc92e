"""A real agent with a real tool goes through several windows. Only the model is scripted."""

import asyncio
import sysconfig
from pathlib import Path

from strands import Agent, tool
from strands.hooks import AfterToolCallEvent

from elbowroom import CompactionFinished, Event, Settings, UsageUpdated
from elbowroom.integration import wording
from elbowroom_cli.bill import bill
from elbowroom_cli.monitor import Monitor, tool_label
from elbowroom_cli.screen import Screen
from elbowroom_cli.scripted import ScriptedModel
from elbowroom_strands import ElbowroomPlugin

WINDOW = 6_000
PHRASE = "YIQ: Luminance"
READING = (
    "Never run code. Skim colorsys.py bisect.py fnmatch.py glob.py shlex.py queue.py",
    "Now copy.py netrc.py filecmp.py graphlib.py linecache.py reprlib.py gzip.py",
    "And secrets.py stat.py timeit.py textwrap.py hmac.py csv.py wave.py",
)
QUESTION = f'Back in the very first file, how does the line "{PHRASE}" go on?'

_OPENING = 3_000
"""Characters of each file."""
_PAUSE_SECONDS = 0.15
_LABEL_WIDTH, _BAR_WIDTH = 33, 36


@tool
def read_file(name: str) -> str:
    """Read the opening of a file of Python's standard library."""
    return Path(sysconfig.get_path("stdlib"), name).read_text(encoding="utf-8")[:_OPENING]


def play() -> None:
    screen = Screen(notes_to_stderr=False)
    with screen.showing_log():
        asyncio.run(_Demo(screen).play())


class _Demo:
    def __init__(self, screen: Screen) -> None:
        # Not Settings.load(): the demo is the same whatever the user has configured.
        settings = Settings(context_window=WINDOW, auto_compact=True, preserve_recent=2)
        model = ScriptedModel(_PAUSE_SECONDS if screen.is_terminal else 0)
        plugin = ElbowroomPlugin(settings, on_event=self._on_event)
        self._screen, self._monitor = screen, Monitor(screen)
        self._agent = Agent(model=model, tools=[read_file], plugins=[plugin], callback_handler=None)
        self._agent.hooks.add_callback(AfterToolCallEvent, self._on_tool)
        self._chat = plugin.conversation(self._agent)
        self._step: str | None = None
        """What has just changed the conversation. It gets a row once its effect has been measured."""

    async def play(self) -> None:
        say = self._screen.say
        say(("Elbowroom demo", "bold"))
        say(f"A real Strands agent reads Python's standard library in a window of {wording.tokens(WINDOW)} tokens.")
        say(("The model is scripted, so it needs no key. The rest is real, and computed live.", "dim"))
        self._monitor.show(await self._chat.astatus())
        with self._screen.working():
            for prompt in READING:
                await self._turn(prompt)
            results = (block.get("toolResult") for message in self._agent.messages for block in message["content"])
            if not any(PHRASE in str(result) for result in results):
                say()
                say(("The first file has left the window by now, but nothing is lost.", "dim"))
            await self._turn(QUESTION)
        await self._conclude()

    async def _turn(self, prompt: str) -> None:
        self._screen.say()
        self._screen.echo(prompt)
        async for event in self._agent.stream_async(prompt):
            self._screen.stream(event.get("data", ""))
        self._screen.end_stream()

    async def _conclude(self) -> None:
        status, reports = await self._chat.astatus(), await self._chat.acompactions()
        total = status.used + sum(report.tokens_saved for report in reports)
        figures = f"{wording.tokens(total)} tokens went through a window of {wording.tokens(status.window)}"
        say = self._screen.say
        say()
        say(("In place of the older messages, the model gets this digest:", "bold"))
        say((await self._chat.adigest() or "", "dim"))
        say()
        say((f"{figures}, with {wording.plural(len(reports), 'compaction')}.", "bold green"))
        say(bill(reports))
        say(("In your agent:  ", "dim"), "Agent(model, plugins=[ElbowroomPlugin(auto_compact=True)])")
        say(("In a terminal:  ", "dim"), "elbowroom chat --model anthropic:claude-sonnet-5-6")
        say(("On your data:   ", "dim"), "elbowroom replay sessions/ --html report.html")

    def _on_tool(self, event: AfterToolCallEvent) -> None:
        self._step = tool_label(event.tool_use)

    def _on_event(self, event: Event) -> None:
        self._monitor.on_event(event)
        if isinstance(event, CompactionFinished):
            self._step = "after compacting"
        elif isinstance(event, UsageUpdated) and self._step:
            self._row(self._step, event)
            self._step = None

    def _row(self, label: str, usage: UsageUpdated) -> None:
        filled, color = min(_BAR_WIDTH, int(usage.utilization * _BAR_WIDTH)), self._screen.status[0].color or ""
        self._screen.say(
            (f"  {label:<{_LABEL_WIDTH}}", "dim"),
            ("━" * filled, color),
            ("·" * (_BAR_WIDTH - filled), "dim"),
            (f" {wording.percent(usage.used, usage.window):>3}%", color),
        )
