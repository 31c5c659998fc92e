"""Asks a Strands model for a summary, on a loop and thread other than the agent's, and perhaps after its turn."""

import weakref
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import count
from typing import Any, cast

from strands import Agent
from strands.agent import AgentMetadata
from strands.hooks import AfterModelCallEvent
from strands.models import Model
from strands.types.content import Message, SystemPrompt
from strands.types.tools import ToolSpec

from elbowroom.integration import CallerLoop, Reply, Request, RetryPolicy, RunMode, summary_options
from elbowroom_strands import models, private
from elbowroom_strands.messages import joined, tool_spec


class Asker:
    """Sends summary requests to one model. It holds nothing of the agent, which may be dropped meanwhile."""

    def __init__(self, model: Model, mode: RunMode, metadata: AgentMetadata | None = None) -> None:
        self._model, self._metadata = model, metadata
        self._caller = CallerLoop(mode) if _needs_callers_loop(model) else None

    async def ask(self, messages: list[Message]) -> Reply[Message]:
        """Send a transcript."""
        return await self._send(models.with_options(self._model, summary_options.for_transcript), messages, None, [])

    async def resume(self, prefix: "Prefix", request: Request[Message]) -> Reply[Message]:
        model = models.with_options(self._model, summary_options.for_resuming)
        return await self._send(model, joined(request), prefix.system, prefix.tool_specs(request))

    def agents_options(self, prefix: "Prefix") -> list[Mapping[str, Any]]:
        """A prefix's tools are left out, as they all run in the client and hold no cache marker."""
        return [models.options(self._model), {"system": prefix.system}]

    async def _send(
        self, model: Model, messages: list[Message], system: SystemPrompt, tools: list[ToolSpec]
    ) -> Reply[Message]:
        async def call() -> Reply[Message]:
            async with _with_own_connections(model) as connected:
                return await models.ask(connected, copies, system, tools, self._metadata)

        copies = deepcopy(messages)  # Strands edits messages in place.
        return await (self._caller.run(call) if self._caller else call())


@dataclass(frozen=True)
class Prefix:
    """What goes ahead of the messages in the agent's own calls, and so in its prompt cache."""

    system: SystemPrompt
    tools: list[ToolSpec]
    """Without Elbowroom's."""

    def tool_specs(self, request: Request[Message]) -> list[ToolSpec]:
        return [*self.tools, *map(tool_spec, request.tools)]


def retry_policies(agent: Agent) -> Callable[[], RetryPolicy]:
    """Makes, for each call, a policy that decides as the agent's `retry_strategy` does."""
    agents_strategy = private.retry_strategy(agent)
    weak_agent = cast(Agent, weakref.proxy(agent))  # A summary must not keep a dropped agent alive.

    def new_policy() -> RetryPolicy:
        strategy, attempts = private.restarted(agents_strategy), count(1)

        async def seconds_to_wait(error: Exception) -> float | None:
            event = AfterModelCallEvent(agent=weak_agent, exception=error, attempt_count=next(attempts))
            decision = await strategy.compute_retry_decision(event)
            return decision.wait if decision.retry else None

        return seconds_to_wait

    return new_policy


def _needs_callers_loop(model: Model) -> bool:
    """Whether the model must be called on the agent's loop, to which an async client's connections are bound."""
    if _renewal(model):
        return False
    if client := private.lasting_client(model):
        return not type(client).__module__.startswith("botocore")
    # The user's own class may hold such things, unless each turn has a new loop anyway.
    return not (type(model).stream.__module__.startswith("strands.") or private.is_sync_call())


def _renewal(model: Model) -> Any:
    """A function that makes the model another client like its own, where that can be known."""
    client = private.lasting_client(model)
    sdk = type(client).__module__.partition(".")[0]
    if sdk in ("anthropic", "openai") and private.made_its_connections(client):
        return lambda: client.copy(http_client=import_module(sdk).DefaultAsyncHttpxClient())
    if type(model).__module__ == "strands.models.llamacpp":
        import httpx

        return partial(httpx.AsyncClient, base_url=client.base_url, timeout=client.timeout, headers=client.headers)
    return None


@asynccontextmanager
async def _with_own_connections(model: Model) -> AsyncIterator[Model]:
    if renew := _renewal(model):
        async with renew() as client:
            yield private.with_client(model, client)
    else:
        yield model
