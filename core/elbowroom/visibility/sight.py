"""Says what may be told of each message, from the evidence that there is at one moment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Generic

from elbowroom.history.entries import Entry, N, mark_of
from elbowroom.history.reader import Format, History
from elbowroom.history.state import State
from elbowroom.history.usage_state import Filters
from elbowroom.messages.parts import Message, Part, Text, ToolCall, ToolResult
from elbowroom.visibility.comparing import is_among, short, unpacked
from elbowroom.visibility.witness import Witness

WITHHELD = "[withheld]"

_BYPASSED = (
    "a middleware that runs after Elbowroom's keeps text from the model or picks another provider, and a summary call "
    "would go around it. Put it ahead of Elbowroom: earlier in the list or the chain, or on Strands in "
    "InvokeModelStage.Input"
)
_UNSEEN = (
    "Elbowroom has not seen what your middleware lets the model read of some messages. The agent's other middleware "
    "may keep text from it, so they are withheld. Compact after the next turn, or put that middleware first"
)


@dataclass(frozen=True)
class Sight(Generic[N]):
    witness: Witness[N]
    format: Format[N]
    filters: Filters
    history: History
    """The turn's messages, as Elbowroom has them."""
    state: State
    in_call: bool
    archived: Callable[[N], N | None] | None = None
    """Where there is an archive: the model's version of a message in it, or None for a message that is not."""

    @property
    def is_filtered_after(self) -> bool:
        """Whether a request has yet to go through a filter when Elbowroom is done with it."""
        return bool(self.witness.seen.filters.after or self.witness.seen.is_bypassed)

    @cached_property
    def as_last_called(self) -> Sequence[Entry]:
        """The opening messages, as far as they are exactly those that the last call had."""
        return last_called(self.history, self.state)

    @property
    def is_blind(self) -> bool:
        """Whether nothing tells how the model got the earlier messages, as on a worker that has made no call."""
        return not (self.in_call or self.archived or self._trusts_all or self.as_last_called)

    @property
    def extent(self) -> object:
        """A value that changes when more, or less, may be told of the messages that have left the window."""
        return self.is_blind, self.witness.seen.is_bypassed, len(self.witness.after), self.witness.seen.shortened

    def no_summary_reason(self, window: Sequence[Entry]) -> str | None:
        if self.witness.seen.is_bypassed:
            return _BYPASSED
        return _UNSEEN if self.has_unseen(window) else None

    def has_unseen(self, window: Sequence[Entry]) -> bool:
        """In a call, the messages after the last reply do not count. They are about to be seen, and cannot leave."""
        stop = len(window)
        while self.in_call and stop and window[stop - 1].message.role != "assistant":
            stop -= 1
        return not all(self._is_clear(entry.mark) for entry in window[:stop])

    def as_shown(self, native: N, mark: int | None = None) -> N | None:
        """The model's version of a message, which is most often the message itself. None if it has none."""
        if self.archived and (version := self.archived(native)) is not None:
            return version
        mark = mark_of(self.format.read(native)) if mark is None else mark
        if (key := (self.format.name(native), mark)) not in self.witness.before:
            return self._version(mark, native)
        version = self.witness.before[key]
        return None if version is None else self._version(mark_of(self.format.read(version)), version)

    def note_returns(self, window: Sequence[N]) -> None:
        """Those of these messages that come back from the archive bring the evidence that was stored with them."""
        for native in window:
            if self.archived and (shown := self.archived(native)) is not None:
                self.witness.note_return(native, shown, self.format)

    def quotable(self, natives: Sequence[N], entries: Sequence[Entry]) -> Sequence[Entry]:
        """The entries of these messages, each as the model was seen to get it, or else withheld."""
        return self.with_versions(natives, entries, self.versions(natives, entries))

    def versions(self, natives: Sequence[N], entries: Sequence[Entry]) -> list[N | None]:
        return [self.as_shown(native, entry.mark) for native, entry in zip(natives, entries, strict=True)]

    def with_versions(
        self, natives: Sequence[N], entries: Sequence[Entry], versions: Sequence[N | None]
    ) -> list[Entry]:
        quotable, is_provisional = [], False
        for native, entry, version in zip(natives, entries, versions, strict=True):
            if version is not native:
                message = _blank(entry.message) if version is None else self.format.read(version)
                entry = replace(entry, message=message, mark=mark_of(message))
                is_provisional |= version is None and not self.in_call
            # A digest with a broken seal is built again at the next call, which sees more than the handle does.
            quotable.append(replace(entry, chain=0) if is_provisional else entry)
        return quotable

    def _version(self, mark: int, native: N) -> N | None:
        """What filters after Elbowroom made of a message, or the message if it reached the model whole."""
        if not self._is_clear(mark):
            return self.witness.after.get(mark)
        return self.witness.shortened.get(mark) if is_among(mark, self._shortened) else native

    @cached_property
    def _shortened(self) -> set[int]:
        return unpacked(self.witness.seen.shortened)

    def _is_clear(self, mark: int) -> bool:
        if mark in self.witness.after:
            return False
        return self._trusts_all or is_among(mark, self.witness.cleared) or is_among(mark, self._inferred)

    @cached_property
    def _trusts_all(self) -> bool:
        """Whether the turn's own messages are past every filter, or nothing says that there is one."""
        if self.is_filtered_after:
            return False
        is_uncontradicted = self.filters.before is None and (self.as_last_called or not self.state.usage.chain)
        return bool(self.in_call or self.filters.before == 0 or is_uncontradicted)

    @cached_property
    def _inferred(self) -> set[int]:
        """The short marks of messages that must have reached the model, though none was recorded for them."""
        entries, seen = self.history.entries, self.witness.seen
        # The last reply is the model's own. The user may have spoken since, or tools may have answered it.
        shown = list(islice((entry for entry in reversed(entries) if entry.message.role == "assistant"), 1))
        if not self.is_filtered_after:
            shown += self.as_last_called
        elif seen.cleared and not (seen.is_bypassed or self.archived) and (self.in_call or self.as_last_called):
            # Those that have left the window were in requests that lost nothing on their way.
            shown += entries[self.history.places.get(seen.since, 0) : self.state.compaction.digest.passed]
        return short(entry.mark for entry in shown)


def last_called(history: History, state: State) -> Sequence[Entry]:
    """The entries up to the last call's newest, if that call had exactly these. Otherwise none."""
    place = history.places.get(state.usage.last)
    return (
        history.entries[: place + 1] if place is not None and history.entries[place].chain == state.usage.chain else ()
    )


def _blank(message: Message) -> Message:
    """A message of the same shape that says nothing, so that calls and results still pair up."""

    def blank(part: Part) -> Part:
        if isinstance(part, ToolCall):
            return replace(part, arguments={})
        if isinstance(part, ToolResult):
            return replace(part, parts=(Text(WITHHELD),), answer="")
        return Text(WITHHELD)

    return replace(message, parts=tuple(map(blank, message.parts)))
