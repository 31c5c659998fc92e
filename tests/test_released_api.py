"""A program written against a release keeps working, and what it stored keeps its meaning."""

import json
from pathlib import Path

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

import elbowroom
from elbowroom.providers.counting.counter import counter_for
from elbowroom.providers.counting.encodings import encoding_if_ready
from elbowroom_langchain import ElbowroomCallbackHandler
from elbowroom_langchain.identity import Identity
from tests.support import api
from tests.support.agents import start

RELEASES = sorted((Path(__file__).parent / "fixtures" / "api").glob("*.json"))

SETTINGS = """context_window reply_tokens warning_thresholds rearm_warnings notify reminders auto_compact
auto_compact_threshold compact_to preserve_recent compaction_method summary_prompt summary_timeout exact_counts
recall_tool remember_tool"""


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_released_name_takes_the_calls_that_it_took(release):
    now = api.describe()
    for name, released in json.loads(release.read_text()).items():
        assert name in now
        if released is None:
            continue
        added = [parameter for parameter in now[name] if parameter not in released]
        assert [parameter for parameter in now[name] if parameter in released] == released, name
        assert all("=" in parameter for parameter in added), f"{name} has a new parameter with no default"
        positional = [parameter for parameter in released if parameter.startswith(("async", "positional"))]
        assert now[name][: len(positional)] == positional, name


def test_the_released_settings_keep_their_defaults():
    defaults = elbowroom.Settings().to_dict()
    assert [defaults[name] for name in SETTINGS.split()] == [
        *(None, None, [0.8, 0.9, 0.95], True, "event", None, False),
        *(0.85, None, None, "hybrid", None, 120.0, False, None, None),
    ]


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("Status", "reports"),
        ("CompactionReport", "reports"),
        ("CompactionFinished", "events"),
        ("ContextTooLargeError", "errors"),
        ("Settings", "settings"),
    ],
)
def test_what_users_may_have_pickled_keeps_its_module(name, module):
    assert getattr(elbowroom, name).__module__ == f"elbowroom.{module}"


def test_counters_keep_the_names_that_calibrations_are_stored_under():
    assert counter_for("claude-sonnet-4-5").name == "claude-4.5/estimate/fc50cddd"
    assert counter_for("llama3.1:8b").name == "generic/estimate/fc50cddd"
    source = "tiktoken o200k_base" if encoding_if_ready("o200k_base") else "estimate"
    assert counter_for("gpt-4o").name == f"gpt-4o/{source}/bdb5b03a"


def test_messages_that_are_known_by_their_content_keep_their_ids():
    history = [
        HumanMessage("Café?"),
        AIMessage("", tool_calls=[{"id": "c1", "name": "fetch", "args": {"name": "é", "size": 2}}]),
        ToolMessage("text", tool_call_id="c1"),
        HumanMessage([{"type": "image", "base64": "AAAA", "mime_type": "image/png"}]),
        HumanMessage("Café?"),
    ]
    chat = ElbowroomCallbackHandler().trimmer(FakeListChatModel(responses=[])).conversation(history)
    ids = [message["id"] for message in json.loads(chat.export("json"))["messages"]]
    assert ids == ["7b351f64b0", "460e3305a8", "0285d23c81", "851fc0843f", "aa742473b3"]


def test_state_keeps_its_storage_keys(provider):
    plugin, middleware, trimmer = agents = [start(name, provider) for name in ("plugin", "middleware", "trimmer")]
    for agent in agents:
        agent.say("Hello")
        agent.chat.remember("A note.")

    stored = plugin.agent.conversation_manager.get_state()
    assert stored["__name__"] == "SlidingWindowConversationManager"
    assert stored["elbowroom"].keys() >= {"memory", "gauge", "shelf"}
    assert middleware.agent.get_state(middleware.config).values.keys() >= {"elbowroom_memory", "elbowroom_gauge"}
    assert sorted(trimmer.storage.yield_keys()) == ["elbowroom/talk-1/gauge.json", "elbowroom/talk-1/memory.json"]
    assert Identity("a b/c", graphs=("node", "watched")).key().path == "x.9f4c8b06762c7ddbfd9f/node/watched"
