"""The provider's own way to count. It shares nothing with the estimator that it is there to test."""

import re
from functools import lru_cache

IMAGE_TOKENS = 1500
DOCUMENT_TOKENS = 2500
TURN_TOKENS = 3
REPLY_OPENING_TOKENS = 3
CLAUDE_TOOL_PREAMBLE_TOKENS = 500

_OWN_IMAGE_TOKENS = {"gemini": 1120, "responses": 630}  # For 1024 by 1024 pixels, on Gemini 3 and on GPT-5.
_FIXED_PRICES = {"document": DOCUMENT_TOKENS, "call": 15, "result": 15}

# Changes of case, digits and punctuation each start a token, so code and ids cost more than prose.
_TOKEN = re.compile(r" ?[A-Z]?[a-z]{1,5}| ?[A-Z]{1,3}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,2}|\s{1,16}|.")


@lru_cache(maxsize=16_384)
def count_text(text):
    return _TOKEN.subn("", text)[1]


def image_tokens(dialect):
    return _OWN_IMAGE_TOKENS.get(dialect, IMAGE_TOKENS)


def count_block(block, dialect=None):
    fixed = image_tokens(dialect) if block.kind == "image" else _FIXED_PRICES.get(block.kind, 0)
    return fixed + count_text(block.name) + count_text(block.text) + block.thought_tokens
