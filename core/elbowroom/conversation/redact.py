"""Erases text from all that is kept of a conversation."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial

from elbowroom.compaction.digest import stale
from elbowroom.compaction.digest.replay import replay
from elbowroom.conversation import storing
from elbowroom.history.compaction_state import boundary
from elbowroom.history.entries import Entry, N, places_of
from elbowroom.history.reader import Reader
from elbowroom.history.state import State
from elbowroom.host import Host
from elbowroom.messages.edits import Edit
from elbowroom.messages.parts import Thinking
from elbowroom.messages.redaction import Redaction
from elbowroom.recall import originals
from elbowroom.request.measurement import Measurement
from elbowroom.util.strings import with_strings

_WITHOUT_CONTENT = frozenset({"id", "report", "cut", "pins", "saw", "noted", "tool_rules"})
"""The stored fields that hold no words of the conversation. A broad pattern must not damage them."""


async def redact(host: Host[N], measurement: Measurement[N], redaction: Redaction) -> int:
    measurement = await originals.with_all_records(host, measurement, must_be_whole=True)
    natives, entries = await originals.load(host, measurement, must_be_whole=True)
    state = await host.mode.work(_state, host, redaction, measurement, natives, entries)
    places = redaction.places
    # An archive may hold copies that the conversation no longer refers to, such as those of a write that failed.
    if places or not measurement.data.is_whole:
        store = partial(host.replace_originals, partial(_message, host, redaction), state, measurement.data.state)
        await storing.between_turns(host, "redact", store)
    if places:
        host.forget_text()
    return places


def _message(host: Host[N], redaction: Redaction, native: N) -> N:
    """The message itself if nothing in it matches."""
    if any(isinstance(part, Thinking) and redaction.finds(part.text) for part in host.format.read(native).parts):
        # Its signature would no longer hold, and its encrypted form says the same.
        native = host.format.edit(native, Edit("", drops_thinking=True))
        redaction.places += 1
    return host.format.with_fields(native, redaction.message)


def _state(
    host: Host[N], redaction: Redaction, measurement: Measurement[N], natives: Sequence[N], entries: Sequence[Entry]
) -> State:
    """The state that goes with the whole conversation, `natives`, once that is redacted."""
    reader = Reader(host.format, measurement.reader.counter)
    after = reader.read([_message(host, redaction, native) for native in natives])
    # A message that is known by its content has a new id.
    ids = {old.id: new.id for old, new in zip(entries, after, strict=True)}
    cleaned = with_strings(
        measurement.compaction, lambda text: text if text in ids else redaction.text(text), _WITHOUT_CONTENT
    )
    result = with_strings(State(cleaned, measurement.usage), lambda text: ids.get(text, text))
    # A checkpoint may hold a piece of a message that no longer matches, and nothing needs one.
    compaction, places = replace(result.compaction, checkpoints={}), places_of(after)
    compaction = stale.with_new_fingerprints(compaction, entries, after)
    chains = {old.chain: new.chain for old, new in zip(entries, after, strict=True)}
    seen = host.cache.witness.seen_after({old.mark: new.mark for old, new in zip(entries, after, strict=True)})
    usage = replace(result.usage, chain=chains.get(result.usage.chain, result.usage.chain), seen=seen)
    if redaction.places:  # An excerpt may hold a piece that no longer matches.
        usage = replace(usage, recalled=())
    # Where the digest cut a message short, it may hold a piece that no longer matches.
    if redaction.places and compaction.records and (boundary(compaction.cut, places) or 0) >= cleaned.digest.passed:
        if sight := measurement.data.sight:
            clean = partial(_message, host, copy(redaction))  # A copy, so that these places are not counted.
            pairs = zip(natives, sight.versions(natives, entries), strict=True)
            versions = [each if each is None or each is native else clean(each) for native, each in pairs]
            after = sight.with_versions(natives, after, versions)
        compaction = replay(compaction, after, places, reader)
    return State(compaction, usage)
