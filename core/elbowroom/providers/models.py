"""A model as its framework describes it, and its id, which every host spells in its own way."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

Row = TypeVar("Row")

O_SERIES = r"(^|(?<=/)|(?<=openai-))o[134]"
"""Too short a name to trust in the middle of an id."""

_CLAUDE_VERSION_FIRST = re.compile(r"claude-(\d(?:-\d)?)-(opus|sonnet|haiku)")
_CLAUDE_TIER_FIRST = re.compile(r"claude-([a-z]+)-(\d)(?:-(\d))?(?!\d)")
_BEDROCK = re.compile(r"^arn:|^bedrock|(^|[./])(anthropic|amazon|meta|mistral|openai|cohere|deepseek|qwen)\.")
_AZURE_ENDPOINT = re.compile(r"\.azure(-api)?\.(com|net|us|cn)(:\d+)?(/|$)|/openai/deployments/|//[^/]+/openai/?$")


@dataclass(frozen=True, slots=True)
class Model:
    """What the framework knows of a model."""

    id: str | None = None
    window: int | None = None
    reply_cap: int | None = None
    """The request's limit on output tokens."""
    has_server_tools: bool = False
    has_fallbacks: bool = False
    """Another model may answer, or refuse, in its place."""
    anthropic: Any = None
    """Its Anthropic client, sync or async, if it has one."""
    client: str = ""
    """The name of the framework's class for it, such as `BedrockModel` or `ChatOpenAI`."""
    endpoint: str = ""
    """Its base URL, where that can be seen."""
    options: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """Its settings and this call's, under the framework's names, for tables to look at. They may hold keys."""
    endpoint_mark: int | None = None
    """The fingerprint of its endpoint, for a model that is known only from stored state."""

    @property
    def name(self) -> str:
        """What to call it in a message to the user."""
        return self.id or "this model"

    @property
    def is_deployment(self) -> bool:
        """Whether the id is only the name that somebody gave to an Azure deployment, which may serve any model."""
        if self.options.get("deployment_name") not in (None, "", self.id):
            return False  # The model is named as well.
        return "azure" in f"{self.client} {self.id}".lower() or bool(_AZURE_ENDPOINT.search(self.endpoint))


def reply_cap(*sources: Mapping[str, Any]) -> int | None:
    """The first limit on output among a model's settings, under any provider's name for it."""
    names = ("max_completion_tokens", "max_output_tokens", "max_tokens", "maxTokens", "num_predict")
    caps = (source.get(name) for source in sources for name in names)
    return next((cap for cap in caps if isinstance(cap, int) and cap > 0), None)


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
