"""LangChain's messages, to and from the core's form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from operator import attrgetter, is_
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
    message_to_dict,
)

from elbowroom.integration import Edit, Format, LangChainFormat, Message

_AS_DATA = LangChainFormat()
_CLASSES: dict[str, type[BaseMessage]] = {
    "human": HumanMessage,
    "ai": AIMessage,
    "tool": ToolMessage,
    "function": FunctionMessage,
    "chat": ChatMessage,
}
_COMPARED = ("type", "name", "content", "tool_calls", "tool_call_id")
_EDITED = ("content", "tool_calls", "invalid_tool_calls")
_WITH_TEXT = (
    *("content", "name", "tool_calls", "invalid_tool_calls", "tool_call_chunks"),
    *("additional_kwargs", "response_metadata", "artifact"),
)


@dataclass(frozen=True, slots=True)
class LangChainAdapter(Format[BaseMessage]):
    keeps_names: bool = False
    """Only a checkpointer keeps ids. Elsewhere a history may be rebuilt, with fresh ones, for every call."""

    def name(self, native: BaseMessage) -> str | None:
        return native.id

    def shapes(self, natives: Sequence[BaseMessage]) -> list[object]:
        keys = ("id", *_COMPARED) if self.keeps_names else _COMPARED
        rows = list(map(attrgetter("__dict__"), natives))
        return list(zip(*(map(dict.get, rows, repeat(key)) for key in keys), strict=True))  # No loop in Python.

    def read(self, native: BaseMessage) -> Message:
        return _AS_DATA.read(_fields_of(native))

    def is_pinned(self, native: BaseMessage) -> bool:
        return False

    def edit(self, native: BaseMessage, edit: Edit) -> BaseMessage:
        edited = _AS_DATA.edit(_fields_of(native), edit)
        return native.model_copy(update={name: edited[name] for name in _EDITED if name in edited})

    def write(self, message: Message, id: str) -> BaseMessage:
        fields = _AS_DATA.write(message, id)
        return _CLASSES[fields["type"]](**fields, id=id)

    def dump(self, native: BaseMessage) -> Any:
        return message_to_dict(native)

    def with_fields(self, native: BaseMessage, change: Callable[[Any], Any]) -> BaseMessage:
        fields = {name: value for name, value in vars(native).items() if name in _WITH_TEXT}
        if native.type == "tool":  # Gemini pairs a result with its call by the tool's name.
            fields.pop("name", None)
        return native if (changed := change(fields)) is fields else native.model_copy(update=changed)

    def message(self, given: Any) -> BaseMessage:
        return convert_to_messages([given])[0]


BY_NAME = LangChainAdapter(keeps_names=True)
BY_CONTENT = LangChainAdapter(keeps_names=False)


def role_of(message: BaseMessage) -> str:
    return message.role if isinstance(message, ChatMessage) else message.type.removesuffix("MessageChunk").lower()


def split_system(messages: Sequence[BaseMessage]) -> tuple[list[BaseMessage], Sequence[BaseMessage]]:
    """The system messages that open a request, and the conversation."""
    roles = map(role_of, messages)
    start = next((place for place, role in enumerate(roles) if role not in ("system", "developer")), len(messages))
    return list(messages[:start]), messages[start:] if start else messages  # A long history is costly to copy.


def are_same(messages: Sequence[object], others: Sequence[object]) -> bool:
    """Whether both hold the very same objects. Equal messages may yet differ in the ids that LangChain made up."""
    return messages is others or (len(messages) == len(others) and all(map(is_, messages, others)))


def with_stored_ids(sent: Sequence[BaseMessage], stored: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """Middleware that writes a message anew, rather than copy it, gives it another id on every call."""
    if are_same(sent[: len(stored)], stored):
        return sent
    known, present = ({message.id for message in messages} for messages in (stored, sent))
    named = [
        new.model_copy(update={"id": old.id})
        if new.type == old.type and new.id not in known and old.id not in present
        else new
        for new, old in zip(sent, stored, strict=False)
    ]
    return [*named, *sent[len(named) :]]


def _fields_of(native: BaseMessage) -> dict[str, Any]:
    return {**vars(native), "type": _standard_type(type(native)) or native.type}


@cache
def _standard_type(message_class: type) -> str | None:
    """The `type` of the class of LangChain's that this one extends. A subclass may give itself another."""
    return next((name for name, standard in _CLASSES.items() if issubclass(message_class, standard)), None)
