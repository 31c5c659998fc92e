"""Erases text from all that is kept of a conversation."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial

from elbowroom.compaction.digest.builder import replay
from elbowroom.conversation import originals, storing
from elbowroom.history.entries import Entry, N, places_of
from elbowroom.history.reader import Reader
from elbowroom.history.state import State
from elbowroom.host import Host
from elbowroom.messages.edits import Edit
from elbowroom.messages.parts import Thinking
from elbowroom.messages.redaction import Redaction
from elbowroom.request import view
from elbowroom.request.measurement import Measurement
from elbowroom.util.strings import with_strings

_WITHOUT_CONTENT = frozenset({"id", "report", "cut", "pins", "noted", "tool_rules"})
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
        host.cache.clear()
    return places


def _message(host: Host[N], redaction: Redaction, native: N) -> N:
    """The message itself if nothing in it matches."""
    if any(isinstance(part, Thinking) and redaction.finds(part.text) for part in host.adapter.read(native).parts):
        # Its signature would no longer hold, and its encrypted form says the same.
        native = host.adapter.edit(native, Edit("", drops_thinking=True))
        redaction.places += 1
    return host.with_fields(native, redaction.message)


def _state(
    host: Host[N], redaction: Redaction, measurement: Measurement[N], natives: Sequence[N], entries: Sequence[Entry]
) -> State:
    """The state that goes with the whole conversation, `natives`, once that is redacted."""
    reader = Reader(host.adapter, measurement.reader.counter)
    after = reader.read([_message(host, redaction, native) for native in natives])
    # A message that is known by its content has a new id.
    ids = {old.id: new.id for old, new in zip(entries, after, strict=True)}
    cleaned = with_strings(
        measurement.compaction, lambda text: text if text in ids else redaction.text(text), _WITHOUT_CONTENT
    )
    result = with_strings(State(cleaned, measurement.usage), lambda text: ids.get(text, text))
    compaction, places = result.compaction, places_of(after)
    chains = {old.chain: new.chain for old, new in zip(entries, after, strict=True)}
    usage = replace(result.usage, chain=chains.get(result.usage.chain, result.usage.chain))
    # Where the digest cut a message short, it may hold a piece that no longer matches.
    if (
        redaction.places
        and compaction.records
        and (view.boundary(compaction.cut, places) or 0) >= cleaned.digest.passed
    ):
        if as_shown := measurement.data.as_shown:
            uncounted = copy(redaction)
            data = replace(measurement.data, as_shown=lambda native: _message(host, uncounted, as_shown(native)))
            after = list(data.quotable(natives, after, host.adapter))
        compaction = replace(compaction, digest=replay(compaction.records, after, places, reader))
    return State(compaction, usage)
