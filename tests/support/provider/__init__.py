"""A loopback model provider that counts, caches and refuses as the hosted ones do."""

from .provider import Refused, StrictProvider
from .reply import Refusal, Reply, Usage, in_order
from .request import Block, Request
from .tokenizer import IMAGE_TOKENS, count_text

DIALECTS = ("anthropic", "openai", "bedrock")
SEALING_DIALECTS = ("gemini", "responses")
"""Their models always think, and hand their thoughts back in a form that the client cannot read."""
ALL_DIALECTS = DIALECTS + SEALING_DIALECTS

__all__ = [
    "ALL_DIALECTS",
    "DIALECTS",
    "IMAGE_TOKENS",
    "SEALING_DIALECTS",
    "Block",
    "Refusal",
    "Refused",
    "Reply",
    "Request",
    "StrictProvider",
    "Usage",
    "count_text",
    "in_order",
]
