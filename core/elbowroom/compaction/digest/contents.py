"""What one digest hands on to the next. It is bounded by the window, however long the conversation grows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from elbowroom.compaction.digest import calls, credentials, files, kept, names, summaries, turns_section
from elbowroom.compaction.digest.calls import Step
from elbowroom.compaction.digest.credentials import Credentials
from elbowroom.compaction.digest.shares import Shares
from elbowroom.compaction.digest.turns import TurnReader
from elbowroom.history import transcript
from elbowroom.history.compaction_state import Digest, DigestTurn, Kept, Record, Summary
from elbowroom.history.entries import Entry
from elbowroom.history.tool_rules import ToolRules
from elbowroom.messages import markup
from elbowroom.messages.parts import Other

_READ_CLOSELY = 250_000
"""Tokens back from the cut. Older results could not win a place for a name, nor older replies for themselves."""
_MOST_READ = 200_000
"""Characters read of one result."""
_FOREIGN_SUMMARY = ("summary", "summarization")
"""The kind of the part in which Strands' own manager left its summary, and the source of LangChain's."""


class Contents:
    """Reads one history. Planning tries several cuts, and the costly work on a message is done only once."""

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        self.exchanges, self.finder = turns_section.Exchanges(count), names.Finder()
        self._without_credentials = cache(lambda text: credentials.in_result(calls.unescaped(_readable(text))))
        self._mentions: dict[str, dict[str, float]] = {}

    def after(self, previous: Digest, passed: Sequence[Entry], record: Record) -> Digest:
        """With the messages that passed the cut. The record's summaries and the text are yet to be added."""
        shares, rules, secrets = (
            Shares.of(record.window),
            ToolRules(record.tool_rules),
            Credentials(previous.credentials),
        )
        turns = previous.turns or [DigestTurn(quote.id, quote.text, quote.is_cut) for quote in previous.quotes]
        reader = TurnReader(turns, record.times, secrets)
        touched, items, ledger, foreign = dict(previous.files), list(previous.kept), dict(previous.names), []
        position = previous.position
        horizon = position + sum(entry.tokens for entry in passed) - _READ_CLOSELY
        for entry, steps in calls.with_steps(passed, rules):
            position += entry.tokens
            if position > horizon:
                self.learn(secrets, entry)
                names.note(ledger, self.mentions(entry, steps), position)
            reader.read(entry, steps, is_old=position <= horizon)
            items += kept.found_in(entry, steps)
            for step in steps:
                files.note(touched, step)
            if entry.id not in record.cut.held:
                foreign += _foreign_summaries(entry)
                if digest := markup.inherited_digest(entry.message.parts):
                    reader.turns += turns_section.inherited(digest, entry.id)
                    touched |= files.inherited(digest, entry.id)
                    items += kept.inherited(digest, entry.id)
                    foreign += summaries.inherited(digest)
                    names.note(ledger, names.inherited(digest), position)

        # The last turn may be under way, and its counts must go on from where they are.
        carried = self.exchanges.fit(reader.turns[:-1], shares.openings, shares.openings) + reader.turns[-1:]
        return Digest(
            summaries=tuple(foreign),
            turns=tuple(carried),
            quotes_dropped=previous.quotes_dropped + len(reader.turns) - len(carried),
            kept=tuple(self.fitted(items, shares.kept, secrets)),
            files={k: v for k, v in files.foremost(touched, shares.files // 4).items() if secrets.scrub(k) == k},
            credentials=secrets.known,
            # More are carried than shown, since one that comes up again should not start from nothing.
            names=names.foremost(ledger, position, record.window, 20 * (shares.names + shares.paths)),
            position=position,
            passed=previous.passed + len(passed),
        )

    def fitted(self, items: Sequence[Kept], budget: int, secrets: Credentials) -> list[Kept]:
        newest = kept.newest(items)[-max(1, budget // 20) :]
        return kept.fit(
            [replace(item, text=secrets.scrub(item.text, by_label=False)) for item in newest], budget, self._count
        )

    def learn(self, secrets: Credentials, entry: Entry) -> None:
        """From every result, whatever its rule: the agent may repeat what a dropped one showed."""
        for result in entry.message.results if entry.results else ():
            secrets.learn(self._without_credentials("\n".join(map(transcript.spell_part, result.parts)))[1])

    def mentions(self, entry: Entry, steps: Sequence[Step]) -> dict[str, float]:
        """The names in a message, and in the calls that it answers."""
        if entry.id not in self._mentions:
            found = self._mentions[entry.id] = {}
            for step in (step for step in steps if not step.lapses):
                found |= self.finder.seen(self._without_credentials(step.output)[0], bool(step.paths))
                found |= self.finder.typed(step)
            found |= self.finder.said(entry.message)
        return self._mentions[entry.id]


def _readable(text: str) -> str:
    return text if len(text) <= _MOST_READ else f"{text[: _MOST_READ // 2]}\n{text[-_MOST_READ // 2 :]}"


def _foreign_summaries(entry: Entry) -> list[Summary]:
    message = entry.message
    texts = [part.text for part in message.parts if isinstance(part, Other) and part.kind in _FOREIGN_SUMMARY]
    return [Summary(text, 1) for text in ([message.said] if message.source in _FOREIGN_SUMMARY else texts)]
