"""Keeps an agent's state and its archived messages with its session."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from strands import Agent
from strands.types.content import ContentBlock, Message

from elbowroom.integration import WITHHELD, Archive, CompactionState, Digest, History, RunMode, State, decode
from elbowroom_strands.archive import redaction, undo_points
from elbowroom_strands.archive.index import digest_message, name
from elbowroom_strands.archive.session_archive import SessionArchive
from elbowroom_strands.archive.stores import MemoryStore, Store
from elbowroom_strands.manager import KEY, PerAgentManager, Saved
from elbowroom_strands.old_screening import with_screening
from elbowroom_strands.window import LiveWindow, name_messages, without_digests


class InSession(Archive[Message]):
    """The core's state store and archive for one turn. Both are kept with the agent's session."""

    def __init__(self, agent: Agent, manager: PerAgentManager, mode: RunMode, in_call: bool) -> None:
        self._agent, self._manager, self._mode, self._in_call = agent, manager, mode, in_call
        self._archive, self._window = SessionArchive(agent, mode), LiveWindow(agent, manager, mode, in_call)
        self._loaded = State()

    async def load(self, history: History) -> State:
        manager = self._manager
        await self._window.adopt_archive(self._archive, must_succeed=not self._in_call)
        if screening := manager.screening:
            manager.screening = None
            manager.update(state=with_screening(manager.saved.state, screening, self._window.messages, history))
        state = manager.saved.state
        if not self._in_call and state.usage.seen.filters != manager.watch.count(self._agent):
            # The last call went through other filters, so it is no evidence of what these would let through.
            state = State(state.compaction, replace(state.usage, chain=0))
        self._loaded = state
        return state

    async def save(self, state: State, before: State) -> None:
        manager = self._manager
        if before.compaction.records and not state.compaction.records:
            # The history was cleared or replaced. Its archive must not show through in the new conversation.
            old = manager.saved.index
            manager.update(state=state, index=old.emptied())
            await self._window.commit(
                replace(manager.saved, index=await self._archive.start_afresh(old, self._agent.messages))
            )
        else:
            is_same = state.compaction is before.compaction
            compaction = manager.saved.state.compaction if is_same else state.compaction
            await self._window.commit(replace(manager.saved, state=State(compaction, state.usage)))

    async def rearrange(
        self, state: State, before: State, window: Sequence[Message], as_shown: Callable[[Message], Message | None]
    ) -> bool:
        agent, manager, archive = self._agent, self._manager, self._archive
        name_messages(agent.messages)
        seen, old, new = list(agent.messages), before.compaction, state.compaction
        live = without_digests(seen, (*new.records, *old.records[-1:]))
        is_taken_back = self._in_call and new.epoch != old.epoch and (new.epoch in _ids(old) or not new.records)
        at_hand = await archive.originals(manager.saved.index, live, must_be_whole=True) if is_taken_back else live
        if (kept := await self._mode.work(self._kept, at_hand, window)) is None:
            return False
        stays = set(map(name, kept))
        shown = await self._mode.work(_versions, as_shown, [each for each in live if name(each) not in stays])
        kept = [*digest_message(new), *kept]
        try:
            await self._window.adopt_archive(archive, must_succeed=True)
            index = manager.saved.index
            if old.records and new.records and _ids(old).isdisjoint(_ids(new)):
                index = await archive.start_afresh(index, live)
            await undo_points.keep(self._undo_store, old, new, index, live)
            index, new = await archive.file_records(await archive.move_out(index, live, kept, shown), new)
        except Exception:
            if self._in_call:  # The request is compacted all the same. The originals stay live until storage is back.
                self._window.advance_in_place(state)
            raise
        if self._window.has_changed(seen):
            return False
        index = replace(index, flagged=manager.pinned_ids(kept))
        await self._window.commit(replace(manager.saved, state=State(new, state.usage), index=index), kept)
        return True

    async def originals(self, compaction: CompactionState, must_be_whole: bool) -> Sequence[Message]:
        saved = self._manager.saved
        has_restarted = saved.state.compaction.records and not compaction.records
        if has_restarted:
            return self._window.messages
        return await self._archive.originals(saved.index, self._window.messages, must_be_whole)

    def as_shown(self, archived: Message) -> Message:
        return self._archive.shown.get(name(archived), archived)

    async def with_all_records(self, compaction: CompactionState, must_be_whole: bool) -> CompactionState:
        manager, index, count = self._manager, self._manager.saved.index, compaction.filed
        if not count:
            return compaction
        pages, records = manager.filed_records
        if pages != index.pages or len(records) < count:
            manager.filed_records = (index.pages, records := await self._archive.records(index, count, must_be_whole))
        return replace(compaction, records=(*records[:count], *compaction.records), filed=0)

    async def previous_window(self, compaction: CompactionState) -> tuple[Digest, Sequence[Message]] | None:
        found = await undo_points.find(self._undo_store, compaction, self._manager.saved.index)
        return found and (found[0], await self._archive.originals(found[1], self._window.messages, must_be_whole=True))

    async def replace_messages(self, change: Callable[[Message], Message], state: State) -> bool:
        before = self._loaded
        manager, archive, saved, seen = self._manager, self._archive, self._manager.saved, list(self._agent.messages)
        live = without_digests(seen, before.compaction.records[-1:])
        digest = digest_message(state.compaction) if len(live) < len(seen) else []

        def changed(message: Message) -> Message:
            return digest[0] if digest and name(message) == name(digest[0]) else change(message)

        if saved.state.compaction != before.compaction:
            return False
        rewrite = await redaction.plan(archive, saved.index, live, changed, self._mode)
        messages = await self._mode.work(lambda: list(map(changed, seen)))
        if archive.store:
            whole = await self.with_all_records(before.compaction, must_be_whole=True)
            if self._window.has_changed(seen):
                return False
            await self._window.commit(replace(saved, state=State(whole, before.usage), index=rewrite.meanwhile))
        await rewrite.write(archive, self._mode)
        index, compaction = await archive.file_records(rewrite.after, state.compaction)
        if self._window.has_changed(seen):
            return False
        summary = saved.foreign.get("summary_message")
        foreign = saved.foreign | ({"summary_message": change(summary)} if summary else {})
        await self._window.commit(Saved(State(compaction, state.usage), index, foreign), messages)
        manager.undo_points, manager.filed_records = MemoryStore(), ([], [])
        return True

    @property
    def _undo_store(self) -> Store:
        return self._archive.store or self._manager.undo_points

    def _kept(self, live: Sequence[Message], window: Sequence[Message]) -> list[Message] | None:
        """The live messages of which `window` holds copies, with any that arrived during the call.

        None if the history was replaced meanwhile.
        """
        if not self._in_call:
            named = {name(each): each for each in live}
            return [named.get(name(each), each) for each in window]
        stays = set(map(name, window))
        places = [place for place, each in enumerate(live) if name(each) in stays]
        return [*(live[place] for place in places), *live[places[-1] + 1 :]] if places else None


class InAgentState(InSession):
    """Keeps the state in `agent.state` where Elbowroom only watches, since the session stores another manager's."""

    async def load(self, history: History) -> State:
        return decode(None, self._agent.state.get(KEY), f"agent.state.{KEY}", self._manager.saved.state)

    async def save(self, state: State, before: State) -> None:
        self._manager.update(state=state)
        self._agent.state.set(KEY, state.usage.json)

    async def originals(self, compaction: CompactionState, must_be_whole: bool) -> Sequence[Message]:
        return self._window.messages


def _versions(as_shown: Callable[[Message], Message | None], leaving: Sequence[Message]) -> list[Message]:
    """The model's own version of each of these messages that it did not get whole."""
    pairs = ((message, as_shown(message)) for message in leaving)
    return [shown or _withheld(message) for message, shown in pairs if shown is not message]


def _withheld(message: Message) -> Message:
    """What the archive stores for a message that the model never got. Calls and results still pair up."""

    def blank(block: ContentBlock) -> ContentBlock:
        if "toolUse" in block:
            return {"toolUse": {**block["toolUse"], "input": {}}}
        if "toolResult" in block:
            return {"toolResult": {**block["toolResult"], "content": [{"text": WITHHELD}]}}
        return {"text": WITHHELD}

    return {**message, "content": list(map(blank, message["content"]))}


def _ids(compaction: CompactionState) -> set[str]:
    return {record.report.id for record in compaction.records}
