"""Spans, events and metrics, through the OpenTelemetry API alone. They hold no message content.

Without an SDK the API does nothing. With one that fails, the failure is logged once and the agent goes on.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from elbowroom.events import CompactionFinished, Event, ThresholdCrossed, UsageUpdated
from elbowroom.reports import CompactionReport, SummaryFailure
from elbowroom.request.measurement import Measurement
from elbowroom.signals import metrics
from elbowroom.turn import Reply

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

Attributes = dict[str, Any]

_MODEL, _AGENT = "gen_ai.request.model", "gen_ai.agent.name"
_REPORTED = (
    *("trigger", "method", "tokens_before", "tokens_after", "messages_before", "messages_after", "stubbed"),
    *("skipped", "fallback", "summarizer_calls", "summarizer_input_tokens", "summarizer_output_tokens"),
    *("summarizer_model", "summarizer_cache_read_tokens", "summarizer_cache_write_tokens"),
    *("summary_failure", "summary_wait", "summarized_ahead"),
)

logger = logging.getLogger("elbowroom")


def record(event: Event) -> None:
    with _guard():
        labels = _present({_MODEL: event.model, _AGENT: event.agent_name})
        match event:
            case UsageUpdated():
                metrics.start_at_zero(*labels.items())
                metrics.UTILIZATION.record(event.utilization, labels)
            case ThresholdCrossed():
                metrics.CROSSINGS.add(1, labels | {"elbowroom.severity": event.severity})
                _crossing(event)
            case CompactionFinished(report=report):
                labels |= {"elbowroom.trigger": report.trigger, "elbowroom.method": report.method}
                metrics.COMPACTIONS.add(1, labels)
                metrics.TOKENS_FREED.add(max(0, report.tokens_saved), labels)


def refusal(measurement: Measurement[Any], reason: metrics.RefusalReason) -> None:
    _count(metrics.REFUSALS, measurement, {metrics.REASON: reason})


def recovery(measurement: Measurement[Any], outcome: Literal["recovered", "failed"]) -> None:
    """Once for a call, however many of its requests were refused."""
    _count(metrics.RECOVERIES, measurement, {metrics.OUTCOME: outcome})


def truncation(measurement: Measurement[Any]) -> None:
    _count(metrics.TRUNCATIONS, measurement, {})


def summary_failure(measurement: Measurement[Any], reason: SummaryFailure) -> None:
    _count(metrics.SUMMARY_FAILURES, measurement, {metrics.REASON: reason})


def summary_ahead(measurement: Measurement[Any], outcome: Literal["started", "used", "unused"]) -> None:
    _count(metrics.SUMMARIES_AHEAD, measurement, {metrics.OUTCOME: outcome})


def summary_wait(measurement: Measurement[Any], seconds: float) -> None:
    with _guard():
        metrics.SUMMARY_WAIT.record(seconds, _labels(measurement))


def mark_compacted(measurement: Measurement[Any]) -> None:
    """Says on the current span, if it is a model call's, that the request is not the whole conversation."""
    from opentelemetry import trace

    with _guard():
        span = trace.get_current_span()
        # Only an SDK's spans show their attributes.
        if measurement.compaction.cut and getattr(span, "attributes", {}).get("gen_ai.operation.name") == "chat":
            span.set_attribute("gen_ai.conversation.compacted", True)


@contextmanager
def compaction(
    measurement: Measurement[Any], planned: CompactionReport
) -> Iterator[Callable[[CompactionReport], None]]:
    """A current span, for the summarizer's calls to nest under. It yields a function that takes the final report."""
    data = measurement.data
    identity = _identity(data.conversation_id, data.agent_name, data.model.id, measurement.window.size)
    with _span("elbowroom.compaction", identity | _reported(planned)) as annotate:
        yield lambda report: annotate(_reported(report))


