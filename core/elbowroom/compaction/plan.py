"""Plans a compaction. It is a pure function of the messages, the state and the settings, and calls no model.

Room is given out in this order:

1. What cannot go: the system prompt and tools, a provider's own summary, pins, notes, and the newest user message.
2. Tool results that the model has yet to read, with their calls. They, and that message, are cut only if they cannot
   fit at all.
3. The digest, which shares what is left under `compact_to` with
4. the recent messages. Their bulky results and media become stubs, oldest first, and only then are fewer kept.
   A call is never cut, since the model may copy it: an exchange with a bulky one is sent as plain text instead.

All sizes here are in the estimator's tokens. The goals are converted once, by the calibration.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from elbowroom import tools
from elbowroom.compaction import attachments
from elbowroom.compaction.digest.builder import DigestBuilder, summary_wrapping
from elbowroom.compaction.digest.shares import Shares
from elbowroom.compaction.goals import Goals
from elbowroom.compaction.stubs import Piece, Stubs
from elbowroom.compaction.summary_tasks import Coverage, SummaryTask, due
from elbowroom.history import timestamps
from elbowroom.history.compaction_state import UNSENT, CompactionState, Cut, Record, Summary, boundary, with_summaries
from elbowroom.history.cut_points import (
    exchanges,
    instructions,
    newest_prompt,
    newest_step,
    newest_summary,
    opening_step,
    with_pairs,
)
from elbowroom.history.entries import Entry
from elbowroom.messages.edits import BARE
from elbowroom.reports import CompactionReport
from elbowroom.request import view
from elbowroom.request.measurement import Measurement
from elbowroom.request.retelling import is_plain_text
from elbowroom.util import wording

RECENT = 30

_ANCHORS = 4
_JUST_NOW = 8
_WORTH_A_CUT = 0.2
_WORKING_SPACE = 0.3
_AMPLE = 0.24
"""These three are shares of `compact_to`."""
_AMPLE_AT_LEAST = 3_000
_RECENT_SHARE = 0.3
_BULKY_IF_OLDER = 200
_BULKY_IF_NEWER = 0.025
_BULKY_CALL = 400
"""Tokens. The text that would stand for a smaller call saves too little."""
_MOST_FOR_PROVIDERS_SUMMARY = 0.8
"""Of the room. A larger one, as from a model with a larger window, would leave none for the conversation."""


@dataclass(frozen=True)
class Plan:
    record: Record
    kept: list[Entry]
    leaving: list[Entry]
    tasks: tuple[SummaryTask, ...]
    """The summaries that are due: of new messages, and then perhaps of the oldest summaries."""
    builder: DigestBuilder
    before: CompactionState

    @property
    def summary_tokens(self) -> int:
        """Room that is set aside for the summary of new messages. Zero if none is due."""
        return self.tasks[0].tokens if self.tasks else 0

    def compaction_state(self, *summaries: Summary) -> CompactionState:
        """With those of the tasks' summaries that were written."""
        record = with_summaries(self.record, (*self.record.summaries, *summaries))
        digest = self.builder.compose(self.before.digest, self.before.cut, record)
        return replace(self.before, records=(*self.before.records, record), digest=digest)


def plan(
    measurement: Measurement[Any],
    report: CompactionReport,
    keep: int | None,
    written: Sequence[Summary] = (),
    hook_text: str = "",
    goals: Goals | None = None,
) -> Plan:
    """`report` gives the id, time, trigger and method. `keep` is a number of messages that the user asked for.

    `written` are the summaries of `tasks_ahead`, from earlier in the same history and since the last compaction.
    """
    return _Planner(measurement, report, keep, written, hook_text, goals).plan()


def tasks_ahead(
    measurement: Measurement[Any], report: CompactionReport, goals: Goals | None = None, written: Sequence[Summary] = ()
) -> tuple[SummaryTask, ...]:
    """Summaries of all but the newest exchange, so that the next compaction need not wait for any."""
    planner = _Planner(measurement, report, None, written, "", goals)
    return planner.tasks(planner.units[-1].start, planner.plan().record)


