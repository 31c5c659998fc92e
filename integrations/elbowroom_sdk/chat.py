"""The handle on a conversation that the caller keeps, and Elbowroom's tools for the caller's own loop."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, MutableSequence, Sequence
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from elbowroom import Conversation, ElbowroomError
from elbowroom.integration import (
    ASYNC,
    SYNC,
    Filters,
    Key,
    Room,
    RunMode,
    State,
    Tool,
    Turn,
    as_data,
    fields,
    format_of,
    read_call,
    run,
    tools,
)
from elbowroom_sdk.apis import APIS
from elbowroom_sdk.requests import ModelRequest, bare_turn

if TYPE_CHECKING:
    from typing_extensions import Self

_entered: ContextVar[tuple[Chat, ...]] = ContextVar("elbowroom_chats", default=())
_PYTHON_TYPES = {"string": str, "integer": int}


class Chat(Conversation):
    """Get one from `Elbowroom.conversation`. Within its `with` block, the wrapped clients' calls belong to it."""

    def __init__(self, room: Room, id: str | None, messages: Sequence[Any] | None) -> None:
        super().__init__(room.engine, room.hosts(self._read_turn))
        self.id = id
        self._room, self._messages = room, messages
        self._own_last_call: ModelRequest | None = None
        """The room's copy is dropped when it has been idle, and a conversation with no id has none."""

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        chats = _entered.get()  # A generator may be resumed in a context that never entered it.
        place = max((place for place, chat in enumerate(chats) if chat is self), default=len(chats))
        _entered.set(chats[:place] + chats[place + 1 :])

    def tools(self, api: Literal["openai", "responses", "anthropic"]) -> list[dict[str, Any]]:
        """Recall, and any other tool that the settings turn on, to list with yours. `openai` is Chat Completions."""
        writers = {each.name: each.write_tool for each in APIS}
        if api not in writers:
            raise ElbowroomError(f"There is no API named {api!r}. Use {', '.join(map(repr, writers))}.")
        return [deepcopy(writers[api](tool)) for tool in tools.possible(self._engine.settings)]

    @property
    def functions(self) -> list[Callable[..., str]]:
        """The same tools as plain functions, for a framework that makes tools of those."""
        return [_as_function(tool, partial(self._answer, SYNC)) for tool in tools.possible(self._engine.settings)]

    def answer(self, call: Any) -> str | None:
        """The result of a tool call from a reply, or None if it is for you to run.

        Elbowroom answers calls to its own tools, and those that would hand a text that it shortened to one of yours.
        """
        found = read_call(fields(call))
        return run(self._answer(SYNC, found.name, found.arguments))

    async def aanswer(self, call: Any) -> str | None:
        found = read_call(fields(call))
        return await self._answer(ASYNC, found.name, found.arguments)

    async def _answer(self, mode: RunMode, name: str, arguments: object) -> str | None:
        if name not in (tool.name for tool in tools.possible(self._engine.settings)):
            return await self._room.objection(self._read_turn_as_sent, mode, name, arguments)
        return (await self._room.use_tool(self._read_turn_as_sent, mode, name, fields(arguments))).text

    @property
    def _last_call(self) -> ModelRequest | None:
        return (self._room.keeper.cache(Key(self.id)).last_call if self.id else None) or self._own_last_call

    async def _read_turn(self, mode: RunMode) -> Turn[Any]:
        messages, last = self._messages, self._last_call
        if messages is None and last is None:
            raise ElbowroomError(
                "This process has made no recent call in this conversation, so it does not have the messages. "
                "Pass them too: room.conversation(id, messages)."
            )
        listed = list(last.messages if messages is None and last else messages or ())
        if last:
            turn = last.turn(self.id, listed, mode)
        else:
            format = await mode.work(lambda: format_of(as_data(listed)))
            turn = bare_turn(self.id, listed, replace(format, is_saved=False))
        # The caller may keep some of the list from the model, which counts as an unknown number of filters ahead of
        # Elbowroom. And another worker may have used another model since.
        turn = replace(turn, filters=Filters(before=None), may_have_other_model=True, may_have_other_head=last is None)
        if not isinstance(messages, MutableSequence):
            return turn
        return replace(
            turn, replace_messages=partial(self._replace_in_list, mode, messages, len(listed), turn.messages)
        )

    async def _read_turn_as_sent(self, mode: RunMode) -> Turn[Any]:
        """For the model's tools. The caller may have kept some of the list's text out of the request."""
        turn = await self._read_turn(mode)
        last = self._last_call
        sent = last.turn(self.id, last.messages, mode).messages if last and last.messages else turn.messages
        return replace(turn, messages=sent, stored=turn.messages, filters=Filters(before=1))

    async def _replace_in_list(
        self,
        mode: RunMode,
        given: MutableSequence[Any],
        length: int,
        history: Sequence[Any],
        change: Callable[[Any], Any],
        state: State,
    ) -> bool:
        """`history` is the end of the list, which had this `length`. False if it has changed since."""
        changed = await mode.work(lambda: list(map(change, history)))
        if len(given) != length:
            return False
        given[length - len(changed) :] = changed
        self._own_last_call = last.without_messages() if (last := self._last_call) else None
        return True


def chat_for(request: ModelRequest, room: Room, bound: Chat | None) -> Chat:
    """The conversation that a call belongs to. That of a side call, or of one outside any block, has no id."""
    entered = [bound] if bound else [chat for chat in reversed(_entered.get()) if chat._room is room]
    if len(entered) > 1:  # Generators share their caller's context, so the newest block need not be this call's.
        entered.sort(key=lambda chat: not (chat._messages and request.repeats(chat._messages)))
    return entered[0] if entered and request.continues(entered[0]._messages or ()) else Chat(room, None, None)


def note_call(chat: Chat, request: ModelRequest) -> None:
    """Keep a call, so that the handle knows the conversation's model, tools and client."""
    chat._own_last_call = request
    if chat.id:
        chat._room.keeper.cache(Key(chat.id)).last_call = request


def _as_function(tool: Tool, answer: Callable[[str, Mapping[str, Any]], Any]) -> Callable[..., str]:
    """Frameworks read a function's name, its signature, and a docstring in Google's style."""

    def function(**arguments: Any) -> str:
        return str(run(answer(tool.name, arguments)))

    parameters, lines = [], [tool.description, "", "Args:"]
    for name, schema in fields(tool.schema["properties"]).items():
        parameter = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=_PYTHON_TYPES[schema["type"]])
        is_required = name in fields(tool.schema).get("required", ())
        parameters.append(
            parameter if is_required else parameter.replace(annotation=parameter.annotation | None, default=None)
        )
        lines.append(f"    {name}: {schema['description']}")
    function.__name__ = function.__qualname__ = tool.name
    function.__doc__ = "\n".join(lines)
    function.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
    function.__signature__ = inspect.Signature(parameters, return_annotation=str)  # type: ignore[attr-defined]
    return function
