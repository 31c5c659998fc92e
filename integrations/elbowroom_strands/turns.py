"""A Strands agent, as a turn for the core. `agent.messages` is the live window."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from strands import Agent
from strands.middleware import InvokeModelContext
from strands.models import Model
from strands.types.content import Message, split_system_prompt

from elbowroom.integration import (
    Key,
    Reply,
    Request,
    RunMode,
    Summarizing,
    SummaryModel,
    Turn,
    read_tool,
    split_transient,
)
from elbowroom_strands import models, private
from elbowroom_strands.filters import name_by_place
from elbowroom_strands.keeping import InAgentState, InSession
from elbowroom_strands.manager import PerAgentManager
from elbowroom_strands.messages import joined
from elbowroom_strands.summaries import Asker, Prefix, retry_policies
from elbowroom_strands.window import name_messages, without_digests


async def read_turn(agent: Agent, manager: PerAgentManager, mode: RunMode) -> Turn[Message]:
    """The agent's conversation outside a model call, for the handle or a tool."""
    name_messages(agent.messages)
    prefix = Prefix(agent.system_prompt_content, manager.tools.others(agent.tool_registry.get_all_tool_specs()))
    turn = _turn(agent, manager, mode, prefix, None)
    filters = turn.filters if manager.watch_only_reason else manager.watch.count(agent)
    # Middleware may change the system prompt and the tools too, so a summary has them only as it last passed them on.
    summary_prefix = manager.room.keeper.cache(turn.key).last_call if filters.before else prefix
    summarizing = _Summarizing(agent, agent.model, summary_prefix, mode, None)
    return replace(turn, filters=filters, summarizing=summarizing, is_busy=agent.is_invoking)


def turn_of_call(
    agent: Agent,
    manager: PerAgentManager,
    context: InvokeModelContext,
    mode: RunMode,
    stream: Callable[[Mapping[str, Any]], None],
) -> Turn[Message]:
    """The turn of one model call. `context` holds the request as the middleware ahead of Elbowroom has left it."""
    prefix, filters = prefix_of(context, manager), manager.watch.filters
    name_by_place(context.messages, agent.messages)
    turn = _turn(agent, manager, mode, prefix, context)
    manager.room.keeper.cache(turn.key).last_call = prefix
    stored = without_digests(agent.messages, manager.saved.state.compaction.records[-1:]) if filters.before else None
    return replace(
        turn,
        filters=filters,
        stored=None if stored is None else list(stored),
        summarizing=_Summarizing(agent, context.model, prefix, mode, context),
        stream=stream,
        anthropic_request=partial(_anthropic_request, context.model, prefix),
    )


def prefix_of(context: InvokeModelContext, manager: PerAgentManager) -> Prefix:
    return Prefix(context.system_prompt, manager.tools.others(context.tool_specs))


def _turn(
    agent: Agent, manager: PerAgentManager, mode: RunMode, prefix: Prefix, call: InvokeModelContext | None
) -> Turn[Message]:
    model, format, engine = call.model if call else agent.model, manager.saved.adapter, manager.engine
    sent, transient = split_transient((call or agent).messages, agent.messages, format)
    messages = list(without_digests(sent, manager.saved.state.compaction.records[-1:]))
    kind = InAgentState if manager.watch_only_reason else InSession
    keeping = kind(agent, manager, mode, in_call=call is not None)
    summarizer = _summarizer(agent, model, engine.summary_model)
    return Turn(
        format=format,
        messages=messages,
        transient=transient,
        has_digest=len(messages) < len(sent),
        model=models.describe(model, private.router(agent)),
        key=Key(agent.session_id),
        agent_name=agent.name,
        system=split_system_prompt(prefix.system)[0] or "",
        tools=tuple(map(read_tool, prefix.tools)),
        can_add_tools=True,
        store=keeping,
        archive=keeping,
        replace_messages=keeping.replace_messages,
        watch_only_reason=manager.watch_only_reason,
        is_remote=bool(manager.watch_only_reason) and model.stateful,
        no_summary_reason=None if engine.summary_function else models.unguarded(model, summarizer),
    )


@dataclass
class _Summarizing(Summarizing[Message]):
    agent: Agent
    agents_model: Model
    prefix: Prefix | None
    mode: RunMode
    call: InvokeModelContext | None
    has_brief_loop: bool = field(default_factory=private.is_sync_call)

    def model(self, given: Model | None) -> SummaryModel[Message]:
        model = _summarizer(self.agent, self.agents_model, given)
        asker, prefix = Asker(model, self.mode, private.metadata(self.agent)), deepcopy(self.prefix)
        summarizer = SummaryModel(models.describe(model), asker.ask, new_retry_policy=retry_policies(self.agent))
        if prefix is None or model is not self.agents_model:
            return summarizer
        return replace(
            summarizer, resume=partial(asker.resume, prefix), agents_options=partial(asker.agents_options, prefix)
        )

    def bill(self, reply: Reply[Message]) -> None:
        if self.call and self.call.invocation_context:
            models.add_usage(self.call.invocation_context, reply)


def _summarizer(agent: Agent, agents_model: Model, given: object) -> Model:
    if isinstance(given, Model):
        return given
    return agents_model if agent.aux_model is agent.model else agent.aux_model


def _anthropic_request(model: Model, prefix: Prefix, request: Request[Message]) -> Mapping[str, Any] | None:
    return models.anthropic_request(model, joined(request), prefix.system, prefix.tool_specs(request))
