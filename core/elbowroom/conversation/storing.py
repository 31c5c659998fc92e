"""Stores a change that was made between calls. A fault leaves the old state, and raises an `ElbowroomError`."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from elbowroom.errors import storage_errors
from elbowroom.history.compaction_state import CompactionState
from elbowroom.history.entries import N
from elbowroom.history.state import State
from elbowroom.host import Host
from elbowroom.request.measurement import Measurement


async def save(host: Host[N], measurement: Measurement[N], compaction: CompactionState) -> None:
    with storage_errors():
        await host.save(State(compaction, measurement.usage), measurement.data.state)


async def rearrange(
    host: Host[N], measurement: Measurement[N], compaction: CompactionState, window: Sequence[N], action: str
) -> None:
    state = State(compaction, measurement.usage)
    await between_turns(host, action, partial(host.rearrange, state, measurement.data.state, window))


async def between_turns(host: Host[Any], action: str, store: Callable[[], Awaitable[bool]]) -> None:
    with storage_errors():
        is_done = not host.is_busy and await store()
    if not is_done:
        raise host.busy_error(action)
