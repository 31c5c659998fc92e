"""Model ids, which every host spells in its own way."""

import re
from collections.abc import Mapping
from typing import TypeVar

Row = TypeVar("Row")

O_SERIES = r"(^|(?<=/)|(?<=openai-))o[134]"
"""Too short a name to trust in the middle of an id."""

_CLAUDE_VERSION_FIRST = re.compile(r"claude-(\d(?:-\d)?)-(opus|sonnet|haiku)")
_CLAUDE_TIER_FIRST = re.compile(r"claude-([a-z]+)-(\d)(?:-(\d))?(?!\d)")
_BEDROCK = re.compile(r"^arn:|^bedrock|(^|[./])(anthropic|amazon|meta|mistral|openai|cohere|deepseek|qwen)\.")


def plain_name(model: str | None) -> str:
    """An id in the one spelling that the tables use: `claude-4-5-sonnet`, `gpt-4-1-mini`, `llama3-1-8b`."""
    if not model or "application-inference-profile/" in model:
        return ""
    name = re.sub(r"[.:@_ ]", "-", model.lower())
    if found := _CLAUDE_VERSION_FIRST.search(name):
        version, tier = found.groups()
        return f"claude-{version if '-' in version else version + '-0'}-{tier}"
    if found := _CLAUDE_TIER_FIRST.search(name):
        tier, major, minor = found.groups()
        return f"claude-{major}-{minor or 0}-{tier}"
    return name


def look_up(table: Mapping[str, Row], model: str | None) -> Row | None:
    """The first row whose pattern matches whole words of the id, so that prefixes, ARNs and dates do not matter."""
    name = plain_name(model)
    return next((row for pattern, row in table.items() if re.search(rf"(?<![^-/])({pattern})(?![^-/])", name)), None)


def on_bedrock(model: str | None) -> bool:
    return bool(_BEDROCK.search((model or "").lower()))
