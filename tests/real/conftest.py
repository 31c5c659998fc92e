"""Real services, each started at its first use and stopped when the tests end."""

from contextlib import ExitStack
from functools import cache

import pytest

from tests.real.services.desktop import notification_desktop
from tests.real.services.llama import llama_server
from tests.real.services.postgres import postgres_server
from tests.real.services.redis import redis_server
from tests.real.services.s3 import s3_server
from tests.real.services.tracing import tracing_backend


@pytest.fixture(scope="session")
def llama():
    """`llama(context)` is a running llama-server with a window of that many tokens."""
    with ExitStack() as servers:
        yield cache(lambda context: servers.enter_context(llama_server(context)))


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with redis_server() as url:
        yield url


@pytest.fixture(scope="session")
def s3():
    with s3_server() as server:
        yield server


@pytest.fixture(scope="session")
def tracing():
    with tracing_backend() as backend:
        yield backend


@pytest.fixture(scope="session")
def desktop():
    with notification_desktop() as desktop:
        yield desktop
