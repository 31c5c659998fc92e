"""The frameworks' real model classes, pointed at a `StrictProvider`.

Imports are local, so that a test needs only the framework and the SDK that it uses.
"""

import ssl
from functools import cache

MAX_TOKENS = 256
MODEL_IDS = {
    "anthropic": "claude-sonnet-4-5",
    "openai": "gpt-4o",
    "bedrock": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "gemini": "gemini-3-flash-preview",
    "responses": "gpt-5",
}

_API_KEY = "testing"
# Below Anthropic's minimum, which would not leave a small window any room.
_THINKING = {"thinking": {"type": "enabled", "budget_tokens": MAX_TOKENS // 2}}
# Google's client would load every root certificate, which the loopback does not need, for each of Strands' requests.
_NO_ROOTS = dict.fromkeys(("verify", "ssl"), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


def strands_model(dialect, provider, model_id=None, shows_thinking=False, **config):
    """`config` goes to the model's constructor. `max_tokens` and `params` mean the same in every dialect.

    `shows_thinking` asks Gemini and Responses for a summary of their thoughts. Claude always shows its own.
    """
    config = {"model_id": model_id or MODEL_IDS[dialect], "max_tokens": MAX_TOKENS} | config
    thinking = _THINKING if provider.thinking else {}
    params = config.pop("params", {})
    match dialect:
        case "anthropic":
            from strands.models.anthropic import AnthropicModel

            client_args = {"base_url": provider.url, "api_key": _API_KEY, "max_retries": 0}
            return AnthropicModel(client_args=client_args, params=thinking | params, **config)
        case "openai":
            from openai import AsyncOpenAI
            from strands.models.openai import OpenAIModel

            # Given only arguments, Strands builds a client, and loads every root certificate, for each request.
            client = AsyncOpenAI(base_url=f"{provider.url}/v1", api_key=_API_KEY, max_retries=0)
            params = {"max_tokens": config.pop("max_tokens")} | params
            return OpenAIModel(client=client, params=params, **config)
        case "bedrock":
            from strands.models import BedrockModel

            config = {"additional_request_fields": thinking | params, "boto_session": _boto_session()} | config
            return BedrockModel(endpoint_url=provider.url, boto_client_config=_no_retries(), **config)
        case "gemini":
            from strands.models.gemini import GeminiModel

            options = {"base_url": provider.url, "client_args": _NO_ROOTS, "async_client_args": _NO_ROOTS}
            summaries = {"thinking_config": {"include_thoughts": True}} if shows_thinking else {}
            params = {"max_output_tokens": config.pop("max_tokens")} | summaries | params
            return GeminiModel(client_args={"api_key": _API_KEY, "http_options": options}, params=params, **config)
        case "responses":
            from openai import AsyncOpenAI
            from strands.models.openai_responses import OpenAIResponsesModel

            client = AsyncOpenAI(base_url=f"{provider.url}/v1", api_key=_API_KEY, max_retries=0)
            summaries = {"reasoning": {"summary": "auto"}} if shows_thinking else {}
            params = {"max_output_tokens": config.pop("max_tokens")} | summaries | params
            return OpenAIResponsesModel(client=client, params=params, **config)
    raise ValueError(f"Unknown dialect: {dialect}")


def langchain_model(dialect, provider, model_id=None, shows_thinking=False, **config):
    """`config` goes to the model's constructor. `shows_thinking` is as for `strands_model`."""
    config = {"model": model_id or MODEL_IDS[dialect], "max_tokens": MAX_TOKENS} | config
    thinking = _THINKING if provider.thinking else {}
    match dialect:
        case "anthropic":
            from langchain_anthropic import ChatAnthropic

            return ChatAnthropic(base_url=provider.url, api_key=_API_KEY, max_retries=0, **thinking | config)
        case "openai":
            from langchain_openai import ChatOpenAI

            config = {"stream_usage": True} | config
            return ChatOpenAI(base_url=f"{provider.url}/v1", api_key=_API_KEY, max_retries=0, **config)
        case "bedrock":
            from langchain_aws import ChatBedrockConverse

            runtime, control = (
                _boto_session().client(service, endpoint_url=provider.url, config=_no_retries())
                for service in ("bedrock-runtime", "bedrock")
            )
            config = {"additional_model_request_fields": thinking or None} | config
            return ChatBedrockConverse(client=runtime, bedrock_client=control, **config)
        case "gemini":
            from langchain_google_genai import ChatGoogleGenerativeAI

            summaries = {"include_thoughts": True} if shows_thinking else {}
            # It counts the first attempt as a retry.
            config = {"max_retries": 1, "client_args": _NO_ROOTS} | summaries | config
            return ChatGoogleGenerativeAI(base_url=provider.url, api_key=_API_KEY, **config)
        case "responses":
            from langchain_openai import ChatOpenAI

            summaries = {"reasoning": {"summary": "auto"}} if shows_thinking else {}
            config = {"use_responses_api": True, "max_retries": 0} | summaries | config
            return ChatOpenAI(base_url=f"{provider.url}/v1", api_key=_API_KEY, **config)
    raise ValueError(f"Unknown dialect: {dialect}")


@cache  # A session parses the service definitions once.
def _boto_session():
    import boto3

    return boto3.Session(aws_access_key_id=_API_KEY, aws_secret_access_key=_API_KEY, region_name="us-east-1")


def _no_retries():
    from botocore.config import Config

    return Config(retries={"total_max_attempts": 1})
