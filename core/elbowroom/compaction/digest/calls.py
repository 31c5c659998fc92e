"""What can be told of a tool call and its result without knowing the tool."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from elbowroom import tools
from elbowroom.compaction.digest import credentials
from elbowroom.history import transcript
from elbowroom.history.entries import Entry
from elbowroom.history.tool_rules import DROP, LATEST, PLAN, Rule, ToolRules
from elbowroom.messages.parts import Text, ToolCall, ToolResult

_EDITS = frozenset(
    "write edit multiedit patch replace create insert append update modify save delete remove rm move rename".split()  # noqa: SIM905
)
_READS = frozenset(["get", "read", "view", "list", "search", "find", "fetch", "show", "stdin"])
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_OPERATION = ("command", "mode", "action", "operation", "method")
_PATH_KEY = re.compile(r"path|^(?:target_?)?file(?:_?name)?s?$", re.IGNORECASE)
_PATCHED = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ b/)(.+)$", re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:u([\da-fA-F]{4})|([nrt])|([\\\"'/]))")
# langchain 1.7, agents/middleware/human_in_the_loop.py.
_EDITED = re.compile(r"Note: a human reviewer replaced this tool call.{0,300}? Executed instead: (\S+) with arguments ")
_LONGEST_PATH = 200


@dataclass(frozen=True)
class Step:
    """A tool call that was answered."""

    entry: Entry
    """The message that holds the result."""
    call: ToolCall
    result: ToolResult
    rule: Rule | None

    @cached_property
    def arguments(self) -> Mapping[str, object]:
        return self.call.arguments if isinstance(self.call.arguments, Mapping) else {"input": self.call.arguments}

    @cached_property
    def safe_arguments(self) -> Mapping[str, object]:
        """Without the values that may be credentials, by their names or by what the call is about."""
        return {
            **self.arguments,
            **dict.fromkeys(credentials.in_arguments(self.call.name, self.arguments), credentials.WITHHELD),
        }

    @cached_property
    def output(self) -> str:
        return "\n".join(map(transcript.spell_part, self.result.parts))

    @property
    def lapses(self) -> bool:
        """Whether the tool's next call takes its place. The newest is kept whole, and the others leave no trace."""
        return self.rule in (PLAN, LATEST)

    @cached_property
    def failed(self) -> bool:
        """Many tools return an error as plain text."""
        first = self.result.parts[0] if self.result.parts else None
        return self.result.is_error or (isinstance(first, Text) and first.text.startswith("Error:"))

    @cached_property
    def _verbs(self) -> set[str]:
        """Those in an argument such as `command="view"`, or else in the tool's name."""
        operation = next((value for key in _OPERATION if isinstance(value := self.arguments.get(key), str)), "")
        for name in (operation if operation.isidentifier() else "", self.call.name):
            if verbs := {word.lower() for word in _WORDS.findall(name)} & (_READS | _EDITS):
                return verbs
        return set()

    @property
    def sounds_like_reading(self) -> bool:
        """A guess, which may decide what is left out first, but never what is said."""
        return bool(self._verbs) and self._verbs <= _READS

    @property
    def is_editing_tool(self) -> bool:
        return bool(self._verbs) and self._verbs <= _EDITS

    @cached_property
    def paths(self) -> list[str]:
        paths = list(strings([value for key, value in self.arguments.items() if _PATH_KEY.search(key)]))
        if self.is_editing_tool:
            paths += [path for text in strings(self.arguments) for path in _PATCHED.findall(text)]
        unique = dict.fromkeys(path.strip() for path in paths)
        return [path for path in unique if 0 < len(path) <= _LONGEST_PATH and "\n" not in path]


def with_steps(entries: Iterable[Entry], rules: ToolRules) -> Iterator[tuple[Entry, list[Step]]]:
    """Each message, with the steps that end in it and are a source for the digest."""
    calls: dict[str, ToolCall] = {}
    for entry in entries:
        if entry.calls:
            calls |= {call.id: call for call in entry.message.calls}
        if not entry.results:
            yield entry, []
            continue
        pairs = ((calls[result.call_id], result) for result in entry.message.results if result.call_id in calls)
        steps = (Step(entry, _as_run(call, result), result, rules.of(call)) for call, result in pairs)
        yield entry, [step for step in steps if step.rule != DROP and step.call.name not in tools.NAMES]


def _as_run(call: ToolCall, result: ToolResult) -> ToolCall:
    """Where a reviewer edited a call, the history keeps the model's, and only the result tells which one ran."""
    first = result.parts[0] if result.parts else None
    if isinstance(first, Text) and (found := _EDITED.match(first.text)):
        with suppress(ValueError, RecursionError):
            return replace(call, name=found[1], arguments=json.JSONDecoder().raw_decode(first.text, found.end())[0])
    return call


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield str(value)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from strings(item)
    elif value is not None:
        yield str(value)


def unescaped(text: str) -> str:
    """The strings inside JSON as they read, so that the n of a line break does not join the next word."""
    if "\\" not in text or not (text[:1] in '["' or '":' in text or "':" in text):
        return text
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[3] or "\n", text)
