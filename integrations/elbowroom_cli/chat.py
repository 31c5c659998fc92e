"""A streaming chat on a real Strands agent."""

import asyncio
import signal
import sys
from contextlib import closing
from pathlib import Path
from uuid import uuid4

from strands import Agent
from strands.models import Model
from strands.session import SnapshotSessionManager
from strands.types.exceptions import MaxTokensReachedException

from elbowroom import ElbowroomError, Settings
from elbowroom.integration import wording
from elbowroom_cli import providers, sessions
from elbowroom_cli.hints import QUIT, hint_for
from elbowroom_cli.keyboard import Keyboard, Pipe
from elbowroom_cli.monitor import Monitor, tool_label
from elbowroom_cli.screen import Screen
from elbowroom_strands import ElbowroomPlugin

AGENT_NAME = "chat"
"""Its section of `.chatrc` is `agents.chat.context`."""

_INTERRUPTED = "[interrupted]"
_DONE, _FAILED, _STOPPED = 0, 1, 128 + signal.SIGINT


def converse(model: str, base_url: str | None, session_name: str | None, config: Path | None) -> int:
    """Returns the exit code."""
    screen, settings = Screen(), Settings.load(config, AGENT_NAME)
    is_interactive = sys.stdin.isatty() and screen.is_terminal
    source = Keyboard(screen) if is_interactive else Pipe()
    # One loop for the whole chat, since a provider's client is bound to the first that it runs on.
    with screen.showing_log(), closing(asyncio.new_event_loop()) as loop:
        connected = providers.connect(model, base_url, settings.reply_tokens)
        chat = _Chat(connected, sessions.open_session(session_name), settings, screen, source)
        loop.run_until_complete(chat.greet(is_interactive))
        try:
            while (line := source.read()) is not None and line.strip().lower() not in QUIT:
                code = loop.run_until_complete(chat.answer(line.rstrip("\r\n"))) if line.strip() else _DONE
                if code and not is_interactive:  # A script's later lines count on its earlier ones.
                    return code
            return _DONE
        finally:
            loop.run_until_complete(loop.shutdown_asyncgens())
            chat.take_leave()


class _Chat:
    def __init__(
        self, model: Model, session: SnapshotSessionManager, settings: Settings, screen: Screen, source: Keyboard | Pipe
    ) -> None:
        self._session, self._screen, self._source = session, screen, source
        self._monitor = Monitor(screen)
        plugin = ElbowroomPlugin(settings, on_event=self._monitor.on_event)
        try:
            self._agent = Agent(
                model, name=AGENT_NAME, plugins=[plugin], session_manager=session, callback_handler=None
            )
        except Exception as error:
            raise ElbowroomError(
                f"Cannot open the session {session.session_id} in {sessions.folder()}. {_explained(error)} "
                "Restore it from a backup, or use another name."
            ) from error
        self._conversation = plugin.conversation(self._agent)

    async def greet(self, is_interactive: bool) -> None:
        status = await self._conversation.astatus()
        self._monitor.show(status)
        if status.messages:
            size = f"{wording.plural(status.messages, 'message')}, {wording.usage(status.used, status.window)}"
            self._screen.note(f"Resumed {self._session.session_id}: {size}.")
        if is_interactive:
            self._screen.note("/help lists the commands. Ctrl-C stops a reply, and Ctrl-D or /quit leaves.")

    def take_leave(self) -> None:
        if self._agent.messages:
            self._screen.note(f"To resume, use --session {self._session.session_id}")

    async def answer(self, line: str) -> int:
        """Carry out a command or a turn, until it ends or Ctrl-C is pressed. Returns an exit code."""
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(self._answer(line))
        previous = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
        with self._source.listening(task.cancel), self._screen.working():
            try:
                await task
            except asyncio.CancelledError:
                self._screen.note("Stopped.")
                return _STOPPED
            except Exception as error:  # Each provider's SDK has errors of its own, and none should end the chat.
                self._screen.note(_explained(error), "red")
                return _FAILED
            finally:
                signal.signal(signal.SIGINT, previous)
                self._monitor.show(await self._conversation.astatus())
        return _DONE

    async def _answer(self, line: str) -> None:
        if (text := await self._conversation.acommand(line)) is not None:
            self._screen.say(text)
        elif hint := hint_for(line):
            raise ElbowroomError(hint)
        else:
            await self._turn(line)

    async def _turn(self, prompt: str) -> None:
        screen, unsaved = self._screen, ""
        screen.activity = "Waiting for the model"
        try:
            async for event in self._agent.stream_async(prompt):
                if chunk := event.get("data"):
                    screen.activity = ""
                    screen.stream(chunk)
                    unsaved += chunk
                elif message := event.get("message"):
                    unsaved = ""
                    for use in (block["toolUse"] for block in message["content"] if "toolUse" in block):
                        screen.note(tool_label(use))
                elif delay := event.get("event_loop_throttled_delay"):
                    screen.note(f"The provider is limiting requests. Waited {delay} s, and trying again.")
        except MaxTokensReachedException:
            screen.note("The reply reached its limit on length.")
        except BaseException:
            await self._keep(unsaved)
            raise

    async def _keep(self, partial_reply: str) -> None:
        """Strands drops a reply that was cut short, though the user has read it and may well refer to it."""
        if partial_reply.strip() and self._agent.messages[-1]["role"] == "user":
            text = f"{partial_reply.rstrip()} {_INTERRUPTED}"
            self._agent.messages.append({"role": "assistant", "content": [{"text": text}], "tracking_id": str(uuid4())})
            await self._session.save_snapshot(self._agent, is_latest=True)


def _explained(error: BaseException) -> str:
    error = getattr(error, "original_exception", error)  # Strands wraps some.
    if isinstance(error, ElbowroomError):
        return str(error)
    text = f"{type(error).__name__}: {str(error).rstrip('.')}."
    return f"{text} Check the network, and any --base-url." if "Connect" in type(error).__name__ else text