@contextmanager
def summarizer_call(measurement: Measurement[Any], model: str | None) -> Iterator[Callable[[Reply[Any]], None]]:
    """A span around one call to a summarizer. It yields a function that takes the reply, for its usage."""
    data = measurement.data
    labels = _present({_MODEL: model, _AGENT: data.agent_name})

    def bill(reply: Reply[Any]) -> None:
        cached = {"cache_read": reply.cache_read_tokens, "cache_write": reply.cache_write_tokens}
        annotate({"gen_ai.usage.input_tokens": reply.input_tokens, "gen_ai.usage.output_tokens": reply.output_tokens})
        annotate({f"gen_ai.usage.{kind}.input_tokens": tokens for kind, tokens in cached.items()})
        # A span's input includes the cache's share. These four do not overlap, since each has its own price.
        uncached = max(0, reply.input_tokens - sum(cached.values()))
        with _guard():
            for kind, tokens in {"input": uncached, **cached, "output": reply.output_tokens}.items():
                metrics.SUMMARIZER_TOKENS.add(tokens, labels | {metrics.TOKEN_TYPE: kind})

    with _span("elbowroom.summarize", labels | _present({"gen_ai.conversation.id": data.conversation_id})) as annotate:
        yield bill


def _count(counter: metrics.Counter, measurement: Measurement[Any], labels: metrics.Labels) -> None:
    with _guard():
        counter.add(1, _labels(measurement) | labels)


def _labels(measurement: Measurement[Any]) -> metrics.Labels:
    return _present({_MODEL: measurement.data.model.id, _AGENT: measurement.data.agent_name})


@contextmanager
def _span(name: str, attributes: Attributes) -> Iterator[Callable[[Attributes], None]]:
    from opentelemetry import trace

    span: trace.Span = trace.INVALID_SPAN
    stack = ExitStack()

    def annotate(more: Attributes) -> None:
        with _guard():
            span.set_attributes(more)

    with _guard():
        span = stack.enter_context(_tracer().start_as_current_span(name, attributes=attributes))
    try:
        yield annotate
    except BaseException as error:
        with _guard():  # The type alone: the text of an error may quote a message.
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(trace.StatusCode.ERROR)
        raise
    finally:
        with _guard():
            stack.close()


def _reported(report: CompactionReport) -> Attributes:
    return _present({f"elbowroom.{name}": getattr(report, name) for name in _REPORTED})


def _crossing(event: ThresholdCrossed) -> None:
    # The API for events has no public module yet.
    from opentelemetry._logs import SeverityNumber, get_logger

    attributes = _identity(event.conversation_id, event.agent_name, event.model, event.window) | {
        "elbowroom.threshold": event.threshold,
        "elbowroom.severity": event.severity,
        "elbowroom.tokens_used": event.used,
        "elbowroom.utilization": round(event.utilization, 4),
    }
    severity = {"info": SeverityNumber.INFO, "warning": SeverityNumber.WARN, "critical": SeverityNumber.WARN4}
    with _tracer().start_as_current_span("elbowroom.threshold", attributes=attributes) as span:
        # Both kinds of event, since many set-ups export traces alone.
        span.add_event("elbowroom.threshold", attributes)
        get_logger("elbowroom").emit(
            event_name="elbowroom.threshold", severity_number=severity[event.severity], attributes=attributes
        )


def _identity(conversation: str | None, agent: str | None, model: str | None, window: int) -> Attributes:
    names = ("gen_ai.conversation.id", _AGENT, _MODEL, "elbowroom.window")
    return _present(dict(zip(names, (conversation, agent, model, window), strict=True)))


def _present(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}


@cache
def _tracer() -> "Tracer":
    """The API hands out a proxy, which begins to work whenever an SDK is set up."""
    from opentelemetry import trace

    return trace.get_tracer("elbowroom")


@contextmanager
def _guard() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _complain(type(error).__name__)


@cache
def _complain(kind: str) -> None:
    logger.warning("OpenTelemetry raised %s, so some of Elbowroom's telemetry is lost.", kind, exc_info=True)
