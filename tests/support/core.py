"""The core with no framework: a conversation is a list of the core's own messages."""

from elbowroom.call.reconcile import reconcile
from elbowroom.history.reader import Reader
from elbowroom.history.state import State
from elbowroom.messages.parts import Message, Text, Thinking, ToolCall, ToolResult
from elbowroom.providers.counting.counter import counter_for
from elbowroom.providers.models import Model
from elbowroom.settings import Settings
from elbowroom.turn import ConversationData
from tests.support.agents import prose

MODEL = "claude-sonnet-4-5"


class PlainAdapter:
    keeps_names = False

    def shapes(self, natives):
        return list(natives)

    def read(self, native):
        return native

    def is_pinned(self, native):
        return False


def measure(messages, state=None, model=MODEL, **settings):
    data = ConversationData(
        format=PlainAdapter(), messages=messages, state=state or State(), model=Model(model), can_add_tools=True
    )
    return reconcile(data, Settings(**settings), Reader(PlainAdapter(), counter_for(model)))


def user(text):
    return Message("user", (Text(text),))


def assistant(text):
    return Message("assistant", (Text(text),))


def step(id, *sizes, thinks=False):
    """A tool call for each size, and their results of that many words."""
    ids = [f"{id}-{number}" for number in range(len(sizes))]
    calls = tuple(ToolCall(each, "fetch", {"name": f"docs/{each}.md"}) for each in ids)
    results = [ToolResult(each, (Text(prose(size, each)),)) for each, size in zip(ids, sizes, strict=True)]
    thinking = (Thinking("Let me look."),) * thinks
    return [Message("assistant", thinking + calls), *(Message("user", (result,)) for result in results)]
