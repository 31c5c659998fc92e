"""Finds out what makes a refused request pass. Every remedy goes through here.

Where chance could explain a refusal, the same request is sent again first. A remedy is kept only once a request with
it has been answered. One that did not help is taken back, together with any compaction that it forced.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Generic

from elbowroom.call.engine import Engine
from elbowroom.call.learning import lessons, remedies
from elbowroom.call.learning.suspects import Suspect, has_taken_the_rest, suspects
from elbowroom.history.entries import N
from elbowroom.history.usage_state import NO_OWN_TOOLS
from elbowroom.host import Host
from elbowroom.providers.refusals import Overflow, may_be_about_the_request
from elbowroom.request import view, withheld
from elbowroom.request.measurement import Measurement
from elbowroom.signals import telemetry

MOST_RETRIES = 4
"""Of remedies that a refusal names. Each suspect gets one more."""

_NO_TOOLS = (
    "The server of {model} refuses requests that offer Elbowroom's tools, so they are left out for now, and the model "
    "cannot recall what leaves the window. To spare the refusals, set recall_tool=False."
)
_WITHHELD = (
    "An attachment was left out of a request, because the provider refused the request with it and took it without. "
    "The model was told so, and the stored message still has it. Check the file's size and format."
)


class Experiment(Generic[N]):
    """What one model call has tried since its first error."""

    def __init__(
        self,
        engine: Engine,
        host: Host[N],
        save: Callable[[Measurement[N]], Awaitable[None]],
        refused: Measurement[N],
        error: BaseException,
    ) -> None:
        self._engine, self._host, self._save = engine, host, save
        self._first = refused
        self._before_guessing: tuple[Measurement[N], BaseException] | None = None
        """The first request whose remedy is only a guess, and its error."""
        self._suspects: list[Suspect] | None = None
        """Those that are yet to be tried. None until an error has named no remedy."""
        self._quoted_for: dict[Overflow, int] = {}
        """For each overflow that was guessed from numbers, the estimate of the first request that got them."""
        self._has_repeated = False
        self._named_refusals = self._unnamed_refusals = 0
        self.error = error
        """The one that the caller should get, if nothing helps."""

    @property
    def is_exhausted(self) -> bool:
        return self._named_refusals > MOST_RETRIES

    async def next_attempt(self, refused: Measurement[N], error: BaseException) -> Measurement[N] | None:
        """The conversation as it is to be sent next, or None if nothing is left to try."""
        self.error = error
        remedy = remedies.named_by(error, refused)
        if remedy and remedy.quoted:
            first_estimate = self._quoted_for.setdefault(remedy.quoted, refused.estimate)
            if refused.estimate < first_estimate:  # A smaller request got the same numbers, so they are not its size.
                remedy = None
        if remedy:
            return await self._try_named(refused, remedy)
        return await self._try_suspect(refused)

    def conclude(self, answered: Measurement[N]) -> Measurement[N]:
        """The last attempt was answered, so keep its remedies as lessons, and tell the user of what they cost."""
        tried = answered.remedies - self._first.remedies
        has_withheld_a_file = any(map(withheld.is_file, tried))
        # A server that took the tools a moment ago is likelier to have had a garbled call from the model, twice.
        doubtful = {NO_OWN_TOOLS} if has_taken_the_rest(self._first) else set()
        if has_withheld_a_file:
            self._engine.say_once(_WITHHELD)
        if NO_OWN_TOOLS in tried - doubtful:
            self._engine.say_once(_NO_TOOLS.format(model=answered.data.model.name))
        # Only now is it known that these refusals were Elbowroom's business.
        explained = self._unnamed_refusals if has_withheld_a_file or NO_OWN_TOOLS in tried else 0
        for _ in range(explained):
            telemetry.refusal(answered, "attachments" if has_withheld_a_file else "rule")
        if explained or self._named_refusals:
            telemetry.recovery(answered, "recovered")
        return lessons.after_answer(answered, tried, doubtful)

    async def take_back_all(self) -> Measurement[N]:
        """Put the conversation back as it was at the first error, and return that."""
        return await self._restore(self._first)

    async def _try_named(self, refused: Measurement[N], remedy: remedies.Remedy[N]) -> Measurement[N] | None:
        after = remedy.after
        telemetry.refusal(refused, remedy.reason)
        if refused.data.watch_only_reason or (after and after.was_refused and after.leaves_refusals_to_fallback):
            if after and not remedy.is_guess:  # No retry can test it, and the provider has said so plainly.
                await self._save(lessons.after_answer(after, after.remedies - refused.remedies))
            telemetry.recovery(refused, "failed")
            return None
        if remedy.is_guess:
            self._before_guessing = self._before_guessing or (refused, self.error)
            if after and not self._has_repeated:
                self._has_repeated = True
                return refused
        self._named_refusals += 1
        if after is None or (self.is_exhausted and not after.was_refused):
            telemetry.recovery(refused, "failed")
            await self.take_back_all()
            return None
        await self._save(after)
        return after

    async def _try_suspect(self, refused: Measurement[N]) -> Measurement[N] | None:
        start, first_error = self._before_guessing = self._before_guessing or (refused, self.error)
        if self._suspects is None:
            self._suspects = [] if start.data.watch_only_reason else suspects(start, first_error)
        self._unnamed_refusals += 1
        if refused is not start:
            await self._restore(start)
        if not may_be_about_the_request(self.error):  # It says nothing of the guess that was being tried.
            self._suspects = []
        else:
            self.error = first_error
        if not self._suspects:
            if self._named_refusals:
                telemetry.recovery(refused, "failed")
            return None
        if not (self._has_repeated or self._suspects[0].is_attested):
            self._has_repeated = True
            return start
        return start.with_remedies(start.remedies | self._suspects.pop(0).remedies)

    async def _restore(self, earlier: Measurement[N]) -> Measurement[N]:
        host = self._host
        try:
            now = await self._engine.measure(host)
            if now.compaction.epoch != earlier.compaction.epoch:
                stored = replace(
                    now.data.state, compaction=await host.with_all_records(now.compaction, must_be_whole=True)
                )
                # A note that was made meanwhile is kept.
                compaction = replace(earlier.compaction, notes=now.compaction.notes, noted=now.compaction.noted)
                earlier = earlier.with_compaction(compaction)
                await host.rearrange(earlier.state, stored, view.originals(earlier.kept, earlier.data.messages))
                await self._engine.emit_usage(host, earlier)
                now = await self._engine.measure(host)
        except Exception:
            self._engine.say_storage_failed()
            return earlier
        await self._save(restored := now.with_usage(earlier.usage))
        return restored
