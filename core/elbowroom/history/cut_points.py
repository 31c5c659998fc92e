"""Where a history may be cut, and what has to stay on the older side of a cut."""

from collections.abc import Collection, Sequence

from elbowroom.history.entries import Entry
from elbowroom.messages.parts import ProviderSummary, Thinking
from elbowroom.providers.rules import still_open


def exchanges(entries: Sequence[Entry]) -> list[range]:
    """The runs of messages that stay or go together: calls with all that answers them, or else one message."""
    starts: list[int] = []
    spans: frozenset[str] = frozenset()
    for place, entry in enumerate(entries):
        is_in_span = spans and not entry.is_prompt
        if not (place and (is_in_span or _goes_with(entries[place - 1], entry))):
            starts.append(place)
        spans = still_open(spans, entry.message)
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(entries)], strict=False)]


def with_pairs(entries: Sequence[Entry], ids: Collection[str]) -> list[int]:
    """The places of these messages and of the rest of their exchanges."""
    return [place for unit in exchanges(entries) if any(entries[i].id in ids for i in unit) for place in unit]


def newest_prompt(entries: Sequence[Entry]) -> int | None:
    """The user's own newest message, or failing that the newest that a framework wrote in the user's role."""
    prompts = [place for place, entry in enumerate(entries) if entry.is_prompt]
    return next((place for place in reversed(prompts) if not entries[place].message.source), max(prompts, default=None))


def instructions(entries: Sequence[Entry], budget: int) -> list[int]:
    """System messages in the midst of the history: the newest that fit, each wording once."""
    found: dict[int, int] = {}
    for place in reversed(range(len(entries))):
        entry = entries[place]
        if entry.message.role == "system" and entry.mark not in found and entry.tokens <= budget:
            found[entry.mark] = place
            budget -= entry.tokens
    return list(found.values())


def newest_step(entries: Sequence[Entry], exchange: range) -> range:
    """The results that end an exchange, with the calls just before them. A server's program may have earlier steps."""
    start = exchange.stop
    while start > exchange.start and entries[start - 1].results:
        start -= 1
    while exchange.start < start < exchange.stop and not entries[start - 1].results:
        start -= 1
    return range(start, exchange.stop)


def newest_summary(entries: Sequence[Entry]) -> int | None:
    """The place of the provider's own summary that is in force. An empty one stands for a compaction that failed."""
    for place in reversed(range(len(entries))):
        parts = entries[place].message.parts if entries[place].restarts else ()
        if any(isinstance(part, ProviderSummary) and (part.text or part.hidden_size) for part in parts):
            return place
    return None


def opening_step(entries: Sequence[Entry], units: Sequence[range], start: int, held: Collection[int]) -> range:
    """The step that has to stay so that a tool loop cut at `start` still opens with thinking.

    Claude refuses a turn that does not open with its thinking, and often thinks in the first step alone.
    """
    prompt = max((place for place, entry in enumerate(entries) if entry.is_prompt), default=-1)
    steps = [unit for unit in units if entries[unit.start].calls and unit.start > prompt]
    first = next((unit for unit in steps if unit.start >= start or unit.start in held), None)
    if first is None or entries[first.start].thinks:
        return range(0)
    return next((unit for unit in reversed(steps) if unit.start < first.start and entries[unit.start].thinks), range(0))


def _goes_with(previous: Entry, entry: Entry) -> bool:
    if entry.message.role == "system":
        return previous.message.role == "user"
    # The Responses API refuses reasoning without the item that came after it.
    ends_thinking = previous.thinks and isinstance(previous.message.parts[-1], Thinking)
    return bool(entry.results or (entry.calls and previous.calls) or (ends_thinking and entry.message.role != "user"))
