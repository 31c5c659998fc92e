"""Every use of what Strands and its companions do not publish. Each has a test that fails when it moves."""

import inspect
from collections.abc import Mapping
from copy import copy
from typing import Any

from strands import Agent, InvocationContext
from strands._async import is_run_async_bridge
from strands.agent import AgentMetadata
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.middleware import InvokeModelStage
from strands.models import Model
from strands.models._provider_name import _model_key
from strands.models.routing import ModelRouter
from strands.retry import ModelRetryStrategy
from strands.session import SessionManager, SnapshotSessionManager
from strands.storage import Storage
from strands.types.event_loop import Usage

ModelKey = tuple[str | None, str | None]


def session_manager(agent: Agent) -> SessionManager | None:
    return agent._session_manager


def router(agent: Agent) -> ModelRouter | None:
    """`agent.model` is only its first candidate."""
    return agent._model_router


def snapshot_storage(manager: SnapshotSessionManager) -> Storage:
    """Where `delete_session` looks. `agent.storage` may be another, or None."""
    return manager._resolved_storage


def flush(session: object) -> None:
    """Send the writes that AgentCore Memory's session manager is holding back. Its `close` would stop its timer too."""
    if send := getattr(session, "_flush_messages", None):
        send()


def has_default_manager(agent: Agent) -> bool:
    """Whether Strands chose the sliding window, and not the user. Only the running constructor can tell."""
    if type(agent.conversation_manager) is not SlidingWindowConversationManager:
        return False
    # By its module and not as `Agent.__init__`, in whose place instrumentation may have put anything.
    frame = inspect.currentframe()
    while frame and not (frame.f_globals.get("__name__") == Agent.__module__ and frame.f_code.co_name == "__init__"):
        frame = frame.f_back
    return frame is None or frame.f_locals.get("conversation_manager") is None


def model_middleware(agent: Agent) -> list[Any]:
    """The handlers that see a request, outermost first."""
    tagged = agent._middleware_registry._handlers.get(InvokeModelStage, [])
    inputs = [inspect.getclosurevars(each.handler).nonlocals["handler"] for each in tagged if each.phase == "input"]
    return inputs + [each.handler for each in tagged if each.phase == "wrap"]


def add_innermost(agent: Agent, handler: Any) -> None:
    """Add a Wrap handler, or move it inside those that were added after it."""
    tagged = agent._middleware_registry._handlers[InvokeModelStage]
    tagged[:] = [each for each in tagged if each.handler != handler]
    agent.add_middleware(InvokeModelStage, handler)


def interrupt_responses(agent: Agent) -> dict[str, object]:
    """By the interrupt's id, which holds that of its tool call between colons."""
    return {id: interrupt.response for id, interrupt in agent._interrupt_state.interrupts.items()}


def metadata(agent: Agent) -> AgentMetadata:
    """What a model makes its prompt cache's key from."""
    return agent._metadata


def retry_strategy(agent: Agent) -> ModelRetryStrategy:
    return agent._retry_strategy


def restarted(strategy: ModelRetryStrategy) -> ModelRetryStrategy:
    """A copy that has counted no attempts. The agent's own is counting those of the agent's call."""
    (twin := copy(strategy))._reset_retry_state()
    return twin


def usage_key(model: Model) -> ModelKey:
    return _model_key(model)


def record_usage(invocation: InvocationContext, usage: Usage, key: ModelKey) -> None:
    invocation._record_usage(usage, *key)


def is_sync_call() -> bool:
    """Whether the running event loop is one that Strands made for a single turn."""
    return is_run_async_bridge()


def lasting_client(model: Model) -> Any:
    """The client that the model keeps from call to call, if any."""
    return getattr(model, "_custom_client", None) or getattr(model, "client", None)


def with_client(model: Model, client: object) -> Model:
    """A copy of the model, with this in the place of its lasting client."""
    vars(twin := copy(model))["_custom_client" if getattr(model, "_custom_client", None) else "client"] = client
    return twin


def stored_config(model: Model) -> Mapping[str, Any]:
    """What the model builds its requests from. `get_config` adds to it. Empty if it is kept in some other way."""
    config = vars(model).get("config")
    return config if isinstance(config, Mapping) else {}


def with_config(model: Model, config: Mapping[str, Any]) -> Model:
    """A copy of the model, with this as its stored config. `update_config` cannot take an entry out."""
    vars(twin := copy(model))["config"] = config
    return twin


def made_its_connections(client: object) -> bool:
    """Whether an Anthropic or OpenAI client was given no `http_client`, so that a new one would do as well."""
    return type(getattr(client, "_client", None)).__name__ == "AsyncHttpxClientWrapper"
