"""`elbowroom context` on what the frameworks themselves store, set beside what the live conversation says."""

import json
import pickle
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypedDict
from unittest.mock import ANY

import ormsgpack
import pytest
from langchain_core.load import dumps
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph, add_messages
from strands import Agent
from strands.session import FileSessionManager

from tests.faults import homes
from tests.support.agents import prose, summary_calls, worker
from tests.support.models import strands_model
from tests.support.provider import StrictProvider

pytestmark = pytest.mark.filterwarnings("ignore:FileSessionManager is deprecated")

FIXTURES = Path(__file__).parents[1] / "fixtures"
PATHS = {"file": "stored", "snapshot": "stored", "checkpoint": "stored/threads.db"}


def start(home, provider):
    Path("stored").mkdir()
    return homes.start(home, provider, Path("stored").resolve())


def talk(home, provider):
    agent = start(home, provider)
    agent.say("Never round prices. The locker code is 7391.")
    for keep in (2, 4):
        for turn in range(2):
            agent.say(f"Request {turn}. {prose(20)}")
        agent.chat.compact(keep=keep)
    agent.say("Last request.")
    return agent


@pytest.fixture
def provider():
    with StrictProvider(window=8000, script=worker(steps=1, size=300)) as provider:
        yield provider


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def assert_same(report, path, chat, *flags):
    shown, live = report("context", path, *flags), chat.status().to_dict()
    same = ("model", "window", "messages", "messages_whole", "summaries", "compactions", "pins", "notes")
    assert {name: shown[name] for name in same} == {name: live[name] for name in same}
    assert shown["used"] == pytest.approx(live["used"], rel=0.01)
    assert shown["compaction_reports"] == [each.to_dict() for each in chat.compactions()]
    assert report("context", path, *flags, "--digest") == {"digest": chat.digest()}
    hits = report("context", path, *flags, "--search", "page_1.md")["hits"]
    recalled = [hit.to_dict() | {"place": ANY, "compaction": ANY} for hit in chat.recall("page_1.md")]
    assert hits and hits == recalled
    assert report("context", path, *flags, "--read", hits[0]["id"])["text"] == chat.read(hits[0]["id"])


@pytest.mark.parametrize("home_name", PATHS)
def test_a_stored_conversation_reads_as_the_live_one_and_is_left_as_it_was(home_name, provider, report, elbowroom):
    agent = talk(home_name, provider)
    before = contents("stored")
    assert_same(report, PATHS[home_name], agent.chat)
    shown = elbowroom("context", PATHS[home_name]).out
    assert shown.count("manual") == 2 and f"took {len(summary_calls(provider))} calls to gpt-4o" in shown
    assert "only read" in elbowroom("compact", PATHS[home_name]).err
    index = {Path("stored/threads.db-shm"): None}  # Within one process, SQLite shares the writer's.
    assert contents("stored") | index == before | index


@pytest.mark.parametrize("form", ["values", "snapshot", "server", "history"])
def test_a_threads_state_as_json(form, provider, report):
    agent = talk("checkpoint", provider)
    state = agent.agent.get_state(agent.config)
    values = state.values | {"messages": [message.model_dump() for message in state.values["messages"]]}
    served = {"values": values, "next": [], "checkpoint": state.config["configurable"]}
    forms = {
        "values": dumps(state.values),
        "snapshot": dumps(state),
        "server": json.dumps(served, sort_keys=True),
        "history": json.dumps([served, served | {"values": {"messages": []}}]),
    }
    Path("thread.json").write_text(forms[form], encoding="utf-16")
    assert_same(report, "thread.json", agent.chat)


@pytest.mark.parametrize("home_name", PATHS)
def test_what_the_first_release_stored(home_name, report):
    path = FIXTURES / "state-v1" / home_name
    recorded = json.loads((path / "recorded.json").read_text(encoding="utf-8"))
    if home_name == "checkpoint":
        (path := Path("thread.json")).write_text(json.dumps(recorded["values"] | {"messages": recorded["messages"]}))
    shown = report("context", path)
    assert (shown["model"], shown["compactions"], shown["messages"]) == ("gpt-4o", 2, 26)
    assert shown["used"] == pytest.approx(1704, rel=0.05)  # As its state has it.
    assert report("context", path, "--digest")["digest"] in recorded["request"]
    assert report("context", path, "--search", "page_1.md")["hits"]


