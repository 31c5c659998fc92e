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
_RECALL = f" Details are left out: search with {tools.RECALL.name} before you guess, ask again or repeat an action."

_FOR_SUMMARIES = 0.8
"""The most that summaries take of what the notes, the plan and the files leave. The last few turns need the rest."""
_FOR_LASTING_WORDS = 0.45
"""The most that the user's lasting words take of it ahead of the summaries."""
_SHORT_SUMMARY = 100
"""Tokens that even a small digest leaves for a summary, with its tag."""


@dataclass(frozen=True)
class _Draft:
    """A digest with all but its summaries, its turns and its names, which share `spare` in that order."""

    contents: Digest
    shares: Shares
    files: str
    verbatim: list[str]
    spare: int
    ledger: names.Ledger
    position: int
    secrets: Credentials
    window: list[Entry]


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
        """The tokens that all the summaries together are to be written for."""
        draft = self._draft(previous, previous_cut, record)
        room = min(draft.shares.summaries, self._for_summaries(draft))
        return room - sum(map(self.summary_cost, draft.contents.summaries))

    def compose(self, previous: Digest, previous_cut: Cut | None, record: Record) -> Digest:
        draft, start = self._draft(previous, previous_cut, record), boundary(record.cut, self._places) or 0
        carried = self._summaries(draft, previous, record)
        told = [summary for summary in carried if summary.text]
        shown = summaries.fit(told, self._for_summaries(draft) if told else 0, self._count)
        spare = draft.spare - sum(map(self.summary_cost, shown))

        in_window = {entry.id for entry in draft.window}
        turns = self._contents.exchanges.section(draft.contents, in_window, draft.shares, spare)
        story = [*map(summaries.written, shown), turns, draft.files]
        budget = min(draft.shares.names, spare - self._count(turns) - 1)
        sections = [*story, self._names(draft, record, [*story, *draft.verbatim], budget), *draft.verbatim]
        return replace(
            draft.contents,
            text=_wrap(sections, record.offers_recall) if start or previous.text or any(sections) else "",
            seal=self._entries[start - 1].chain if start else 0,
            summaries=carried,
            summaries_shown=len(shown),
        )

    def _for_summaries(self, draft: _Draft) -> int:
        lasting = min(self._contents.exchanges.lasting_size(draft.contents), int(_FOR_LASTING_WORDS * draft.spare))
        most = min(int(_FOR_SUMMARIES * draft.spare), draft.spare - lasting)
        return max(most, min(_SHORT_SUMMARY, draft.spare // 2))

    def _summaries(self, draft: _Draft, previous: Digest, record: Record) -> tuple[Summary, ...]:
        """All that are carried on, whether or not this digest has the room to show them."""
        carried = previous.summaries
        for summary in record.summaries:
            added = replace(summary, replaced=summary.sources_in(carried), lasting=())
            # Release 0.1.0 did not record what a summary replaces.
            carried = added.added_to(() if record.report.method == "summarize" else carried)
        in_window = {entry.id for entry in draft.window}

        def settled(summary: Summary) -> Summary:
            saw = {id: mark for id, mark in summary.saw.items() if id in in_window}
            replaced = tuple(map(settled, summary.replaced))
            saw |= {id: mark for source in replaced for id, mark in source.saw.items()}
            return replace(summary, text=draft.secrets.scrub(summary.text), saw=saw, replaced=replaced if saw else ())

        # Twice the usual, since what is cut here is lost, and a later summary may yet condense it.
        most = 2 * draft.shares.total
        return tuple(summaries.fit(list(map(settled, (*draft.contents.summaries, *carried))), most, self._count))

    def _draft(self, previous: Digest, previous_cut: Cut | None, record: Record) -> _Draft:
        places, cut, shares = self._places, record.cut, Shares.of(record.window - record.head)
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
                names.note(ledger, self._contents.typed(entry, steps), position)
            else:
                whole.add(entry.id)

        spare = record.budget - self.least(record.notes, record.hook_text, record.window)
        due: list[Kept] = [item for item in kept.newest(items) if item.id not in whole]
        verbatim = list(map(kept.written, self._contents.fitted(due, min(shares.kept, spare // 2), secrets)))
        spare -= sum(self._count(section) + 1 for section in verbatim)
        changed = files.section(contents.files, min(shares.files, spare // 5), self._count)
        spare -= self._count(changed) + 2
        verbatim += self._given(record.notes, record.hook_text, record.window)
        return _Draft(contents, shares, changed, verbatim, spare, ledger, position, secrets, window)

    def _carried(self, previous: Digest, previous_cut: Cut | None, record: Record) -> Digest:
        passed = range(*(boundary(cut, self._places) or 0 for cut in (previous_cut, record.cut)))
        lasting = [each for summary in record.summaries for each in summary.lasting]
        inputs = (
            previous,
            passed,
            record.cut.held,
            record.window,
            record.head,
            record.tool_rules,
            record.times,
            lasting,
        )
        if self._last is None or self._last[0] != inputs:
            self._last = (inputs, self._contents.after(previous, self._entries[passed.start : passed.stop], record))
        return self._last[1]

    def _names(self, draft: _Draft, record: Record, sections: Sequence[str], budget: int) -> str:
        edits = ((entry, Edit(entry.id, tuple(record.cut.stubs.get(entry.id, {}).items()))) for entry in draft.window)
        shown = (transcript.spell_part(part) for entry, edit in edits for part in edit.parts(entry.message.parts))
        visible = "\n".join([*sections, *map(calls.unescaped, shown)])
        ranking = names.ranked(draft.ledger, draft.position, record.window)[: max(budget, 0)]
        return names.section(
            [name for name in ranking if draft.secrets.scrub(name) == name], visible, budget, self._count
        )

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
    return markup.tag(
        "digest", "\n".join(filter(None, [_PREAMBLE + _RECALL if offers_recall else _PREAMBLE, *sections]))
    )
