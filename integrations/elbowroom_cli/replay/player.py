"""Plays a recording through the engine, with a stand-in for the provider."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from elbowroom import (
    CompactionFinished,
    CompactionReport,
    ContextTooLargeError,
    ElbowroomError,
    Event,
    Settings,
    SummaryDiscarded,
)
from elbowroom.integration import (
    SYNC,
    Engine,
    Entry,
    Measurement,
    Message,
    Reply,
    Request,
    Room,
    Summarizing,
    SummaryModel,
    Text,
    clock,
    looking_back,
    prices_for,
    run,
)
from elbowroom_cli.replay.billing import Bill, PromptCache
from elbowroom_cli.replay.recording import Recording, Step

_STAND_IN, _FILLER = "Summary: (a model's summary would be here)", " etc"
_MOST_SUMMARY_TOKENS = 800


@dataclass(frozen=True, slots=True)
class Compaction:
    step: int
    report: CompactionReport
    digest: str


@dataclass
class Outcome:
    """Of one recording, under one choice of settings."""

    bill: Bill
    sizes: list[int] = field(default_factory=list)
    """The tokens of each request."""
    failed: int = 0
    compactions: list[Compaction] = field(default_factory=list)
    left: Mapping[str, looking_back.Tally] = field(default_factory=dict)
    """What the last request holds. Empty where nothing was managed."""

    @property
    def waits(self) -> int:
        """How often the agent stood still for a summary."""
        return sum(bool(each.report.summarizer_calls) and not each.report.summarized_ahead for each in self.compactions)


def play_unmanaged(recording: Recording, settings: Settings) -> Outcome:
    """A request that is too large is counted as failed, and billed as if it had passed."""
    outcome, totals = Outcome(_new_bill(recording, settings)), _totals(recording)
    last_size, last_time = 0, 0.0
    for step in recording.steps:
        size = recording.head + totals[step.asked]
        cached = last_size if step.time - last_time <= outcome.bill.prices.lifetime else 0
        outcome.bill.add(cached, size - cached, totals[step.replied] - totals[step.asked])
        outcome.sizes.append(size)
        outcome.failed += size > recording.window.limit
        last_size, last_time = size, step.time
    return outcome


def play(recording: Recording, settings: Settings, summarizing: Summarizing[Any] | None = None) -> Outcome:
    """Without `summarizing`, each summary is a placeholder of a usual length."""
    return _Player(recording, settings, summarizing).play()


class _Player(Summarizing[Any]):
    def __init__(self, recording: Recording, settings: Settings, summarizing: Summarizing[Any] | None) -> None:
        self._recording, self._totals = recording, _totals(recording)
        self._outcome = Outcome(_new_bill(recording, settings))
        self._cache = PromptCache(self._outcome.bill.prices.lifetime)
        own = {"context_window": settings.context_window or recording.window.size, "notify": "off"}
        self._room = Room(Engine(settings, own, on_event=self._note))
        self._turn = replace(recording.turn, can_add_tools=True, summarizing=summarizing or self)
        self._reports: list[CompactionReport] = []
        self._last: Measurement[Any] | None = None

    def play(self) -> Outcome:
        for step in self._recording.steps:
            with clock.stopped_at(step.time):
                run(self._call(step))
        if self._last:
            self._outcome.left = looking_back.what_is_left(self._last)
        return self._outcome

    async def _call(self, step: Step) -> None:
        messages, outcome = self._turn.messages, self._outcome
        call = self._room.call(replace(self._turn, messages=messages[: step.asked]), SYNC)
        try:
            await call.prepare()
        except ContextTooLargeError as error:
            outcome.sizes.append(sum(error.breakdown.values()))
            outcome.failed += 1
            return
        await call.wait_for_summary_ahead()
        if (sent := call.measurement) is None:
            raise ElbowroomError("The engine failed on it. Set the elbowroom logger to DEBUG, and please report this.")
        self._last = sent
        while self._reports:
            digest = sent.compaction.digest.text.replace(_FILLER * 2, "")
            outcome.compactions.append(Compaction(len(outcome.sizes), self._reports.pop(0), digest))
        cached = min(self._cached(sent.head.mark, sent.head.tokens, sent.view), sent.estimate)
        fresh, output = sent.estimate - cached, self._totals[step.replied] - self._totals[step.asked]
        outcome.bill.add(cached, fresh, output)
        outcome.sizes.append(sent.estimate)
        outcome.failed += sent.estimate > self._recording.window.limit
        said = messages[step.asked : step.replied]
        reply = Reply(said[-1] if said else None, sent.estimate, output, items=said)
        await call.finish(replace(reply, cache_read_tokens=cached, cache_write_tokens=fresh))

    def _cached(self, head_mark: int, head_tokens: int, entries: Sequence[Entry]) -> int:
        marks, sizes = [entry.mark for entry in entries], [entry.tokens for entry in entries]
        return self._cache.read([head_mark, *marks], [head_tokens, *sizes], clock.now())

    def _note(self, event: Event) -> None:
        paid = event.report if isinstance(event, CompactionFinished) else event
        if isinstance(paid, CompactionReport | SummaryDiscarded):
            cached = paid.summarizer_cache_read_tokens
            self._outcome.bill.add(cached, paid.summarizer_input_tokens - cached, paid.summarizer_output_tokens)
        if isinstance(paid, CompactionReport):
            self._reports.append(paid)

    def model(self, given: Any) -> SummaryModel[Any]:
        format, model = self._turn.format, self._turn.model
        counter = self._room.keeper.cache(self._turn.key).reader(format, model).counter
        tokens = min(self._recording.window.size // 40, _MOST_SUMMARY_TOKENS) // 2 * 2
        summary = format.write(Message("assistant", (Text(_STAND_IN + _FILLER * tokens),)), "summary")

        def read(messages: Sequence[Any]) -> list[Entry]:
            return [Entry.of("", format.read(message), counter) for message in messages]

        async def ask(messages: list[Any]) -> Reply[Any]:
            return Reply(summary, sum(entry.tokens for entry in read(messages)), tokens)

        async def resume(request: Request[Any]) -> Reply[Any]:
            if self._last is None:
                return await ask(request.messages)
            head, entries = self._last.head, read(request.messages)
            size = head.tokens + sum(entry.tokens for entry in entries)
            return Reply(summary, size, tokens, cache_read_tokens=self._cached(head.mark, head.tokens, entries))

        return SummaryModel(model, ask, resume)


def _new_bill(recording: Recording, settings: Settings) -> Bill:
    overrides: dict[str, Any] = dict(settings.cache_prices or {})
    return Bill(replace(prices_for(recording.turn.model), **overrides), recording.turn.model.id)


def _totals(recording: Recording) -> list[int]:
    """The tokens of the first so many messages."""
    return list(accumulate((entry.tokens for entry in recording.entries), initial=0))
