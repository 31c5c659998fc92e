"""Erases text from the documents and the log of a session, all or nothing.

They cannot be rewritten in one step, but the manager's state can. So it is first stored with its own copy of all that
is about to change, and a failure or a kill at any later point leaves the conversation as it was.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from strands.types.content import Message
from strands.types.session import SessionMessage

from elbowroom.integration import RunMode
from elbowroom_strands.archive import undo_points
from elbowroom_strands.archive.index import ArchiveIndex, Segment, is_segment, name, with_copies
from elbowroom_strands.archive.log import Log, message_in
from elbowroom_strands.archive.session_archive import SessionArchive
from elbowroom_strands.archive.stores import stem

Change = Callable[[Message], Message]

_AMENDMENTS = "amendments"


@dataclass
class Rewrite:
    meanwhile: ArchiveIndex
    """It gives the old conversation, whichever of the writes have been made."""
    after: ArchiveIndex
    documents: dict[str, Segment] = field(default_factory=dict)
    records: list[SessionMessage] = field(default_factory=list)
    erased: list[str] = field(default_factory=list)

    async def write(self, archive: SessionArchive, mode: RunMode) -> None:
        if archive.store:
            for key, document in self.documents.items():
                await archive.store.write(key, document)
            for key in self.erased:
                await archive.store.erase(key)
        if archive.log:
            await mode.work(list, map(archive.log.update, self.records))


async def plan(
    archive: SessionArchive, index: ArchiveIndex, live: Sequence[Message], change: Change, mode: RunMode
) -> Rewrite:
    head, edited = (list(map(change, messages)) for messages in (index.head, index.edited))
    rewrite = Rewrite(index, replace(index, head=head, edited=edited, pages=[]))
    # Those that a failed write left behind, or that only an older snapshot refers to, hold the text too.
    listed = await archive.store.keys() if archive.store else []
    others = sorted(set(listed) - {stem(key) for key in index.segments if isinstance(key, str)})
    stored = dict(zip(others, await archive.store.read(others), strict=True)) if archive.store else {}
    rewrite.erased = sorted({*index.pages, *undo_points.KEYS, *(key for key in others if key.startswith("records-"))})
    strays = {key: document for key, document in stored.items() if document and is_segment(document)}
    segments = await archive.segments(index.segments, must_be_whole=True)
    await mode.work(_plan_segments, rewrite, segments, strays, change)
    if archive.log:
        amendments = await archive.segments(index.amendments, must_be_whole=True)
        amended = [message for segment in amendments for message in segment["messages"]]
        await mode.work(_plan_log, rewrite, archive.log, amended, live, change, archive.store is not None)
    return rewrite


def _plan_segments(rewrite: Rewrite, segments: list[Segment], strays: dict[str, Segment], change: Change) -> None:
    rewrite.documents |= {key: new for key, old in strays.items() if (new := _changed(old, change)) != old}
    meanwhile: list[Segment | str] = []
    after: list[Segment | str] = []
    for part, old in zip(rewrite.meanwhile.segments, segments, strict=True):
        # An earlier attempt that failed has left its copies in the index, each with its key.
        key, new = part if isinstance(part, str) else part.get("key"), _changed(old, change)
        if key and (new != old or key is not part):
            rewrite.documents[stem(key)] = new
            meanwhile.append({**old, "key": key})
        else:
            meanwhile.append(part)
        after.append(key or new)
    rewrite.meanwhile = replace(rewrite.meanwhile, segments=meanwhile)
    rewrite.after = replace(rewrite.after, segments=after)


def _plan_log(
    rewrite: Rewrite, log: Log, amended: list[Message], live: Sequence[Message], change: Change, has_store: bool
) -> None:
    records, old, new, updates = log.records(0), list(amended), [], []
    for record, message in zip(records, with_copies(map(message_in, records), amended), strict=True):
        changed = change(message)
        # What a guardrail redacted is still in the record, beside its replacement.
        hidden = change(record.message) if record.redact_message else record.message
        if changed != message_in(record) or hidden is not record.message:
            old += [message] if message not in amended else []
            new.append(changed)
            original, shown = (hidden, changed) if record.redact_message else (changed, None)
            updates.append(replace(record, message=original, redact_message=shown))
    if not old:
        return
    index, names = rewrite.meanwhile, set(map(name, old))
    in_head = set(map(name, index.head))
    covered = names.union(map(name, index.edited)) - in_head
    edited = log.as_restored(message for message in live if name(message) in covered)
    rewrite.meanwhile = replace(index, edited=edited, amendments=[{"order": [], "messages": old}])
    amendment: Segment = {"order": [], "messages": new}
    if log.is_numbered:
        rewrite.records, rewrite.after = updates, replace(rewrite.after, amendments=[])
    else:
        rewrite.documents[_AMENDMENTS] = amendment
        parts: list[Segment | str] = [_AMENDMENTS if has_store else amendment]
        rewrite.after = replace(rewrite.after, edited=list(map(change, edited)), amendments=parts)


def _changed(segment: Segment, change: Change) -> Segment:
    return segment | {part: list(map(change, segment[part])) for part in ("messages", "shown") if part in segment}
