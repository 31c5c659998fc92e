"""Picks out the user's words for the digest, from their messages and from tool results that carry their answers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from elbowroom.compaction.digest.calls import Step, strings
from elbowroom.history import transcript
from elbowroom.history.entries import Entry
from elbowroom.history.tool_rules import USER
from elbowroom.messages.formats.authors import FRAMEWORK_TEXT, HARNESS_TEXT
from elbowroom.messages.parts import Media, Text

REJECTED = "(rejected)"

# langchain 1.7, agents/middleware/human_in_the_loop.py. The mark is needed: any tool could return these words.
_REVIEWED = "hitl_interrupt_decision"
_REJECTION = re.compile(r"User rejected the tool call for `[^`]*` with (?:reason: (.*)|id .*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Words:
    text: str
    asked: str = ""
    """What they answer, where a tool call asked it."""
    is_harness: bool = False


def written(entry: Entry) -> str:
    """A message's text, without what a framework put there."""
    texts = (part.text for part in entry.message.parts if isinstance(part, Text))
    return "\n".join(filter(None, (FRAMEWORK_TEXT.sub("", text).strip() for text in texts)))


def in_message(entry: Entry) -> Iterator[Words]:
    """What the user wrote and attached, after any instructions that a harness put ahead of it."""
    if not entry.is_prompt or entry.message.source:
        return
    text = written(entry)
    if found := HARNESS_TEXT.match(text):
        yield Words(found[0].strip(), is_harness=True)
        text = text[found.end() :]
    media = (part for part in entry.message.parts if isinstance(part, Media))
    attached = dict.fromkeys(transcript.spell_part(replace(part, text="", name=part.name[:100])) for part in media)
    if text := " ".join([text, *attached]).strip():
        yield Words(text)


def in_result(step: Step) -> Words | None:
    """The user's answer to a tool's question, or their reason for rejecting the call."""
    is_reviewed = step.entry.message.source == _REVIEWED
    if is_reviewed and (rejection := _REJECTION.fullmatch(step.output)):
        return Words(f"{REJECTED} {rejection[1] or ''}".strip(), _asking_leave(step))
    if step.result.answer and step.result.is_error:
        return Words(f"{REJECTED} {step.result.answer.strip()}", _asking_leave(step))
    if (is_reviewed or step.rule == USER) and not step.result.is_error and step.output.strip():
        question = " ".join(strings(step.arguments))
        return Words(step.output.strip(), question if step.rule == USER else f"{step.call.name}: {question}")
    if step.result.answer:
        return Words(step.result.answer.strip(), f"{step.call.name}: {' '.join(strings(step.arguments))}")
    return None


def _asking_leave(step: Step) -> str:
    return " ".join(["May I run", step.call.name, *strings(step.safe_arguments)]) + "?"
