"""Each real service starts and does its job."""

import openai
import psutil
import psycopg
import pytest
from langchain_openai import ChatOpenAI
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.real.services.process import LOOPBACK, run


@pytest.fixture
def smol(llama):
    server = llama(512)
    return ChatOpenAI(base_url=f"{server.url}/v1", api_key="none", model=server.model, max_tokens=60, temperature=0)


def test_llama_answers_sensibly_and_refuses_what_overflows(smol):
    assert "Paris" in smol.invoke("What is the capital of France?").text
    with pytest.raises(openai.BadRequestError, match=r"exceeds the available context size \(512 tokens\)"):
        smol.invoke("word " * 600)


def test_llama_calls_tools(smol):
    def weather(city: str):
        """Tells the weather in a city."""

    reply = smol.bind_tools([weather], tool_choice="required", parallel_tool_calls=False).invoke("Weather in Paris?")
    assert [call["name"] for call in reply.tool_calls] == ["weather"]


def test_postgres_keeps_text_between_connections(postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE notes AS SELECT '上下文' AS note")
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT note FROM notes").fetchall() == [("上下文",)]


def test_s3_keeps_an_object(s3):
    bucket = s3.new_bucket()
    s3.client().put_object(Bucket=bucket, Key="note", Body=b"kept")
    assert s3.client().get_object(Bucket=bucket, Key="note")["Body"].read() == b"kept"


def test_tracing_returns_the_spans_of_one_trace(tracing):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(tracing.otlp_endpoint)))
    tracer = provider.get_tracer(__name__)
    tracer.start_span("unrelated").end()
    with tracer.start_as_current_span("parent") as root:
        tracer.start_span("child", attributes={"tokens.used": 7}).end()
    provider.shutdown()

    spans = {span.name: span for span in tracing.spans(root.get_span_context().trace_id, ["parent", "child"])}
    assert spans.keys() == {"parent", "child"}
    assert (spans["child"].parent_id, spans["child"].attributes["tokens.used"]) == (spans["parent"].id, 7)


def test_the_desktop_records_a_notification(desktop):
    earlier = len(desktop.history())
    run("notify-send", "--app-name=Smoke", "Title", "Body", env=desktop.environment)
    (notification,) = desktop.history(at_least=earlier + 1)[earlier:]
    assert (notification.app, notification.summary, notification.body) == ("Smoke", "Title", "Body")


@pytest.mark.usefixtures("smol", "postgres", "s3", "tracing", "desktop")
def test_services_listen_on_loopback_only():
    ours = {process.pid for process in psutil.Process().children(recursive=True)}
    listening = [socket for socket in psutil.net_connections() if socket.status == psutil.CONN_LISTEN]
    assert {socket.laddr.ip for socket in listening if socket.pid in ours} == {LOOPBACK}
