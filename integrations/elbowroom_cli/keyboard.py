"""Where a chat's lines come from: a person at a terminal, or a pipe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.input.typeahead import store_typeahead
from prompt_toolkit.keys import Keys

from elbowroom.integration import COMMANDS, SEPARATOR
from elbowroom_cli.screen import PROMPT, Screen


class Pipe:
    def read(self) -> str | None:
        """The next line, or None at the end."""
        return sys.stdin.readline() or None

    def listening(self, interrupt: Callable[[], object]) -> AbstractContextManager[None]:
        """For while a line is being answered."""
        return nullcontext()


class Keyboard:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        commands = WordCompleter([f"/{name}" for name in (*COMMANDS, "quit")], sentence=True)
        self._session: PromptSession[str] = PromptSession(
            self._prompt,
            completer=commands,
            complete_while_typing=False,
            reserve_space_for_menu=0,
            erase_when_done=True,
        )

    def read(self) -> str | None:
        while True:
            try:
                line = self._session.prompt()
            except EOFError:
                return None
            except KeyboardInterrupt:
                if not (draft := self._session.default_buffer.text):
                    return None
                self._session.history.append_string(draft)  # The up arrow brings it back.
            else:
                if line.strip():
                    self._screen.say()
                    self._screen.echo(line)
                return line

    @contextmanager
    def listening(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Keys that are typed meanwhile wait for the next prompt. Echoed, they would tear the status line."""
        device = self._session.input

        def take_keys() -> None:
            for key in device.read_keys():
                if key.key == Keys.ControlC:
                    interrupt()
                else:
                    store_typeahead(device, [key])

        with device.raw_mode(), device.attach(take_keys):
            yield

    def _prompt(self) -> StyleAndTextTuples:
        line: StyleAndTextTuples = []
        for segment in self._screen.status:
            line += [("", SEPARATOR if line else "\n"), (f"ansi{segment.color or 'default'}", segment.text)]
        return [*line, ("", "\n"), ("bold ansicyan", PROMPT)]
