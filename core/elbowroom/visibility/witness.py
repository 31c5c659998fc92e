"""Gathers the evidence of what the model was shown, from each request on its way in and on its way out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Generic

from elbowroom.history.entries import Entry, N, mark_of
from elbowroom.history.reader import Format
from elbowroom.history.usage_state import Filters, Seen
from elbowroom.visibility.comparing import Marks, holds, is_among, packed, short, unpacked


def seen_through(filters: Filters, cleared: Iterable[Entry], is_bypassed: bool) -> Seen:
    """For evidence that an integration finds stored in an older form."""
    return Seen(filters, packed(short(entry.mark for entry in cleared)), is_bypassed=is_bypassed)


class Witness(Generic[N]):
    """One conversation's. The model's own versions of messages are kept in this process alone."""

    def __init__(self) -> None:
        self.seen = Seen()
        """What is to be stored."""
        self.cleared: set[int] = set()
        """The short marks of all the messages that are known to have reached the model, in the window or not."""
        self.before: dict[tuple[str | None, int], N | None] = {}
        """By a stored message's name and mark, what filters ahead of Elbowroom made of it. None if they dropped it."""
        self.after: dict[int, N | None] = {}
        """The same for filters after Elbowroom, by the mark of the message that they hid something of."""
        self.shortened: dict[int, N | None] = {}
        """By its mark, what the model got of a message that those filters have had only in part."""
        self._added_to: dict[int, int] = {}
        """The mark of each stored message that a filter only added to, by the mark of the result."""
        self._loaded = Seen()
        self._last_shown: tuple[list[Entry], object] = ([], None)
        """The window that `note_shown` last had, and the evidence as it left it."""
        self._stored: Marks[N] = Marks()
        self._final: Marks[N] = Marks()

    def load(self, stored: Seen) -> None:
        """Take in the evidence that was stored with the conversation, perhaps by another worker."""
        if stored not in (self._loaded, self.seen):
            self.expect(stored.filters)
            self.seen = replace(stored, is_bypassed=stored.is_bypassed or self.seen.is_bypassed)
            self.cleared |= unpacked(stored.cleared)
        self._loaded = stored

    def expect(self, filters: Filters) -> None:
        """Forget the evidence if it was gathered through other filters."""
        if filters != self.seen.filters:
            self._last_shown = ([], None)
            self.seen, self.cleared, self.before, self.after, self.shortened = Seen(filters), set(), {}, {}, {}

    def note_arrival(
        self, stored: Sequence[N] | None, given: Sequence[N], entries: Sequence[Entry], format: Format[N]
    ) -> None:
        """Compare the messages that have reached Elbowroom, and their entries, with the framework's own."""
        self.before, self._added_to = {}, {}
        if stored is None:
            return
        arrived = {entry.mark for entry in entries}
        pairs = zip(stored, self._stored.of(stored, format), strict=True)
        changed = [(native, mark) for native, mark in pairs if mark not in arrived]
        places = {format.name(native): place for place, native in enumerate(given)} if changed else {}
        for native, mark in changed:
            place = places.get(name) if (name := format.name(native)) else None
            self.before[name, mark] = None if place is None else given[place]
            if place is not None and holds([entries[place].message], format.read(native)):
                self._added_to[entries[place].mark] = mark

    def hidden_in(self, final: Sequence[N], sent: Sequence[Entry], format: Format[N]) -> list[Entry]:
        """Those of the messages that Elbowroom sent on which the model did not get whole."""
        marks = self._final.of(final, format)
        arrived = set(marks)
        if not (changed := [entry for entry in sent if entry.mark not in arrived]):
            return []
        unchanged = {entry.mark for entry in sent}
        others = [format.read(native) for native, mark in zip(final, marks, strict=True) if mark not in unchanged]
        return [entry for entry in changed if not holds(others, entry.message)]

    def note_hidden(self, versions: dict[int, N | None]) -> None:
        """A filter after Elbowroom has hidden something. `versions` has what it made of messages, by their marks."""
        self.after |= versions
        self._last_shown = ([], None)
        self.cleared -= short(versions)
        self.seen = replace(self.seen, is_bypassed=True)

    def note_shortened(self, versions: Mapping[int, N | None], whole: Iterable[int]) -> None:
        """`versions` has what the model got of the messages that Elbowroom shortened. `whole` marks the others."""
        known = unpacked(self.seen.shortened)
        never_whole = {mark for mark in versions if is_among(mark, known) or not is_among(mark, self.cleared)}
        self.shortened = {mark: versions[mark] for mark in never_whole} | self.shortened
        if known or never_whole:
            self.seen = replace(self.seen, shortened=packed((known | short(never_whole)) - short(whole)))

    def note_shown(self, window: list[Entry], since: str) -> None:
        """These messages have been through every filter, and `since` is the first, if earlier ones have not."""
        last_window, last_evidence = self._last_shown
        has_only_grown = last_evidence == (self.seen, self._added_to) and window[: len(last_window)] == last_window
        known, new = (self.seen.cleared, window[len(last_window) :]) if has_only_grown else ("", window)
        marks = {entry.mark for entry in new}.difference(self.after)
        cleared = short([*marks, *(self._added_to[mark] for mark in marks.intersection(self._added_to))])
        self.cleared |= cleared
        since = self.seen.since if self.seen.cleared else since
        self.seen = replace(self.seen, cleared=known + packed(cleared), since=since)
        self._last_shown = (window, (self.seen, self._added_to))

    def note_return(self, native: N, shown: N, format: Format[N]) -> None:
        """A message is back from the archive, which had `shown` as the model's version of it."""
        if shown is not native:
            self.before[format.name(native), mark_of(format.read(native))] = shown
        cleared = short([mark_of(format.read(shown))])
        self.cleared |= cleared
        self.seen = replace(self.seen, cleared=self.seen.cleared + packed(cleared))

    def seen_after(self, marks: Mapping[int, int]) -> Seen:
        """What is to be stored once messages have been redacted. `marks` gives each one's new mark by its old."""
        window, shortened = unpacked(self.seen.cleared), unpacked(self.seen.shortened)
        cleared = short(new for old, new in marks.items() if is_among(old, window))
        shortened |= short([new for old, new in marks.items() if is_among(old, shortened)])
        return replace(self.seen, cleared=packed(cleared), shortened=packed(shortened))

    def as_last_given(self, stored: Sequence[N], format: Format[N]) -> Sequence[N]:
        """The framework's messages as the filters ahead of Elbowroom last passed them on, in this process."""
        if not (names := {name for name, _ in self.before}):
            return stored
        versions = (
            self.before.get((name, mark_of(format.read(native))), native)
            if (name := format.name(native)) in names
            else native
            for native in stored
        )
        return [version for version in versions if version is not None]
