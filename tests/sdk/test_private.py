"""What `elbowroom_sdk.private` relies on. If one fails, an SDK has moved it."""

import inspect

import pytest

from elbowroom_sdk import private
from tests.support.sdks import new_client


@pytest.mark.parametrize("is_async", [False, True])
async def test_every_call_passes_through_request_with_these_options(loop_on, dialect, provider, is_async):
    loop, seen = loop_on(dialect), []

    async def hook(outgoing):
        seen.append(await outgoing.as_data())
        return await seen[0].as_new_request().unparsed().with_body(seen[0].body | {"model": "other"}).send()

    client = private.with_hook(new_client(dialect, provider, is_async), hook)
    stream = loop.calls.resource(client).create(**loop.asking("Hi", stream=True, extra_body={"top_p": 1}))
    stream = await stream if is_async else stream
    [outgoing] = seen
    assert outgoing.path in ("/v1/messages", "/chat/completions", "/responses") and outgoing.is_streamed
    assert (outgoing.body["top_p"], provider.requests[0].model) == (1, "other")
    assert {"json_data", "extra_json", "headers", "post_parser"} <= set(type(outgoing._options).model_fields)
    assert (inspect.isasyncgen if is_async else inspect.isgenerator)(private.events_of(stream))


def test_anthropics_body_can_be_had_as_data(provider):
    assert callable(new_client("anthropic", provider)._copy_and_prepare)


def test_a_stream_that_cannot_be_watched_is_still_managed(loop_on, monkeypatch):
    monkeypatch.setattr(private, "events_of", lambda stream: None)
    loop = loop_on("openai")
    assert list(loop.api().create(**loop.asking("Hi", stream=True))) and len(loop.events) == 1
