"""Every use of what Strands and its companions do not publish. Each has a test that fails when it moves.

Any release of Strands may move these names, so each is looked up as it is used, and has a way to do without it.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any, cast

from strands import Agent, InvocationContext
from strands.agent import AgentMetadata
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.hooks import AfterInvocationEvent
from strands.middleware import InvokeModelStage
from strands.models import Model
from strands.models.routing import ModelRouter
from strands.retry import ModelRetryStrategy
from strands.session import SessionManager, SnapshotSessionManager
from strands.storage import Storage
from strands.types.event_loop import Usage

from elbowroom import ElbowroomError

ModelKey = tuple[str | None, str | None]

TESTED_VERSIONS = "1.70"
MOVED = (AttributeError, ImportError, LookupError, TypeError, ValueError)
"""What using a private name raises once it has gone, or has changed its shape."""

_MODEL_KEY = "strands.models._provider_name:_model_key"
_IS_SYNC_CALL = "strands._async:is_run_async_bridge"


def require_session(agent: Agent) -> None:
    """Raise if the agent has a session that cannot be reached. Compacting would then put it out of step."""
    if hasattr(agent, "_session_manager") or session_manager(agent):
        return
    if any(getattr(hook, "__module__", "").startswith("strands.session") for hook in _hooks(agent)):
        raise ElbowroomError(describe_loss("it cannot reach the agent's session manager"))


def missing_features(agent: Agent) -> Iterator[str]:
    """A warning for each feature that this release of Strands turns off. Call it once the session is restored."""
    probes: dict[str, Callable[[], object]] = {
        "the digest does not keep responses to interrupts as the user's words": lambda: _responses(agent),
        "a summary's failed call may be retried less often": lambda: retry_strategy(agent)._reset_retry_state,
        "a summary's tokens are not put under its model's name": lambda: resolve_name(_MODEL_KEY)(agent.model),
        "a summary's tokens are in its report, but not in the invocation's usage or limits": lambda: inspect.signature(
            InvocationContext._record_usage
        ).bind("self", "usage", "provider", "model"),
        "a summary may have to start again when a sync turn ends": lambda: resolve_name(_IS_SYNC_CALL)(),
    }
    if isinstance(session := session_manager(agent), SnapshotSessionManager):
        loss = "messages are archived in the snapshot itself, and those archived earlier cannot be read or redacted"
        probes[loss] = lambda: session._resolved_storage
    for loss, probe in probes.items():
        try:
            probe()
        except MOVED:
            yield describe_loss(loss)


def describe_loss(loss: str) -> str:
    return (
        f"Strands {version('strands-agents')} has moved something that Elbowroom uses, so {loss}. "
        f"Upgrade Elbowroom, or use a release that it was tested with: strands-agents {TESTED_VERSIONS}."
    )


def session_manager(agent: Agent) -> SessionManager | None:
    with suppress(AttributeError):
        return agent._session_manager
    sessions = (owner for owner in _hook_owners(agent) if isinstance(owner, SessionManager))
    # A hook of the user's may refer to another agent's session.
    return next((each for each in sessions if getattr(each, "session_id", agent.session_id) == agent.session_id), None)


def router(agent: Agent) -> ModelRouter | None:
    """The router that the agent was given as its model, if any. `agent.model` is only its first candidate."""
    with suppress(AttributeError):
        return agent._model_router
    return next((owner for owner in _hook_owners(agent) if isinstance(owner, ModelRouter)), None)


def snapshot_storage(manager: SnapshotSessionManager) -> Storage | None:
    """The storage in which `delete_session` looks, if it can be found. `agent.storage` may be another, or None."""
    return getattr(manager, "_resolved_storage", None)


def flush(session: Any) -> None:
    """Send the writes that AgentCore Memory's session manager is holding back. Other sessions hold none."""
    if hasattr(session, "_flush_messages"):
        session._flush_messages()
    elif hasattr(session, "pending_message_count"):
        session.close()  # The public way, which also stops its timer.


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
    """The handlers that see a request, outermost first. Raises one of `MOVED` unless it can tell them all."""
    phases: dict[str, list[Any]] = {"input": [], "wrap": [], "output": []}
    for tagged in agent._middleware_registry._handlers[InvokeModelStage]:
        phases[tagged.phase].append(tagged.handler)
    return [inspect.getclosurevars(adapter).nonlocals["handler"] for adapter in phases["input"]] + phases["wrap"]


def add_innermost(agent: Agent, handler: Any) -> None:
    """Add a Wrap handler, or move it inside those that were added after it. Raises one of `MOVED` if it cannot."""
    tagged = agent._middleware_registry._handlers[InvokeModelStage]
    tagged[:] = [each for each in tagged if each.handler != handler]
    agent.add_middleware(InvokeModelStage, handler)


def interrupt_responses(agent: Agent) -> dict[str, object]:
    """The user's responses, by the interrupt's id, which holds that of its tool call between colons."""
    with suppress(*MOVED):
        return _responses(agent)
    return {}


def metadata(agent: Agent) -> AgentMetadata:
    """What a model makes its prompt cache's key from."""
    with suppress(AttributeError):
        return agent._metadata
    return AgentMetadata(session_id=getattr(session_manager(agent), "session_id", None))


def retry_strategy(agent: Agent) -> ModelRetryStrategy:
    with suppress(AttributeError):
        return agent._retry_strategy
    return next((owner for owner in _hook_owners(agent) if isinstance(owner, ModelRetryStrategy)), ModelRetryStrategy())


def restarted(strategy: ModelRetryStrategy) -> ModelRetryStrategy:
    """A copy that has counted no attempts. The agent's own is counting those of the agent's call."""
    twin = copy(strategy)
    with suppress(*MOVED):
        twin._reset_retry_state()
    return twin


def usage_key(model: Model) -> ModelKey:
    """The provider and the model under which Strands files usage. It takes None for one that is not known."""
    with suppress(*MOVED):
        return cast(ModelKey, resolve_name(_MODEL_KEY)(model))
    return None, None


def record_usage(invocation: InvocationContext, usage: Usage, key: ModelKey) -> None:
    with suppress(*MOVED):
        invocation._record_usage(usage, *key)


def is_sync_call() -> bool:
    """Whether the running event loop is known to be one that Strands made for a single turn."""
    with suppress(*MOVED):
        return bool(resolve_name(_IS_SYNC_CALL)())
    return False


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


def _responses(agent: Agent) -> dict[str, object]:
    return {id: interrupt.response for id, interrupt in agent._interrupt_state.interrupts.items()}


def _hooks(agent: Agent) -> list[Any]:
    """Those for the end of a turn, where a session manager, a router and a retry strategy each register one."""
    return list(agent.hooks.get_callbacks_for(AfterInvocationEvent(agent=agent)))


def _hook_owners(agent: Agent) -> Iterator[object]:
    """The objects whose methods are the agent's hooks, or are called by them."""
    for hook in _hooks(agent):
        if inspect.ismethod(hook):
            yield hook.__self__
        elif inspect.isfunction(hook):
            with suppress(ValueError):  # One of its variables has no value yet.
                yield from inspect.getclosurevars(hook).nonlocals.values()
