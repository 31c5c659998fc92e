"""A request's messages, mended as they are added so that they obey the provider's rules, with running totals.

Other code's edits and abandoned turns leave calls without results, and results without calls. A repair depends only
on the messages up to the fault, so a request still extends the one before, unless a missing result turns up later.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from elbowroom.history.entries import Entry, N
from elbowroom.history.reader import Format, Reader
from elbowroom.messages.edits import Edit
from elbowroom.messages.parts import Message, Role, Text, ToolCall, ToolResult
from elbowroom.providers.rules import Rules, still_open
from elbowroom.request import bridges

_OPENING = "(The conversation begins.)"
_NO_RESULT = "No result was recorded for this call. It may not have run."
_STAND_IN = "elbowroom-result-"


class RequestMessages:
    def __init__(self, reader: Reader[Any], rules: Rules) -> None:
        self._reader, self.rules = reader, rules
        self.entries: list[Entry] = []
        self.marks = [0]
        """Item n is a fingerprint of the first n messages."""
        self.tokens = self.guessed = 0
        """Of those that the provider reads."""
        self.images = self.documents = self.pages = self.size = 0
        self.spans: frozenset[str] = frozenset()
        """The calls that are unfinished, as `still_open` has them."""
        self._passing_thinking = 0
        self.changed: dict[int, Entry] = {}
        """The messages that are edited or Elbowroom's own, by their places."""
        self._waiting: list[ToolCall] = []
        self._running: set[str] = set()
        """The calls that may get further results."""
        self._late: set[str] = set()
        """The ids of results that were moved up to their calls."""

    def copy(self) -> "RequestMessages":
        twin = object.__new__(RequestMessages)
        twin.__dict__ = {name: it.copy() if type(it) in (list, set, dict) else it for name, it in vars(self).items()}
        return twin

    def add(self, entry: Entry, edit: Edit | None = None, held: Collection[str] = ()) -> None:
        """`held` are the messages that may have stayed while those after them left."""
        if self.rules.mends:
            if entry.has_blank:
                edit = replace(edit or Edit(entry.id), drops_blanks=True)
            if entry.results and (orphans := self._orphans_in(entry)):
                if self._moved_up(entry, edit) or len(orphans) == len(entry.message.parts):
                    return
                edit = replace(edit or Edit(entry.id), orphans=orphans)
        entry = self._reader.edited(entry, edit) if edit else entry
        if self.rules.mends:
            self._make_way_for(entry)
        self._bridge_to(entry, held)
        self.append(entry)

    def append(self, *entries: Entry) -> None:
        """Add messages as they are."""
        for entry in entries:
            if entry.edit or entry.index is None:
                self.changed[len(self.entries)] = entry
            self.entries.append(entry)
            self.marks.append(self.marks[-1] + entry.mark)
            self._count(entry)
            self.spans = still_open(self.spans, entry.message)
            if entry.results:
                self._running |= self.spans.intersection(entry.results)
                self._waiting = _without(self._waiting, entry.results)
            if entry.calls:
                self._waiting += entry.message.calls

    def closed(self) -> "RequestMessages":
        """Ready to send. Calls that end the history are waiting for their results, and are left alone."""
        if not (self.rules.mends and self._waiting and self.entries[-1].results):
            return self
        twin = self.copy()
        twin._answer(twin._waiting)
        return twin

    def asking(self, stop: int, question: Entry) -> "RequestMessages":
        """The messages before `stop`, where an exchange starts, and then a question of Elbowroom's."""
        request = RequestMessages(self._reader, self.rules)
        request._late = self._late
        request.append(*self.entries[:stop])
        if not request._waiting and bridges.ends_in_loop_without_thinking(request.entries):
            request._speak("assistant", question)
        request.add(question)
        return request

    def render(self, natives: Sequence[N], format: Format[N]) -> tuple[list[N], list[int]]:
        """The framework's messages, and the places of those that Elbowroom added or moved."""
        if not self.changed and len(self.entries) == len(natives):
            return list(natives), []
        messages = [natives[entry.index or 0] for entry in self.entries]
        for place, entry in self.changed.items():
            messages[place] = (
                format.edit(messages[place], entry.edit) if entry.edit else format.write(entry.message, entry.id)
            )
        return messages, [at for at, entry in self.changed.items() if entry.index is None or entry.id in self._late]

    def _orphans_in(self, entry: Entry) -> frozenset[str]:
        """The ids of the message's results that no call is waiting for. Local servers take results with no id."""
        return frozenset(entry.results).difference((call.id for call in self._waiting), self._running, [""])

    def _count(self, entry: Entry) -> None:
        if entry.restarts:
            self.tokens = self.guessed = self._passing_thinking = 0
        elif entry.opens_turn:
            self.tokens, self._passing_thinking = self.tokens - self._passing_thinking, 0
        self._passing_thinking += entry.passing_thinking
        self.tokens += entry.tokens
        self.guessed += entry.guessed
        self.images += entry.images
        self.documents += entry.documents
        self.pages += entry.pages
        self.size += entry.size

    def _make_way_for(self, entry: Entry) -> None:
        last = self.entries[-1] if self.entries else None
        if last is None and entry.message.role == "assistant" and not entry.restarts:
            self.append(self._reader.spoken("elbowroom-opening", "user", _OPENING))
        if self._waiting and (entry.is_prompt or not entry.results) and not (entry.calls and last and last.calls):
            self._answer(_without(self._waiting, entry.results))

    def _bridge_to(self, entry: Entry, held: Collection[str]) -> None:
        """Messages that were neighbours in the conversation are left so, until the provider refuses them."""
        if not self.entries or (self.spans and not entry.is_prompt):
            return
        last = self.entries[-1]
        if last.id in held or last.index is None or entry.index is None or self.rules.orders_history:
            for role in bridges.between(last, entry, self.rules):
                self._speak(role, entry)

    def _speak(self, role: Role, before: Entry) -> None:
        self.append(self._reader.spoken(f"elbowroom-bridge-{role}-{before.id}", role, bridges.WORDS[role]))

    def _moved_up(self, entry: Entry, edit: Edit | None) -> bool:
        """Put results that came late where their stand-ins are. That loses the cache once, and keeps the results."""
        wanted = {_STAND_IN + id for id in entry.results}
        places = [place for place, other in enumerate(self.entries) if other.id in wanted]
        if len(places) != len(entry.message.parts) or not all(e.results for e in self.entries[places[0] : places[-1]]):
            return False
        entries, rebuilt = self.entries, RequestMessages(self._reader, self.rules)
        rebuilt._late = self._late | {entry.id}
        rebuilt.append(*entries[: places[0]], self._reader.edited(entry, edit or Edit(entry.id)))
        rebuilt.append(*(other for other in entries[places[0] :] if other.id not in wanted))
        vars(self).update(vars(rebuilt))
        return True

    def _answer(self, calls: Sequence[ToolCall]) -> None:
        for call in calls:
            result = ToolResult(call.id, (Text(_NO_RESULT),), is_error=True, kind=f"{call.kind}_output")
            self.append(self._reader.own(_STAND_IN + call.id, Message("user", (result,))))


def _without(waiting: Sequence[ToolCall], answered: Sequence[str]) -> list[ToolCall]:
    """One call for each result. Some servers give every call in a step the same id, and some need none."""
    left = list(waiting)
    for id in answered:
        if call := next((call for call in left if id in (call.id, "")), None):
            left.remove(call)
    return left
