"""The manual's examples run, and its links lead somewhere."""

import pickle
import re
import sys
from itertools import cycle
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from elbowroom import CompactionFinished
from tests.support.agents import SUMMARY, asks_for_summary, prose
from tests.support.provider import Reply, in_order

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture
def run(provider, monkeypatch, tmp_path):
    """Runs a page's examples in order, with the strict provider in Anthropic's and OpenAI's place."""
    provider.window = 200_000
    monkeypatch.chdir(tmp_path)
    for name, value in {"HOME": tmp_path, "ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": "testing"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "testing")
    monkeypatch.delenv("ANTHROPIC_API_URL", raising=False)

    def run(page):
        names = {"__name__": __name__}
        for example in examples(page):
            if re.search("deepagents|pydantic_ai", example) and sys.version_info < (3, 11):  # Neither installs there.
                continue
            exec(compile(example, page.name, "exec"), names)
        return names

    return run


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(run, provider, page):
    run(page)
    assert provider.refusals == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.exhaustive
def test_the_recipe_keeps_checkpoints_linear(run, provider):
    names = run(ROOT / "docs" / "langchain.md")

    def growth(schema):
        """How much more a turn stores in the last third of a conversation than in the third before it."""
        sizes, compacted = [], []

        def note(event):
            if isinstance(event, CompactionFinished):
                compacted.append(len(sizes))

        saver = InMemorySaver()  # Like PostgreSQL's, it stores a value only when that changes.
        middleware = names["ElbowroomMiddleware"](auto_compact=True, context_window=8000, on_event=note)
        agent = create_agent(names["model"], middleware=[middleware], state_schema=schema, checkpointer=saver)
        for turn in range(56):
            result = agent.invoke({"messages": [prose(400, turn)]}, names["config"])
            tables = (saver.blobs, saver.writes, saver.storage["project-1"])
            sizes.append(len(pickle.dumps([dict(table) for table in tables])))
        assert len(result["messages"]) == 112
        assert SUMMARY in provider.requests[-1].text
        # Each third runs from a compaction to a compaction, or one would hold more digests than the other.
        first, middle, last = compacted[-7::3]
        return (sizes[last] - sizes[middle]) / (last - middle) / ((sizes[middle] - sizes[first]) / (middle - first))

    assert growth(names["DeltaState"]) < 1.15 < 1.4 < growth(None)


def test_every_loop_on_a_wrapped_client_outlives_its_window_and_can_recall(run, provider):
    steps, recalled = cycle(range(14)), []

    def script(request):
        if asks_for_summary(request) or not request.tools:
            return Reply(SUMMARY)
        if (step := next(steps)) < 12:
            return Reply(calls=[("get_order", {"order_id": f"B{step}X {prose(300, step)}"})])
        if step == 12:
            return Reply(calls=[("elbowroom_recall", {"query": "B1X"})])
        recalled.append("B1X" in request.blocks[-1].text and SUMMARY in request.text)
        return Reply("It has left.")

    provider.script, provider.window = script, 8000
    run(ROOT / "docs" / "sdks.md")
    assert recalled == [True] * (4 if sys.version_info >= (3, 11) else 3)


def test_the_tiny_integration_outlives_its_window(run, provider):
    provider.window, names = 8000, run(ROOT / "docs" / "architecture.md")
    history, chat = names["history"], names["conversation"]("ticket-42", names["history"])
    for turn in range(20):
        history.append({"role": "user", "content": f"Order A-{turn}. {prose(400, turn)}"})
        history.append(names["answer"]("ticket-42", history))
    assert SUMMARY in provider.requests[-1].text and provider.refusals == []
    assert "Order A-3." in chat.recall("Order A-3.")[0].text
    assert chat.undo() and len(history) == 42


async def test_the_web_chat_has_a_meter_and_a_notice_and_forgets_what_was_edited(run, provider):
    reply = run(ROOT / "docs" / "deployment.md")["reply"]
    provider.window, items = 8000, []
    provider.script = lambda request: Reply(
        f"Summary: {' '.join(re.findall(r'P[0-9]+X', request.text))}" if asks_for_summary(request) else "Done."
    )
    for turn in range(12):
        items += [item async for item in reply("web", f"m{turn}", f"Parcel P{turn}X. {prose(700, turn)}")]
    assert "".join(item.get("text", "") for item in items) == "Done." * 12
    notices = [place for place, item in enumerate(items) if item.get("compacting")]
    assert notices and all(items[place]["meter"] > items[place + 2]["meter"] for place in notices)
    assert "P2X" in provider.requests[-1].text
    assert [item async for item in reply("web", "m2", "Send nothing.")]
    assert set(re.findall(r"P\d+X", provider.requests[-1].text)) == {"P0X", "P1X"}
    provider.script = in_order(Reply(calls=[("elbowroom_recall", {"query": "P0X"})]), Reply("Found."))
    assert "".join([item.get("text", "") async for item in reply("web", "m3", "Which was first?")]) == "Found."


def test_the_hand_written_graph_compacts_and_can_recall(run, provider):
    names = run(ROOT / "docs" / "deployment.md")
    provider.window = 8000
    for turn in range(12):
        names["own_graph"].invoke({"messages": [f"Parcel P{turn}X. {prose(700, turn)}"]}, names["config"])
    provider.script = in_order(Reply(calls=[("elbowroom_recall", {"query": "P1X"})]), Reply("Found."))
    names["own_graph"].invoke({"messages": ["Which was the second?"]}, names["config"])
    assert SUMMARY in provider.requests[-1].text and "Parcel P1X" in provider.requests[-1].blocks[-1].text


@pytest.mark.parametrize("kind", ["graph", "agent"])
def test_erasing_leaves_no_copy_and_keeps_the_compactions(run, provider, kind):
    names = run(ROOT / "docs" / "deployment.md")
    graph, owner, config, last_node = names["own_graph"], names["trimmer"], names["config"], "chat"
    if kind == "agent":
        owner, last_node = names["ElbowroomMiddleware"](auto_compact=True), "model"
        graph = create_agent(names["model"], middleware=[owner], checkpointer=InMemorySaver())
    for turn in range(4):
        graph.invoke({"messages": [f"Write to bob@example.com. {prose(300, turn)}"]}, config)
    chat = owner.conversation(graph, config)
    chat.remember("Bob has left.")
    chat.compact(keep=2)

    names["erase"](graph, chat, config, "bob@example.com", last_node)
    stored = [list(graph.checkpointer.list(None)), graph.store and graph.store.search(("elbowroom",))]
    assert "bob@" not in str(stored) and len(chat.compactions()) == 1
    graph.invoke({"messages": ["Go on."]}, config)
    assert all(text in provider.requests[-1].text for text in (SUMMARY, "Bob has left.", "[redacted]"))
