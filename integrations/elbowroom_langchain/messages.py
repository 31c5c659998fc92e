"""LangChain's messages, to and from the core's form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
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

from elbowroom.integration import (
    BLANK_SCREEN_URL,
    SCREENSHOT_RESULT,
    Edit,
    Format,
    Message,
    Other,
    ToolResult,
    cache_points,
    in_extra_fields,
    read_message,
    rewrite,
    to_json,
    typed_text,
)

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
        keys = ("id",) * self.keeps_names + ("type", "name", "content", "tool_calls", "tool_call_id")
        rows = list(map(attrgetter("__dict__"), natives))
        return list(zip(*(map(dict.get, rows, repeat(key)) for key in keys), strict=True))  # No loop in Python.

    def read(self, native: BaseMessage) -> Message:
        return replace(_read(native), source=_source(native), cache_point=cache_points.first_in(native.content))

    def is_pinned(self, native: BaseMessage) -> bool:
        return False

    def edit(self, native: BaseMessage, edit: Edit) -> BaseMessage:
        if isinstance(native, ToolMessage):
            inside = edit.inside(_read(native).results[0])
            return native.model_copy(update={"content": rewrite(native.content, inside, typed_text)})
        if edit.drops_thinking:
            native = _without_item_ids(native)
        if not (isinstance(native, AIMessage) and (native.tool_calls or native.invalid_tool_calls)):
            return native.model_copy(update={"content": rewrite(native.content, edit, typed_text)})
        # A call may be both in the content and beside it, and each adapter reads its own.
        fields = {
            "content": native.content,
            "tool_calls": [{**call, "type": "tool_call"} for call in native.tool_calls],
            "invalid_tool_calls": [{**call, "type": "invalid_tool_call"} for call in native.invalid_tool_calls],
        }
        edited = {name: rewrite(value, edit, typed_text, may_be_empty=True) for name, value in fields.items()}
        return native.model_copy(update=edited)

    def write(self, message: Message, id: str) -> BaseMessage:
        if message.results:
            return _tool_message(message.results[0], id)
        content = cache_points.after(typed_text(message.said), message.cache_point) if message.cache_point else None
        return (AIMessage if message.role == "assistant" else HumanMessage)(content or message.said, id=id)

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
    return len(messages) == len(others) and all(map(is_, messages, others))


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


def _read(native: BaseMessage) -> Message:
    if isinstance(native, ToolMessage):
        fields = {"role": "tool", "tool_call_id": native.tool_call_id, "status": native.status}
        return read_message(fields | {"type": native.additional_kwargs.get("type"), "content": native.content or None})
    if isinstance(native, FunctionMessage):  # The old function calling has no ids to pair by, so it passes through.
        return Message("user", (Other("function_result", native.text),))
    if (call := native.additional_kwargs.get("function_call")) and not getattr(native, "tool_calls", None):
        return Message("assistant", (Other("function_call", f"{native.text} {to_json(call)}"),))
    if isinstance(native, AIMessage):
        # With output_version="v0", ChatOpenAI keeps a computer's call apart from the content.
        outputs = native.additional_kwargs.get("tool_outputs") or ()
        apart = [item for item in outputs if isinstance(item, dict) and item.get("type") == "computer_call"]
        calls = [*native.tool_calls, *native.invalid_tool_calls, *apart]
        turn = {"role": "assistant", "name": native.name, "content": native.content or None, "tool_calls": calls}
        message = read_message(turn)
        return replace(message, carried=(*message.carried, *in_extra_fields(native.additional_kwargs)))
    return read_message({"role": role_of(native), "name": native.name, "content": native.content})


def _without_item_ids(native: BaseMessage) -> BaseMessage:
    """The Responses API refuses an item that it knows by its id, once the reasoning before it has gone."""
    if isinstance(native.content, str):
        return native
    content = [
        {key: value for key, value in block.items() if key != "id"}
        if isinstance(block, dict) and block.get("type") in ("text", "function_call")
        else block
        for block in native.content
    ]
    return native.model_copy(update={"content": content})


def _source(native: BaseMessage) -> str:
    marks = native.additional_kwargs
    if "read_file_tool_call_id" in marks:  # deepagents shows a tool's video in a message of the user's role.
        return "read_file"
    if native.name and native.name.startswith("nemotron_"):  # Its harness profile for that model signs nudges so.
        return native.name
    return source if isinstance(source := marks.get("lc_source"), str) else ""


def _tool_message(result: ToolResult, id: str) -> ToolMessage:
    """The Responses API wants each kind of call answered in kind."""
    text = Message("user", result.parts).said
    write = partial(ToolMessage, tool_call_id=result.call_id, status="error", id=id)
    if result.kind == SCREENSHOT_RESULT:
        return write(BLANK_SCREEN_URL, additional_kwargs={"type": result.kind})
    return write([{"type": result.kind, "output": text}] if result.kind == "custom_tool_call_output" else text)
