"""`elbowroom compact`."""

from __future__ import annotations

import json
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from elbowroom import ElbowroomError, Settings
from elbowroom.integration import JsonFormat, Room
from elbowroom_cli.saved import files
from elbowroom_cli.saved.choice import Choice
from elbowroom_cli.saved.conversation import Saved, as_last_sent
from elbowroom_cli.saved.opening import open_document
from elbowroom_cli.screen import Screen

if TYPE_CHECKING:
    from strands.models import Model


def compact(
    path: Path,
    choice: Choice,
    model: str | None,
    settings: Settings,
    as_json: bool,
    *,
    output: Path | None,
    preview: bool,
    keep: int | None,
    summarizer: Model | None,
) -> None:
    document = open_document(path, choice)
    if document.is_live_session:
        raise ElbowroomError(
            f"{path} is a session that Elbowroom manages, and a copy would lose its archive. "
            "Resume it, and compact it there."
        )
    target = None if preview else output or _new_file_beside(path)
    screen, saved = Screen(), document.saved
    if summarizer:
        from elbowroom_cli.saved.summarizing import ByStrands  # Strands takes a second to load.

        saved.turn = replace(saved.turn, summarizing=ByStrands(summarizer, document.format))
    with screen.showing_log():
        room = as_last_sent(saved, model, settings)
        report = saved.conversation(room).compact("summarize" if summarizer else "rolling", keep, preview=preview)
    if target:
        # Written even with nothing to gain, so that a script always finds its file.
        messages = list(saved.turn.messages) if report.skipped else _as_sent(room, saved, document.format)
        files.write(target, document.holding(messages))
    if as_json:
        print(json.dumps(report.to_dict() | {"output": target and str(target)}, indent=2))
    else:
        screen.say(f"{report}\nWrote {target}" if target else str(report))


def _as_sent(room: Room, saved: Saved, format: JsonFormat) -> list[Any]:
    messages = saved.measure(room).request().messages
    # Later words outrank earlier ones, so the new digest, which is first, goes after those of earlier runs.
    digests = deque(filter(format.is_digest, messages))
    digests.rotate(-1)
    return [digests.popleft() if format.is_digest(message) else message for message in messages]


def _new_file_beside(path: Path) -> Path:
    if not path.is_file():
        raise ElbowroomError(f"{path} is not a regular file, so say where to write the result with --output.")
    if (target := files.beside(path)).exists():
        raise ElbowroomError(f"{target} exists already. To replace it, name it with --output.")
    return target
