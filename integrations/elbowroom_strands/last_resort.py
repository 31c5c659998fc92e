"""Keeps an agent going when Elbowroom has failed and the provider refuses a request for its size.

Strands' own window is switched off, so nothing else would. This shortens only the request, so the session loses
nothing, and it uses none of the code that measures and compacts, since that is what has failed.
"""

from collections.abc import AsyncGenerator, Sequence
from itertools import accumulate
from typing import cast

from strands import Agent
from strands.middleware import InvokeModelContext, MiddlewareNext, TypedEvent
from strands.types.content import ContentBlock, Message
from strands.types.tools import ToolResultContent

from elbowroom import is_overflow
from elbowroom.integration import Engine
from elbowroom_strands import models, private
from elbowroom_strands.archive.index import is_digest, name

Next = MiddlewareNext[InvokeModelContext, TypedEvent]

_WARNING = (
    "The provider refused a request as too large while Elbowroom was failing. Until it works again, such requests are "
    "sent without their oldest messages. The stored conversation is whole."
)
_CUT_SHORT = "\n[The rest was left out, to fit the context window.]"


class LastResort:
    """One agent's. Sizes are in characters, which need no tokenizer."""

    def __init__(self, engine: Engine, is_watch_only: bool) -> None:
        self._engine, self._is_watch_only = engine, is_watch_only
        self._budget: int | None = None
        """The size to which the last answered request was cut. Starting there spares later calls the refusals."""

    def can_help(self, context: InvokeModelContext, error: Exception) -> bool:
        """Whether the error is an overflow that neither another manager nor a router's larger model will deal with."""
        has_fallback = models.has_larger_candidate(context.model, private.router(cast(Agent, context.agent)))
        return is_overflow(error) and not (self._is_watch_only or has_fallback)

    async def send(
        self, context: InvokeModelContext, proceed: Next, refusal: Exception | None = None
    ) -> AsyncGenerator[TypedEvent, None]:
        """Make the call, halving its messages at each overflow. `refusal` is the error that it has got already."""
        stored = cast(Agent, context.agent).messages
        budget, messages = self._budget, context.messages
        if budget is not None:
            messages = _fitted(messages, stored, budget)
        if refusal and _size(messages) < _size(context.messages):
            refusal = None  # It was a larger request that was refused.
        while True:
            if refusal:
                refused_size = _size(messages)
                budget = refused_size // 2
                messages = _fitted(context.messages, stored, budget)
                if _size(messages) >= refused_size:
                    raise refusal
                self._engine.say_once(_WARNING)
            try:
                async for event in proceed(context.replace(messages=messages)):
                    yield event
            except Exception as error:
                if not self.can_help(context, error):
                    raise
                refusal = error
            else:
                self._budget = budget
                return


def _fitted(messages: list[Message], stored: Sequence[Message], budget: int) -> list[Message]:
    """The newest messages that fit, in an order that providers accept.

    The digest, the user's latest prompt and the latest step always stay. If they are too much, tool results are cut.
    """
    prompts = [index for index, message in enumerate(messages) if _is_prompt(message)]
    stored_ids = set(map(name, stored))  # Middleware may have added prompts of its own after the user's.
    latest = max((index for index in prompts if name(messages[index]) in stored_ids), default=max(prompts, default=0))
    openers = sorted({0, latest}) if messages and is_digest(messages[0]) else [latest]
    # Starting at one of these parts no tool result from its call.
    starts = [index for index in prompts if index <= latest]
    starts += [index for index in range(latest + 1, len(messages)) if messages[index]["role"] == "assistant"]

    size_before = [0, *accumulate(_size([message]) for message in messages)]
    kept = messages
    for start in starts:
        opening = [messages[index] for index in openers if index < start]
        kept = [*opening, *messages[start:]]
        if _size(opening) + size_before[-1] - size_before[start] <= budget:
            return kept
    results = sum("toolResult" in block for message in kept for block in message["content"])
    share = budget // max(results, 1)
    return [{**message, "content": [_cut_result(block, share) for block in message["content"]]} for message in kept]


def _cut_result(block: ContentBlock, limit: int) -> ContentBlock:
    if "toolResult" not in block or len(str(block)) <= limit:
        return block
    result = block["toolResult"]
    text = "\n".join(str(item.get("text") or item.get("json") or "") for item in result["content"])
    content: list[ToolResultContent] = [{"text": text[:limit] + _CUT_SHORT}]
    return {"toolResult": {**result, "content": content}}


def _is_prompt(message: Message) -> bool:
    return message["role"] == "user" and not any("toolResult" in block for block in message["content"])


def _size(messages: Sequence[Message]) -> int:
    return sum(len(str(message["content"])) for message in messages)
