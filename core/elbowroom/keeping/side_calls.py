"""Tells a conversation from other calls that share its id, such as one for a title, and keeps their state apart."""

from collections.abc import Mapping

from elbowroom.history.compaction_state import CompactionState, boundary
from elbowroom.history.reader import History
from elbowroom.history.state import State
from elbowroom.keeping.stores import StateStore


def belongs(state: State, places: Mapping[str, int], is_whole: bool = True) -> bool:
    """Whether a state was made for these messages. False once they are cleared or replaced, as a reused agent's are."""
    cut, usage = state.compaction.cut, state.usage
    known = [id for id in (usage.origin, usage.last, *((*cut.tail, cut.last) if cut else ())) if id]
    # A prompt template may wrap the newest message, which is never seen again. At the first call it is the only one.
    may_be_wrapped = is_whole and usage.origin == usage.last and len(places) in (2, 3)
    return not known or may_be_wrapped or any(id in places for id in known)


class WithSideCalls:
    """For a model call under an id. A history that does not go on from the id's state gets a state of its own."""

    def __init__(self, owner: StateStore, aside: StateStore) -> None:
        self._owner, self._aside = owner, aside
        self.is_aside = self._may_take_over = False

    async def load(self, history: History) -> State:
        if not self.is_aside:
            state = await self._owner.load(history)
            # A side call may repeat the opening messages, with a new question after them.
            is_lost = boundary(state.compaction.cut, history.places) is None and state.usage.last not in history.places
            if belongs(state, history.places) and (not is_lost or _has_replies(history)):
                return state
            # With replies, it may be a side call with examples, or a new conversation under an old id.
            self.is_aside, self._may_take_over = True, _has_replies(history)
        return await self._aside.load(history)

    async def save(self, state: State, before: State) -> None:
        if self.is_aside:
            await self._aside.save(state, before)
        if not self.is_aside or (self._may_take_over and _is_worth_storing(state)):
            await self._owner.save(state, before)


def _has_replies(history: History) -> bool:
    return any(entry.message.role == "assistant" for entry in history.entries)


def _is_worth_storing(state: State) -> bool:
    return bool(state.compaction != CompactionState() or state.usage.warned or state.usage.reminders)
