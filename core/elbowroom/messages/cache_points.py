"""The marks by which a user tells a provider where to cache a prompt."""

import json
from collections.abc import Mapping
from typing import Any

_BLOCK = "cachePoint"
"""Converse and Strands have a block for it."""
_FIELDS = ("cache_control", "prompt_cache_breakpoint")
"""Anthropic and OpenAI mark the block that ends the prefix."""


def fields_of(block: object) -> dict[str, Any]:
    """Those of a block's fields that mark it."""
    if not isinstance(block, Mapping):
        return {}
    found = {**extras, **block} if isinstance(extras := block.get("extras"), Mapping) else block
    return {name: found[name] for name in _FIELDS if found.get(name)}


def first_in(content: object) -> str:
    """The first cache point among a message's blocks, as JSON. Empty if there is none."""
    for block in content if isinstance(content, list) else ():
        if point := {_BLOCK: block[_BLOCK]} if isinstance(block, Mapping) and _BLOCK in block else fields_of(block):
            return json.dumps(point, default=str, skipkeys=True)
    return ""


def after(block: Mapping[str, Any], point: str) -> list[Any]:
    """A block, with a cache point from `first_in` at its end."""
    fields = json.loads(point or "{}")
    return [block, fields] if _BLOCK in fields else [{**block, **fields}]


def removed_from(blocks: list[Any]) -> list[Any]:
    """The blocks without their cache points."""
    return [
        {name: value for name, value in block.items() if name not in _FIELDS} if isinstance(block, Mapping) else block
        for block in blocks
        if not (isinstance(block, Mapping) and _BLOCK in block)
    ]
