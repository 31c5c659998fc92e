"""The tools that the model can be given, and what must not reach any other."""

from collections.abc import Iterable

from elbowroom.errors import ElbowroomError
from elbowroom.messages import markup
from elbowroom.messages.parts import Tool, to_json
from elbowroom.settings import Settings

RECALL = Tool(
    "elbowroom_recall",
    "Search the earlier parts of this conversation that are no longer shown, or read one item by its id. Use it before "
    "you guess, ask the user again or repeat an action.",
    {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "A question, keywords or an exact name."},
            "id": {"type": "string", "description": "A recall id."},
            "page": {"type": "integer", "description": "From 1."},
        },
    },
)
REMEMBER = Tool(
    "elbowroom_remember",
    "Save a short note, such as a decision or the state of the task. It is kept word for word when older messages go.",
    {
        "type": "object",
        "properties": {
            "text": {"type": "string", "description": "Empty to delete the note."},
            "key": {"type": "string", "description": "Replaces the note that has this key."},
        },
        "required": ["text"],
    },
)
COMPACT = Tool(
    "elbowroom_compact",
    "Replace the older messages with a short record of them. Use it when a stage of the work is done and its details "
    "are no longer needed. They can still be recalled.",
    {
        "type": "object",
        "properties": {"focus": {"type": "string", "description": "What the record should keep most of."}},
    },
)
NAMES = (RECALL.name, REMEMBER.name, COMPACT.name)


def offered(settings: Settings, has_compacted: bool) -> tuple[Tool, ...]:
    """A tool that appears later changes the prefix, so recall waits only for a moment when that changes anyway."""
    compacts = settings.auto_compact or settings.compact_tool or has_compacted
    cuts_results = any(isinstance(rule, int) for rule in (settings.tool_rules or {}).values())
    recall = (compacts or cuts_results) if settings.recall_tool is None else settings.recall_tool
    remember = settings.reminders is not None if settings.remember_tool is None else settings.remember_tool
    choices = ((RECALL, recall), (REMEMBER, remember), (COMPACT, settings.compact_tool))
    return tuple(tool for tool, is_on in choices if is_on)


def possible(settings: Settings) -> tuple[Tool, ...]:
    return offered(settings, has_compacted=True)


def cuts_in(name: str, arguments: object) -> list[str]:
    """The recall ids of the marks of cuts that a call would hand to a tool of the user's, at any depth."""
    if name in NAMES:
        return []
    try:
        return markup.gap_ids(to_json(arguments))
    except (TypeError, ValueError, RecursionError):  # No model wrote arguments that are not JSON.
        return []


def check_clash(settings: Settings, names: Iterable[str]) -> None:
    """`names` are those of the user's own tools."""
    if clashes := sorted({tool.name for tool in possible(settings)}.intersection(names)):
        setting = clashes[0].removeprefix("elbowroom_") + "_tool"
        raise ElbowroomError(f"Elbowroom has a tool named {clashes[0]} too. Rename yours, or set {setting}=False.")
