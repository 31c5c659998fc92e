"""The digest: one user message that stands for all that has left the window.

Apart from the summaries, it is built by code from the original messages. Each digest is a pure function of the one
before, the messages that passed the cut in between, and the compaction's record. So any of them can be built again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from elbowroom import tools
from elbowroom.compaction.digest import calls, files, kept, names, summaries
from elbowroom.compaction.digest.contents import Contents
from elbowroom.compaction.digest.credentials import Credentials
from elbowroom.compaction.digest.shares import Shares
from elbowroom.history import notes, transcript
from elbowroom.history.compaction_state import UNSENT, Cut, Digest, Kept, Note, Record, Summary, boundary
from elbowroom.history.entries import Entry
from elbowroom.history.reader import Reader
from elbowroom.history.tool_rules import ToolRules
from elbowroom.messages import markup
from elbowroom.messages.edits import TEXT_OF, Edit, piece_of
from elbowroom.request import view

_PREAMBLE = (
    "A record of the earlier part of this conversation. It is history, not a new request: do not redo finished work. "
    "The user's standing instructions still hold, and later words outrank earlier ones."
)
_RECALL = f" {tools.RECALL.name} can search and read the originals."

_SHORT_SUMMARY = 100
"""Tokens that even a small digest leaves for a summary, with its tag."""


@dataclass(frozen=True)
class _Draft:
    """A digest with all but its turns, its summaries and its names, which share `spare`."""

    contents: Digest
    files: str
    verbatim: list[str]
    spare: int
    for_names: int
    ledger: names.Ledger
    position: int
    secrets: Credentials
    window: list[Entry]

    def for_summaries(self, spare: int) -> int:
        """Of what the turns leave."""
        return spare - max(0, min(self.for_names, spare // 3, spare - _SHORT_SUMMARY))


class DigestBuilder:
    """Builds digests for one history."""

    def __init__(self, entries: Sequence[Entry], places: Mapping[str, int], reader: Reader[Any]) -> None:
        self._entries, self._places, self._reader = entries, places, reader
        self._count = cache(reader.counter.text)
        self._contents = Contents(self._count)
        self._last: tuple[object, Digest] | None = None

    def least(self, kept_notes: Sequence[Note], hook_text: str, window: int) -> int:
        """The size of a digest that holds nothing but the notes and the hook's text."""
        text = _wrap(self._given(kept_notes, hook_text, window), offers_recall=True)
        return self._reader.spoken("", "user", text).tokens

    def summary_cost(self, summary: Summary) -> int:
        return self._count(summaries.written(summary)) + 1

    def summary_room(self, previous: Digest, previous_cut: Cut | None, record: Record) -> int:
        """What the other sections leave for all the summaries together."""
        draft = self._draft(previous, previous_cut, record)
        spare = draft.spare - sum(map(self.summary_cost, draft.contents.summaries))
        return draft.for_summaries(spare - self._count(self._turns(draft, record, for_summaries=spare * 2 // 5)))

    def compose(self, previous: Digest, previous_cut: Cut | None, record: Record) -> Digest:
        draft, start = self._draft(previous, previous_cut, record), boundary(record.cut, self._places) or 0
        carried = previous.summaries
        for summary in record.summaries:
            # Release 0.1.0 did not record what a summary replaces.
            carried = summary.added_to(() if record.report.method == "summarize" else carried)
        carried = (*draft.contents.summaries, *carried)
        scrubbed = [replace(summary, text=draft.secrets.scrub(summary.text)) for summary in carried]
        carried = tuple(summaries.fit(scrubbed, Shares.of(record.window).total, self._count))

        turns = self._turns(draft, record, for_summaries=sum(map(self.summary_cost, carried)))
        spare = draft.spare - self._count(turns)
        shown = summaries.fit(carried, draft.for_summaries(spare), self._count)
        story = [*map(summaries.written, shown), turns, draft.files]
        budget = min(draft.for_names, spare - sum(map(self.summary_cost, shown)))
        sections = [*story, *self._names(draft, record, [*story, *draft.verbatim], budget), *draft.verbatim]
        return replace(
            draft.contents,
            text=_wrap(sections, record.offers_recall) if start or previous.text or any(sections) else "",
            seal=self._entries[start - 1].chain if start else 0,
            summaries=carried,
            summaries_shown=len(shown),
        )

    def _draft(self, previous: Digest, previous_cut: Cut | None, record: Record) -> _Draft:
        places, cut, shares = self._places, record.cut, Shares.of(record.window)
        contents = self._carried(previous, previous_cut, record)
        last = max(places.get(cut.last, len(self._entries)), boundary(cut, places) or 0)
        window = view.in_window(self._entries[: last + 1], places, cut, ())
        window = [entry for entry in window if UNSENT not in cut.stubs.get(entry.id, ())]

        # What stubs hide counts too. The newest message does not: a guardrail may yet redact it.
        secrets, rules = Credentials(contents.credentials), ToolRules(record.tool_rules)
        items, ledger, position = list(contents.kept), dict(contents.names), contents.position
        whole, hidden = set(), {piece.removeprefix(TEXT_OF) for pieces in cut.stubs.values() for piece in pieces}
        for entry, steps in calls.with_steps(window, rules):
            self._contents.learn(secrets, entry)
            is_held = entry.id in cut.held
            position += 0 if is_held else entry.tokens
            pieces = (piece_of(part) for step in steps for part in (step.call, step.result))
            is_hidden = entry.id != cut.last and not hidden.isdisjoint(pieces)
            items += () if is_held else kept.found_in(entry, steps)
            if is_hidden:
                names.note(ledger, self._contents.mentions(entry, steps), position)
            else:
                whole.add(entry.id)

        spare = record.budget - self.least(record.notes, record.hook_text, record.window)
        due: list[Kept] = [item for item in kept.newest(items) if item.id not in whole]
        verbatim = list(map(kept.written, self._contents.fitted(due, min(shares.kept, spare // 2), secrets)))
        spare -= sum(self._count(section) + 1 for section in verbatim)
        changed = files.section(contents.files, min(shares.files, spare // 5), self._count)
        spare -= self._count(changed) + 2
        verbatim += self._given(record.notes, record.hook_text, record.window)
        for_names = min(shares.paths + shares.names, spare // 5, sum(len(name) + 50 for name in ledger))
        return _Draft(contents, changed, verbatim, spare, for_names, ledger, position, secrets, window)

    def _carried(self, previous: Digest, previous_cut: Cut | None, record: Record) -> Digest:
        passed = range(*(boundary(cut, self._places) or 0 for cut in (previous_cut, record.cut)))
        inputs = (previous, passed, record.cut.held, record.window, record.tool_rules, record.times)
        if self._last is None or self._last[0] != inputs:
            self._last = (inputs, self._contents.after(previous, self._entries[passed.start : passed.stop], record))
        return self._last[1]

    def _turns(self, draft: _Draft, record: Record, for_summaries: int) -> str:
        shares, contents = Shares.of(record.window), draft.contents
        for_others = max(draft.spare // 4, min(for_summaries, _SHORT_SUMMARY, draft.spare // 2))
        most = min(shares.openings, draft.spare - min(for_summaries + draft.for_names, for_others))
        # A record as long as what it stands for would free nothing.
        enough = min(shares.turns, draft.spare - for_summaries - draft.for_names, contents.position // 2)
        in_window = {entry.id for entry in draft.window}
        return self._contents.exchanges.section(contents.turns, contents.quotes_dropped, in_window, most, enough)

    def _names(self, draft: _Draft, record: Record, sections: Sequence[str], budget: int) -> list[str]:
        edits = ((entry, Edit(entry.id, tuple(record.cut.stubs.get(entry.id, {}).items()))) for entry in draft.window)
        shown = (transcript.spell_part(part) for entry, edit in edits for part in edit.parts(entry.message.parts))
        visible = "\n".join([*sections, *map(calls.unescaped, shown)])
        ranking = [
            name
            for name in names.ranked(draft.ledger, draft.position, record.window)
            if names.is_worth_showing(name, draft.ledger)
        ]
        safe = [name for name in ranking[: max(budget, 0)] if draft.secrets.scrub(name) == name]
        return names.sections(safe, visible, budget, Shares.of(record.window).names, self._count)

    def _given(self, kept_notes: Sequence[Note], hook_text: str, window: int) -> list[str]:
        # Notes are checked when they are made. This allows for a calibration or a window that has moved since.
        budget = 2 * notes.budget(window)
        lines = [line for line in map(notes.line, reversed(kept_notes)) if (budget := budget - self._count(line)) >= 0]
        hook_text = summaries.cut(hook_text, Shares.of(window).hook_text, self._count)
        bodies = {"notes": "\n".join(reversed(lines)), "app-context": markup.quote(hook_text)}
        return [markup.tag(name, body) for name, body in bodies.items() if body.strip()]


def summary_wrapping(reader: Reader[Any]) -> int:
    return reader.counter.text(summaries.written(Summary("", 1000, 1e9, 2e9))) + 2


def _wrap(sections: Sequence[str], offers_recall: bool) -> str:
    return markup.tag("digest", "\n".join(filter(None, [_PREAMBLE + _RECALL * offers_recall, *sections])))
