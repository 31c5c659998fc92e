"""`elbowroom context`: the questions that it answers about a saved conversation."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from elbowroom import Conversation, Segment, Settings, StatusLine
from elbowroom_cli.bill import bill
from elbowroom_cli.saved.choice import Choice
from elbowroom_cli.saved.conversation import as_last_sent
from elbowroom_cli.saved.opening import open_saved
from elbowroom_cli.screen import Screen


class Answer(NamedTuple):
    data: dict[str, Any]
    text: str
    gauge: Sequence[Segment] = ()


def answer(
    question: Callable[[Conversation], Answer],
    path: Path,
    choice: Choice,
    model: str | None,
    settings: Settings,
    as_json: bool,
) -> None:
    screen = Screen()
    with screen.showing_log():
        saved = open_saved(path, choice)
        found = question(saved.conversation(as_last_sent(saved, model, settings)))
    if as_json:
        print(json.dumps(found.data, indent=2))
        return
    if found.gauge:
        screen.say(*((segment.text, segment.color or "") for segment in found.gauge))
    screen.say(found.text)


def status(chat: Conversation) -> Answer:
    now, reports = chat.status(), chat.compactions()
    data = now.to_dict() | {"compaction_reports": [report.to_dict() for report in reports]}
    text = f"{now}\n\nCompactions:\n{chat.command('/history')}\n{bill(reports)}" if reports else str(now)
    return Answer(data, text, StatusLine().render(now))


def digest(chat: Conversation) -> Answer:
    text = chat.digest()
    return Answer({"digest": text}, text or "There is no digest: nothing here says that Elbowroom has compacted.")


def search(query: str, chat: Conversation) -> Answer:
    hits = chat.recall(query)
    lines = [*(f"{hit.id}  {' '.join(hit.text.split())}" for hit in hits), "To read one: --read ID"]
    text = "\n".join(lines) if hits else "Nothing that has left the window matches."
    return Answer({"hits": [hit.to_dict() for hit in hits]}, text)


def read(id: str, page: int, chat: Conversation) -> Answer:
    text = chat.read(id, page)
    return Answer({"id": id, "text": text}, text)
