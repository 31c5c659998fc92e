"""Who wrote a message. The user's role carries text that frameworks wrote, and tool results carry the user's."""

import re
from dataclasses import dataclass, replace

from elbowroom.messages.formats.access import Fields, at, fields
from elbowroom.messages.parts import Part, Text, ToolResult

SOURCE_KEY = "elbowroom_source"
ANSWERS_KEY = "elbowroom_answers"
"""Strands marks no authors, so its integration notes them under these two keys of a message's `metadata.custom`."""


@dataclass(frozen=True, slots=True)
class _Mark:
    """A field which says that no person wrote a message."""

    path: tuple[str, ...]
    seen_in: str
    source: str = ""
    """What wrote the message. By default the field's value says."""
    prefix: str = ""
    """How the value must begin."""


@dataclass(frozen=True, slots=True)
class _Wording:
    """Text that is not marked, and is known by its words."""

    pattern: str
    seen_in: str
    source: str = ""
    """If given, this wrote the whole of a user's message that ends with such a block."""


_MARKS = (
    _Mark(("metadata", "custom", SOURCE_KEY), "elbowroom_strands, sources.py"),
    _Mark(("additional_kwargs", "read_file_tool_call_id"), "deepagents, which shows a tool's video so", "read_file"),
    _Mark(("name",), "deepagents, the nudges of its harness profile for Nemotron", prefix="nemotron_"),
    _Mark(("additional_kwargs", "lc_source"), "langchain's and deepagents' middleware"),
)
# What a framework writes to serve one step.
_FRAMEWORK = (
    _Wording(r"\Aagent\.tool\.\S+ direct tool call\.\n.*", "strands-agents 1.70, tools/_caller.py", "direct_tool_call"),
    _Wording(r"\Aagent\.tool\.\S+ was called\.\Z", "strands-agents 1.70, tools/_caller.py"),
    _Wording(
        r"\AYou must format the previous response as structured output\.\Z",
        "strands-agents 1.70, tools/structured_output",
        "structured_output",
    ),
    _Wording(r"\ASuccessfully validated \S+ structured output\Z", "strands-agents 1.70, tools/structured_output"),
    _Wording(r"\AYour previous attempt did not satisfy the goal\..*", "strands-agents 1.70, vended_plugins/goal"),
    _Wording(
        r"^<system-reminder>(?:(?!<system-reminder>).)*?</system-reminder>", "Elbowroom's own reminders, among others"
    ),
)
# What a harness tells the agent of its project, ahead of the user's words. It still holds, but is not the user's.
_HARNESS = (
    _Wording(r"<(environment_context|user_instructions|turn_aborted)>.*?</\1>", "Codex, the protocol's *_OPEN_TAG"),
    _Wording(r"# AGENTS\.md instructions for .*?</INSTRUCTIONS>", "Codex, USER_INSTRUCTIONS_PREFIX"),
)

FRAMEWORK_TEXT = re.compile("|".join(row.pattern for row in _FRAMEWORK), re.DOTALL | re.MULTILINE)
HARNESS_TEXT = re.compile(rf"(?:(?:{'|'.join(row.pattern for row in _HARNESS)})\s*)+", re.DOTALL)
_SOURCE_BY_WORDING = re.compile("|".join(f"(?P<{row.source}>{row.pattern})" for row in _FRAMEWORK if row.source))


def source_of(raw: Fields, role: str, parts: tuple[Part, ...]) -> str:
    """What wrote a message, or an empty string if a person did. The role and the parts were read from `raw`."""
    for mark in _MARKS:
        value = at(raw, *mark.path) if raw.get(mark.path[0]) else None
        if value and isinstance(value, str) and value.startswith(mark.prefix):
            return mark.source or value
    last = parts[-1] if role == "user" and parts else None
    found = _SOURCE_BY_WORDING.match(last.text) if isinstance(last, Text) else None
    return str(found.lastgroup) if found else ""


def with_answers(raw: Fields, parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """The parts, with the user's answer set on each tool result that was noted to quote one.

    An answer that the result no longer holds, because middleware hid it, is left out.
    """
    if not (noted := at(raw, "metadata", "custom", ANSWERS_KEY)):
        return parts
    return tuple(
        replace(part, answer=noted[part.call_id])
        if isinstance(part, ToolResult) and quotes(part, fields(noted).get(part.call_id))
        else part
        for part in parts
    )


def quotes(result: ToolResult, answer: object) -> bool:
    """Whether a tool result holds the answer as whole words. A bare "y" is inside many a word."""
    said = answer.strip() if isinstance(answer, str) else ""
    text = "\n".join(part.text for part in result.parts if isinstance(part, Text))
    return bool(said and re.search(rf"(?<![A-Za-z]){re.escape(said)}(?![A-Za-z])", text))
