"""What the stand-in models of both frameworks ask of whatever plays the provider."""

import json
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, Protocol

from tests.benchmarks.turns import Step

MODEL_ID = "stand-in"
"""In no table of models, so that every contender has only the stated window and the reported usage to go by."""

_is_agent_call = ContextVar("is_agent_call", default=False)


class Block(NamedTuple):
    role: Literal["user", "assistant"]
    kind: Literal["text", "call", "result"]
    text: str
    call_id: str | None = None

    @classmethod
    def of_call(cls, id, name, arguments):
        return cls("assistant", "call", f"{name} {json.dumps(arguments, ensure_ascii=False)}", id)


class Request(NamedTuple):
    system: str
    tools: list[dict]
    blocks: list[Block]


class Answer(NamedTuple):
    step: Step
    cached_tokens: int
    fresh_tokens: int
    output_tokens: int


class TooLong(Exception):
    """Each stand-in model raises its framework's own overflow error in its place."""

    def __init__(self, tokens, window):
        super().__init__(f"prompt is too long: {tokens} tokens > {window} maximum")


class Service(Protocol):
    window: int
    system: str
    tool_names: list[str]

    def reply(self, request: Request) -> Answer: ...

    def summarize(self, request: Request) -> Answer: ...

    def tool_result(self, call_id: str) -> str: ...


def answer(service, request):
    """A call that does not come from the agent's loop is a context manager's, asking for a summary."""
    return service.reply(request) if is_agent_call() else service.summarize(request)


def is_agent_call():
    return _is_agent_call.get()


@contextmanager
def calling(*, as_agent):
    # No token: an async generator may be closed in another context than the one it started in.
    before = _is_agent_call.get()
    _is_agent_call.set(as_agent)
    try:
        yield
    finally:
        _is_agent_call.set(before)
