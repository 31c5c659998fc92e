"""The whole of a conversation, read from the framework's storage only when it is needed."""

from collections.abc import Sequence

from elbowroom.errors import ElbowroomError, storage_errors
from elbowroom.history.entries import Entry, N
from elbowroom.history.reader import Format, Reader
from elbowroom.host import Host
from elbowroom.request.measurement import Measurement


async def load(
    host: Host[N], measurement: Measurement[N], must_be_whole: bool = False
) -> tuple[Sequence[N], Sequence[Entry]]:
    with storage_errors():
        natives = await host.originals(measurement.compaction, must_be_whole)
    return natives, await entries_of(host, measurement, natives)


async def entries_of(host: Host[N], measurement: Measurement[N], natives: Sequence[N]) -> Sequence[Entry]:
    if natives is measurement.data.messages:
        return measurement.entries
    # A reader of its own, so that the one for calls keeps only the window.
    return await host.mode.work(Reader(host.format, measurement.reader.counter).read, natives)


async def with_all_records(host: Host[N], measurement: Measurement[N], must_be_whole: bool = False) -> Measurement[N]:
    with storage_errors():
        return measurement.with_compaction(await host.with_all_records(measurement.compaction, must_be_whole))


def find(natives: Sequence[N], entries: Sequence[Entry], id: str, format: Format[N]) -> Entry | None:
    """By Elbowroom's id or the framework's."""
    pairs = zip(natives, entries, strict=True)
    return next((entry for native, entry in pairs if id.strip() in (entry.id, format.name(native))), None)


def unknown_id(id: object) -> ElbowroomError:
    return ElbowroomError(f"This conversation has no message with the id {id!r:.60}. Search with recall to find one.")