@pytest.mark.parametrize("home_name", PATHS)
def test_several_are_listed_and_a_flag_picks_one(home_name, provider, elbowroom, report):
    first = start(home_name, provider)
    first.say("Hello.")
    second = first.resumed(id="talk-2")
    second.say("Hello."), second.say("Again.")
    flag, path = "--thread" if home_name == "checkpoint" else "--session", PATHS[home_name]

    for run in (elbowroom("context", path), elbowroom("context", path, flag, "talk-3")):
        assert run.code == 1 and f"{flag} talk-1" in run.err and f"{flag} talk-2" in run.err
    assert [report("context", path, flag, id)["messages"] for id in ("talk-1", "talk-2")] == [4, 8]


def test_one_snapshot_has_its_archive_in_its_folder_and_its_digest_anywhere(provider, report, elbowroom):
    agent = talk("snapshot", provider)
    (snapshot,) = Path("stored").rglob("snapshot_latest.json")
    assert_same(report, snapshot, agent.chat)

    run = elbowroom("context", shutil.copy(snapshot, "copy.json"), "--digest")
    assert run.out == f"{agent.chat.digest()}\n" and "archive is missing" in run.err


def test_each_agent_of_a_session_that_elbowroom_never_saw(provider, report, elbowroom):
    for name, turns in {"writer": 1, "editor": 2}.items():
        session = FileSessionManager("team", storage_dir="stored")
        agent = Agent(
            strands_model("anthropic", provider), agent_id=name, session_manager=session, callback_handler=None
        )
        for _ in range(turns):
            provider.script = worker()
            agent(prose(500))
    assert "--session team --agent writer" in elbowroom("context", "stored").err

    shown = report("context", "stored/session_team", "--agent", "editor", "--model", "claude-sonnet-4-5")
    assert (shown["messages"], shown["used"]) == (4, pytest.approx(provider.requests[-1].tokens, abs=15))


@pytest.mark.parametrize("damage", [{"role": "bot"}, {"content": [None]}, {"tracking_id": 5}])
def test_a_damaged_message_in_a_session_is_named(damage, elbowroom):
    path = next(Path(shutil.copytree(FIXTURES / "state-v1/file", "stored")).rglob("message_22.json"))
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {"message": record["message"] | damage}))
    run = elbowroom("context", "stored")
    assert run.code == 1 and "damaged" in run.err


def test_a_window_that_the_agent_was_given_or_learnt(provider, report):
    Path("stored").mkdir()
    agent = homes.start("snapshot", provider, Path("stored").resolve(), context_window="6k")
    agent.say("Hello.")
    assert report("context", "stored")["window"] == 6000
    assert report("context", "stored", "--model", "claude-sonnet-4-5")["window"] == 200_000

    agent, provider.window = agent.resumed(settings={}), 3000
    while not provider.refusals:
        agent.say(prose(300))
    assert report("context", "stored")["window"] == 3000


def test_a_folder_of_another_kind(elbowroom):
    assert "a folder with no Strands session" in elbowroom("context", ".").err


def test_damaged_state_is_named_and_the_messages_are_still_measured(elbowroom):
    Path("thread.json").write_text(
        json.dumps({"messages": [{"type": "human", "content": "Hi"}], "elbowroom_memory": "{"})
    )
    run = elbowroom("context", "thread.json")
    assert run.code == 0 and "1 total" in run.out and "damaged" in run.err


def graph(channel, connection):
    def answer(state):
        return {"messages": AIMessage(f"Answer to {state['messages'][-1].text}")}

    builder = StateGraph(TypedDict("State", {"messages": Annotated[list, channel]}))
    return builder.add_node(answer).add_edge(START, "answer").compile(checkpointer=SqliteSaver(connection))


def delta(frequency):
    channels = pytest.importorskip("langgraph.channels.delta")
    from langgraph.graph.message import _messages_delta_reducer

    return channels.DeltaChannel(_messages_delta_reducer, snapshot_frequency=frequency)


