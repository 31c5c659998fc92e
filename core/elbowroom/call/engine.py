"""What one manager, plugin, handler or middleware shares among all its conversations."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from elbowroom.call.last_model import with_last_head, with_last_model
from elbowroom.call.reconcile import reconcile
from elbowroom.compaction.summary.prompts import SummaryFunction
from elbowroom.errors import ElbowroomError, SettingsError
from elbowroom.events import Event, ThresholdCrossed, UsageUpdated
from elbowroom.history.entries import N
from elbowroom.host import Host
from elbowroom.providers import anthropic_api
from elbowroom.providers.models import Model
from elbowroom.reports import CompactionReport
from elbowroom.request.measurement import Measurement
from elbowroom.settings import Settings, resolve
from elbowroom.signals import desktop, telemetry, thresholds
from elbowroom.turn import ConversationData
from elbowroom.util import wording
from elbowroom.util.lru import LruCache

Listener = Callable[[Event], object]
CompactionHook = Callable[[CompactionReport], Awaitable[str | bool | None] | str | bool | None]

logger = logging.getLogger("elbowroom")


class Engine:
    def __init__(
        self,
        settings: Settings | None,
        overrides: Mapping[str, Any],
        summarizer: object = None,
        on_event: Listener | None = None,
        model_type: type | tuple[type, ...] = (),
        before_compaction: CompactionHook | None = None,
    ) -> None:
        """`model_type` is the framework's class of models, by which a model is told from a function."""
        self.settings = resolve(settings, overrides)
        self.summary_model = summarizer if isinstance(summarizer, model_type) else None
        self.summary_function: SummaryFunction | None = None
        if summarizer is not None and self.summary_model is None:
            if not callable(summarizer):
                raise SettingsError(
                    f"summarizer is a {type(summarizer).__name__}. Pass one of the framework's model objects, "
                    "or a function from a SummaryRequest to text."
                )
            self.summary_function = summarizer
        if on_event is not None and not callable(on_event):
            raise SettingsError(f"on_event is a {type(on_event).__name__}. Pass a function that takes an event.")
        if before_compaction is not None and not callable(before_compaction):
            kind = type(before_compaction).__name__
            raise SettingsError(f"before_compaction is a {kind}. Pass a function that takes a CompactionReport.")
        self.before_compaction = before_compaction
        self._listener = on_event
        self._said: LruCache[bool] = LruCache(256)
        self._clients: LruCache[tuple[object, Any]] = LruCache(16)

    async def measure(self, host: Host[N]) -> Measurement[N]:
        return await self.measure_data(host, await host.read())

    async def measure_data(self, host: Host[N], data: ConversationData[N]) -> Measurement[N]:
        do = host.mode.work if self.settings.exact_counts else host.compute  # Exact limits come over the network.
        return await do(self._measure, host, data)

    def _measure(self, host: Host[N], data: ConversationData[N]) -> Measurement[N]:
        data = with_last_model(data)
        client = self.anthropic(data.model)
        limits = anthropic_api.exact_limits(client, data.model.id) if client and data.model.id else None
        reader = host.cache.reader(data.format, data.model)
        data = with_last_head(data, self.settings, reader)
        measurement = reconcile(data, self.settings, reader, limits.window if limits else None)
        if not host.mode.is_sync:
            _ = measurement.used  # Worked out here, which is off the caller's event loop.
        return measurement

    def anthropic(self, model: Model) -> Any:
        """A blocking client, if Anthropic's API may be asked about this model."""
        if not self.settings.exact_counts or model.anthropic is None:
            return None
        # The original is kept beside its twin, so that its id is not reused.
        return self._clients.obtain(
            id(model.anthropic), lambda: (model.anthropic, anthropic_api.sync_client(model.anthropic))
        )[1]

    async def emit(self, host: Host[N], measurement: Measurement[N], kind: type[Event], **details: Any) -> None:
        data = measurement.data
        event = kind(
            conversation_id=data.conversation_id,
            agent_name=data.agent_name,
            model=data.model.id,
            used=measurement.used,
            window=measurement.window.size,
            **details,
        )
        telemetry.record(event)
        try:
            self._announce(host, event)
        except Exception:
            self.say_once("An event could not be put on the agent's stream. The agent goes on.", with_error=True)
        try:
            if self._listener and inspect.isawaitable(pending := self._listener(event)):
                await host.mode.wait(pending)
        except Exception:
            self.say_once("on_event raised an error. The agent goes on, and events are still sent.", with_error=True)

    async def emit_usage(self, host: Host[N], measurement: Measurement[N]) -> None:
        severity = thresholds.severity_at(measurement.utilization, self.settings.warning_thresholds)
        await self.emit(host, measurement, UsageUpdated, severity=severity)

    @contextmanager
    def harmless(self) -> Iterator[None]:
        """A bug of Elbowroom's must not be why an agent stops."""
        try:
            yield
        except ElbowroomError:
            raise
        except Exception:
            self.say_once("Elbowroom failed, and the call goes on without it. Please report this.", with_error=True)

    def say_once(self, message: str, with_error: bool = False) -> None:
        if not self._said.get(message):
            self._said.put(message, True)
            logger.warning(message, exc_info=with_error)

    def say_watching(self, reason: str) -> None:
        self.say_once(f"Elbowroom only watches here: {reason}")

    def say_storage_failed(self) -> None:
        self.say_once("Elbowroom could not use its storage, and goes on with what this process holds.", with_error=True)

    def _announce(self, host: Host[N], event: Event) -> None:
        is_streamed = self.settings.stream_usage or not isinstance(event, UsageUpdated)
        if isinstance(event, ThresholdCrossed):
            self._warn(event)
            is_streamed = self.settings.notify in ("event", "both")
        if is_streamed and host.turn.stream:
            host.turn.stream({"elbowroom": event.to_dict()})

    def _warn(self, event: ThresholdCrossed) -> None:
        if self.settings.notify in ("os", "both"):
            about = " · ".join(filter(None, (event.agent_name, event.conversation_id, event.model)))
            usage = f"Context usage: {wording.usage(event.used, event.window)}"
            desktop.notify(f"Elbowroom: {event.severity}", f"{usage}\n{about}".strip(), event.severity)
        if self.settings.notify in ("event", "both"):
            logger.warning(event.message)


async def emit_usage_and_warn(engine: Engine, host: Host[N], measurement: Measurement[N]) -> Measurement[N]:
    """Tell listeners of the usage, and warn once of each threshold that it crosses."""
    await engine.emit_usage(host, measurement)
    levels, warned = engine.settings.warning_thresholds, measurement.usage.warned
    crossed = [level for level in thresholds.passed(levels, measurement.utilization) if level not in warned]
    if not crossed:
        return measurement
    severity = thresholds.severity(crossed[-1], levels)
    suggests_compacting = bool(measurement.data.watch_only_reason) or not engine.settings.auto_compact
    message = thresholds.message(severity, measurement.used, measurement.window.size, suggests_compacting)
    details = {"threshold": crossed[-1], "severity": severity, "message": message}
    await engine.emit(host, measurement, ThresholdCrossed, **details)
    return measurement.with_usage(replace(measurement.usage, warned=(*warned, *crossed)))
