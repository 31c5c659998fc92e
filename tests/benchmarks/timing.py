"""Ways to time code on a machine that is doing other things too."""

import gc
import time
from contextlib import contextmanager


def cpu_ms(action):
    """The CPU time of all this process's threads, which waiting for a core does not add to."""
    start = time.process_time()
    action()
    return 1000 * (time.process_time() - start)


@contextmanager
def without_gc():
    """A full collection costs what the whole process holds, and would be charged to whoever happened to be running."""
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def alternate(measures, rounds):
    """The samples of each measure. They take turns, so that a slow spell of the machine falls on all alike."""
    with without_gc():
        samples = [[measure() for measure in measures] for _ in range(rounds)]
    return list(zip(*samples, strict=True))
