"""From `PROVIDER:ID` to a Strands model."""

import os
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from strands.models import BedrockModel, CacheConfig, Model

from elbowroom import ElbowroomError
from elbowroom.extras import require

# Anthropic's API needs a cap. Strands' default, the model's largest, would take up to half of the window.
_ANTHROPIC_REPLY_CAP = 8_192
_NO_KEY = "unused"
"""The SDKs insist on a key, though a local server ignores it."""


def connect(name: str, base_url: str | None, reply_cap: int | None) -> Model:
    """No request is sent yet."""
    provider, _, id = name.partition(":")
    if provider.lower() not in _PROVIDERS or not id:
        raise ElbowroomError(
            f"{name!r} is not PROVIDER:ID, with a provider of {', '.join(_PROVIDERS)}. For example, "
            "anthropic:claude-sonnet-5-6, or for a local server, openai:NAME with --base-url."
        )
    if base_url is not None and not _is_url(base_url):
        raise ElbowroomError(f"{base_url!r} is not a server's URL. Write it like http://localhost:8080/v1.")
    try:
        return _PROVIDERS[provider.lower()](id, base_url, reply_cap)
    except ModuleNotFoundError as error:
        raise ElbowroomError(str(error)) from error


def _anthropic(id: str, base_url: str | None, reply_cap: int | None) -> Model:
    require("cli", "anthropic")
    from strands.models.anthropic import AnthropicModel

    return AnthropicModel(
        client_args=_client_arguments("ANTHROPIC", base_url),
        model_id=id,
        max_tokens=reply_cap or _ANTHROPIC_REPLY_CAP,
        cache_config=CacheConfig(strategy="auto"),
    )


def _openai(id: str, base_url: str | None, reply_cap: int | None) -> Model:
    require("cli", "openai")
    from strands.models.openai import OpenAIModel

    params = {"max_completion_tokens": reply_cap} if reply_cap else {}
    return OpenAIModel(client_args=_client_arguments("OPENAI", base_url), model_id=id, params=params)


def _bedrock(id: str, base_url: str | None, reply_cap: int | None) -> Model:
    from botocore.exceptions import BotoCoreError  # type: ignore[import-untyped, unused-ignore]

    try:
        model = BedrockModel(endpoint_url=base_url, model_id=id, cache_config=CacheConfig(strategy="auto"))
    except BotoCoreError as error:
        raise ElbowroomError(f"Cannot set up Bedrock: {error}. Check your AWS profile and region.") from error
    if reply_cap:
        model.update_config(max_tokens=reply_cap)
    return model


def _client_arguments(prefix: str, base_url: str | None) -> dict[str, Any]:
    base_url, key = base_url or os.environ.get(f"{prefix}_BASE_URL"), os.environ.get(f"{prefix}_API_KEY")
    if not (key or base_url):
        raise ElbowroomError(f"{prefix}_API_KEY is not set. Set it, or use a local server with --base-url.")
    return {"api_key": key or _NO_KEY, "base_url": base_url or None}


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


_PROVIDERS: dict[str, Callable[[str, str | None, int | None], Model]] = {
    "anthropic": _anthropic,
    "openai": _openai,
    "bedrock": _bedrock,
}
