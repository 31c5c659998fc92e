"""The replay's true token counts: cl100k_base plus 15%, so that no contender can count exactly."""

import math
from functools import lru_cache

import tiktoken

ENCODING = "cl100k_base"

_SURCHARGE = 1.15


@lru_cache(maxsize=1 << 18)
def count(text):
    return math.ceil(_SURCHARGE * len(tiktoken.get_encoding(ENCODING).encode_ordinary(text)))


def cut(text, tokens):
    encoding = tiktoken.get_encoding(ENCODING)
    return encoding.decode(encoding.encode_ordinary(text)[: int(tokens / _SURCHARGE)])
