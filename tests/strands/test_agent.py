"""What is particular to Strands: how Elbowroom is installed, streams, interrupts and guardrails."""

import asyncio
import gc
import pickle
import weakref

import pytest
from strands import Agent, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager, SummarizingConversationManager
from strands.hooks import BeforeToolCallEvent
from strands.middleware import InvokeModelStage, ModelStopReason
from strands.models import Model
from strands.models._model_info import ModelCapabilities, ModelInfo
from strands.models.routing import ModelRouter
from strands.session import SnapshotSessionManager
from strands.storage import InMemoryStorage

from elbowroom import ElbowroomError, ThresholdCrossed, UsageUpdated
from elbowroom_strands import ElbowroomConversationManager, ElbowroomPlugin, models
from tests.support.agents import SUMMARY, prose, start, summary_calls, worker
from tests.support.models import strands_model
from tests.support.provider import Reply, StrictProvider, in_order

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Canned(Model):
    """Answers "Yes." and reports the prompt sizes that it is given. It can redact, as a guardrail does."""

    def __init__(self, sizes=(), **config):
        self.sizes, self.config = iter(sizes), {"context_window_limit": 200_000} | config

    def get_config(self):
        return self.config

    update_config = structured_output = None

    async def stream(self, messages, *args, **kwargs):
        yield {"messageStart": {"role": "assistant"}}
        if "4111-1111" in str(messages[-1]):
            yield {"redactContent": {"redactUserContentMessage": "[Redacted.]"}}
        yield {"contentBlockDelta": {"delta": {"text": "Yes."}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}
        size = next(self.sizes, 0)
        yield {"metadata": {"usage": {"inputTokens": size, "outputTokens": 0, "totalTokens": size}, "metrics": {}}}


def test_the_plugin_switches_off_the_hidden_forty_message_window(build):
    agent = build(ElbowroomPlugin(), Canned())
    for turn in range(30):
        agent(f"Turn {turn}.")
    assert len(agent.messages) == 60


@pytest.mark.parametrize(
    "chosen",
    [
        lambda: {"conversation_manager": SlidingWindowConversationManager()},
        lambda: {"conversation_manager": SummarizingConversationManager()},
        lambda: {"context_manager": "auto"},
    ],
)
def test_beside_a_manager_that_the_user_chose_it_only_watches(build, chosen, caplog):
    events, storage = [], InMemoryStorage()
    plugin = ElbowroomPlugin(on_event=events.append, warning_thresholds=[0.2], reminders=True)
    for _ in range(2):
        agent = build(plugin, session_manager=SnapshotSessionManager("one", storage=storage), **chosen())
        agent(prose(1500))
    assert sum(isinstance(event, ThresholdCrossed) for event in events) == caplog.text.count("only watches") == 1
    assert "elbowroom_remember" not in agent.tool_names
    with pytest.raises(ElbowroomError, match=r"cannot compact here.*remove that"):
        plugin.conversation(agent).compact()
    with pytest.raises(ElbowroomError, match="cannot use auto_compact here"):
        build(ElbowroomPlugin(auto_compact=True), **chosen())


def test_on_a_stateful_model_usage_carries_over_from_turn_to_turn(build):
    events = []
    model = Canned([100_000, 180_000], model_info=ModelInfo(capabilities=ModelCapabilities(stateful=True)))
    agent = build(plugin := ElbowroomPlugin(on_event=events.append), model)
    agent("First.")
    agent("Second.")
    assert agent.messages == []
    assert [event.used // 1000 for event in events if isinstance(event, UsageUpdated)] == [0, 100, 100, 180]
    assert events[-1].message.startswith("🟠 Context usage: 180K / 200K tokens (90%)")
    assert plugin.conversation(agent).status().used == events[-1].used
    with pytest.raises(ElbowroomError, match="server holds the history"):
        plugin.conversation(agent).compact()


def test_zero_stale_and_impossible_usage_is_ignored(build):
    agent = build(plugin := ElbowroomPlugin(), Canned([5000, 0, 5000, 900_000, 10]))
    used = []
    for turn in range(5):
        agent(prose(500, turn))
        used.append(plugin.conversation(agent).status().used)
    assert used == sorted(set(used))
    assert 5000 < used[0] < used[-1] < 11_000


def test_mistakes_in_setting_up_get_clear_errors(build):
    @tool
    def elbowroom_recall() -> str:
        """The user's own."""

    with pytest.raises(ElbowroomError, match="Rename yours, or set recall_tool=False"):
        build(ElbowroomPlugin(), tools=[elbowroom_recall])
    with pytest.raises(ElbowroomError, match="has Elbowroom twice"):
        build(ElbowroomPlugin(), conversation_manager=ElbowroomConversationManager())
    with pytest.raises(ElbowroomError, match="not built with this ElbowroomPlugin"):
        ElbowroomPlugin().conversation(build(ElbowroomPlugin()))
    assert build(ElbowroomPlugin(recall_tool=False), tools=[elbowroom_recall]).tool_names == ["elbowroom_recall"]


async def test_a_streaming_caller_sees_compaction_start_before_the_summary_is_written(build):
    may_finish = asyncio.Event()

    async def summarize(request):
        await may_finish.wait()
        return SUMMARY

    agent, seen = build(ElbowroomPlugin(auto_compact=True, summarizer=summarize)), []
    for turn in range(10):
        async for event in agent.stream_async(prose(450, turn)):
            seen += [event["elbowroom"]["type"]] if "elbowroom" in event else []
            if seen[-1:] == ["CompactionStarted"]:
                may_finish.set()
    assert seen[-3:] == ["ThresholdCrossed", "CompactionStarted", "CompactionFinished"]
    assert SUMMARY in agent.messages[0]["content"][0]["text"]


async def test_the_summary_does_not_leak_into_the_stream(build, provider):
    agent = build(ElbowroomPlugin(auto_compact=True))
    text = [event.get("data", "") for turn in range(12) async for event in agent.stream_async(prose(450, turn))]
    assert summary_calls(provider)
    assert "".join(text) == "Done." * 12


@pytest.mark.parametrize("route", ["summarizer", "aux_model"])
def test_a_summarizer_with_a_smaller_window_reads_everything_in_pieces(build, route):
    with StrictProvider(window=2000, script=worker()) as small:
        model = strands_model("openai", small, context_window_limit=2000)
        plugin = ElbowroomPlugin(summarizer=model if route == "summarizer" else None)
        agent = build(plugin, aux_model=model if route == "aux_model" else None)
        for turn in range(10):
            agent(prose(400, turn))
        report = plugin.conversation(agent).compact(keep=2)
    read = "".join(request.text for request in small.requests)
    assert all(prose(400, turn) in read for turn in range(9))
    assert (small.refusals, report.fallback, report.summarizer_calls) == ([], None, len(small.requests))


def test_an_interrupted_tool_call_resumes_after_a_compaction(provider):
    agent = start("plugin", provider)
    for turn in range(5):
        agent.say(prose(500, turn))
    agent.agent.add_hook(lambda event: event.interrupt("approval") and None, BeforeToolCallEvent)
    provider.script = worker(steps=1)
    [interrupt] = agent.agent("Fetch it.").interrupts
    assert not agent.chat.compact("rolling", keep=1).skipped
    assert str(agent.agent([{"interruptResponse": {"interruptId": interrupt.id, "response": "yes"}}])) == "Done.\n"
    assert [block.kind for block in provider.requests[-1].blocks] == ["text", "text", "call", "result"]


def test_what_a_guardrail_redacted_stays_redacted(build):
    plugin = ElbowroomPlugin(auto_compact=True, context_window=3000, compaction_method="rolling")
    agent = build(plugin, Canned())
    for turn in range(12):
        agent(
            f"Card 4111-1111-2222-{turn:04} {prose(4000 if turn == 5 else 2400, turn)}"
            if turn % 2
            else prose(400, turn)
        )
        assert plugin.conversation(agent).recall("4111-1111") == []
    assert len(plugin.conversation(agent).compactions()) > 2
    assert "4111-1111" not in plugin.conversation(agent).export("json") + str(agent.conversation_manager.get_state())


def test_an_agent_used_as_a_tool_starts_each_run_afresh(build, provider):
    helper = build(plugin := ElbowroomPlugin(remember_tool=True), name="helper")
    ask = Reply(calls=[("helper", {"input": "Help."})])
    note = Reply(calls=[("elbowroom_remember", {"text": "From the first run."})])
    provider.script = in_order(ask, note, Reply("Helped."), Reply("Done."), ask)
    boss = build(plugin, tools=[helper.as_tool()])
    boss("Go.")
    assert list(plugin.conversation(helper).status().notes.values()) == ["From the first run."]
    boss("Again.")
    assert plugin.conversation(helper).status().notes == plugin.conversation(boss).status().notes == {}


def test_what_other_middleware_adds_is_measured_and_sent(build, provider):
    def add_context(context):
        context.messages[-1]["content"].append({"text": prose(2000)})
        return context

    agent = build(ElbowroomPlugin(auto_compact=True))
    agent.add_middleware(InvokeModelStage.Input, add_context)
    for turn in range(14):
        agent(prose(300, turn + 1))
        assert provider.requests[-1].blocks[-1].text == prose(2000)
    assert provider.refusals == []
    assert prose(2000) not in str(agent.messages)


def test_state_goes_when_the_agent_does(build):
    agent = build(plugin := ElbowroomPlugin(auto_compact=True), Canned())
    agent("Hello")
    assert plugin.conversation(agent).status().messages == 2
    remains = weakref.ref(agent.conversation_manager)
    del agent
    gc.collect()
    assert remains() is None


def test_an_agent_is_freed_though_its_listener_leads_back_to_it(build):
    class Owner:
        def __init__(self):
            self.agent = build(ElbowroomPlugin(auto_compact=True, on_event=self.listen), Canned())

        def listen(self, event):
            pass

    agent = Owner().agent
    agent("Hello")
    remains = weakref.ref(agent)
    del agent
    gc.collect()
    assert remains() is None


@pytest.mark.parametrize("is_chosen", [False, True])
def test_instrumentation_around_the_constructor_changes_nothing(build, monkeypatch, is_chosen):
    original = Agent.__init__
    monkeypatch.setattr(Agent, "__init__", lambda self, *arguments, **options: original(self, *arguments, **options))
    chosen = SlidingWindowConversationManager(window_size=6) if is_chosen else None
    agent = build(ElbowroomPlugin(), Canned(), conversation_manager=chosen)
    assert isinstance(agent.conversation_manager, SlidingWindowConversationManager) is is_chosen


@pytest.mark.parametrize("kind", [ElbowroomPlugin, ElbowroomConversationManager])
def test_an_entry_point_that_is_in_use_can_be_pickled(kind):
    def used(room):
        route = {"plugins": [room]} if kind is ElbowroomPlugin else {"conversation_manager": room}
        agent = Agent(Canned(), callback_handler=None, **route)
        for turn in range(8):
            agent(prose(400, turn))
        return len(room.conversation(agent).compactions())

    room = kind(auto_compact=True, context_window=3000, compaction_method="rolling")
    assert used(room) == used(pickle.loads(pickle.dumps(room))) > 0


@pytest.mark.parametrize(
    "usage",
    [{"inputTokens": 1000, "totalTokens": 1302}, {"inputTokens": 100, "totalTokens": 1002}],
    ids=["with reasoning in the total", "with the cache apart"],
)
def test_cached_tokens_count_once(usage):
    usage = usage | {"outputTokens": 2, "cacheReadInputTokens": 900}
    stop = ModelStopReason("end_turn", {"role": "assistant", "content": []}, usage, {"latencyMs": 0})
    assert models.read_reply(stop).input_tokens == 1000


@pytest.mark.parametrize("stream_usage", [False, True])
async def test_usage_is_on_the_stream_if_asked_for(build, stream_usage):
    events = []
    agent = build(ElbowroomPlugin(stream_usage=stream_usage, on_event=events.append))
    streamed = [item["elbowroom"] async for item in agent.stream_async("Hello.") if "elbowroom" in item]
    assert [type(event) for event in events] == [UsageUpdated, UsageUpdated]  # Before the call, and after its reply.
    assert streamed == ([event.to_dict() for event in events] if stream_usage else [])


def test_a_larger_candidate_of_a_router_gets_the_request_whole(build, provider):
    with StrictProvider(window=200_000) as large:
        candidates = [strands_model("openai", each, context_window_limit=each.window) for each in (provider, large)]
        build(ElbowroomPlugin(), ModelRouter(candidates), retry_strategy=None)(prose(9000))
    assert prose(9000) in large.requests[-1].text


def test_options_in_the_extra_body_are_seen(provider):
    model = strands_model("anthropic", provider)
    model.update_config(params={"extra_body": {"context_management": {"edits": []}}})
    assert models.describe(model).options["context_management"] == {"edits": []}


@pytest.mark.parametrize(
    "step",
    ["models.read_reply", "models.describe", "middleware.joined", "keeping.SessionArchive", "filters._filters_of"],
)
def test_an_error_in_any_of_its_own_steps_does_not_fail_the_turn(build, monkeypatch, caplog, step):
    def fail(*arguments):
        raise RuntimeError("A bug.")

    agent = build(ElbowroomPlugin(), Canned())
    agent.add_middleware(InvokeModelStage.Input, lambda context: context)
    monkeypatch.setattr(f"elbowroom_strands.{step}", fail)
    caplog.expects_failure = True
    assert str(agent("Hello.")).strip() == "Yes."
    assert "A bug." in caplog.text
