"""The benchmarks run, and count what they say they count. Nothing here depends on how long anything takes."""

import gzip
import json
from importlib.util import find_spec

import pytest

from elbowroom.providers.counting.encodings import encoding_if_ready
from tests.benchmarks import facts, recordings, replay, speed, summaries, tokenizer
from tests.benchmarks.playback import Malformed, Playback
from tests.benchmarks.service import Block, Request, TooLong
from tests.benchmarks.workload import Workload
from tests.support.provider import Reply, StrictProvider

needs_deepagents = pytest.mark.skipif(not find_spec("deepagents"), reason="deepagents is not installed")
pytestmark = pytest.mark.filterwarnings("ignore:.* is deprecated and will be removed in v2:DeprecationWarning")


@pytest.fixture
def vocabulary():
    if not encoding_if_ready(tokenizer.ENCODING):
        pytest.skip("tiktoken's files are not on disk")


def table(output):
    header, _, *rows = (line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("|"))
    return [dict(zip(header, row, strict=True)) for row in rows]


def said(role, content):
    return {"role": role, "content": content}


def used(id, name, arguments, result):
    call = {"id": id, "function": {"name": name, "arguments": arguments}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": result}]


def saved(path, run):
    data = json.dumps(run).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


@pytest.mark.parametrize(
    ("section", "rows"),
    [
        pytest.param("overhead", 5, marks=needs_deepagents),
        ("strands-age", 6),
        pytest.param("langchain-age", 4, marks=needs_deepagents),
        ("compaction", 4),
        ("recall", 2),
    ],
)
@pytest.mark.exhaustive
def test_a_speed_section_prints_its_table(section, rows, capsys):
    speed.main([section, "--scale", "0.05" if section == "compaction" else "0.003"])
    assert len(table(capsys.readouterr().out)) == rows


def test_huge_results_are_timed_on_both_frameworks(capsys):
    speed.main(["huge-results", "--scale", "0.005"])
    assert {"log, Strands turn", "spaces, LangChain turn"} <= {row["text"] for row in table(capsys.readouterr().out)}


def test_the_import_brings_no_framework(capsys):
    speed.main(["import", "--scale", "0"])
    assert table(capsys.readouterr().out)[0]["frameworks and SDKs imported"] == "none"


@pytest.mark.parametrize("name", ["run.json", "run.json.gz"])
def test_a_recording_is_shaped_into_whole_turns(name, tmp_path):
    messages = [
        said("system", "Be brief."),
        said("assistant", "How can I help?"),
        said("user", "Fix the build."),
        said("user", [{"type": "text", "text": "Like this:"}, {"type": "image_url"}]),
        *used("1", "shell.run", "not JSON", "first"),
        said("user", "Stop, do the docs."),
        *used("1", "read", '{"path": "a.md"}', ""),
    ]
    recording = recordings.load(saved(tmp_path / name, messages))

    assert recording.system == "Be brief."
    assert [turn.prompt for turn in recording.turns] == [
        "Fix the build.\n\nLike this:\n[image_url]",
        "Stop, do the docs.",
    ]
    assert not any(turn.steps[-1].calls for turn in recording.turns)
    first, second = (call for turn in recording.turns for call in turn.calls)
    assert (first.name, first.arguments, first.result) == ("shell_run", {"input": "not JSON"}, "first")
    assert second.id != first.id and second.result


def test_a_file_that_is_no_run_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        replay.main([str(saved(tmp_path / "other.json", {"rows": []}))])
    assert "other.json is not a run" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("blocks", "refusal"),
    [
        ([Block("user", "text", "word " * 500)], TooLong),
        ([Block("user", "text", " ")], Malformed),
        ([Block("user", "result", "4", "a")], Malformed),
        ([Block.of_call("a", "add", {}), Block("user", "text", "Well?")], Malformed),
        ([Block("user", "text", "Hi"), Block("assistant", "text", "Hello")], Malformed),
    ],
)
def test_playback_refuses_what_a_provider_would(blocks, refusal, vocabulary):
    service = Playback(recordings.Recording("run", "", Workload().turns(4)), window=200)
    with pytest.raises(refusal):
        service.reply(Request("", [], blocks))
    assert (service.score.refused, service.score.calls) == (1, 0)


def test_replay_tells_a_manager_that_forgets_from_one_that_does_not(tmp_path, capsys, vocabulary):
    # The last call needs ten names from one early listing, which is too long for any digest to hold whole.
    work = Workload()
    keys = [f"key_{number:04}" for number in range(400)]
    messages = [said("user", "List the keys."), *used("list", "run", "{}", " ".join(keys)), said("assistant", "Done.")]
    for turn in work.turns(120):
        (call,) = turn.calls
        messages += [said("user", turn.prompt), *used(call.id, call.name, "{}", call.result), said("assistant", "OK.")]
    messages += [said("user", "Delete some."), *used("delete", "run", json.dumps({"keys": keys[::40]}), "Deleted.")]
    path = saved(tmp_path / "run.json", {"system": "Be brief.", "messages": messages})

    contenders = ["strands-default", "elbowroom-strands", "elbowroom-langchain", "elbowroom-client"]
    replay.main([str(path), "--window", "6000", "--contenders", *contenders])

    sliding, *ours = table(capsys.readouterr().out)
    assert (sliding["names %"], sliding["recalled"]) == ("0.0", "–")
    assert len(ours) == 3
    for row in ours:
        assert (row["finished"], row["refused"], row["used %"]) == ("1/1", "0", "100.0")
        assert float(row["prompts %"]) > float(sliding["prompts %"])
        found, missing = map(int, row["recalled"].split("/"))
        assert found == missing > 0


