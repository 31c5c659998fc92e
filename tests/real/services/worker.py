"""A Python process of its own, which keeps its state from one call to the next."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

_CALL_SECONDS = 240


@contextmanager
def worker_process():
    """Yields `call(function, *arguments)`, which runs a module's function there and returns its result."""
    # Not forked: it must share nothing with this process but the environment.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result(_CALL_SECONDS)
