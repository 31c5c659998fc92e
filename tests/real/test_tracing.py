"""Agents' spans, sent over OTLP and read back through a real backend's API."""

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from elbowroom import CompactionFinished, ThresholdCrossed
from tests.real.services.worker import worker_process
from tests.support import agents
from tests.support.provider import StrictProvider


def export_to(endpoint):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint)))
    trace.set_tracer_provider(provider)


def run_agent(entry_point):
    """One turn that outgrows the window. Returns its trace's id, and its events."""
    with StrictProvider(window=4000, script=agents.worker(steps=7, size=300)) as provider:
        agent = agents.start(entry_point, provider, auto_compact=True, warning_thresholds=[0.7, 0.8])
        with trace.get_tracer(__name__).start_as_current_span("turn") as span:
            agent.say("Read every page.")
    trace.get_tracer_provider().force_flush()
    return span.get_span_context().trace_id, agent.seen(ThresholdCrossed), agent.seen(CompactionFinished)


@pytest.fixture(scope="module")
def traced(tracing):
    """Another process, since a tracer provider cannot be unset."""
    with worker_process() as call:
        call(export_to, tracing.otlp_endpoint)
        yield call


def ancestors(span, spans):
    parent = next((each for each in spans if each.id == span.parent_id), None)
    return [parent.name, *ancestors(parent, spans)] if parent else []


@pytest.mark.parametrize("entry_point", agents.ENTRY_POINTS)
def test_crossings_and_compactions_are_under_the_agents_trace(entry_point, traced, tracing):
    trace_id, crossings, (finished,) = traced(run_agent, entry_point)
    spans = tracing.spans(trace_id, expecting=["turn"])  # It ends last, so the rest are stored by then.

    thresholds = [span for span in spans if span.name == "elbowroom.threshold"]
    (compaction,) = (span for span in spans if span.name == "elbowroom.compaction")
    (summary,) = (span for span in spans if span.name == "elbowroom.summarize")
    assert crossings
    assert sorted(span.attributes["elbowroom.tokens_used"] for span in thresholds) == sorted(
        each.used for each in crossings
    )
    assert compaction.attributes["elbowroom.tokens_before"] == finished.tokens_before
    assert compaction.attributes["elbowroom.tokens_after"] == finished.tokens_after
    assert summary.parent_id == compaction.id

    roots = ["invoke_agent Strands Agents", "turn"] if entry_point in agents.STRANDS else ["turn"]
    for span in (*thresholds, compaction):
        assert ancestors(span, spans)[-len(roots) :] == roots
        assert span.attributes["gen_ai.conversation.id"] == "talk-1"
