"""Runs a service by hand until interrupted: `python -m tests.real.services llama --context 2048`."""

import argparse
import signal
import sys
from contextlib import suppress

from .llama import DEFAULT_CONTEXT, llama_server
from .process import ServiceError
from .tracing import tracing_backend


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.real.services", description="Prints a service's URL.")
    services = parser.add_subparsers(dest="service", required=True)
    llama = services.add_parser("llama", help="llama-server with SmolLM2-135M-Instruct")
    llama.add_argument("--context", type=int, default=DEFAULT_CONTEXT, help="the window, in tokens")
    services.add_parser("tracing", help="Phoenix, which takes OTLP over HTTP")
    arguments = parser.parse_args()

    # Left to its default, SIGTERM would end this process and leave the server running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    service = llama_server(arguments.context) if arguments.service == "llama" else tracing_backend()
    try:
        with suppress(KeyboardInterrupt), service as server:
            print(server.url, flush=True)
            signal.pause()
    except ServiceError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
