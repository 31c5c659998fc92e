"""`elbowroom replay`, beside what a real agent does with the same conversation."""

import json
import re
import sqlite3
from html.parser import HTMLParser
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from strands.storage import LocalFileStorage

from tests.support import agents
from tests.support.agents import SUMMARY, prose, summary_calls, worker
from tests.support.provider import Refusal


def conversation(turns, words=400, seed=0, pause=None):
    messages = []
    for turn in range(turns):
        function = {"name": "edit_file", "arguments": json.dumps({"path": f"src/part_{turn}.py"})}
        stamp = {} if pause is None else {"timestamp": 1_700_000_000 + turn * pause}
        messages += [
            {"role": "user", "content": f"Request {turn}. {prose(20, turn + seed)}"},
            {"role": "assistant", "tool_calls": [{"id": f"c{turn}", "type": "function", "function": function}]} | stamp,
            {"role": "tool", "tool_call_id": f"c{turn}", "content": prose(words, turn + seed)},
            {"role": "assistant", "content": "Done."} | stamp,
        ]
    return messages


def saved(name, messages, model="claude-sonnet-4-6"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps({"model": model, "messages": messages}))
    return name


def by_name(found):
    return {option["name"]: option for option in found["options"]}


def test_it_predicts_what_a_real_agent_does(report, provider):
    provider.script = worker(steps=2, size=400)
    agent = agents.start("client", provider, auto_compact=True, model={"model_id": "claude-next"})
    for turn in range(14):
        agent.say(f"Request {turn}.")
    messages = json.loads(json.dumps(agent.history, default=lambda block: block.to_dict()))
    body = agent.calls.keywords(messages)
    Path("talk.json").write_text(json.dumps(body))

    unmanaged, managed, _ = report("replay", "talk.json", "--window", "8000")["options"]
    assert managed["compactions"] == pytest.approx(len(agent.chat.compactions()), abs=1) and managed["compactions"] > 2
    assert (managed["failed"], managed["waits"]) == (0, managed["compactions"]) and managed["largest"] < 8000
    assert unmanaged["failed"] > 20 and unmanaged["compactions"] == 0


def test_the_report_ends_in_lines_that_run(elbowroom):
    from elbowroom_langchain import ElbowroomMiddleware
    from elbowroom_sdk import Elbowroom
    from elbowroom_strands import ElbowroomPlugin

    before = Path(saved("talk.json", conversation(30))).read_bytes()
    code, out, err = elbowroom("replay", "talk.json", "--window", "8k")
    assert (code, err, Path("talk.json").read_bytes()) == (0, "", before)
    assert "1 conversation would outgrow the window" in out and "No summarizer ran" in out and "$" in out
    classes = {kind.__name__: kind for kind in (Elbowroom, ElbowroomMiddleware, ElbowroomPlugin)}
    for line in out.splitlines()[-3:]:
        assert "(context_window=8000, auto_compact=True)" in line and eval(line, dict(classes))


def test_a_short_conversation_is_told_that_nothing_would_happen(elbowroom):
    out = elbowroom("replay", saved("talk.json", conversation(2), model="local")).out
    assert "would compact none of them" in out and "is a guess" in out and "$" not in out and "gone" not in out


def test_the_cost_is_the_price_lists(report):
    """Claude Sonnet 4.6 costs $3 a million tokens, and its cache 1.25 and 0.1 times that."""
    [unmanaged, *_] = report("replay", saved("talk.json", conversation(5)))["options"]
    assert unmanaged["dollars"] == pytest.approx(unmanaged["cost"] * 3e-6, rel=0.01)


def test_pauses_cool_the_cache_and_make_compacting_early_worth_recommending(report):
    warm, cold = (report("replay", saved("talk.json", conversation(14, 5000, pause=pause))) for pause in (10, 3600))
    assert by_name(cold)["no management"]["cost"] > 2 * by_name(warm)["no management"]["cost"]
    assert cold["recommendation"]["settings"] == {"auto_compact": True, "compact_early": True}
    assert by_name(cold)["compact_early"]["compactions"] > by_name(cold)["auto_compact"]["compactions"] == 0


