"""A Strands agent, as the core sees it. `agent.messages` is the live window."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from strands import Agent
from strands.middleware import InvokeModelContext
from strands.models import Model
from strands.types.content import Message, split_system_prompt

from elbowroom import Event
from elbowroom.integration import (
    CompactionState,
    ConversationData,
    Digest,
    Host,
    Reply,
    Request,
    RunMode,
    State,
    SummaryModel,
    decode,
    read_tool,
    split_transient,
)
from elbowroom.integration import Model as ModelInfo
from elbowroom_strands import models, private, redaction, undo_points
from elbowroom_strands.archive import Archive
from elbowroom_strands.archive_index import digest_message, name
from elbowroom_strands.manager import KEY, PerAgentManager, Saved
from elbowroom_strands.messages import joined
from elbowroom_strands.screening import Screens, as_message
from elbowroom_strands.stores import MemoryStore
from elbowroom_strands.summaries import Asker, Prefix, retry_policies
from elbowroom_strands.window import LiveWindow, name_messages, without_digests


class StrandsHost(Host[Message]):
    def __init__(
        self,
        agent: Agent,
        manager: PerAgentManager,
        mode: RunMode,
        call: InvokeModelContext | None = None,
        stream: Callable[[Event], None] | None = None,
    ) -> None:
        """`call` is the model call under way, whose request other middleware may have changed."""
        self.mode, self.adapter, self.cache = mode, manager.saved.adapter, manager.cache
        self._agent, self._manager, self._call, self._stream = agent, manager, call, stream
        self._archive, self._window = Archive(agent, mode), LiveWindow(agent, manager, mode, in_call=bool(call))
        self._model = call.model if call else agent.model
        self.has_brief_loop = private.is_sync_call()

    @property
    def prefix(self) -> Prefix:
        source, tools = self._call or self._agent, self._manager.tools
        if isinstance(source, InvokeModelContext):
            return Prefix(source.system_prompt, tools.others(source.tool_specs))
        return Prefix(source.system_prompt_content, tools.others(source.tool_registry.get_all_tool_specs()))

    async def read(self) -> ConversationData[Message]:
        agent, manager, prefix = self._agent, self._manager, self.prefix
        if not self._call:
            name_messages(agent.messages)
        if manager.watch_only_reason:
            state = decode(None, agent.state.get(KEY), f"agent.state.{KEY}", manager.saved.state)
        else:
            await self._window.adopt(self._archive, must_succeed=not self._call)
            state = manager.saved.state
        sent, transient = split_transient(
            self._call.messages if self._call else agent.messages, agent.messages, self.adapter
        )
        messages = without_digests(sent, state.compaction.records[-1:])
        data = ConversationData(
            messages=messages,
            transient=transient,
            has_digest=len(messages) < len(sent),
            state=state,
            model=models.describe(self._model, private.router(agent)),
            system=split_system_prompt(prefix.system)[0] or "",
            tools=tuple(map(read_tool, prefix.tools)),
            conversation_id=agent.session_id,
            agent_name=agent.name,
            is_whole=False,
            watch_only_reason=manager.watch_only_reason,
            is_remote=bool(manager.watch_only_reason) and self._model.stateful,
        )
        if not (self._call or manager.watch_only_reason):
            manager.screening.expect(Screens.of(agent))
        # A call's own copies are as the outer middleware left them.
        is_screened = manager.screening.is_bypassed if self._call else bool(manager.screening)
        return await self.mode.work(self._screened, data) if is_screened else data

    async def screen(self, messages: Sequence[Message]) -> str | None:
        engine, screening = self._manager.engine, self._manager.screening
        if not engine.summary_function and (
            reason := models.unguarded(self._model, self._summarizer(engine.summary_model))
        ):
            return reason
        return (
            await self.mode.work(screening.no_summary_reason, self._window.messages, bool(self._call))
            if screening
            else None
        )

    async def save(self, state: State, before: State) -> None:
        manager = self._manager
        if manager.watch_only_reason:  # The other manager has the place where sessions would look.
            manager.update(state=state)
            self._agent.state.set(KEY, state.usage.json)
        elif before.compaction.records and not state.compaction.records:
            # The history was cleared or replaced. Its archive must not show through in the new conversation.
            old = manager.saved.index
            manager.update(state=state, index=old.emptied())
            await self._window.commit(
                replace(manager.saved, index=await self._archive.restarted(old, self._agent.messages))
            )
        else:
            is_same = state.compaction is before.compaction
            compaction = manager.saved.state.compaction if is_same else state.compaction
            await self._window.commit(replace(manager.saved, state=State(compaction, state.usage)))

    async def rearrange(self, state: State, before: State, window: Sequence[Message]) -> bool:
        agent, manager, archive = self._agent, self._manager, self._archive
        name_messages(agent.messages)
        seen, old, new = list(agent.messages), before.compaction, state.compaction
        live = without_digests(seen, (*new.records, *old.records[-1:]))
        is_taken_back = self._call and new.epoch != old.epoch and (new.epoch in _ids(old) or not new.records)
        at_hand = await archive.originals(manager.saved.index, live, must_be_whole=True) if is_taken_back else live
        if (kept := await self.mode.work(self._kept, at_hand, window)) is None:
            return False
        stays = set(map(name, kept))
        shown = await self.mode.work(self._masks, [each for each in live if name(each) not in stays])
        kept = [*digest_message(new), *kept]
        try:
            await self._window.adopt(archive, must_succeed=True)
            index = manager.saved.index
            if old.records and new.records and _ids(old).isdisjoint(_ids(new)):
                index = await archive.restarted(index, live)
            await undo_points.keep(archive.store or manager.undo_points, old, new, index, live)
            index, new = await archive.filed(await archive.moved(index, live, kept, shown), new)
        except Exception:
            if self._call:  # The request is compacted all the same. The originals stay live until storage is back.
                self._window.advance_in_place(state)
            raise
        if manager.screening:
            was_live = set(map(name, seen))
            restored = [each for each in kept if name(each) not in was_live]
            await self.mode.work(manager.screening.came_back, restored, archive.shown)
        if self._window.has_changed(seen):
            return False
        index = replace(index, flagged=manager.flagged(kept))
        await self._window.commit(replace(manager.saved, state=State(new, state.usage), index=index), kept)
        return True

    async def originals(self, data: ConversationData[Message], must_be_whole: bool) -> Sequence[Message]:
        saved = self._manager.saved
        if self._manager.watch_only_reason:
            return data.messages
        has_restarted = saved.state.compaction.records and not data.state.compaction.records
        return (
            self._window.messages
            if has_restarted
            else await self._archive.originals(saved.index, self._window.messages, must_be_whole)
        )

    async def with_all_records(self, compaction: CompactionState, must_be_whole: bool) -> CompactionState:
        manager, index, count = self._manager, self._manager.saved.index, compaction.filed
        if not count:
            return compaction
        pages, records = manager.filed
        if pages != index.pages or len(records) < count:
            manager.filed = (index.pages, records := await self._archive.records(index, count, must_be_whole))
        return replace(compaction, records=(*records[:count], *compaction.records), filed=0)

    async def previous_window(self, data: ConversationData[Message]) -> tuple[Digest, Sequence[Message]] | None:
        manager, compaction = self._manager, data.state.compaction
        found = await undo_points.find(self._archive.store or manager.undo_points, compaction, manager.saved.index)
        return found and (found[0], await self._archive.originals(found[1], self._window.messages, must_be_whole=True))

    async def replace_originals(self, change: Callable[[Message], Message], state: State, before: State) -> bool:
        manager, archive, saved, seen = self._manager, self._archive, self._manager.saved, list(self._agent.messages)
        live = without_digests(seen, before.compaction.records[-1:])
        digest = digest_message(state.compaction) if len(live) < len(seen) else []

        def changed(message: Message) -> Message:
            return digest[0] if digest and name(message) == name(digest[0]) else change(message)

        if saved.state.compaction != before.compaction:
            return False
        rewrite = await redaction.plan(archive, saved.index, live, changed, self.mode)
        messages, screening = await self.mode.work(lambda: list(map(changed, seen))), manager.screening
        if archive.store:
            whole = await self.with_all_records(before.compaction, must_be_whole=True)
            if self._window.has_changed(seen):
                return False
            await self._window.commit(replace(saved, state=State(whole, before.usage), index=rewrite.meanwhile))
        await rewrite.write(archive, self.mode)
        index, compaction = await archive.filed(rewrite.after, state.compaction)
        screened = [as_message(self._agent.system_prompt_content), *live]
        redacted = await self.mode.work(screening.redacted, screened, change) if screening else screening
        if self._window.has_changed(seen):
            return False
        summary = saved.foreign.get("summary_message")
        foreign = saved.foreign | ({"summary_message": change(summary)} if summary else {})
        try:
            manager.screening = redacted
            await self._window.commit(Saved(State(compaction, state.usage), index, foreign), messages)
        except Exception:
            manager.screening = screening
            raise
        manager.undo_points, manager.filed = MemoryStore(), ([], [])
        return True

    def summary_model(self, given: Model | None) -> SummaryModel[Message]:
        agent, manager, model = self._agent, self._manager, self._summarizer(given)
        asker, prefix = Asker(model, self.mode, private.metadata(agent)), deepcopy(self.prefix)
        if manager.screening and not self._call:
            system: Any = manager.screening.as_shown(as_message(prefix.system))["content"]
            prefix = Prefix(system or None, prefix.tools if manager.last_tools is None else manager.last_tools)
        resume = partial(asker.resume, prefix) if model is self._model else None
        options = partial(asker.agents_options, prefix)
        return SummaryModel(models.describe(model), asker.ask, resume, options, retry_policies(agent))

    def count_summary(self, model: ModelInfo, reply: Reply[Message]) -> None:
        if self._call and self._call.invocation_context:
            models.count(self._call.invocation_context, reply)

    def anthropic_request(self, request: Request[Message]) -> Mapping[str, Any] | None:
        prefix = self.prefix
        return models.anthropic_request(self._model, joined(request), prefix.system, prefix.tool_specs(request))

    def is_busy(self) -> bool:
        return self._window.is_busy

    def stream(self, event: Event) -> None:
        if self._stream:
            self._stream(event)

    def _summarizer(self, given: object) -> Model:
        if isinstance(given, Model):
            return given
        return self._model if self._agent.aux_model is self._agent.model else self._agent.aux_model

    def _screened(self, data: ConversationData[Message]) -> ConversationData[Message]:
        screening, archived, live = self._manager.screening, self._archive.shown, set(map(name, self._window.messages))

        def as_shown(message: Message) -> Message:
            return screening.as_shown(message) if name(message) in live else archived.get(name(message), message)

        messages = data.messages if self._call else [screening.mask(each) or each for each in data.messages]
        return replace(data, messages=messages, as_shown=as_shown)

    def _masks(self, live: Sequence[Message]) -> list[Message]:
        screening = self._manager.screening
        return [shown for each in live if (shown := screening.as_shown(each)) is not each] if screening else []

    def _kept(self, live: Sequence[Message], window: Sequence[Message]) -> list[Message] | None:
        """The core may have had copies. It is the live messages that stay, with any that have arrived meanwhile."""
        if not self._call:
            masked = {name(each): each for each in live if self._manager.screening.mask(each)}
            return [masked.get(name(each), each) for each in window]
        stays = set(map(name, window))
        places = [place for place, each in enumerate(live) if name(each) in stays]
        return [*(live[place] for place in places), *live[places[-1] + 1 :]] if places else None


def _ids(compaction: CompactionState) -> set[str]:
    return {record.report.id for record in compaction.records}
