"""An HTTP server on loopback that hands each request to one function."""

import socket
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit


class LoopbackServer(ThreadingTCPServer):
    """Serves `respond(path, payload) -> Response` from construction until `stop()`."""

    daemon_threads = True  # A script that acts out a hang must not hold up the end of its test.
    request_queue_size = 1024  # Hundreds of conversations may connect at once.

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._connections = set()
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, request, client_address):
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, client_address):
        # A cancelled client hangs up, which is no error.
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        payload = self.rfile.read(length)
        if len(payload) < length:
            raise ConnectionAbortedError
        response = self.server.respond(urlsplit(self.path).path, payload)
        self.send_response_only(response.status)
        headers = {"Content-Type": response.content_type, "Content-Length": len(response.body), **response.headers}
        if self.headers.get("X-Stainless-Async", "").startswith("async"):
            # A pooled connection dies with its event loop, and each synchronous Strands call has a loop of its own.
            headers["Connection"] = "close"
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_POST
