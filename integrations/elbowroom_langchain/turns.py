"""A LangChain conversation, as a turn for the core. The caller's history stays whole, and the model gets a view."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from elbowroom.integration import ByteStore, Model, Request, RunMode, Turn
from elbowroom_langchain import private
from elbowroom_langchain.call_setup import CallSetup, Prefix
from elbowroom_langchain.identity import Identity
from elbowroom_langchain.messages import BY_CONTENT
from elbowroom_langchain.models import BoundModel
from elbowroom_langchain.summaries import LangChainSummarizing

_OPENING_CHARACTERS = 1_000


def bare_turn(
    identity: Identity, messages: Sequence[BaseMessage], byte_store: ByteStore | None = None
) -> Turn[BaseMessage]:
    """A turn that says only which conversation this is. `with_setup` completes it."""
    opening = messages[0].text[:_OPENING_CHARACTERS] if messages and identity.conversation_id is None else ""
    return Turn(
        format=BY_CONTENT,
        messages=messages,
        model=Model(),
        key=identity.key(opening),
        agent_name=identity.agent_name,
        byte_store=byte_store,
    )


def with_setup(
    turn: Turn[BaseMessage], setup: CallSetup, config: RunnableConfig, mode: RunMode, **more: Any
) -> Turn[BaseMessage]:
    return replace(
        turn,
        model=setup.model,
        system=system_text(setup.system),
        tools=setup.tools,
        can_add_tools=setup.can_add_tools,
        summarizing=LangChainSummarizing(setup, config, mode),
        anthropic_request=partial(_anthropic_request, setup.prefix) if setup.prefix else None,
        watch_only_reason=setup.watch_only_reason,
        no_summary_reason=setup.no_summary_reason,
        **more,
    )


def system_text(messages: Sequence[BaseMessage]) -> str:
    return "\n".join(message.text for message in messages)


def _anthropic_request(prefix: Prefix, request: Request[BaseMessage]) -> Mapping[str, Any] | None:
    bound = BoundModel.of(prefix.bind(request.tools))
    return private.anthropic_request(bound.model, [*prefix.system, *request.messages], bound.options)
