"""Every use of what LangChain and LangGraph do not publish. Each has a test that fails when it moves."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import CellType, FunctionType
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig

Handler = Callable[[Any], Any]
"""What `wrap_model_call` is given to pass a request on with."""


def has_checkpointer(config: RunnableConfig) -> bool:
    """In a running graph. A thread id does not prove it."""
    return bool(config.get("configurable", {}).get("__pregel_checkpointer"))


def model_call(handler: Handler) -> Handler | None:
    """The handler that calls the model. It is not `handler` itself where more middleware comes first.

    None unless it is recognised as `create_agent`'s own, since any other may change a request.
    """
    known = _closure(handler)
    is_chain = _is_the_factorys(handler) and known.keys() >= {"inner", "handler", "accumulated_commands"}
    last: Handler = known["handler"] if is_chain else handler
    return last if _is_the_factorys(last) and last.__name__.startswith("_execute_model") else None


def ending_in(handler: Any, last: Handler) -> Handler:
    """A copy of `handler` that runs the same middleware, and then `last` in the place of the model."""
    cells = zip(handler.__code__.co_freevars, handler.__closure__, strict=True)
    closure = tuple(CellType(last) if name == "handler" else cell for name, cell in cells)
    return FunctionType(handler.__code__, handler.__globals__, closure=closure)


def binder(model_call: Handler | None) -> Callable[[Any], Runnable[Any, Any]] | None:
    """Binds a request's model as `create_agent` does, with the tools that stand for its response format."""
    bind = _closure(model_call).get("_get_bound_model")
    return (lambda request: bind(request)[0]) if bind else None


def agent_parts(agent: Any) -> tuple[dict[str, Any], Handler] | None:
    """The fields of an agent's request before any middleware, and what calls its model. The graph keeps neither."""
    known = _model_node(agent)
    names = {"model": "model", "system_message": "system_message", "tools": "default_tools"}
    names["response_format"] = "initial_response_format"
    try:
        return {field: known[name] for field, name in names.items()}, known["_execute_model_sync"]
    except KeyError:
        return None


def wrappers(agent: Any) -> list[Any]:
    """The middleware that wraps an agent's model calls, outermost first. Empty if that cannot be told."""
    return _wrappers(_model_node(agent).get("wrap_model_call_handler"))


def running_wrappers(config: RunnableConfig, handler: Handler) -> list[Any]:
    """The same, from within a call. Where the config is not whole, only those that `handler` leads to."""
    try:
        node = config["configurable"]["__pregel_call"].args[0]().proc.steps[0].func
    except (AttributeError, IndexError, KeyError, TypeError):
        return _wrappers(handler)
    return _wrappers(_closure(node).get("wrap_model_call_handler"))


def configured_model(model: Any, config: RunnableConfig) -> Any:
    """The model that a config picks, if this is what `init_chat_model` gives for one that can be configured."""
    if type(model).__name__ == "_ConfigurableModel":
        with suppress(TypeError):  # The config names no model, and there is no default.
            return model._model(config)
    return model


def _is_the_factorys(function: object) -> bool:
    """By its code, since a wrapper may have copied its name."""
    return isinstance(function, FunctionType) and function.__globals__.get("__name__") == "langchain.agents.factory"


def _wrappers(chain: object) -> list[Any]:
    if middleware := getattr(getattr(chain, "__wrapped__", None), "__self__", None):
        return [middleware]
    known = _closure(chain)
    return [each for name in ("single_handler", "outer", "inner") if name in known for each in _wrappers(known[name])]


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


def anthropic_client(model: Any) -> Any:
    return model._client if type(model).__module__.startswith("langchain_anthropic") else None


def anthropic_request(model: Any, messages: Sequence[BaseMessage], options: Mapping[str, Any]) -> Mapping[str, Any]:
    payload: Mapping[str, Any] = model._get_request_payload(messages, **options)
    return payload