def test_settings_of_ones_own(report):
    flags = ("--window", "8k", "--set", "summarize_ahead=true", "--set", "compact_to=30%")
    found = by_name(report("replay", saved("talk.json", conversation(40, 200)), *flags))
    assert found["--set"]["settings"] == {
        "context_window": 8000,
        "auto_compact": True,
        "summarize_ahead": True,
        "compact_to": 0.3,
    }
    assert found["--set"]["waits"] == 0 < found["--set"]["compactions"] <= found["auto_compact"]["waits"]


@pytest.mark.exhaustive
def test_what_is_gone_is_not_in_the_last_request_and_the_rest_is(elbowroom, report):
    saved("talk.json", conversation(150, 100))
    found = by_name(report("replay", "talk.json", "--window", "4k"))["auto_compact"]
    assert {kind: sum(counts.values()) for kind, counts in found["left"].items()} == dict.fromkeys(found["left"], 150)
    elbowroom("replay", "talk.json", "--window", "4k", "--html", "page.html")
    digest = Page("page.html").texts_of("pre")[-1]
    gone = [each["text"] for each in found["gone"]["files"]]
    assert gone and not any(Path(path).name in digest for path in gone)
    assert sum(f"part_{turn}.py" in digest for turn in range(150)) >= found["left"]["files"]["in_digest"] > 0


def test_things_that_open_alike_are_told_apart(elbowroom, report):
    messages = conversation(150, 100)
    for turn in range(150):
        messages[4 * turn]["content"] = f"Please have a look at the next ticket in the queue, which is T{turn}."
        messages[4 * turn + 1]["tool_calls"][0]["function"]["arguments"] = json.dumps({"path": f"p{turn}/__init__.py"})
    found = by_name(report("replay", saved("talk.json", messages), "--window", "4k", "--html", "page.html"))
    digest = Page("page.html").texts_of("pre")[-1]
    for kind, name in (("messages", r"T\d+\."), ("files", r"p\d+/")):
        gone = {re.search(name, each["text"])[0] for each in found["auto_compact"]["gone"][kind]}
        in_window = found["auto_compact"]["left"][kind]["in_window"]
        left = {re.search(name, f"T{turn}. p{turn}/")[0] for turn in range(150 - in_window)}
        assert gone == left - set(re.findall(name, digest)) != set()


def test_the_lines_to_paste_are_the_settings_that_were_replayed(report):
    Path("settings.yaml").write_text(
        "context: {context_window: 8k, compact_to: 30, auto_compact: on, compact_early: true}"
    )
    flags = (saved("talk.json", conversation(30)), "--config", "settings.yaml", "--set", "tool_rules={edit_*: 4k}")
    found = report("replay", *flags)
    assert found["recommendation"]["settings"].items() >= {"context_window": 8000, "compact_to": 0.3}.items()
    assert ["compact_early" in each["settings"] for each in found["options"]] == [False, False, True, True]
    assert by_name(found)["--set"]["settings"]["tool_rules"] == {"edit_*": 4000}
    wider = report("replay", *flags, "--window", "64k")
    assert wider["windows"] == [64_000] and not by_name(wider)["auto_compact"]["compactions"]


@pytest.mark.parametrize("path", ["sessions", "export.json"])
def test_a_window_that_was_saved_is_in_the_lines_to_paste(report, provider, path):
    agent = agents.start("plugin", provider, storage=LocalFileStorage("sessions"), context_window=6000)
    agent.say("Hello")
    Path("export.json").write_text(agent.chat.export("json"))
    assert report("replay", path)["recommendation"]["settings"] == {"context_window": 6000, "auto_compact": True}


@pytest.mark.parametrize(
    "write", [json.dumps, lambda records: "\n".join(map(json.dumps, records))], ids=["list", "lines"]
)
def test_no_record_of_a_file_is_left_out_without_a_word(report, write):
    records = [{"messages": conversation(1)}, {"note": "none"}, conversation(2), {"messages": conversation(3)}]
    Path("all.json").write_text(write(records))
    found = report("replay", "all.json")
    assert (found["conversations"], found["requests"], list(found["skipped"])) == (3, 12, ["all.json record 2"])