class _Planner:
    def __init__(
        self,
        measurement: Measurement[Any],
        report: CompactionReport,
        keep: int | None,
        written: Sequence[Summary],
        hook_text: str,
        goals: Goals | None,
    ) -> None:
        self.measurement, self.report, self.keep = measurement, report, keep
        self.written, self.hook_text = written, hook_text
        self.entries = entries = measurement.kept
        self.units = exchanges(entries)
        quotable = measurement.data.quotable(measurement.data.messages, measurement.entries)
        self.builder = DigestBuilder(quotable, measurement.places, measurement.reader)
        self.coverage = Coverage(measurement, written, report.method, self.builder.summary_cost)
        self.remarks: list[str] = []
        self.goals = goals or Goals.of(measurement)
        self.summarized = self._reserve_for_providers_summary()

        pins = {*measurement.compaction.pins, *(entry.id for entry in entries if entry.is_pinned)}
        self.pinned = set(with_pairs(entries, pins))
        self.stubs_before = Stubs(measurement, self.pinned)
        self.stubs = self.stubs_before.copy()
        prompt = newest_prompt(entries)
        self.prompt = next((unit for unit in self.units if prompt is not None and prompt in unit), range(0))
        self.fixed = self.pinned | set(self.prompt) | set(instructions(entries, self.goals.window // 10))
        self.unread = set(newest_step(entries, self.units[-1])) - self.fixed
        self.least_digest = self.builder.least(measurement.compaction.notes, hook_text, self.goals.window)
        self.wanted = self.least_digest + Shares.of(self.goals.window - self.goals.head).total

    def plan(self) -> Plan:
        newest = (self.unread | set(self.prompt)) - self.pinned
        attachments.shed(self.measurement, self.stubs, self._staying(self._earliest()), newest, self.pinned)
        if self.report.trigger == "overflow" and self.measurement.needs_only_fewer_attachments:
            return replace(self._finish(self._earliest(), self.stubs, self._last_budget()), tasks=())
        for piece in self.stubs.dropped(self._flexible(self._earliest())):
            self.stubs.stub(piece, BARE)
        if self._has_outsize_new_call():
            self.stubs.retell(self.units[-1])
        self._fit_newest()
        space, start = self._space(), self._start()
        if self.keep is not None and (whole := self._whole(start, space)):
            return whole

        # The digest is first given all that it may want. What it turns out not to need goes to the recent messages.
        allowance = max(space - self.wanted, int(_RECENT_SHARE * (space - self.least_digest)))
        draft = self._squeezed(start, allowance, space)
        if len(draft.kept) < len(self.entries) - start or draft.record.cut.stubs:
            needed = self._digest_size(draft)
            if needed < 0.9 * draft.record.budget:
                draft = self._squeezed(start, space - needed, space)
        return self._without_waiting(draft, space) if self.written and draft.tasks else draft

    def _reserve_for_providers_summary(self) -> range:
        """It may be the only record of what came before. Returns the exchange that holds it, if it is to stay."""
        if (place := newest_summary(self.entries)) is None:
            return range(0)
        tokens = view.summary_alone(self.entries[place], self.measurement.reader).tokens
        if tokens > _MOST_FOR_PROVIDERS_SUMMARY * self.goals.room:
            self.remarks.append("The provider's own summary is too large for this window, and could not be kept.")
            return range(0)
        self.goals = self.goals.less(tokens)
        return next(unit for unit in self.units if place in unit)

    def _last_budget(self) -> int:
        return max([self.least_digest, *(record.budget for record in self.measurement.compaction.records[-1:])])

    def _without_waiting(self, draft: Plan, space: int) -> Plan:
        """Keep whole what the summaries written ahead do not cover, if that ends well short of the next compaction."""
        start = min(self.coverage.stop, self.units[-1].start)
        spare = space + (self.goals.trigger - self.goals.target) // 2 - self.stubs.tokens(self._flexible(start))
        if start < self._earliest() or spare < self._digest_size(replace(draft, tasks=())):
            return draft
        return self._finish(start, self.stubs, min(self.wanted, spare))

    def _space(self) -> int:
        """For the digest and the recent messages, besides what is fixed and what is unread."""
        fixed, unread = self.stubs.tokens(self.fixed), self.stubs.tokens(self.unread)
        # Where what cannot go leaves next to nothing under the target, the agent still needs something to work from.
        space = max(
            self.goals.target - fixed, min(int(_WORKING_SPACE * self.goals.depth), (self.goals.room - fixed) // 2)
        )
        if unread * 2 <= space:
            return space - unread
        # A large result is here for one call. It should not push out for good what the agent was working with.
        return min(space * 3 // 4, self.goals.room - fixed - int(unread * self.goals.doubt))

    def _start(self) -> int:
        """Where the recent messages begin: at least as many as were asked for, or else at most the usual number."""
        starts, total = [unit.start for unit in self.units], len(self.entries)
        if self.keep is None:
            start = next((start for start in starts if start >= total - RECENT), starts[-1])
        else:
            start = max(start for start in starts if start <= max(0, total - self.keep))
        return max(start, self._earliest())

    def _earliest(self) -> int:
        """Held messages are not next to the recent ones. And a provider reads nothing ahead of its own summary."""
        entries, start = self.entries, boundary(self.measurement.compaction.cut, self.measurement.places) or 0
        barriers = [self.summarized.start]
        for unit in self.units[:-1]:
            is_too_large = not self.summarized and newest_summary(entries[unit.start : unit.stop]) is not None
            if (entries[unit.start].index or 0) < start or is_too_large:
                barriers.append(unit.stop)
        return max(barriers)

    def _whole(self, start: int, space: int) -> Plan | None:
        staying = self._flexible(start)
        recent = self.stubs.tokens(staying)
        spare = self.goals.trigger - self.stubs.tokens(self.fixed | self.unread) - recent
        if spare > self.least_digest:
            budget = max(space - recent, (spare + self.least_digest) // 2)
            return self._finish(start, self.stubs, min(self.wanted, budget))
        asked = wording.plural(self.keep or 0, "message")
        self.remarks.append(
            f"The last {asked} could not all be kept whole: usage would have stayed above the threshold."
        )
        return None

    def _squeezed(self, start: int, allowance: int, space: int) -> Plan:
        if self.report.trigger != "manual" and self.keep is None:
            # What stays is paid for on every call, and brings the next compaction nearer.
            allowance = min(allowance, self._ample())
            start = self._worthwhile(start, allowance)
        start, stubs = self._fit(start, allowance)
        return self._finish(start, stubs, min(self.wanted, space - stubs.tokens(self._flexible(start))))

    def _ample(self) -> int:
        """The most that an automatic compaction gives the recent messages."""
        return max(int(_AMPLE * self.goals.depth), _AMPLE_AT_LEAST)

    def _has_outsize_new_call(self) -> bool:
        """Whether the newest exchange is best sent as text, though it would fit."""
        newest = self.units[-1]
        if self.keep is not None or self.unread != set(newest):
            return False
        is_plain = all(is_plain_text(self.entries[place]) for place in newest)
        return is_plain and bool(self.stubs.bulky_calls(newest, self._ample()))

    def _worthwhile(self, start: int, allowance: int) -> int:
        """Cut nothing, or else cut deep. If slivers were cut, every bulky result would bring a summary."""
        earliest, cut = self._earliest(), self.measurement.compaction.cut

        def is_sliver(stop: int) -> bool:
            return self.stubs.tokens(set(range(earliest, stop)) - self.fixed) < _WORTH_A_CUT * self.goals.depth

        if is_sliver(start) and self._fit(earliest, allowance)[0] == earliest:
            return earliest
        follows_another = cut is not None and any(entry.id == cut.last for entry in self.entries[-_JUST_NOW:])
        if follows_another and is_sliver(self._fit(start, allowance)[0]):
            return self._fit(start, allowance // 2)[0]
        return start

    def _fit(self, start: int, allowance: int) -> tuple[int, Stubs]:
        """The earliest start from which the recent messages fit, with as few stubs as that takes."""
        lean = self.stubs.copy()
        bulky = {place: lean.bulky(place, self._bulky_from(place)) for place in self._flexible(start)}
        for pieces in bulky.values():
            for piece in pieces:
                lean.stub(piece)
        retellable = self._retellable(start)
        for unit in retellable:
            lean.retell(unit)
        sizes = {place: lean.tokens([place]) for place in bulky}
        total = sum(size for place, size in sizes.items() if place >= start)
        for unit in self.units[:-1]:
            if unit.start >= start:
                if total <= allowance and total + lean.tokens(self._opening(start)) <= allowance:
                    break
                total -= sum(sizes.get(place, 0) for place in unit)
                start = unit.stop

        stubs, staying = self.stubs.copy(), self._flexible(start)
        excess, count = stubs.tokens(staying) - allowance, self.measurement.reader.counter.part
        # The second round is for a last exchange that is too large even alone.
        for least in (None, _BULKY_IF_OLDER):
            for place in staying:
                for piece in stubs.bulky(place, least or self._bulky_from(place)) if excess > 0 else ():
                    excess -= stubs.size(piece, count)
                    stubs.stub(piece)
                    excess += stubs.size(piece, count)
            for unit in retellable if least is None else ():
                if excess > 0 and unit.start >= start:
                    excess -= stubs.tokens(unit)
                    stubs.retell(unit)
                    excess += stubs.tokens(unit)
        return start, stubs

    def _retellable(self, start: int) -> list[range]:
        """The exchanges from `start` on that have bulky calls, and may be sent as text instead.

        After such a text the tool loop starts afresh. So where the model thinks, the next step must open with thinking.
        """
        thinks, flexible = any(entry.thinks for entry in self.entries), set(self._flexible(start))
        return [
            unit
            for unit, following in pairwise(self.units)
            if unit.start >= start
            and flexible.issuperset(unit)
            and (self.entries[following.start].thinks or not thinks)
            and self.stubs.bulky_calls(unit, max(_BULKY_CALL, self._bulky_from(unit.start)))
        ]

    def _bulky_from(self, place: int) -> int:
        """The agent is likely still working from its last few steps, so only what is very large goes from those."""
        is_newer = sum(unit.start > place for unit in self.units[-RECENT // 3 :]) < RECENT // 3
        return max(_BULKY_IF_OLDER, int(_BULKY_IF_NEWER * self.goals.window)) if is_newer else _BULKY_IF_OLDER

    def _opening(self, start: int) -> list[int]:
        if self.measurement.window.binds_thinking:
            return []  # Its thinking goes anyway.
        units = [unit for unit in self.units if self.stubs.is_sent_as_message(unit.start)]
        return [place for place in opening_step(self.entries, units, start, self.fixed) if place < start]

    def _staying(self, start: int) -> list[int]:
        return sorted({*self.fixed, *self._opening(start), *range(start, len(self.entries))})

    def _flexible(self, start: int) -> list[int]:
        return [place for place in self._staying(start) if place not in self.fixed and place not in self.unread]

    def _fit_newest(self) -> None:
        """Cut the newest exchange and the user's message, where they cannot fit."""
        if not self.measurement.may_cut_newest or self._newest_excess()[0] <= 0:
            return
        if self._calls_take_the_room():
            self.stubs.retell(self.units[-1])
        excess, room, lean = self._newest_excess()
        if excess > 0:
            self.stubs = lean
            self._cut_newest(excess, max((self.goals.target - lean.tokens(self.pinned)) // 2, room // 4))
        self.remarks.append("The newest messages could not fit whole, and were shortened. Recall has them in full.")

    def _newest_excess(self) -> tuple[int, int, Stubs]:
        """How far the newest messages are over their room, that room, and the stubs of the others that give it."""
        start = self.units[-1].start
        lean = self._fit(start, 0)[1]
        newest = set(self.units[-1]) if self.units[-1] == self.prompt else self.unread
        room = self.goals.room - lean.tokens(set(self._staying(start)) - newest) - self.least_digest
        return lean.tokens(newest) - int(room / self.goals.doubt), room, lean

    def _calls_take_the_room(self) -> bool:
        """The step that opened the loop with thinking counts too: once the newest is text, it need not stay."""
        newest = self.units[-1]
        if not self.entries[-1].results or not self.pinned.isdisjoint(newest):
            return False
        calls = self.stubs.bulky_calls([*self._opening(newest.start), *newest], _BULKY_IF_OLDER)
        return calls > max(0, self.goals.room - self.stubs.tokens(self.fixed - set(newest))) // 2

    def _cut_newest(self, excess: int, most: int) -> None:
        """Largest first, so that most stay whole, and each to `most` at most. Attachments stay if they can."""
        count, stubs = self.measurement.reader.counter.part, self.stubs

        def in_order(pieces: Iterable[Piece]) -> list[Piece]:
            # The user's message goes last, unless it is itself what takes the room.
            sizes = {piece: stubs.size(piece, count) for piece in pieces}
            last = {piece for piece in sizes if piece[0] in self.prompt and sizes[piece] < self.goals.room // 2}
            return sorted(sizes, key=lambda piece: (piece in last, -sizes[piece]))

        pieces = list(stubs.pieces(sorted({*self.units[-1], *self.prompt} - self.pinned)))
        # A user's short words are worth more than any attachment.
        texts = [text for text in stubs.texts(pieces) if text[0] not in self.prompt or stubs.size(text, count) > most]
        if (trial := stubs.copy()).shed(in_order(texts), excess, count, most) <= 0:
            self.stubs = trial
            return
        for text in texts:
            if text[0] not in self.prompt and (before := stubs.size(text, count)) > most:
                stubs.shed([text], before - most, count)
                excess -= before - stubs.size(text, count)
        # Recall cannot show an attachment, so no more of those go than must.
        has_attachments = any(map(stubs.has_media, pieces))
        if stubs.shed(in_order(pieces), excess, count, math.inf if has_attachments else most) > 0:
            for piece in pieces:  # So many pieces that even their previews are too much.
                if piece[0] not in self.prompt:
                    stubs.stub(piece, BARE)

    def _finish(self, start: int, stubs: Stubs, budget: int) -> Plan:
        entries, measurement, shown = self.entries, self.measurement, self._staying(start)
        unsent = [place for place in self.summarized if place not in shown]
        staying = sorted([*shown, *unsent])
        stays = set(staying)
        leaving = [entry for place, entry in enumerate(entries) if place not in stays]
        cut = Cut(
            tail=tuple(entry.id for entry in entries[start : start + _ANCHORS]),
            last=entries[-1].id,
            before=measurement.entries[first - 1].id
            if (first := entries[start].index) and measurement.data.is_whole
            else "",
            held=tuple(entries[place].id for place in staying if place < start),
            stubs=stubs.of(shown) | {entries[place].id: {UNSENT: 0.0} for place in unsent},
            cache_points=tuple(filter(None, (entry.message.cache_point for entry in measurement.view))),
        )
        stubbed = len(cut.stubs) - len(unsent)
        report = replace(self.report, messages_after=len(staying), stubbed=stubbed, remarks=tuple(self.remarks))
        has_recall = measurement.offers(tools.RECALL) or (
            measurement.data.can_add_tools and tools.RECALL in tools.possible(measurement.settings)
        )
        record = Record(
            report,
            cut,
            self.goals.window,
            budget,
            measurement.compaction.notes,
            offers_recall=has_recall,
            hook_text=self.hook_text,
            tool_rules=dict(measurement.settings.tool_rules or {}),
            times=self._times(start),
            head=self.goals.head,
        )
        record = with_summaries(record, self.written)
        tasks = self.tasks(due(self.units, set(shown), stubs), record)
        return Plan(record, [entries[place] for place in staying], leaving, tasks, self.builder, measurement.compaction)

    def _times(self, start: int) -> dict[str, float]:
        turns, passing = self.measurement.compaction.digest.turns, self.entries[:start]
        last = turns[-1].time if turns else None
        return timestamps.milestones((entry.id for entry in passing), self.measurement.usage.times, last)

    def tasks(self, stop: int, record: Record) -> tuple[SummaryTask, ...]:
        """For the messages ahead of `stop` that no summarizer has read."""
        sight, read = self.measurement.data.sight, self.stubs.for_summary
        if sight and sight.is_filtered_after:  # A summary call goes around the filter, so it gets only what has passed.
            stop, read = min(stop, self.units[-1].start), self.stubs_before.shown
        places, before = range(self.coverage.stop, stop), self.measurement.compaction
        if self.report.method == "rolling" or not places:
            return ()
        is_in_view = stop < len(self.entries) and not any(map(self.stubs_before.hides_result, places))
        # Summaries last, so they are sized for the usual digest, and not for one that a large result has squeezed.
        usual = min(self.wanted, int((1 - _RECENT_SHARE) * (self.goals.target - self.stubs.tokens(self.fixed))))
        room = self.builder.summary_room(before.digest, before.cut, replace(record, budget=max(record.budget, usual)))
        return self.coverage.tasks(list(map(read, places)), is_in_view, room)

    def _digest_size(self, draft: Plan) -> int:
        size = self.measurement.reader.spoken("", "user", draft.compaction_state().digest.text).tokens
        summary = draft.summary_tokens and draft.summary_tokens + summary_wrapping(self.measurement.reader)
        return max(size, self.least_digest) + summary
