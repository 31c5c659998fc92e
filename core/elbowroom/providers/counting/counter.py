"""Counts the pieces of a request as one model does. A request is its head plus its messages."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from elbowroom.messages.parts import (
    Media,
    Message,
    Other,
    Part,
    ProviderSummary,
    Text,
    Thinking,
    Tool,
    ToolCall,
    ToolResult,
)
from elbowroom.providers.counting.cost import Cost
from elbowroom.providers.counting.encodings import Tokenizer, encoding_if_ready
from elbowroom.providers.counting.families import Family, Overheads, estimate_of, family_of, overheads_of
from elbowroom.providers.counting.images import Grid, grid_for
from elbowroom.providers.counting.media import media_cost

if TYPE_CHECKING:
    from tiktoken import Encoding

# Encrypted text is base64 of about four bytes a token, in an envelope of keys and checksums.
_HIDDEN_CHARACTERS_PER_TOKEN = 5
_ENVELOPE_CHARACTERS = 1000


@dataclass(frozen=True, slots=True)
class Counter:
    name: str
    """Counters of one name give the same counts."""
    source: str
    """How text is counted, in words for the user."""
    text: Callable[[str], int]
    family: Family
    overheads: Overheads
    grid: Grid

    def head(self, system: str, tools: Sequence[Tool]) -> int:
        """All that is not a message: the system prompt, the tools, and what the provider adds to a request."""
        tokens = self.overheads.request + sum(map(self._tool, tools))
        if system:
            tokens += self.overheads.system + self.text(system)
        if tools:
            tokens += self.overheads.tools
        if any(tool.deferred for tool in tools):
            tokens += self.overheads.deferred_tools
        return tokens

    def message(self, message: Message) -> int:
        return self.cost(message).tokens

    def part(self, part: Part) -> int:
        return self._part(part).tokens

    def cost(self, message: Message) -> Cost:
        wrapping = self.overheads.system if message.role == "system" else self.overheads.message
        if len(message.parts) > 1 and len(message.calls) > 1:
            wrapping += self.overheads.parallel_calls
        # Not every client sends back all that a message carries.
        guessed = sum(map(self.part, message.carried)) if message.carried else 0
        tokens = wrapping + guessed
        for cost in map(self._part, message.parts):
            tokens, guessed = tokens + cost.tokens, guessed + cost.guessed
        return Cost(tokens, guessed)

    def passing_thinking(self, message: Message) -> int:
        """The tokens of its thinking, if the provider stops reading that when the user next speaks."""
        if self.family.keeps_thinking:
            return 0
        return sum(self.part(part) for part in (*message.parts, *message.carried) if isinstance(part, Thinking))

    def _part(self, part: Part) -> Cost:
        match part:
            case Text():
                return Cost(self.text(part.text))
            case Other(text=text, hidden_size=hidden_size, media=media):
                encrypted = Cost.guess(hidden_size // _HIDDEN_CHARACTERS_PER_TOKEN)
                return sum(map(self._part, media), Cost(self.text(text)) + encrypted)
            case ToolCall(_, name, arguments):
                count = len(arguments) if isinstance(arguments, Mapping) else 1
                written = self.text(name) + self.text(self.family.style.arguments(arguments))
                return Cost(self.overheads.call + count * self.overheads.argument + written)
            case ToolResult(_, parts):
                return sum(map(self._part, parts), Cost())
            case Thinking(text, hidden_size) | ProviderSummary(text, hidden_size):
                # The text may be only a summary of what the encrypted form holds.
                hidden = round((hidden_size - _ENVELOPE_CHARACTERS) / _HIDDEN_CHARACTERS_PER_TOKEN)
                # Clients and servers also drop thinking by rules of their own, so none of it is sure to be read.
                return Cost.guess(self.overheads.thought + max(self.text(text), hidden))
            case Media(kind):
                wrapping = self.overheads.document if kind == "document" else 0
                return Cost(wrapping) + media_cost(part, self.grid, self.overheads.page, self.text)

    def _tool(self, tool: Tool) -> int:
        if tool.deferred:
            return 0
        if tool.builtin:
            return self.overheads.builtin_tool
        return self.overheads.tool + self.text(self.family.style.tool(tool))


def counter_for(model: str | None) -> Counter:
    """The best counter at hand. Ask again for each request: tiktoken's files may have arrived since."""
    family, grid = _traits(model)
    return _counter(family, grid, encoding_if_ready(family.vocabulary))


@lru_cache(maxsize=256)
def _traits(model: str | None) -> tuple[Family, Grid]:
    return family_of(model), grid_for(model)


@lru_cache(maxsize=256)
def _counter(family: Family, grid: Grid, encoding: "Encoding | None") -> Counter:
    estimate = estimate_of(family.vocabulary)
    source = f"tiktoken {encoding.name}" if encoding else "estimate"
    name = f"{family.name}/{source}/{zlib.crc32(repr(grid).encode()):08x}"
    text = Tokenizer(encoding, estimate) if encoding else estimate
    return Counter(name, source, text, family, overheads_of(family), grid)
