"""Every use of what LangChain and LangGraph do not publish. Each has a test that fails when it moves.

Where a name is not found, its feature is turned off, and the log says so once. What is safe never depends on one.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from types import CellType, FunctionType
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig

Handler = Callable[[Any], Any]
"""What `wrap_model_call` is given to pass a request on with."""

_CHECKPOINTER_KEY = "__pregel_checkpointer"
_CALL_KEY = "__pregel_call"
_FACTORY = "langchain.agents.factory"
_REQUEST_VARIABLES = {
    "model": "model",
    "system_message": "system_message",
    "tools": "default_tools",
    "response_format": "initial_response_format",
}
"""For each field of a `ModelRequest`, the variable of `create_agent` that holds its first value."""


def tells_of_checkpointer(config: RunnableConfig) -> bool:
    """Whether `has_checkpointer` can be relied on. LangGraph sets its key in every node, if only to None."""
    return _CHECKPOINTER_KEY in config.get("configurable", {})


def has_checkpointer(config: RunnableConfig) -> bool:
    """Whether the running graph has a checkpointer. A thread id does not prove it."""
    return bool(config.get("configurable", {}).get(_CHECKPOINTER_KEY))


def model_call(handler: Handler) -> Handler | None:
    """The handler that calls the model. It is not `handler` itself where more middleware comes first.

    None unless it is recognised as `create_agent`'s own, since any other may change a request.
    """
    known = _closure(handler)
    is_chain = _is_the_factorys(handler) and known.keys() >= {"inner", "handler", "accumulated_commands"}
    last: Handler = known["handler"] if is_chain else handler
    if _is_the_factorys(last) and last.__name__.startswith("_execute_model"):
        return last
    if _module_of(last).startswith("langchain."):  # Otherwise it is the user's, as in a subclass.
        _say_lost("act after later middleware. It uses only what it sees the model get, so list it last")
    return None


def ending_in(handler: Any, last: Handler) -> Handler:
    """A copy of `handler` that runs the same middleware, and then `last` in the place of the model."""
    cells = zip(handler.__code__.co_freevars, handler.__closure__, strict=True)
    closure = tuple(CellType(last) if name == "handler" else cell for name, cell in cells)
    copy = FunctionType(handler.__code__, handler.__globals__, argdefs=handler.__defaults__, closure=closure)
    copy.__kwdefaults__ = handler.__kwdefaults__
    return copy


def binder(model_call: Handler | None) -> Callable[[Any], Runnable[Any, Any]] | None:
    """Binds a request's model as `create_agent` does, with the tools that stand for its response format."""
    if bind := _closure(model_call).get("_get_bound_model"):
        return lambda request: bind(request)[0]
    if _is_the_factorys(model_call) and getattr(model_call, "__name__", "").startswith("_execute_model"):
        _say_lost("give a summary call the tools of a response format, so that call may miss the prompt cache")
    return None


def agent_parts(agent: Any) -> tuple[dict[str, Any], Handler] | None:
    """The fields of an agent's request before any middleware, and what calls its model. The graph keeps neither."""
    known = _model_node(agent)
    try:
        return {field: known[name] for field, name in _REQUEST_VARIABLES.items()}, known["_execute_model_sync"]
    except KeyError:
        if agent is not None:
            _say_lost("find an agent's model before this process has called it. Until then a summary needs summarizer=")
        return None


def is_only_middleware(middleware: object, agent: Any) -> bool:
    """Whether the agent is known to have no other middleware that runs ahead of a model call, or around it."""
    if agent is None:
        return False
    has_earlier_hook = any(
        node not in ("__start__", "model", "tools") and ".after_" not in node for node in agent.nodes
    )
    return not has_earlier_hook and _listed_wrappers(_model_node(agent)) == [middleware]


def running_wrappers(config: RunnableConfig, handler: Handler) -> list[Any]:
    """The middleware around the running model call. Where the config is not whole, those that `handler` leads to."""
    try:
        node = config["configurable"][_CALL_KEY].args[0]().proc.steps[0].func
    except (AttributeError, IndexError, KeyError, TypeError):
        if tells_of_checkpointer(config):
            _say_lost("see a ModelFallbackMiddleware that is listed before it, so it compacts for the main model")
        return _wrappers(_closure(handler).get("inner")) or []
    return _listed_wrappers(_closure(node))


def configured_model(model: Any, config: RunnableConfig) -> Any:
    """The model that a config picks, if this is what `init_chat_model` gives for one that can be configured."""
    if not type(model).__module__.startswith("langchain.chat_models"):
        return model
    if pick := getattr(type(model), "_model", None):
        with suppress(TypeError):  # The config names no model, and there is no default.
            return pick(model, config)
    else:
        _say_lost("tell which model a config picks for init_chat_model. Set context_window")
    return model


def delta_reducer() -> Any:
    """LangGraph's reducer for messages in a `DeltaChannel`. With no other does it store an id for a bare string."""
    from langgraph.graph import message  # Here, since the handler needs only langchain-core.

    if (reducer := getattr(message, "_messages_delta_reducer", None)) is None:
        _say_lost("keep the ids of messages that reach a DeltaState as strings or tuples. Pass message objects")
    return reducer


def anthropic_client(model: Any) -> Any:
    """The SDK's client in a `ChatAnthropic`. None for any other model."""
    return _for_exact_counts(model, "_client") if type(model).__module__.startswith("langchain_anthropic") else None


def anthropic_request(
    model: Any, messages: Sequence[BaseMessage], options: Mapping[str, Any]
) -> Mapping[str, Any] | None:
    """The keywords that a `ChatAnthropic` would give the SDK."""
    to_keywords = _for_exact_counts(model, "_get_request_payload")
    return to_keywords(messages, **options) if to_keywords else None


def _for_exact_counts(model: Any, name: str) -> Any:
    if (found := getattr(model, name, None)) is None:
        _say_lost("ask Anthropic for exact counts. It estimates them")
    return found


@cache
def _say_lost(feature: str) -> None:
    logging.getLogger("elbowroom").warning(
        "With this release of LangChain, Elbowroom cannot %s. A newer Elbowroom may mend that.", feature
    )


def _module_of(function: object) -> str:
    """The module whose code it is. Its `__module__` may have been copied from a function that it wraps."""
    return str(function.__globals__.get("__name__")) if isinstance(function, FunctionType) else ""


def _is_the_factorys(function: object) -> bool:
    return _module_of(function) == _FACTORY


def _listed_wrappers(model_node: Mapping[str, Any]) -> list[Any]:
    """The middleware that wraps an agent's model calls, outermost first. Empty if that cannot be told."""
    found = _wrappers(model_node.get("wrap_model_call_handler"))
    if found is None:
        _say_lost("list an agent's other middleware. It assumes that some may hide text, and that none falls back")
    return found or []


def _wrappers(chain: object) -> list[Any] | None:
    """None unless every link is recognised, since a part of the list could pass for the whole."""
    if middleware := getattr(getattr(chain, "__wrapped__", None), "__self__", None):
        return [middleware]
    known = _closure(chain)
    if "single_handler" in known:
        return _wrappers(known["single_handler"])
    if not known.keys() >= {"outer", "inner"}:
        return None
    outer, inner = _wrappers(known["outer"]), _wrappers(known["inner"])
    return [*outer, *inner] if outer and inner else None


def _model_node(agent: Any) -> dict[str, Any]:
    try:
        return _closure(agent.builder.nodes["model"].runnable.func)
    except (AttributeError, KeyError):
        return {}


def _closure(function: object) -> dict[str, Any]:
    if not isinstance(function, FunctionType):
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != CellType()}  # One may be yet to be filled.
