"""Running commands and servers, with their own output in any error."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress

LOOPBACK = "127.0.0.1"

_START_SECONDS = 600  # Phoenix takes minutes on a busy machine. A server that exits is noticed at once.
_STOP_SECONDS = 15
_OUTPUT_TAIL = 4000
_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class ServiceError(Exception):
    """A service could not be installed, started or read."""


def run(*command, env=None, **options):
    """The command's output. `env` adds to the environment."""
    result = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, **options)
    if result.returncode:
        output = (result.stdout + result.stderr)[-_OUTPUT_TAIL:]
        raise ServiceError(f"`{' '.join(map(str, command))}` exited with {result.returncode}:\n{output}")
    return result.stdout


@contextmanager
def serving(*command, ready, env=None, stop=signal.SIGTERM, **options):
    """Runs a server for the length of the block, which begins once `ready()` is true and does not raise."""
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(
            [str(word) for word in command],
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            **options,
        )
        try:
            wait_for(lambda: server.poll() is not None or _holds(ready), _START_SECONDS)
            if server.poll() is not None or not _holds(ready):
                log.seek(0)
                raise ServiceError(
                    f"{command[0]} did not start:\n{log.read().decode(errors='replace')[-_OUTPUT_TAIL:]}"
                )
            yield
        finally:
            server.send_signal(stop)
            with suppress(subprocess.TimeoutExpired):
                server.wait(_STOP_SECONDS)
            server.kill()
            server.wait()


def _holds(ready):
    with suppress(OSError, ServiceError):
        return ready()
    return False


def wait_for(read, seconds=30, until=bool):
    """The first value of `read()` that satisfies `until`, or the last one when time runs out."""
    deadline = time.monotonic() + seconds
    while not until(value := read()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def get_json(url):
    with _WITHOUT_PROXY.open(url, timeout=30) as response:
        return json.load(response)
