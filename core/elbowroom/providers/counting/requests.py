"""Counts a whole request, with what only the whole shows: its options, and the history that the provider skips."""

from collections.abc import Iterator, Sequence
from typing import Any

from elbowroom.messages.formats.requests import ParsedRequest, read_request
from elbowroom.messages.parts import Message, Thinking, restarts_prompt
from elbowroom.providers.counting.counter import Counter, counter_for

_PROMPT_KEYWORDS = frozenset({"messages", "input", "system", "instructions", "tools", "toolConfig"})


def count_tokens(**keywords: Any) -> int:
    """The size of a prompt, given the keywords of an Anthropic, OpenAI or Bedrock Converse call.

    Keywords that do not affect the prompt are ignored, and no provider is asked.

        count_tokens(model="claude-sonnet-4-5", system="Be brief.", messages=[{"role": "user", "content": "Hi"}])
    """
    if _PROMPT_KEYWORDS.isdisjoint(keywords):
        raise TypeError("count_tokens() has nothing to count. Pass messages=[...], or input=... as for Responses.")
    request = read_request(keywords)
    return count_request(counter_for(request.model), request)


def count_request(counter: Counter, request: ParsedRequest) -> int:
    messages = _as_read(request.messages, counter.family.keeps_thinking)
    tokens = counter.head(request.system, request.tools) + sum(map(counter.message, messages))
    if request.tools and request.forces_tool:
        tokens += counter.overheads.forced_tool
    if request.tools and request.is_chat:
        tokens += counter.overheads.chat_tools
    tokens += request.tool_additions * counter.overheads.tool_addition
    if request.thinks:
        tokens += counter.overheads.thinking
    if request.output_schema:
        tokens += counter.overheads.output_schema + counter.text(
            counter.family.style.output_schema(request.output_schema)
        )
    return tokens


def _as_read(messages: Sequence[Message], keeps_thinking: bool) -> Iterator[Message]:
    """The messages as the model reads them, newest first."""
    in_last_turn = True
    for message in reversed(messages):
        parts = tuple(p for p in message.parts if in_last_turn or keeps_thinking or not isinstance(p, Thinking))
        if parts:
            yield Message(message.role, parts)
        if any(map(restarts_prompt, parts)):
            return
        if message.role == "user" and not message.results:
            in_last_turn = False
