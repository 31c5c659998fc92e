"""An agent state whose checkpoints store only what each step adds."""

from collections.abc import Sequence
from functools import reduce
from typing import Annotated, Any

from langchain.agents import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel
from langgraph.graph.message import add_messages
from typing_extensions import NotRequired, Required

from elbowroom_langchain import private
from elbowroom_langchain.graph_state import PatchedText, apply_patches


def _add_all(messages: Any, updates: Sequence[Any]) -> Any:
    return reduce(add_messages, updates, messages)


# Each is stored whole once in so many updates. A larger number saves room, and makes each turn replay more of them.
_MESSAGES = DeltaChannel[Any](private.delta_reducer() or _add_all, snapshot_frequency=1_000)
_MEMORY = DeltaChannel[Any](apply_patches, snapshot_frequency=20)


class DeltaState(AgentState[Any]):
    """Pass it as `state_schema`, and a thread's checkpoints grow with its length, not with the square of it."""

    messages: Required[Annotated[list[AnyMessage], _MESSAGES]]
    elbowroom_memory: NotRequired[Annotated[PatchedText, _MEMORY, PrivateStateAttr]]
