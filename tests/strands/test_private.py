"""Each fails when a part of Strands that is not published has moved."""

import asyncio

import anthropic
from strands.hooks import AfterModelCallEvent
from strands.middleware import InvokeModelStage
from strands.models.openai import OpenAIModel
from strands.retry import ModelRetryStrategy
from strands.session import SnapshotSessionManager
from strands.storage import InMemoryStorage
from strands.types.exceptions import ModelThrottledException

from elbowroom_strands import ElbowroomPlugin, private


def test_every_private_name_is_where_it_was(build, caplog):
    agent = build(ElbowroomPlugin(), session_manager=SnapshotSessionManager("one", storage=InMemoryStorage()))
    assert caplog.messages == []
    # These have a public way round, so no warning tells of their loss.
    assert all(hasattr(agent, name) for name in ("_session_manager", "_model_router", "_metadata", "_retry_strategy"))


def test_the_session_and_its_storage(build):
    session = SnapshotSessionManager("one", storage=(storage := InMemoryStorage()))
    agent = build(ElbowroomPlugin(), session_manager=session)
    assert (private.session_manager(agent), private.metadata(agent).session_id) == (session, "one")
    asyncio.run(private.snapshot_storage(session).write("one/probe", b"x"))
    assert asyncio.run(storage.list("")) == ["session/one/probe"]


def test_the_order_of_middleware(build):
    first, second, transform = (lambda *_: None for _ in range(3))
    agent = build(ElbowroomPlugin())
    agent.add_middleware(InvokeModelStage, first)
    agent.add_middleware(InvokeModelStage, second)
    agent.add_middleware(InvokeModelStage.Input, transform)
    private.add_innermost(agent, first)
    outermost, _ours, *inner = private.model_middleware(agent)
    assert (outermost, inner) == (transform, [second, first])


def test_the_loop_of_a_sync_call(build):
    seen = []
    agent = build(ElbowroomPlugin(on_event=lambda _: seen.append(private.is_sync_call())))
    agent("Hello.")
    asyncio.run(build(ElbowroomPlugin(on_event=lambda _: seen.append(private.is_sync_call()))).invoke_async("Hello."))
    assert (seen[0], seen[-1]) == (True, False)


def test_clients():
    assert private.made_its_connections(anthropic.AsyncAnthropic(api_key="none"))
    own = anthropic.AsyncAnthropic(api_key="none", http_client=anthropic.DefaultAsyncHttpxClient())
    assert not private.made_its_connections(own)
    assert private.lasting_client(OpenAIModel(client=own, model_id="gpt-4o")) is own


def test_a_copy_of_a_model_with_another_config():
    model = OpenAIModel(model_id="gpt-4o", params={"seed": 1})
    assert private.stored_config(model)["params"] == {"seed": 1}
    assert "seed" not in private.with_config(model, {"model_id": "gpt-4o"}).format_request([])
    assert model.format_request([])["seed"] == 1


async def test_a_retry_strategy_that_starts_again(build):
    agent = build(ElbowroomPlugin())
    assert isinstance(private.retry_strategy(agent), ModelRetryStrategy)
    strategy = ModelRetryStrategy(max_attempts=2)
    event = AfterModelCallEvent(agent=agent, exception=ModelThrottledException("Slow down."))
    assert (await strategy.compute_retry_decision(event)).retry
    assert (await private.restarted(strategy).compute_retry_decision(event)).retry
    assert not (await strategy.compute_retry_decision(event)).retry
