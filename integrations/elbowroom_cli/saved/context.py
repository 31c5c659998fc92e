"""`elbowroom context`: the questions that it answers about a saved conversation."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from elbowroom import Conversation, ElbowroomError, Segment, Settings, StatusLine
from elbowroom.integration import Entry, Measurement, Reader, Room, looking_back, transcript, wording
from elbowroom_cli.bill import bill
from elbowroom_cli.saved.choice import Choice
from elbowroom_cli.saved.conversation import Saved, as_last_sent
from elbowroom_cli.saved.opening import open_saved
from elbowroom_cli.screen import Screen

_PLACES = {
    "window": "in the window",
    "shortened": "in the window, shortened by compaction {}",
    "archive": "left the window in compaction {}",
    "summary": "written by compaction {}",
}
_CAUSES = {
    "manual": "asked for",
    "threshold": "the window was filling",
    "overflow": "a request was too large",
    "cost": "to save cost",
    "model": "the model asked",
}


class Answer(NamedTuple):
    data: dict[str, Any]
    text: str
    gauge: Sequence[Segment] = ()


@dataclass
class Opened:
    saved: Saved
    room: Room

    @property
    def chat(self) -> Conversation:
        return self.saved.conversation(self.room)

    @cached_property
    def now(self) -> Measurement[Any]:
        return self.saved.measure(self.room)

    @cached_property
    def entries(self) -> Sequence[Entry]:
        """Of the whole conversation."""
        reader = Reader(self.saved.turn.format, self.now.reader.counter)
        return reader.read(self.saved.all_messages or self.saved.turn.messages)


def answer(
    question: Callable[[Opened], Answer],
    path: Path,
    choice: Choice,
    store: Path | None,
    model: str | None,
    settings: Settings,
    as_json: bool,
) -> None:
    screen = Screen()
    with screen.showing_log():
        saved = open_saved(path, choice, store)
        found = question(Opened(saved, as_last_sent(saved, model, settings)))
    if as_json:
        print(json.dumps(found.data, indent=2, default=repr))
        return
    if found.gauge:
        screen.say(*((segment.text, segment.color or "") for segment in found.gauge))
    screen.say(found.text)


def status(opened: Opened) -> Answer:
    chat = opened.chat
    now, reports = chat.status(), chat.compactions()
    data = now.to_dict() | {"compaction_reports": [report.to_dict() for report in reports]}
    history = "\n".join(f"{n:>3}  {line}" for n, line in enumerate(str(chat.command("/history")).splitlines(), 1))
    text = f"{now}\n\nCompactions:\n{history}\n{bill(reports)}" if reports else str(now)
    return Answer(data, text, StatusLine().render(now))


def digest(number: int | None, opened: Opened) -> Answer:
    if number is not None and number > (count := len(opened.now.compaction.records)):
        raise ElbowroomError(f"There is no compaction {number}: it has had {wording.plural(count, 'compaction')}.")
    text = opened.chat.digest() if number is None else looking_back.digest_of(number, opened.now, opened.entries)
    return Answer({"digest": text}, text or "There is no digest: nothing here says that Elbowroom has compacted.")


def request(opened: Opened) -> Answer:
    now, format = opened.now, opened.saved.turn.format
    parts = [f"── system ──\n{now.data.system}"] * bool(now.data.system)
    for entry in now.view:
        heading = f"{transcript.speaker(entry.message)}, {wording.plural(entry.tokens, 'token')}"
        parts.append(f"── {heading} ──\n{transcript.spell(entry.message)}")
    messages = list(map(format.dump, now.request().messages))
    return Answer({"system": now.data.system or None, "messages": messages, "tokens": now.used}, "\n\n".join(parts))


def search(query: str, opened: Opened) -> Answer:
    """The data's `hits` are those that recall gives, which leaves out the window."""
    places, records = {entry.id: place for place, entry in enumerate(opened.entries)}, opened.now.compaction.records
    where = partial(looking_back.whereabouts, records=records, places=places)
    hits, wanted = opened.saved.search(opened.room, query), " ".join(query.strip("'\"").casefold().split())
    exact: list[str] = []
    similar: list[str] = []
    for hit in hits:
        excerpt, page = " ".join(hit.text.split()), f" --page {hit.page}" * (hit.page > 1)
        line = f"--read {hit.id}{page}  {hit.source}, {_place(where(hit.id), opened)}\n  {excerpt}"
        (exact if wanted in excerpt.casefold() else similar).append(line)
    heading = ["Similar:" if exact else "Nothing has exactly those words. Similar:"] * bool(similar)
    data = {
        "hits": [hit.to_dict() | asdict(where(hit.id)) for hit in opened.chat.recall(query)],
        "in_window": [hit.to_dict() for hit in hits if where(hit.id).place == "window"],
    }
    return Answer(data, "\n".join([*exact, *heading, *similar]) or "Nothing in the conversation matches.")


def _place(where: looking_back.Whereabouts, opened: Opened) -> str:
    place = _PLACES[where.place].format(where.compaction)
    if where.compaction is None:
        return place
    report = opened.now.compaction.records[where.compaction - 1].report
    return f"{place} ({wording.moment(report.time)}, {_CAUSES.get(report.trigger, report.trigger)})"


def read(id: str, page: int, opened: Opened) -> Answer:
    text = opened.chat.read(id, page)
    return Answer({"id": id, "text": text}, text)
