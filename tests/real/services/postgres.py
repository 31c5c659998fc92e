"""PostgreSQL, with data that last as long as the server."""

import os
import pwd
import signal
import stat
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from .install import IS_ROOT, cache_directory, conda_programs
from .process import LOOPBACK, free_port, run, serving

_SYSTEM_CACHE = Path("/var/cache/elbowroom-real")


@dataclass(frozen=True)
class Postgres:
    port: int

    def url(self, database="postgres"):
        return f"postgresql://postgres@{LOOPBACK}:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def postgres_server():
    programs = conda_programs(_reachable_cache() / "postgres", "postgresql")
    with tempfile.TemporaryDirectory(prefix="elbowroom-postgres-") as data:
        owner = {"cwd": data} | _give_to_server(data)
        run(programs / "initdb", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N", **owner)
        port = free_port()
        with serving(
            *(programs / "postgres", "-D", data, "-h", LOOPBACK, "-p", port),
            *("--unix_socket_directories=", "--fsync=off"),
            ready=lambda: run(programs / "pg_isready", "-h", LOOPBACK, "-p", str(port)),
            stop=signal.SIGINT,  # SIGTERM waits for every client to leave.
            **owner,
        ):
            yield Postgres(port)


def _give_to_server(data):
    """PostgreSQL refuses to run as root, so root runs it as nobody. Returns the options that do so."""
    if not IS_ROOT:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(data, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _reachable_cache():
    """Root's home is usually closed to the user that the server runs as."""
    cache = cache_directory()
    is_open = all(folder.stat().st_mode & stat.S_IXOTH for folder in [cache, *cache.parents] if folder.exists())
    return _SYSTEM_CACHE if IS_ROOT and not is_open else cache
