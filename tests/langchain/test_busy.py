"""A turn that is running or waiting is protected. One that was cancelled or killed does not block the handle."""

import asyncio
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import anyio
import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt

from elbowroom import ElbowroomError
from elbowroom.keeping import activity
from elbowroom_langchain import ElbowroomCallbackHandler, ElbowroomMiddleware
from tests.langchain.talking import THREAD, atalk, talk
from tests.support.agents import worker
from tests.support.provider import Reply, in_order

SECRET = "Turn 0."
GOODBYE = {"messages": ["Goodbye."]}
each_kind = pytest.mark.parametrize("kind", ["agent", "node", "trimmer"])


class Site:
    """Each `worker()` is a new graph and entry point on the same storage."""

    def __init__(self, kind, model, tools=(), **options):
        self.kind, self.model, self.tools = kind, model, tools
        self.options = {"checkpointer": InMemorySaver(), "store": InMemoryStore(), **options}

    def worker(self):
        room = ElbowroomMiddleware()
        if self.kind == "agent":
            graph = create_agent(self.model, self.tools, middleware=[room], **self.options)
            return graph, room.conversation(graph, THREAD)
        if self.kind == "node":
            node = create_agent(self.model, self.tools, middleware=[room])
        else:
            room = ElbowroomCallbackHandler().trimmer(self.model)
            node = (lambda state: state["messages"]) | room | (lambda reply: {"messages": [reply]})
        graph = StateGraph(MessagesState).add_node("model", node).add_edge(START, "model").compile(**self.options)
        return graph, room.conversation(graph, THREAD)

    def check_erasable(self):
        graph, chat = self.worker()
        assert chat.redact(SECRET) and chat.remember("A VIP.") and not chat.compact("rolling", keep=2).skipped
        assert SECRET not in str(graph.get_state(THREAD).values)
        result = talk(graph, 1, 9)
        assert result["messages"][-1].text == "Done." and SECRET not in str(result)

    def refusal(self):
        graph, chat = self.worker()
        assert chat.compact(keep=2).skipped == "busy"
        with pytest.raises(ElbowroomError, match="under way") as raised:
            chat.redact(SECRET)
        assert SECRET in str(graph.get_state(THREAD).values)
        return str(raised.value)


@pytest.fixture
def pass_a_day(monkeypatch):
    return lambda: monkeypatch.setattr(activity, "time", SimpleNamespace(time=lambda: time.time() + 86_400))


@pytest.fixture
def stall(provider):
    """Starts a turn, and gives its task and the event that lets the model reply, once the model has been asked."""
    asked, released = threading.Event(), threading.Event()

    def script(request):
        if not asked.is_set():
            asked.set()
            released.wait(60)
        return Reply("Done.")

    async def start(graph):
        asked.clear()
        provider.script = script
        task = asyncio.create_task(graph.ainvoke(GOODBYE, THREAD, durability="sync"))
        assert await asyncio.to_thread(asked.wait, 60)
        return task, released

    yield start
    released.set()


async def cancel(task):
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task


def leave_unfinished(graph):
    """The checkpoint is as a process that is killed leaves it, and this process has seen no call end."""
    graph.invoke(GOODBYE, THREAD, interrupt_before=["model"])


@each_kind
async def test_a_turn_that_is_cancelled_in_a_model_call_is_over_at_once(model, stall, kind):
    graph, _ = (site := Site(kind, model)).worker()
    await atalk(graph, 4)
    await cancel((await stall(graph))[0])
    site.check_erasable()


@each_kind
@pytest.mark.parametrize("stream_mode", ["messages", "values", "custom"])
async def test_a_turn_whose_web_client_hangs_up_is_over_when_its_call_is(model, provider, kind, stream_mode):
    """Starlette cancels through a scope of anyio's. LangGraph may then leave the node to finish, and store nothing."""
    graph, _ = (site := Site(kind, model)).worker()
    await atalk(graph, 4)
    asked, gone, others = threading.Event(), threading.Event(), asyncio.all_tasks()
    provider.script = lambda request: (asked.set(), gone.wait(60), Reply("Done."))[-1]

    async def respond():
        async for _ in graph.astream(GOODBYE, THREAD, stream_mode=stream_mode, durability="sync"):
            pass

    async with anyio.create_task_group() as group:
        group.start_soon(respond)
        await asyncio.to_thread(asked.wait, 60)
        group.cancel_scope.cancel()
    gone.set()
    await wait_for_all_but(others)
    site.check_erasable()


