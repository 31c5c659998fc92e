"""Finds threads in JSON, as LangGraph's server and `get_state` give them."""

from typing import Any

from elbowroom.integration import GAUGE, MEMORY, fields, first, string
from elbowroom_cli.saved.choice import Choice

STATE_KEYS = (MEMORY, GAUGE)
"""Where the middleware keeps its two documents."""

Place = tuple[str | int, ...]


def threads_in(values: list[Any]) -> dict[Choice, Place]:
    """The way to each thread's messages. A thread's history is newest first, so its first state is the one."""
    found: dict[Choice, Place] = {}
    for line, value in enumerate(values):
        is_many = isinstance(value, list) and not _thread(value)
        for way, state in (((line, at), each) for at, each in enumerate(value)) if is_many else [((line,), value)]:
            if thread := _thread(state):
                found.setdefault(Choice(thread=thread[1] or None), (*way, thread[0], "messages"))
    return found


def _thread(state: Any) -> tuple[str | int, str] | None:
    """The key of its values, and its id."""
    match state:
        case [{"messages": list()}, list(), {"configurable": config}, *_]:  # A `StateSnapshot` is a tuple.
            return 0, string(fields(config), "thread_id")
        case {"values": {"messages": list()}}:
            config = first(state, "checkpoint") or fields(state.get("config")).get("configurable")
            return "values", string(state, "thread_id") or string(fields(config), "thread_id")
        case {"channel_values": {"messages": list()}}:
            return "channel_values", ""
    return None
