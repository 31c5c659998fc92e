"""What one digest hands on to the next. It is bounded by the window, however long the conversation grows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from elbowroom.compaction.digest import actions, calls, credentials, files, kept, names, summaries, turns_section
from elbowroom.compaction.digest.calls import Step
from elbowroom.compaction.digest.credentials import Credentials
from elbowroom.compaction.digest.shares import Shares
from elbowroom.compaction.digest.turns import TurnReader
from elbowroom.history import transcript
from elbowroom.history.compaction_state import Digest, Kept, Record, Summary
from elbowroom.history.entries import Entry
from elbowroom.history.tool_rules import ToolRules
from elbowroom.messages import markup
from elbowroom.messages.parts import Other

_READ_CLOSELY = 250_000
"""Tokens back from the cut. Older results could not win a place for a name, nor older replies for themselves."""
_MOST_LASTING = 400
_MOST_READ = 200_000
"""Characters read of one result."""
_FOREIGN_SUMMARY = ("summary", "summarization")
"""The kind of the part in which Strands' own manager left its summary, and the source of LangChain's."""


class Contents:
    """Reads one history. Planning tries several cuts, and the costly work on a message is done only once."""

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        self.exchanges = turns_section.Exchanges(count)
        self._credentials_in = cache(lambda text: credentials.in_result(calls.unescaped(_readable(text))))
        self._typed: dict[str, list[str]] = {}

    def after(self, previous: Digest, passed: Sequence[Entry], record: Record) -> Digest:
        """With the messages that passed the cut. The record's summaries and the text are yet to be added."""
        shares, secrets = Shares.of(record.window - record.head), Credentials(previous.credentials)
        lasting = _newest((*previous.lasting, *(each for summary in record.summaries for each in summary.lasting)))
        reader = TurnReader(previous, record.times, secrets, lasting)
        touched, items, ledger, foreign = dict(previous.files), list(previous.kept), dict(previous.names), []
        position = previous.position
        horizon = position + sum(entry.tokens for entry in passed) - _READ_CLOSELY
        for entry, steps in calls.with_steps(passed, ToolRules(record.tool_rules)):
            position += entry.tokens
            if position > horizon:
                self.learn(secrets, entry)
                names.note(ledger, self.typed(entry, steps), position)
            reader.read(entry, steps, is_old=position <= horizon)
            items += kept.found_in(entry, steps)
            for step in steps:
                files.note(touched, step)
            if entry.id not in record.cut.held:
                foreign += _foreign_summaries(entry)
                if digest := markup.inherited_digest(entry.message.parts):
                    for turn, did in turns_section.inherited(digest, entry.id):
                        reader.add(turn, did)
                    touched |= files.inherited(digest, entry.id)
                    items += kept.inherited(digest, entry.id)
                    foreign += summaries.inherited(digest)
                    names.note(ledger, names.inherited(digest), position)

        # The last turn may be under way, and its reply may yet be answered.
        turns = self.exchanges.fit(reader.turns[:-1], lasting, shares.openings, shares.turns) + reader.turns[-1:]
        return Digest(
            summaries=tuple(foreign),
            turns=tuple(turns),
            quotes_dropped=previous.quotes_dropped + len(reader.turns) - len(turns),
            lasting=lasting,
            actions=tuple(
                actions.fit(actions.without_repeats(reader.actions), shares.effects, shares.calls, self._count)
            ),
            calls_made=reader.calls_made,
            kept=tuple(self.fitted(items, shares.kept, secrets)),
            files={k: v for k, v in files.foremost(touched, shares.files // 4).items() if secrets.scrub(k) == k},
            credentials=secrets.known,
            # More are carried than shown, since one that comes up again should not start from nothing.
            names=names.foremost(ledger, position, record.window, 40 * shares.names),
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
            secrets.learn(self._credentials_in("\n".join(map(transcript.spell_part, result.parts))))

    def typed(self, entry: Entry, steps: Sequence[Step]) -> list[str]:
        """The names in the calls that a message answers."""
        if entry.id not in self._typed:
            self._typed[entry.id] = [name for step in steps if not step.lapses for name in names.typed(step)]
        return self._typed[entry.id]


def _newest(sentences: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(sentences))[-_MOST_LASTING:]


def _readable(text: str) -> str:
    return text if len(text) <= _MOST_READ else f"{text[: _MOST_READ // 2]}\n{text[-_MOST_READ // 2 :]}"


def _foreign_summaries(entry: Entry) -> list[Summary]:
    message = entry.message
    texts = [part.text for part in message.parts if isinstance(part, Other) and part.kind in _FOREIGN_SUMMARY]
    return [Summary(text, 1) for text in ([message.said] if message.source in _FOREIGN_SUMMARY else texts)]
