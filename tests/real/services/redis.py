"""A Redis server that keeps nothing on disk."""

from contextlib import contextmanager

from redis import Redis, RedisError

from .install import cache_directory, conda_programs
from .process import LOOPBACK, free_port, serving


@contextmanager
def redis_server():
    """Its URL."""
    programs, port = conda_programs(cache_directory() / "redis", "redis-server"), free_port()
    url = f"redis://{LOOPBACK}:{port}"
    with serving(
        programs / "redis-server", "--bind", LOOPBACK, "--port", port, "--save", "", ready=lambda: _answers(url)
    ):
        yield url


def _answers(url):
    try:
        return Redis.from_url(url).ping()
    except RedisError:
        return False
