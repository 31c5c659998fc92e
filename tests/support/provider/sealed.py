"""Thoughts that the client holds but cannot read: Gemini's signatures and OpenAI's encrypted reasoning.

A seal says how many tokens it stands for and proves itself, so one provider accepts what another wrote.
"""

import base64
import hashlib
import struct
from dataclasses import replace
from functools import lru_cache

from . import tokenizer

_HEADER = struct.Struct(">I8s")  # The tokens, and a salt that makes each seal unique.
_PROOF_BYTES = 16
_BYTES_PER_TOKEN = 4


def thought_tokens(completion):
    return sum(tokenizer.count_block(block) for block in completion.blocks if block.kind == "thinking")


def seal(completion):
    """Base64 that grows with the completion's thoughts."""
    tokens = thought_tokens(completion)
    header = _HEADER.pack(tokens, hashlib.sha256(completion.id.encode()).digest())
    return base64.b64encode(header + _proof(header, tokens)).decode()


@lru_cache(maxsize=4096)
def tokens_in(text):
    """The tokens behind a seal, in either alphabet of base64, or None if it was altered."""
    try:
        data = base64.urlsafe_b64decode(text)
        tokens, _ = _HEADER.unpack_from(data)
    except (ValueError, struct.error):
        return None
    header, proof = data[: _HEADER.size], data[_HEADER.size :]
    return tokens if len(proof) == _proof_size(tokens) and proof == _proof(header, tokens) else None


def without_thoughts_before(message, blocks):
    """The blocks as a model reads them that drops its thoughts of earlier turns."""
    return tuple(
        replace(block, thought_tokens=0) if block.thought_tokens and block.message < message else block
        for block in blocks
    )


def _proof(header, tokens):
    return hashlib.shake_128(header).digest(_proof_size(tokens))


def _proof_size(tokens):
    return _PROOF_BYTES + _BYTES_PER_TOKEN * tokens
