"""One model call. Before it: measure, warn, compact, recall, remind. After its reply: measure, warn."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Generic, NoReturn, TypeVar

from elbowroom import tools
from elbowroom.call import costs, showing, status
from elbowroom.call.auto_compaction import compact_if_due, planned_for
from elbowroom.call.engine import Engine, emit_usage_and_warn
from elbowroom.call.exact_counts import refine_with_exact_count
from elbowroom.call.experiment import Experiment
from elbowroom.call.last_request import LastRequest
from elbowroom.call.learning import believing, lessons, remedies, reported_usage
from elbowroom.compaction import attachments
from elbowroom.errors import ContextTooLargeError, ElbowroomError
from elbowroom.events import ExcerptsRecalled
from elbowroom.history import timestamps
from elbowroom.history.entries import Entry, N
from elbowroom.history.state import State
from elbowroom.history.usage_state import Sent, UsedModel
from elbowroom.host import Host
from elbowroom.providers.refusals import is_overflow
from elbowroom.recall import unasked
from elbowroom.request.measurement import Measurement
from elbowroom.request.window import A_GUESS
from elbowroom.signals import reminders, telemetry
from elbowroom.turn import Reply, Request
from elbowroom.util import clock

R = TypeVar("R")

_TRUNCATION = (
    "The server of {model} is cutting long prompts without saying so: the usage that it reports has stopped growing. "
    "Elbowroom now takes that for the window. Raise the server's context length (for Ollama, num_ctx), and set "
    "context_window to it."
)
_OVER_A_CAP = (
    "A new attachment was left out of a request, because the provider takes only so many files or bytes in one. The "
    "model was told so, and the stored message still has it. Attach fewer or smaller files."
)
_NO_ROOM = (
    "Elbowroom left a new attachment out of a request, because the window had no room for it. The model was told so, "
    "and the stored message still has it. Attach fewer or smaller files, or use a model with a larger window."
)


class Call(Generic[N]):
    """Use `run`, or take its steps by hand: `prepare`, then `recover` on an error or `finish` on a reply."""

    def __init__(self, engine: Engine, host: Host[N]) -> None:
        self._engine, self._host, self._settings = engine, host, engine.settings
        self._request: Request[N] | None = None
        self._measurement: Measurement[N] | None = None
        """That of the request which is out."""
        self._latest: Measurement[N] | None = None
        """The last that was taken, whether or not the steps after it worked."""
        self._stored = State()
        self._experiment: Experiment[N] | None = None
        """What has been tried, once a request has failed."""
        self._has_retried = False
        self._has_doubted_refusal = False

    async def run(
        self,
        send: Callable[[Request[N]], Awaitable[R]],
        read: Callable[[R], Reply[N]],
        refusal_type: type[Exception] = Exception,
    ) -> R:
        while True:
            response = await self.start(send, refusal_type)
            reply: Reply[N] = Reply(None)
            with self._engine.harmless():
                reply = read(response)
            if await self.finish(reply):
                return response

    async def start(self, send: Callable[[Request[N]], Awaitable[R]], refusal_type: type[Exception] = Exception) -> R:
        """Send until the provider accepts. For a stream, `send` waits for the first chunk.

        Only an error of `refusal_type` can lead to another attempt.
        """
        while True:
            request = await self.prepare()
            try:
                return await send(request)
            except refusal_type as error:
                if not await self.recover(error):
                    raise

    async def prepare(self) -> Request[N]:
        self._measurement, cache = None, self._host.cache
        with self._engine.harmless():
            measurement = await self._prepare()
            request = measurement.request()
            self._measurement, self._request = measurement, request
            cache.last_request = LastRequest.of(measurement, request)
            return request
        messages = [*self._host.turn.messages, *self._host.turn.transient]
        # The history may be many windows long, so it is the last resort.
        with self._engine.harmless():
            if self._latest:
                return self._latest.request()
        with self._engine.harmless():
            if cache.last_request and (request := cache.last_request.continued(messages, self._host.format)):
                return request
        return Request(messages, is_unmanaged=True)

    async def recover(self, error: BaseException) -> bool:
        """Take in an error. True if the call should be prepared and sent again.

        If nothing helped, and this error came of a remedy that was only being tried, the first one is raised instead.
        """
        with self._engine.harmless():
            if self._measurement is not None and await self._recover(self._measurement, error):
                return True
        if self._experiment and self._experiment.error is not error:
            raise self._experiment.error from self._experiment.error.__cause__
        return False

    async def note_late_refusal(self, error: Exception) -> None:
        """Take in an error that came too late for another attempt, so that the next call fits."""
        if is_overflow(error):
            with suppress(ElbowroomError):
                await self.recover(error)

    async def finish(self, reply: Reply[N], may_retry: bool = True) -> bool:
        """Take in the reply. False if the window cut it short, and the call should be made again."""
        with self._engine.harmless():
            return self._measurement is None or await self._finish(self._measurement, reply, may_retry)
        return True

    async def shown(self, messages: Sequence[N], system: str) -> None:
        """Report the request as it reaches the model. Where a filter comes after Elbowroom, nothing else is seen."""
        measurement, request, host = self._measurement, self._request, self._host
        with self._engine.harmless():
            if measurement and request and showing.needs_checking(measurement, request, messages, system):
                await host.compute(showing.note_final, host.cache.witness, measurement, messages, system)

    def note_other_provider(self) -> None:
        """Report that later code gave the request to another provider. A summary call would go around that code."""
        self._host.cache.witness.note_hidden({})

    async def preview(self) -> Request[N]:
        """The request before this call compacts or reminds, for code that has yet to filter it. Nothing is stored.

        It is the whole history, unless every message that it leaves out or shortens has been through that code whole.
        """
        turn, state = self._host.turn, await self._host.peek_state()
        if showing.changes_request(state):
            data = await self._host.read()
            turn, state = data, data.state
            if showing.was_window_screened(data):
                measurement = await self._engine.measure_data(self._host, data)
                if showing.are_new_messages_whole(measurement):
                    return await self._host.mode.work(measurement.request)
        own = tools.offered(self._settings, bool(state.compaction.records)) if turn.can_add_tools else ()
        return Request([*turn.messages, *turn.transient], own)

    @property
    def measurement(self) -> Measurement[N] | None:
        """That of the request which `prepare` gave, unless Elbowroom failed."""
        return self._measurement

    async def wait_for_summary_ahead(self) -> None:
        """For a replay, in which no time passes between calls."""
        if (pending := self._host.cache.ahead) and (job := pending.job):
            await job.wait(self._host.mode)

    @property
    def is_aside(self) -> bool:
        """Whether the call only shares the conversation's id, as one for a title does. `prepare` finds that out."""
        return self._host.is_aside

    def in_progress(self) -> AbstractContextManager[None]:
        """Marks the conversation as busy, for frameworks that cannot say so themselves."""
        return self._host.cache.turn(self._host.turn.run)

    def mark_span(self) -> None:
        """For an integration to call while the span of the model call is the current one."""
        if self._measurement is not None:
            telemetry.mark_compacted(self._measurement)

    async def _recover(self, measurement: Measurement[N], error: BaseException) -> bool:
        self._experiment = self._experiment or Experiment(self._engine, self._host, self._save, measurement, error)
        if (after := await self._experiment.next_attempt(measurement, error)) is None:
            return False
        if self._experiment.is_exhausted:
            await self._give_up(after, status.too_large(after))
        self._latest, self._has_retried = after, True
        return True

    async def _finish(self, measurement: Measurement[N], reply: Reply[N], may_retry: bool) -> bool:
        read, counter = self._host.format.read, measurement.reader.counter
        entry = None if reply.message is None else Entry.of("", read(reply.message), counter)
        if entry and reply.items:
            entry = replace(entry, tokens=sum(counter.cost(read(item)).tokens for item in reply.items))
        measurement, was_truncated = reported_usage.take_in(measurement, reply, entry)
        if was_truncated:
            telemetry.truncation(measurement)
            self._engine.say_once(_TRUNCATION.format(model=measurement.data.model.name))
        measurement = measurement.with_reply(entry)
        if reply.ran_out_of_window:
            measurement = remedies.from_full_window(measurement, reply)
            may_retry = may_retry and not self._has_retried and not measurement.data.watch_only_reason
            if may_retry and (await planned_for(self._host, measurement.with_reply(None), "overflow")).helps:
                self._has_retried = True
                await self._save(measurement)
                self._latest = measurement.with_reply(None)
                return False
        experiment = self._experiment
        measurement = experiment.conclude(measurement) if experiment else lessons.after_answer(measurement)
        measurement, messages = costs.after_reply(measurement, reply), len(measurement.view)
        cached = reply.cache_read_tokens + reply.cache_write_tokens
        sent = Sent(
            messages, measurement.mark(messages), measurement.used, cached, reported_usage.unseen_in(reply, entry)
        )
        window = None if measurement.window.source == A_GUESS else measurement.window.size
        usage = replace(
            measurement.usage, sent=sent, last_window=window, last_model=UsedModel.of(measurement.data.model)
        )
        await self._save(await emit_usage_and_warn(self._engine, self._host, measurement.with_usage(usage)))
        return True

    async def _prepare(self) -> Measurement[N]:
        measurement = await self._engine.measure(self._host)
        if earlier := self._latest:
            measurement = replace(measurement, was_refused=earlier.was_refused).with_remedies(earlier.remedies)
        self._latest, self._stored = measurement, measurement.data.state
        if not measurement.entries:
            return measurement
        self._introduce(measurement)
        had_notice = reminders.last_call_was_critical(measurement)
        measurement = await refine_with_exact_count(self._engine, self._host, _note_newest(measurement))
        measurement = await emit_usage_and_warn(self._engine, self._host, measurement)
        # Before anything can fail, so that no warning is given twice.
        await self._save_news(measurement)
        if not measurement.data.watch_only_reason:
            measurement = reminders.reminded(await self._compact_and_recall(measurement, had_notice))
            showing.note_prepared(measurement)
            await self._save_news(measurement)
        return measurement

    async def _compact_and_recall(self, before: Measurement[N], had_notice: bool) -> Measurement[N]:
        """The search comes first, since what it finds may need room, beside the notice of a compaction."""
        excerpts = await self._find_excerpts(before)
        needs_room = excerpts is not None and excerpts.added_to(reminders.noticed(before) or before).may_be_over
        self._latest = after = await self._compact_if_due(before, had_notice, needs_room)
        if after.compaction is not before.compaction:  # More may have left the window.
            excerpts = await self._find_excerpts(after)
        if excerpts is None or (with_excerpts := excerpts.added_to(after)).may_be_over:
            return after
        await self._engine.emit(self._host, with_excerpts, ExcerptsRecalled, ids=excerpts.ids)
        return with_excerpts

    async def _find_excerpts(self, measurement: Measurement[N]) -> unasked.Excerpts | None:
        try:
            return await unasked.find_excerpts(self._host, measurement)
        except Exception:
            self._engine.say_once("auto_recall could not search, and the call goes on without it.", with_error=True)
            return None

    def _introduce(self, measurement: Measurement[N]) -> None:
        if measurement.data.can_add_tools and not measurement.data.watch_only_reason:
            tools.check_clash(self._settings, (tool.name for tool in measurement.data.tools))
        if (window := measurement.window).source == A_GUESS:
            self._engine.say_once(
                f"Elbowroom does not know the context window of {measurement.data.model.name}, and "
                f"assumes {window.size:,} tokens until the provider says otherwise. Set context_window to its size."
            )

    async def _compact_if_due(self, before: Measurement[N], had_notice: bool, needs_room: bool) -> Measurement[N]:
        try:
            after, has_compacted = await compact_if_due(self._engine, self._host, before, had_notice, needs_room)
        except ContextTooLargeError as error:
            is_believed = any(belief.is_in_force for belief in before.beliefs.values())
            if not is_believed or (before.was_refused and self._has_doubted_refusal):
                await self._give_up(before, error)
            # A belief that leaves no room would end the conversation if it were wrong, so the provider decides.
            self._has_doubted_refusal |= before.was_refused
            return await self._compact_if_due(believing.on_trial(before), had_notice, needs_room=False)
        if has_compacted:
            self._stored = after.state
            if attachments.count_new(after) < attachments.count_new(before):
                self._engine.say_once(_OVER_A_CAP if before.is_too_heavy else _NO_ROOM)
            return await emit_usage_and_warn(self._engine, self._host, after)
        if after.data is not before.data:  # It was read again.
            self._stored = after.data.state
        return after

    async def _give_up(self, measurement: Measurement[N], error: ContextTooLargeError) -> NoReturn:
        telemetry.recovery(measurement, "failed")
        if self._experiment:
            measurement = await self._experiment.take_back_all()
        if measurement.beliefs:  # They have not led to a request that passes, so the next turn starts afresh.
            await self._save(believing.without(measurement, measurement.beliefs))
        raise error from self._experiment.error if self._experiment else None

    async def _save_news(self, measurement: Measurement[N]) -> None:
        """Anything else can wait for the reply, which spares a remote store one write in two."""
        new, old = measurement.usage, self._stored.usage
        has_signalled = (new.warned, new.additions) != (old.warned, old.additions)
        if has_signalled or measurement.compaction is not self._stored.compaction:
            await self._save(measurement)

    async def _save(self, measurement: Measurement[N]) -> None:
        try:
            await self._host.save(measurement.state, self._stored)
        except Exception:
            self._engine.say_storage_failed()
        self._stored = measurement.state


def _note_newest(measurement: Measurement[N]) -> Measurement[N]:
    """Record which history this call has, and when its newest message was first seen."""
    usage, newest = measurement.usage, measurement.entries[-1].id
    times = timestamps.stamp(usage.times, newest, clock.now())
    origin = usage.origin
    if origin not in measurement.places and not (origin and measurement.compaction.records):
        # An agent that is reset keeps the messages that it was seeded with, so those say nothing of which run this is.
        origin = measurement.entries[0].id if measurement.data.is_whole else newest
    chain = measurement.entries[-1].chain
    return measurement.with_usage(replace(usage, origin=origin, last=newest, chain=chain, times=times))
