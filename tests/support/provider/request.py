"""A request in a form that is the same for every dialect."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, groupby

from . import tokenizer


def as_json(value):
    """One spelling for each value, as clients are free to reorder keys and to escape text."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def digest(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Block:
    """One piece of a message.

    `role` is user, assistant or system; tool results are the user's in every dialect. `kind` is text, call, result,
    thinking, image, document, other, or empty for a message with no content. Media inside a tool result follow it as
    blocks with its `call_id`. Sealed thoughts go with the block that they led to, and `thought_tokens` is what the
    model reads of them in this request.
    """

    role: str
    kind: str
    text: str = ""
    call_id: str = ""
    name: str = ""
    signature: str = field(default="", repr=False)  # Of thoughts, their signature; of media, a digest.
    thought_tokens: int = field(default=0, compare=False, repr=False)
    message: int = field(default=0, compare=False, repr=False)
    position: int = field(default=0, compare=False, repr=False)


@dataclass(frozen=True)
class Turn:
    """Neighbouring messages of one role, which providers read as one."""

    role: str
    blocks: tuple[Block, ...]

    def of_kind(self, kind):
        return [block for block in self.blocks if block.kind == kind]


@lru_cache(maxsize=16_384)  # Each request repeats the one before.
def extend_prefix(prefix, block):
    return digest(prefix, block.role, block.kind, block.text, block.call_id, block.name, block.signature)


@dataclass(frozen=True)
class Request:
    dialect: str
    model: str
    system: str
    blocks: tuple[Block, ...]
    schemas: dict[str, str] = field(repr=False)  # Each tool's definition, by name.
    body: dict = field(repr=False)
    max_tokens: int | None = None
    stream: bool = False
    thinking: dict = field(default_factory=dict, repr=False)  # The request's thinking configuration.
    cache_points: tuple[int, ...] = ()  # How many blocks precede each cache marker.
    size: int = 0  # In bytes.
    checksum: str = field(default="", repr=False, compare=False)  # Of those bytes.
    cached: int = 0

    @property
    def tools(self):
        return list(self.schemas)

    @property
    def text(self):
        return "\n".join(filter(None, [self.system, *(block.text for block in self.blocks)]))

    @property
    def tokens(self):
        return self.prefix_tokens[-1] + tokenizer.REPLY_OPENING_TOKENS

    @property
    def is_claude(self):
        # An application profile's ARN does not name its model, so only a name rules Claude out.
        return self.dialect == "anthropic" or "claude" in self.model or self.model.startswith("arn:")

    def extends(self, previous):
        """Whether this request only appends to `previous`. Cache markers may move."""
        return previous.prefixes[-1] in self.prefixes

    @cached_property
    def turns(self):
        spoken = (block for block in self.blocks if block.role != "system")
        return [Turn(role, tuple(blocks)) for role, blocks in groupby(spoken, lambda block: block.role)]

    @cached_property
    def prefixes(self):
        """Item n identifies the system prompt, the tools and the first n blocks."""
        return list(accumulate(self.blocks, extend_prefix, initial=digest(self.system, *self.schemas.values())))

    @cached_property
    def prefix_tokens(self):
        """Item n is the size of `prefixes[n]`."""
        head = sum(map(tokenizer.count_text, [self.system, *self.schemas.values()]))
        if self.schemas and self.is_claude:
            head += tokenizer.CLAUDE_TOOL_PREAMBLE_TOKENS
        sizes, role = [head], None
        for block in self.blocks:
            opening = tokenizer.TURN_TOKENS if block.role != role else 0
            sizes.append(sizes[-1] + opening + tokenizer.count_block(block, self.dialect))
            role = block.role
        return sizes
