"""Elbowroom for LangChain. The handler and its trimmer need only `langchain-core`."""

from importlib import import_module
from typing import TYPE_CHECKING

from elbowroom.extras import require

require("langchain", "langchain_core")

from elbowroom_langchain.handler import ElbowroomCallbackHandler  # noqa: E402
from elbowroom_langchain.trimmer import Trimmer  # noqa: E402

if TYPE_CHECKING:
    from elbowroom_langchain.delta_state import DeltaState
    from elbowroom_langchain.middleware import ElbowroomMiddleware

__all__ = ["DeltaState", "ElbowroomCallbackHandler", "ElbowroomMiddleware", "Trimmer"]

_LAZY_MODULES = {"DeltaState": "delta_state", "ElbowroomMiddleware": "middleware"}
"""The names that need more than `langchain-core`, and the module of each."""


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("langchain", "langchain", "langgraph")
    return getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)
