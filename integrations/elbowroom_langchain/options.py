"""Reads and changes a model's options, which LangChain keeps in its fields and in the bindings around it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase

from elbowroom_langchain.models import flattened

_CHOOSE_RESPONSES_API = ("context_management", "truncation", "text")
"""`ChatOpenAI` uses Chat Completions unless it is told which API to use, or has an option such as these."""


def option_sets(runnable: Any) -> Iterator[Mapping[str, Any]]:
    """Those of the model, of its fallbacks and of each binding."""
    if isinstance(runnable, RunnableBindingBase):
        yield runnable.kwargs
        yield from option_sets(runnable.bound)
    elif isinstance(runnable, RunnableWithFallbacks | RunnableSequence):
        for part in runnable.steps if isinstance(runnable, RunnableSequence) else runnable.runnables:
            yield from option_sets(part)
    elif isinstance(runnable, BaseChatModel):
        yield _fields(runnable)


def with_options(
    runnable: Any, change: Callable[[Mapping[str, Any]], dict[str, Any]], bound: Mapping[str, Any] | None = None
) -> Any:
    """A copy in which each set of options is changed. `bound` is what the bindings around it held."""
    bound = bound or {}
    if isinstance(runnable, RunnableBindingBase):
        inner = with_options(runnable.bound, change, {**runnable.kwargs, **bound})
        return runnable.model_copy(update={"bound": inner, "kwargs": change(runnable.kwargs)})
    if isinstance(runnable, RunnableWithFallbacks):
        main, *others = (with_options(model, change, bound) for model in runnable.runnables)
        return runnable.model_copy(update={"runnable": main, "fallbacks": others})
    if isinstance(runnable, RunnableSequence):
        return RunnableSequence(*(with_options(step, change, bound) for step in runnable.steps))
    if isinstance(runnable, BaseChatModel):
        return _with_fields(runnable, change(_fields(runnable)), bound)
    return runnable


def _fields(model: BaseChatModel) -> dict[str, Any]:
    """Without the required ones, which no copy could leave out."""
    return {name: getattr(model, name) for name, field in type(model).model_fields.items() if not field.is_required()}


def _with_fields(model: BaseChatModel, wanted: Mapping[str, Any], bound: Mapping[str, Any]) -> BaseChatModel:
    """A field that is left out takes its default. A model that needs no change is not copied, as it may hold state."""
    fields, declared = _fields(model), type(model).model_fields
    defaults = {name: declared[name].get_default(call_default_factory=True) for name in fields if name not in wanted}
    values = {**defaults, **wanted}
    update = {name: value for name, value in values.items() if value is not fields[name] and value != fields[name]}
    if "use_responses_api" in fields and fields["use_responses_api"] is None:
        given = flattened({**fields, "extra_body": None}, {**bound, "extra_body": None})  # It does not look in there.
        if any(given.get(name) is not None for name in _CHOOSE_RESPONSES_API):
            update["use_responses_api"] = True
    return model.model_copy(update=update) if update else model