def test_states_with_no_thread_id_are_each_a_conversation(report):
    Path("all.jsonl").write_text("\n".join(json.dumps({"values": {"messages": conversation(n)}}) for n in (1, 2)))
    assert report("replay", "all.jsonl")["conversations"] == 2


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self._texts = [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append((self.tags[-1][0] if self.tags else "", data))

    def texts_of(self, wanted):
        return [text for tag, text in self._texts if tag == wanted and text.strip()]


def test_the_page_marks_each_compaction_loads_nothing_and_keeps_text_as_text(elbowroom, report):
    messages = conversation(30)
    messages[0]["content"] = markup = "Never use </pre><script>alert(1)</script><img src=x> here."
    saved("all/<b>talk.json", messages)
    found = report("replay", "all", "--window", "8k", "--html", "page.html")
    page = Page("page.html")
    names = [tag for tag, _ in page.tags]
    assert names.count("polyline") == 3 and not {"script", "img", "link"} & set(names)
    assert names.count("circle") == sum(option["compactions"] for option in found["options"]) > 0
    assert markup in page.texts_of("pre")[-1] and page.texts_of("h2") == ["<b>talk.json"]


def test_a_real_summarizer(elbowroom, provider):
    flags = ("--summarizer", "anthropic:claude-haiku-4-5", "--base-url", provider.url, "--html", "page.html")
    provider.window = 200_000
    out = elbowroom("replay", saved("talk.json", conversation(30)), "--window", "8k", *flags).out
    assert summary_calls(provider) == provider.requests != [] and "No summarizer ran" not in out
    assert SUMMARY in Page("page.html").texts_of("pre")[-1]


def test_a_summarizer_that_fails_is_reported(elbowroom, provider):
    def refuse(request):
        raise Refusal(401, "Invalid key.")

    provider.script, flags = refuse, ("--summarizer", "anthropic:claude-haiku-4-5", "--base-url", provider.url)
    assert "gave no summary" in elbowroom("replay", saved("talk.json", conversation(30)), "--window", "8k", *flags).out


def test_a_folder_of_every_kind_and_one_that_cannot_be_read(elbowroom, provider, sample, home):
    saved("all/plain.json", conversation(2))
    Path("all/many.jsonl").write_text("\n".join(json.dumps({"messages": conversation(1, seed=n)}) for n in range(3)))
    Path("all/broken.json").write_text('{"messages": [')
    Path("all/.DS_Store").write_bytes(b"\0\0")
    saver = SqliteSaver(sqlite3.connect("all/threads.db", check_same_thread=False))
    for agent in (
        agents.start("middleware", provider, storage=saver),
        agents.start("plugin", provider, storage=LocalFileStorage("all")),
    ):
        for id in ("one", "two"):
            agent.resumed(id=id).say("Hello")
    Path("all/export.json").write_text(agent.resumed(id="one").chat.export("json"))
    code, out, err = elbowroom("replay", "all", "--json")
    found = json.loads(out)
    assert (code, found["conversations"], list(found["skipped"])) == (0, 9, ["broken.json"])
    assert err.startswith("Skipped broken.json: At line 1") and err.count("\n") == 1


def test_a_compacted_session_is_replayed_from_its_first_message(report, provider):
    agent = agents.start("plugin", provider, storage=LocalFileStorage("sessions"), auto_compact=True)
    for turn in range(12):
        agent.say(prose(800, turn))
    found = report("replay", "sessions")
    assert agent.chat.compactions() and (found["requests"], found["windows"]) == (12, [8000])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("talk.json", "--set", "compact_to"), "NAME=VALUE"),
        (("talk.json", "--set", "tool_rules={grep: 4k"), "NAME=VALUE"),
        (("talk.json", "--set", "compact_too=1"), "compact_to"),
        (("talk.json", "--window", "big"), "big"),
        (("talk.json", "--html", "talk.json"), "not a web page"),
        (("talk.json", "--html", "nowhere/page.html"), "--html"),
        (("missing.json",), "missing.json"),
        (("empty",), "no conversation"),
    ],
)
def test_mistakes_are_named(elbowroom, flags, message):
    saved("talk.json", conversation(1))
    Path("empty").mkdir()
    code, _, err = elbowroom("replay", *flags)
    assert code == 1 and message in err and err.count("\n") == 1
