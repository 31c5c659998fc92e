"""Phoenix, a tracing backend that takes OTLP over HTTP."""

import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

from .install import cache_directory, python_with
from .process import LOOPBACK, ServiceError, free_port, get_json, serving, wait_for

# This release fails at import on a newer SDK, hence an environment of its own.
_REQUIREMENTS = ("arize-phoenix==20.26.1", "opentelemetry-sdk<1.45")

# Phoenix binds its gRPC port on every interface, and has no setting to move it or to switch it off.
_SERVE_WITHOUT_GRPC = """
from phoenix.server.grpc_server import GrpcServer
from phoenix.server.main import main

original = GrpcServer.__init__
GrpcServer.__init__ = lambda self, *args, **options: original(self, *args, **options | {"disabled": True})
main()
"""


@dataclass(frozen=True)
class Span:
    name: str
    id: str
    parent_id: str | None
    status: str
    attributes: dict
    events: list[dict]


@dataclass(frozen=True)
class TracingBackend:
    url: str

    @property
    def otlp_endpoint(self):
        return f"{self.url}/v1/traces"

    def page(self, span):
        """Where a browser shows the span."""
        return f"{self.url}/redirects/spans/{span.id}"

    def spans(self, trace_id, expecting=()):
        """The spans of a trace, given its id as a number or in hex.

        Phoenix stores spans some time after it accepts them, so this waits for the names in `expecting`.
        """
        trace_id = f"{trace_id:032x}" if isinstance(trace_id, int) else trace_id

        def complete(spans):
            return spans and set(expecting) <= {span.name for span in spans}

        spans = wait_for(lambda: list(self._stored(trace_id)), until=complete)
        if not complete(spans):
            raise ServiceError(f"Trace {trace_id} has {[span.name for span in spans]}; expected {list(expecting)}.")
        return spans

    def _stored(self, trace_id):
        query = {"trace_id": trace_id}
        while True:
            page = get_json(f"{self.url}/v1/projects/default/spans?{urlencode(query)}")
            yield from map(_span, page["data"])
            if not page["next_cursor"]:
                return
            query["cursor"] = page["next_cursor"]


def _span(record):
    return Span(
        name=record["name"],
        id=record["context"]["span_id"],
        parent_id=record.get("parent_id"),
        status=record["status_code"],
        attributes=record["attributes"],
        events=record["events"],
    )


@contextmanager
def tracing_backend():
    python = python_with(cache_directory() / "phoenix", *_REQUIREMENTS)
    port = free_port()
    url = f"http://{LOOPBACK}:{port}"
    with tempfile.TemporaryDirectory(prefix="elbowroom-phoenix-") as data:
        settings = {
            "PHOENIX_HOST": LOOPBACK,
            "PHOENIX_PORT": str(port),
            "PHOENIX_WORKING_DIR": data,
            # Each of these would reach beyond the machine.
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
            "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
            "PHOENIX_ENABLE_MCP_SERVER": "false",
        }
        command = (python, "-c", _SERVE_WITHOUT_GRPC, "serve")
        with serving(*command, env=settings, cwd=data, ready=lambda: get_json(f"{url}/v1/projects")):
            yield TracingBackend(url)
