"""What becomes of each tool's calls and results: the user's `tool_rules`, and then the built-in ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from elbowroom import tools
from elbowroom.history.answers import answers
from elbowroom.history.entries import Entry
from elbowroom.history.reader import Reader
from elbowroom.messages.edits import TEXT_OF, Edit, piece_of
from elbowroom.messages.parts import Media, ToolCall, ToolResult, walk

Rule = str | int
KEEP, LATEST, USER, DROP = "keep", "latest", "user", "drop"
PLAN = "plan"
"""Like `latest`, but without the result, which only repeats the call. It is for the built-in rules alone."""
SKILL = "skill"
"""Like `keep`, but a skill that is loaded again takes the place of its older text. It too is built in."""


def _reads_a_skill(arguments: Mapping[str, object]) -> bool:
    return any(isinstance(value, str) and value.endswith("/SKILL.md") for value in arguments.values())


def _lists_tasks(arguments: Mapping[str, object]) -> bool:
    lists = (value for value in arguments.values() if isinstance(value, list))
    return any(isinstance(item, Mapping) and "status" in item for items in lists for item in items)


@dataclass(frozen=True, slots=True)
class _BuiltIn:
    name: str
    rule: Rule
    source: str
    applies: Callable[[Mapping[str, object]], bool] = lambda arguments: True


_BUILT_IN = (
    _BuiltIn("todo_write", PLAN, "strands-agents 1.70, vended_plugins/todos"),
    _BuiltIn("skills", SKILL, "strands-agents 1.70, vended_plugins/skills"),
    _BuiltIn("handoff_to_user", USER, "strands-agents 1.70, vended_tools/handoff_to_user"),
    _BuiltIn("write_todos", PLAN, "langchain 1.7, agents/middleware/todo.py, which deepagents uses too"),
    _BuiltIn("human", USER, "github.com/langchain-ai/langchain, HumanInputRun in tools/human/tool.py"),
    _BuiltIn("read_file", SKILL, "deepagents 0.7, middleware/skills.py", _reads_a_skill),
    _BuiltIn("ask_user", USER, "reference.langchain.com/python/deepagents-cli/ask_user/AskUserMiddleware"),
    _BuiltIn("*[Tt]odo*", PLAN, "any tool of the same form as write_todos", _lists_tasks),
    _BuiltIn("*[Pp]lan", PLAN, "any tool of the same form as write_todos", _lists_tasks),
)


class ToolRules:
    def __init__(self, given: Mapping[str, Rule] | None) -> None:
        self.given = dict(given or {})
        self._rows: dict[str, list[_BuiltIn]] = {}

    def of(self, call: ToolCall) -> Rule | None:
        if call.name not in self._rows:
            self._rows[call.name] = self._matching(call.name)
        arguments = call.arguments if isinstance(call.arguments, Mapping) else {}
        return next((row.rule for row in self._rows[call.name] if row.applies(arguments)), None)

    def _matching(self, name: str) -> list[_BuiltIn]:
        """An exact name outranks a glob, and a longer glob a shorter. No glob reaches Elbowroom's own tools."""
        keys = [key for key in self.given if key == name or (name not in tools.NAMES and fnmatchcase(name, key))]
        built_in = [row for row in _BUILT_IN if fnmatchcase(name, row.name)]
        if not keys:
            return built_in
        key = max(keys, key=lambda key: (key == name, len(key)))
        given = _BuiltIn(name, self.given[key], "tool_rules")
        # A cap on many tools says nothing against keeping the plan, a skill or the user's answer.
        return [*built_in, given] if key != name and isinstance(given.rule, int) else [given]

    def cuts(self, entries: Sequence[Entry], place: int, reader: Reader[Any]) -> dict[str, float]:
        """The share that is sent of each result in one message that is over its rule's token count.

        It depends on that message and its call alone, so every request shows the result as the first one did.
        """
        entry = entries[place]
        if not (entry.results and any(isinstance(rule, int) and rule < entry.tokens for rule in self.given.values())):
            return {}
        shares: dict[str, float] = {}
        for call, result in answers(entries, place):
            if isinstance(limit := self.of(call), int):
                shares |= _capped(result, limit, entry.id, reader)
        return shares


def _capped(result: ToolResult, limit: int, id: str, reader: Reader[Any]) -> dict[str, float]:
    """The shares that bring a result down to `limit` tokens. As many attachments stay as fit beside a preview."""
    whole, text = piece_of(result), TEXT_OF + piece_of(result)

    def size(shares: Mapping[str, float]) -> int:
        return sum(map(reader.counter.part, Edit(id, tuple(shares.items())).inside(result).parts(result.parts)))

    def shortened(name: str, others: Mapping[str, float], fixed: int) -> dict[str, float]:
        share = 1.0
        # A text is not evenly dense, so the first guess may miss.
        while share > 0 and (tokens := size({**others, name: share})) > limit:
            share = max(0, round(share * 0.97 * (limit - fixed) / (tokens - fixed) - 1e-6, 6))
        return {key: value for key, value in {**others, name: share}.items() if value < 1}

    attachments = sum(isinstance(part, Media) for part in walk(result.parts))
    for staying in range(attachments, 0, -1):
        fewer = {whole: (staying + 0.5) / attachments}  # The half keeps rounding from taking one more.
        if (least := size({**fewer, text: 0})) <= limit:
            return shortened(text, fewer, least)
    return shortened(whole, {}, 0)