@pytest.fixture
def database():
    with closing(sqlite3.connect("threads.db", check_same_thread=False)) as connection:
        yield connection


CONFIG = {"configurable": {"thread_id": "t"}}


@pytest.mark.parametrize("frequency", [None, 3, 1000])
def test_a_threads_messages_are_those_that_langgraph_gives(frequency, database):
    from langgraph.types import Overwrite

    from elbowroom_cli.saved.choice import Choice
    from elbowroom_cli.saved.langgraph.sqlite import opened

    app = graph(delta(frequency) if frequency else add_messages, database)
    updates = [
        "text",
        [("user", "pair"), {"role": "user", "content": "dict", "id": "d"}],
        [HumanMessage("edited", id="d"), HumanMessage("object", id="o")],
        [RemoveMessage("o")],
        Overwrite([HumanMessage("afresh", id="a")]),
        "last",
    ]
    for update in updates:
        app.invoke({"messages": update}, CONFIG)
        with opened(Path("threads.db")) as threads:
            found = threads[Choice(thread=CONFIG["configurable"]["thread_id"])].state()["values"]["messages"]
        expected = app.get_state(CONFIG).values["messages"]
        assert [(each["id"], each["content"]) for each in found] == [(each.id, each.content) for each in expected]


@pytest.mark.parametrize("suffixes", [("", "-wal", "-shm"), ("", "-wal"), ("",)], ids=str)
def test_a_write_ahead_log_is_read_and_no_file_is_made_or_changed(suffixes, database, report):
    graph(add_messages, database).invoke({"messages": "Hello."}, CONFIG)
    if "-wal" not in suffixes:
        database.execute("PRAGMA wal_checkpoint")
    Path("copy #1").mkdir()
    for suffix in suffixes:
        shutil.copy(f"threads.db{suffix}", "copy #1")
    before = contents("copy #1")
    assert report("context", "copy #1/threads.db")["messages"] == 2
    assert contents("copy #1") == before


def test_a_database_that_another_process_has_open(database):
    graph(add_messages, database).invoke({"messages": "Hello."}, CONFIG)
    command = [sys.executable, "-m", "elbowroom_cli", "context", "threads.db", "--json"]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["messages"] == 2


class MakesAFolder:
    def __reduce__(self):
        return Path("ran").mkdir, ()


def test_no_code_from_a_checkpoint_is_run(database, elbowroom):
    graph(add_messages, database).invoke({"messages": "Hello."}, CONFIG)
    call = ormsgpack.Ext(0, ormsgpack.packb(["os", "mkdir", "ran"]))
    message = {"type": "human", "content": "Hi", "additional_kwargs": {"call": call}}
    packed = ormsgpack.packb({"channel_values": {"messages": [message], "other": call}})

    for kind, blob, said in [
        ("msgpack", packed, "1 total"),
        ("msgpack", ormsgpack.packb({"channel_values": {"messages": ["a"] * 100_000}}), "messages and other items"),
        ("pickle", pickle.dumps(MakesAFolder()), "pickled"),
        ("msgpack+aes", b"secret", "encrypted"),
        ("msgpack", packed[:-5], "cannot be read"),
    ]:
        with database:
            database.execute("UPDATE checkpoints SET type = ?, checkpoint = ?", [kind, blob])
        assert said in "".join(elbowroom("context", "threads.db")[1:])
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE orders (id)",
        "CREATE VIEW checkpoints AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n",
    ],
    ids=["other tables", "endless view"],
)
def test_another_database_is_told_apart(script, database, elbowroom):
    database.executescript(script)
    assert "SQLite database, but not of LangGraph's" in elbowroom("context", "threads.db").err


def test_a_thread_that_is_its_own_ancestor(database, report):
    graph(delta(1000), database).invoke({"messages": "Hello."}, CONFIG)
    with database:
        database.execute(
            "UPDATE checkpoints SET parent_checkpoint_id = (SELECT max(checkpoint_id) FROM checkpoints) "
            "WHERE parent_checkpoint_id IS NULL"
        )
    assert report("context", "threads.db")["messages"] == 2