def replayed(tmp_path, capsys, messages, *flags):
    replay.main([str(saved(tmp_path / "run.json", messages)), *flags])
    return table(capsys.readouterr().out)


def test_replay_scores_what_the_agent_said_changed_planned_and_read(tmp_path, capsys, vocabulary):
    line = "def settle(invoice): return invoice.total - invoice.paid"
    plan = {"todos": [{"content": "Settle the invoices", "status": "open"}]}
    messages = [said("user", "Begin."), *used("1", "write_todos", json.dumps(plan), "Saved.")]
    messages += [*used("2", "read", "{}", f"12: {line}"), *used("3", "write", '{"path": "src/tax.py"}', "Written.")]
    messages += [
        said("assistant", "The first of the files is written, and the others will follow once you have read it.")
    ]
    for turn in range(30):
        messages += [said("user", f"Go on, {turn}."), said("assistant", "OK.")]
    messages += [said("user", "Now edit."), *used("4", "edit", json.dumps({"path": "a.py", "old": line}), "Edited.")]

    (sliding,) = replayed(tmp_path, capsys, messages, "--contenders", "strands-default")
    (whole,) = replayed(tmp_path, capsys, messages, "--contenders", "elbowroom-plugin")

    assert sliding["rereads"] == "1"
    assert all(float(sliding[column]) < 50 for column in ("answers %", "changes %", "plan %"))
    assert (whole["rereads"], whole["rewrites"], whole["plan %"]) == ("0", "0", "–")


@pytest.mark.parametrize(("second", "price"), [("00:05:00", 0.1), ("00:05:01", 1.25)])
def test_the_cache_expires_on_the_recordings_clock(second, price, tmp_path, capsys, vocabulary):
    messages = [said("user", "word " * 4000), said("assistant", "OK.") | {"timestamp": "2026-01-01T00:00:00Z"}]
    messages += [said("user", "More."), said("assistant", "OK.") | {"timestamp": f"2026-01-01T{second}Z"}]
    (row,) = replayed(tmp_path, capsys, messages, "--contenders", "strands-default")
    cost, tokens = (int(row[column].replace(",", "")) for column in ("cost/call", "tokens/call"))
    assert cost / tokens == pytest.approx((1.25 + price) / 2, rel=0.01)


@pytest.mark.parametrize(("method", "waits"), [("hybrid", "1"), ("rolling", "0")])
def test_a_slow_summary_is_waited_for_unless_settings_rule_it_out(method, waits, tmp_path, capsys, vocabulary):
    messages = [each for turn in range(9) for each in (said("user", "Go."), said("assistant", f"word{turn} " * 300))]
    flags = ["--window", "6000", "--slow-summaries", "--set", f"compaction_method={method}"]
    (row,) = replayed(tmp_path, capsys, messages, *flags, "--contenders", "elbowroom-langchain")
    assert (row["rewrites"], row["summaries"], row["waits"]) == ("1", waits, waits)


def test_a_fact_needs_all_of_its_marks_whole():
    decision = facts.Fact("decisions", ("Bakomi", "12345"))
    assert decision.is_in("Went with **bakomi** (12,345 writes/s).")
    assert not decision.is_in("Went with Bakomi.")
    assert not decision.is_in("Bakomi takes 112345.")


def test_every_fact_is_planted_once():
    turns, planted = facts.conversation(seed=1, tokens=3000, each=2)
    assert [sum(fact.is_in(text) for turn in turns for text in turn.texts) for fact in planted] == [1] * 12


@pytest.mark.parametrize("route", [[], ["--separate"]])
def test_summaries_are_scored_apart_from_the_digest(route, capsys):
    _, planted = facts.conversation(seed=0, tokens=2000, each=1)
    (error,) = (fact for fact in planted if fact.kind == "errors")

    def script(request):
        is_plain = summaries.PROMPTS["plain"] in request.blocks[-1].text
        return Reply(f"{error.marks[0]} failed." if is_plain else " ")

    sizes = ["--conversations", "1", "--facts", "1", "--tokens", "2000"]
    with StrictProvider(window=32_000, script=script) as provider:
        summaries.main(["tiny", "--url", f"{provider.url}/v1", "--prompts", "built-in", "plain", *sizes, *route])

    rows = {(row["prompt"], row["kept by"]): row for row in table(capsys.readouterr().out)}
    kept = {key: (row["errors"], row["constraints"], row["fell back"]) for key, row in rows.items()}
    assert kept == {
        ("built-in", "summary"): ("0/1", "0/1", "1/1"),
        ("plain", "summary"): ("1/1", "0/1", "0/1"),
        ("built-in", "digest"): ("1/1", "1/1", "1/1"),
        ("plain", "digest"): ("1/1", "1/1", "0/1"),
        ("no summary", "digest"): ("1/1", "1/1", "–"),
    }