async def wait_for_all_but(others):
    if tasks := asyncio.all_tasks() - others:
        await asyncio.wait(tasks, timeout=5)


async def test_a_node_that_goes_on_after_its_model_call_is_protected(model):
    async def answer(state, config):
        reply = await trimmer.ainvoke(state["messages"], config)
        with pytest.raises(ElbowroomError, match="under way"):
            await trimmer.conversation(graph, THREAD).aredact(SECRET)
        return {"messages": [reply]}

    trimmer = ElbowroomCallbackHandler().trimmer(model)
    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(InMemorySaver())
    await graph.ainvoke({"messages": [SECRET]}, THREAD, durability="sync")


@pytest.mark.parametrize("kind", ["agent", "node"])
async def test_a_turn_that_is_cancelled_in_a_tool_is_over_at_once(model, provider, kind):
    @tool
    async def wait() -> str:
        """Wait."""
        started.set()
        await asyncio.Event().wait()

    started, (graph, _) = asyncio.Event(), (site := Site(kind, model, [wait])).worker()
    await atalk(graph, 4)
    provider.script = in_order(Reply(calls=[("wait", {})]))
    task = asyncio.create_task(graph.ainvoke(GOODBYE, THREAD))
    await started.wait()
    await cancel(task)
    provider.script = worker()
    site.check_erasable()
    assert provider.refusals == []


@each_kind
@pytest.mark.parametrize("stream_mode", ["messages", "updates"])
def test_a_sync_stream_that_is_abandoned_is_over_at_once(model, kind, stream_mode):
    graph, _ = (site := Site(kind, model)).worker()
    talk(graph, 4)
    stream = graph.stream(GOODBYE, THREAD, stream_mode=stream_mode)
    next(stream)
    stream.close()
    site.check_erasable()


@each_kind
def test_a_turn_that_was_killed_is_over_after_the_stated_time(model, pass_a_day, kind):
    graph, _ = (site := Site(kind, model)).worker()
    talk(graph, 4)
    leave_unfinished(graph)
    assert "60 minutes after its last step" in site.refusal()
    pass_a_day()
    site.check_erasable()


@each_kind
@pytest.mark.parametrize("options", [{}, {"interrupt_before": ["model"]}], ids=["killed", "waiting"])
def test_the_error_says_how_to_end_a_turn_at_once(model, kind, options):
    graph, _ = (site := Site(kind, model)).worker()
    talk(graph, 4)
    leave_unfinished(graph)
    plain, site.options = site.options, site.options | options
    exec(site.refusal().rpartition("end it now with ")[2].removesuffix("."), {"graph": graph, "config": THREAD})
    site.options = plain
    site.check_erasable()


@each_kind
async def test_a_turn_that_runs_under_another_instance_is_protected_at_any_age(model, stall, pass_a_day, kind):
    graph, _ = (site := Site(kind, model)).worker()
    await atalk(graph, 4)
    task, released = await stall(graph)
    pass_a_day()
    site.refusal()
    released.set()
    await task
    site.check_erasable()


@each_kind
async def test_a_cancellation_says_nothing_of_a_later_turn_in_another_process(model, stall, kind):
    graph, _ = (site := Site(kind, model)).worker()
    await atalk(graph, 4)
    await cancel((await stall(graph))[0])
    leave_unfinished(graph)
    site.refusal()


@pytest.mark.parametrize("options", [{}, {"interrupt_before": ["tools"]}, {"interrupt_after": ["model"]}])
def test_a_turn_that_waits_for_approval_is_protected_at_any_age(model, provider, pass_a_day, options):
    @tool
    def pay() -> str:
        """Pay."""
        return interrupt("Pay?")

    graph, _ = (site := Site("agent", model, [pay], **options)).worker()
    talk(graph, 4)
    provider.script = in_order(Reply(calls=[("pay", {})]))
    graph.invoke(GOODBYE, THREAD)
    pass_a_day()
    assert "minutes" not in site.refusal()
