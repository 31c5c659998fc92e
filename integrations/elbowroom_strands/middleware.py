"""Wraps each model call. It is async throughout, so that a summary never blocks the event loop."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any, cast

from strands import Agent
from strands.middleware import InvokeModelContext, ModelStopReason, TypedEvent
from strands.types.content import Message
from strands.types.exceptions import ContextWindowOverflowException
from strands.types.tools import ToolResult, ToolResultStatus, ToolUse

from elbowroom import ContextTooLargeError
from elbowroom.integration import ASYNC, Request, Tool
from elbowroom_strands import models
from elbowroom_strands.last_resort import Next
from elbowroom_strands.manager import PerAgentManager
from elbowroom_strands.messages import joined
from elbowroom_strands.turns import prefix_of, read_turn, turn_of_call

_CANCEL_POLL_SECONDS = 0.05


class ContextOverflow(ContextTooLargeError, ContextWindowOverflowException):
    """Inside a tool loop, Strands wraps every error but its own."""


async def around_call(
    manager: PerAgentManager, context: InvokeModelContext, proceed: Next
) -> AsyncGenerator[TypedEvent, None]:
    try:
        async with aclosing(_attempts(manager, context, proceed)) as events:
            async for event in events:
                yield event
    except ContextTooLargeError as error:
        raise ContextOverflow(str(error), error.breakdown) from error.__cause__


async def _attempts(
    manager: PerAgentManager, context: InvokeModelContext, proceed: Next
) -> AsyncGenerator[TypedEvent, None]:
    agent = cast(Agent, context.agent)
    relay = _Relay()
    harmless, call = manager.engine.harmless, None
    with harmless():
        call = manager.room.call(turn_of_call(agent, manager, context, ASYNC, relay.put), ASYNC)
    refusal: Exception | None = None
    while call:
        preparing = asyncio.ensure_future(call.prepare())
        async with aclosing(relay.during(preparing, agent.cancel_signal)) as events:
            async for event in events:
                yield event
        if preparing.cancelled():  # Strands sees the same signal, and ends the turn without calling the model.
            break

        request, outgoing = preparing.result(), None
        with harmless():
            register_tools(manager, agent, request.tools)
            if not request.is_unmanaged:
                outgoing = context if manager.watch_only_reason else _context_for(request, context, manager)
        if outgoing is None:
            break
        manager.watch.running = (call, outgoing.messages)
        stop, is_first = None, True
        try:
            async for event in proceed(outgoing):
                if is_first:  # Only now is Strands' span of the call the current one.
                    is_first = False
                    with harmless():
                        call.mark_span()
                if isinstance(event, ModelStopReason):
                    stop = event
                else:
                    yield event
        except Exception as error:
            if await call.recover(error):
                continue
            # The core answers an overflow with another attempt or an error of its own, unless it has failed.
            if not manager.last_resort.can_help(context, error):
                raise
            context, refusal = outgoing, error
            break
        finally:
            manager.watch.running = None
        if stop is None:
            return
        is_done = True
        with harmless():
            is_done = stop["stop"][0] == "cancelled" or await call.finish(models.read_reply(stop))
        for event in relay.drain():
            yield event
        if is_done:
            yield stop
            return
    async for event in manager.last_resort.send(context, proceed, refusal):
        yield event


def register_tools(manager: PerAgentManager, agent: Agent, tools: Iterable[Tool]) -> None:
    async def use(tool_use: ToolUse, caller: object) -> ToolResult:
        # Another agent that was handed the tool reads this agent's conversation with it.
        turn, is_recorded = partial(read_turn, agent, manager), caller is agent and agent.is_invoking
        arguments = tool_use["input"] if isinstance(tool_use["input"], dict) else {}
        answer = await manager.room.use_tool(turn, ASYNC, tool_use["name"], arguments, is_recorded)
        status: ToolResultStatus = "error" if answer.is_error else "success"
        return {"toolUseId": tool_use["toolUseId"], "status": status, "content": [{"text": answer.text}]}

    manager.tools.add(tools, use)


def _context_for(
    request: Request[Message], context: InvokeModelContext, manager: PerAgentManager
) -> InvokeModelContext:
    messages, trailing = joined(request), context.dynamic_trailing_blocks
    tools = prefix_of(context, manager).tool_specs(request)
    if trailing:  # Counted from the end, where a reminder may have been added.
        trailing += max(0, len(messages[-1]["content"]) - len(context.messages[-1]["content"]))
    return context.replace(messages=messages, tool_specs=tools, dynamic_trailing_blocks=trailing)


class _Relay:
    """Carries events to the agent's stream while the work that causes them is still going on."""

    def __init__(self) -> None:
        self._events: deque[TypedEvent] = deque()
        self._wake = asyncio.Event()

    def put(self, item: Mapping[str, Any]) -> None:
        self._events.append(TypedEvent(dict(item)))
        self._wake.set()

    def drain(self) -> Iterable[TypedEvent]:
        while self._events:
            yield self._events.popleft()

    async def during(self, task: "asyncio.Future[Any]", cancel: threading.Event) -> AsyncGenerator[TypedEvent, None]:
        task.add_done_callback(lambda _: self._wake.set())
        try:
            while not task.done() or self._events:
                if not self._events:
                    timer = asyncio.get_running_loop().call_later(_CANCEL_POLL_SECONDS, self._wake.set)
                    await self._wake.wait()
                    timer.cancel()
                self._wake.clear()
                for event in self.drain():
                    yield event
                if cancel.is_set():
                    task.cancel()
        finally:
            task.cancel()
