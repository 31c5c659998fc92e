"""A wrapped client is the client that it was, on any cloud."""

import json

import anthropic
import httpx2
import openai
import pytest

from elbowroom import SettingsError
from elbowroom_sdk import Elbowroom
from tests.support.agents import SUMMARY, agent_calls
from tests.support.sdks import new_client


def test_it_keeps_its_type_and_options_and_the_original_is_not_managed(loop_on, dialect, provider):
    loop, original = loop_on(dialect), new_client(dialect, provider, timeout=77, default_headers={"Team": "blue"})
    wrapped = loop.room.wrap(original)
    assert (type(wrapped), wrapped.timeout, wrapped.default_headers["Team"]) == (type(original), 77, "blue")
    keywords = loop.asking("Hello")
    loop.calls.resource(original).create(**keywords)
    assert loop.events == []
    for client in (wrapped, wrapped.with_options(timeout=5).copy(), loop.room.wrap(wrapped)):
        loop.events.clear()
        loop.calls.resource(client).create(**keywords)
        assert len(loop.events) == 2


def test_other_requests_go_as_they_are(loop_on, provider):
    loop = loop_on("anthropic")
    client = loop.room.wrap(new_client("anthropic", provider))
    assert client.messages.count_tokens(model="claude", messages=[{"role": "user", "content": "Hi"}]).input_tokens
    assert client.models.retrieve("claude").id == "claude" and loop.events == []


def test_the_users_middleware_sees_summaries_too(loop_on, provider):
    def mask(request, call_next):
        return call_next(request.copy(body=json.loads(json.dumps(request.json).replace("Parcel", "Thing"))))

    loop = loop_on("anthropic", context_window=8000)
    loop.talk(8, loop.room.wrap(new_client("anthropic", provider)).with_middleware(mask).messages)
    assert loop.chat.compactions() and not any("Parcel" in request.text for request in provider.requests)


CLOUDS = {
    "/deployments/gpt-4o/chat/completions": lambda url, http: openai.AzureOpenAI(
        azure_endpoint=url, api_version="2024-10-21", api_key="testing", http_client=http
    ),
    "/model/claude-sonnet-4-5/invoke": lambda url, http: anthropic.AnthropicBedrock(
        base_url=url, aws_region="us-east-1", aws_access_key="testing", aws_secret_key="testing", http_client=http
    ),
    "/claude-sonnet-4-5:rawPredict": lambda url, http: anthropic.AnthropicVertex(
        base_url=url, region="us-east5", project_id="test", access_token="testing", http_client=http
    ),
}


@pytest.mark.parametrize("path", CLOUDS)
def test_a_clouds_client(loop_on, provider, path):
    """The strict provider has none of these paths, so a transport hands each request on."""
    dialect, route = ("openai", "chat/completions") if "chat" in path else ("anthropic", "messages")

    def forward(request):
        assert request.url.path.endswith(path)
        response = direct.post(f"{provider.url}/v1/{route}", json={"model": "cloud"} | json.loads(request.content))
        return httpx2.Response(response.status_code, json=response.json())

    loop, direct = loop_on(dialect), httpx2.Client(trust_env=False)
    client = CLOUDS[path](provider.url, httpx2.Client(transport=httpx2.MockTransport(forward)))
    loop.talk(12, loop.calls.resource(loop.room.wrap(client)))
    assert SUMMARY in agent_calls(provider)[-1].text and len(provider.refusals) == 1


@pytest.mark.parametrize("wrong", [object(), openai, openai.OpenAI, openai.OpenAI(api_key="testing").chat])
def test_only_a_client_can_be_wrapped(wrong):
    with pytest.raises(TypeError, match="takes a client of Anthropic's or OpenAI's SDK"):
        Elbowroom().wrap(wrong)


class AsyncStore(dict):
    async def __aenter__(self): ...


@pytest.mark.parametrize("store", ["redis://127.0.0.1", AsyncStore()])
def test_a_store_that_cannot_work_fails_at_construction(store):
    with pytest.raises(SettingsError, match="blocking get and item assignment"):
        Elbowroom(store=store)
