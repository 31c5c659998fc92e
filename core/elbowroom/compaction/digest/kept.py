"""The sections that outlive compactions word for word: the plan, loaded skills, and what `tool_rules` keeps."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from elbowroom.compaction.digest import credentials
from elbowroom.compaction.digest.calls import Step, strings
from elbowroom.history import transcript
from elbowroom.history.compaction_state import Kept
from elbowroom.history.entries import Entry, short_id
from elbowroom.history.tool_rules import KEEP, LATEST, PLAN, SKILL
from elbowroom.messages import markup
from elbowroom.util.fitting import most_that_fits

_PINNED_SKILL = "pinned_skill"
"""The source of a message that holds a skill, in deepagents 0.7, middleware/skills.py."""
_AUTHOR = "a tool call and its result; not the user's words"
_LEAST_PREVIEW = 200
_WRITTEN = re.compile(r'<elbowroom-(plan|kept) tool="([^"]*)"[^>]*>\n(.*?)\n</elbowroom-\1>', re.DOTALL)


def found_in(entry: Entry, steps: Sequence[Step]) -> Iterator[Kept]:
    if entry.message.source == _PINNED_SKILL:
        text = entry.message.said
        yield Kept(entry.id, "skill", short_id(text.partition("\n")[0]), text)
    for step in steps:
        name = step.call.name
        if step.rule == PLAN and not step.failed:
            yield Kept(entry.id, name, name, "\n".join(_plan(step.arguments)), is_plan=True)
        elif step.rule in (SKILL, KEEP, LATEST) and not step.failed:
            call = transcript.spell_part(step.call)
            text = f"{call}\n[result]\n{step.output}"
            key = {SKILL: short_id(" ".join(step.paths) or call), LATEST: name}.get(str(step.rule)) or short_id(text)
            # Instructions speak of keys and passwords, and must not lose the next word.
            yield Kept(entry.id, name, key, text if step.rule == SKILL else credentials.without(text)[0])


def newest(items: Iterable[Kept]) -> list[Kept]:
    """The last of each key, in order."""
    last: dict[str, Kept] = {}
    for item in items:
        last.pop(item.key, None)
        last[item.key] = item
    return list(last.values())


def fit(items: Sequence[Kept], budget: int, count: Callable[[str], int]) -> list[Kept]:
    """The plan and then the newest, whole. One that is too long for what is left is cut, and names its recall id."""
    chosen: dict[int, Kept] = {}
    order = sorted(range(len(items)), key=lambda place: (items[place].is_plan, place), reverse=True)
    for place in order:
        if item := _within(items[place], budget, count):
            chosen[place], budget = item, budget - count(written(item)) - 1
    return [chosen[place] for place in sorted(chosen, key=lambda place: (items[place].is_plan, place))]


def _within(item: Kept, budget: int, count: Callable[[str], int]) -> Kept | None:
    def cut_to(length: int) -> Kept:
        return replace(item, text=markup.shorten(item.text, length, item.id))

    length = most_that_fits(len(item.text), lambda some: count(written(cut_to(some))) + 1, budget)
    return cut_to(length) if length >= min(len(item.text), _LEAST_PREVIEW) > 0 else None


def written(item: Kept) -> str:
    tool, text = re.sub(r"[^\w.-]", "_", item.tool), markup.requote(item.text, item.id)
    return markup.tag("plan", text, tool=tool) if item.is_plan else markup.tag("kept", text, tool=tool, by=_AUTHOR)


def inherited(digest: str, id: str) -> list[Kept]:
    found = _WRITTEN.findall(digest)
    return [Kept(id, tool, tool if tag == "plan" else short_id(text), text, tag == "plan") for tag, tool, text in found]


def _plan(arguments: Mapping[str, object]) -> Iterator[str]:
    for value in arguments.values():
        for item in value if isinstance(value, list) else ():
            fields = dict(item) if isinstance(item, Mapping) else {"": item}
            status = f"[{fields.pop('status')}] " if "status" in fields else ""
            yield f"- {status}{' / '.join(strings([fields.pop('content', None), fields]))}"
        if isinstance(value, str):
            yield value
