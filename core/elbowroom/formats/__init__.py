"""Reads the messages and tools of Anthropic, OpenAI, Bedrock Converse, Strands and LangChain into the neutral form.

The dialects do not clash, and frameworks mix them freely, so one reader takes them all, block by block.
Reading decodes no base64, and an odd block becomes `Other` instead of an error.
"""

from elbowroom.formats.blocks import read_content
from elbowroom.formats.tools import read_tool
from elbowroom.formats.turns import read_message

__all__ = ["read_content", "read_message", "read_tool"]
