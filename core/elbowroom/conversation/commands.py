"""The commands that a person can type, for any chat loop.

After `/` or `#`, a command's word always makes a command. Bare, it does so only if the rest of the line cannot be an
ordinary sentence: "compact this JSON" and "recall what I said" are for the model.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from elbowroom.conversation.actions import Actions
from elbowroom.errors import ElbowroomError
from elbowroom.reports import Excerpt, Hit
from elbowroom.util import wording

_LINE = re.compile(r"([/#]?)([a-z]+)(?:[ \t]+([^\n]*))?", re.IGNORECASE)
_ID = "(?=.*\\d)[0-9a-f]{10}|[a-f]{10}|(?:\\w+[-_]+)?[0-9a-f]{8}-[0-9a-f-]{27,}"
_QUOTED = "\"[^\"]+\"|'[^']+'|“[^”]+”"
_LISTED = 8

Handler = Callable[[Actions[Any], str], Awaitable[str]]


@dataclass(frozen=True, slots=True)
class _Command:
    run: Handler
    arguments: str
    help: str
    bare: str = ""
    """A pattern for what may follow the bare word."""


async def run(line: str, actions: Actions[Any]) -> str | None:
    """The text to show, or None if the line is not a command."""
    found = _LINE.fullmatch(line.strip())
    command = COMMANDS.get(found[2].lower()) if found else None
    if not found or not command:
        return None
    rest = (found[3] or "").strip()
    if rest and not found[1] and not re.fullmatch(command.bare, rest, re.IGNORECASE):
        return None
    if rest and not command.arguments:
        return f"{found[2].lower()} takes nothing after it."
    try:
        return await command.run(actions, rest)
    except ElbowroomError as error:
        return str(error)


async def _context(actions: Actions[Any], _: str) -> str:
    return str(await actions.status())


async def _compact(actions: Actions[Any], rest: str) -> str:
    options = _options(rest)
    report = await actions.compact(
        options.get("method"), options.get("keep"), options.get("focus"), "preview" in options
    )
    lines = [str(report)]
    if report.preview and not report.skipped:
        lines += [*_listing("Goes", report.goes), *_listing("Stays", report.stays)]
    return "\n".join(lines)


def _options(rest: str) -> dict[str, str]:
    usage = f"Usage: compact {COMMANDS['compact'].arguments}"
    # Split by hand, since a focus is prose: its apostrophes open no quotation. Phones turn -- into a dash.
    before, *given = re.split(r"(?:^|\s+)(?:--|[—–])(?=[a-zA-Z])(?=(?:[^\"]*\"[^\"]*\")*[^\"]*$)", rest[:2_000])
    options = {}
    for option in given:
        name, value = [*re.split(r"[=\s]\s*", option, maxsplit=1), ""][:2]
        name = name.lower()
        if name not in ("preview", "method", "keep", "focus") or bool(value) == (name == "preview"):
            raise ElbowroomError(f"compact does not take --{option}. {usage}")
        options[name] = _unquoted(value)
    if before:
        raise ElbowroomError(f"compact does not take {before!r}. {usage}")
    return options


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _listing(title: str, excerpts: tuple[Excerpt, ...]) -> list[str]:
    lines = [f"  {each.id}  {each.role:<9} {wording.tokens(each.tokens):>5}  {each.text[:50]}" for each in excerpts]
    if len(lines) > _LISTED:
        lines[_LISTED // 2 : 1 - _LISTED // 2] = [f"  … {len(lines) - _LISTED + 1} more"]
    return [f"{title}:", *lines] if lines else []


async def _pin(actions: Actions[Any], rest: str) -> str:
    target = rest or await actions.newest_prompt()
    return (
        f"Pinned {await actions.pin(target)}. It stays in the window." if target else "There is no message to pin yet."
    )


async def _unpin(actions: Actions[Any], rest: str) -> str:
    pins = (await actions.status()).pins
    target = rest or (pins[-1] if pins else "")
    if target and await actions.unpin(target):
        return f"Unpinned {target}."
    return f"{target} is not pinned. Pinned: {', '.join(pins)}." if pins else "Nothing is pinned."


async def _recall(actions: Actions[Any], rest: str) -> str:
    if not rest:
        return f"Usage: /recall {COMMANDS['recall'].arguments}"
    if found := re.fullmatch(rf"({_ID})(?:\s+(\d{{1,9}}))?", rest):
        try:
            return await actions.read(found[1], int(found[2] or 1))
        except ElbowroomError:
            if found[2]:
                raise  # Otherwise it may be some other id, to search for.
    hits = await actions.recall(_unquoted(rest), 5)
    lines = (
        [*map(_hit_line, hits), "To read one: /recall ID"] if hits else ["Nothing that has left the window matches."]
    )
    if still_here := await actions.recall_in_window(_unquoted(rest)):
        lines.append(f"Still in the window: {_hit_line(still_here)}")
    return "\n".join(lines)


def _hit_line(hit: Hit) -> str:
    page = f" {hit.page}" if hit.page > 1 else ""
    return f"{hit.id}{page}  {hit.source}: {' '.join(hit.text.split())}"


async def _undo(actions: Actions[Any], _: str) -> str:
    undone = await actions.undo()
    if undone is None:
        return "There is no compaction to undo."
    status = await actions.status()
    return f"Undid the compaction of {wording.moment(undone.time)}. Now at {wording.usage(status.used, status.window)}."


async def _history(actions: Actions[Any], _: str) -> str:
    lines = [
        f"{wording.moment(report.time)}  {report.trigger:<9}  {report.method:<9}  "
        f"{wording.tokens(report.tokens_before)} → {wording.tokens(report.tokens_after)} tokens"
        + (f"  (no summary: {report.fallback})" if report.fallback else "")
        for report in await actions.compactions()
    ]
    return "\n".join(lines) or "No compactions yet."


async def _digest(actions: Actions[Any], _: str) -> str:
    return await actions.digest() or "There is no digest yet: nothing has been compacted."


async def _export(actions: Actions[Any], rest: str) -> str:
    return await actions.export("markdown" if rest.lower() in ("", "md") else rest.lower())


async def _help(actions: Actions[Any], _: str) -> str:
    lines = (f"/{name} {command.arguments}".rstrip() + f"\n    {command.help}" for name, command in COMMANDS.items())
    return "\n".join(lines)


COMMANDS = {
    "context": _Command(_context, "", "Show how full the window is, and with what."),
    "compact": _Command(
        _compact,
        "[--preview] [--method=rolling|summarize|hybrid] [--keep N] [--focus TEXT]",
        "Compact older messages now.",
        bare="(?:--|[—–])[a-z].*",
    ),
    "pin": _Command(_pin, "[ID]", "Keep a message whole for good. Without an id, your last one.", bare=_ID),
    "unpin": _Command(_unpin, "[ID]", "Let a pinned message go. Without an id, the newest.", bare=_ID),
    "recall": _Command(
        _recall,
        "QUERY | ID [PAGE]",
        "Search what has left the window, or read one message.",
        bare=rf"{_QUOTED}|\S*[^\s.?!]|(?:{_ID})\s+\d+",
    ),
    "undo": _Command(_undo, "", "Undo the last compaction."),
    "history": _Command(_history, "", "List the compactions."),
    "digest": _Command(_digest, "", "Show what the model gets in place of the older messages."),
    "export": _Command(_export, "[markdown|json]", "Show the whole conversation.", bare="markdown|md|json"),
    "help": _Command(_help, "", "Show this list."),
}
