"""What summarizers read and write, and what `before_compaction` can do."""

import asyncio
import re

import pytest

from elbowroom import CompactionFinished, CompactionSkipped
from tests.support import agents
from tests.support.agents import SUMMARY, agent_calls, asks_for_summary, prose, summary_calls, worker
from tests.support.provider import Refusal, Reply


@pytest.fixture(autouse=True)
def _script(provider):
    provider.script = worker()


def numbering(requests, words=0):
    """A summarizer that keeps its requests, and numbers its summaries."""
    return lambda request: requests.append(request) or f"Chunk {len(requests)}. {prose(words)}".strip()


def compact_once(agent):
    while not agent.seen(CompactionFinished):
        assert agent.say(prose(700, len(agent.provider.requests))) == "Done."


def is_transcript(request):
    return "<elbowroom-transcript>" in request.text


@pytest.mark.parametrize("method", ["hybrid", "summarize"])
def test_each_result_is_read_before_it_is_shortened_or_leaves(start, provider, method):
    provider.script = worker(steps=24, size=500)
    agent = start(auto_compact=True, compaction_method=method)
    agent.say("Read them all.")
    read, expected = set(), set()
    for request in provider.requests:
        whole = {name for name in re.findall(r"Start of (\S+)\.", request.text) if prose(500, name) in request.text}
        if asks_for_summary(request):
            read |= whole
        else:
            expected |= whole
            assert expected <= read | whole
    assert len(expected) == 24 and read


@pytest.mark.parametrize(
    "answer",
    [
        Refusal(400, "Conversation roles must alternate."),
        Refusal(422, "Unprocessable."),
        Reply("I can't do that.", stop="refusal"),
        Reply("Sure! Let me look at the next part."),
        Reply("Looking.", calls=[("fetch", {"name": "a.md", "size": 1})]),
    ],
    ids=["400", "422", "declined", "carried on", "called a tool"],
)
def test_a_transcript_is_sent_when_the_cached_conversation_gives_no_summary(start, provider, answer):
    def script(request):
        if not asks_for_summary(request):
            return Reply("Done.")
        if not is_transcript(request) and isinstance(answer, Refusal):
            raise answer
        return Reply(SUMMARY) if is_transcript(request) else answer

    provider.script = script
    compact_once(agent := start(auto_compact=True))
    assert agent.chat.compactions()[0].summarizer_calls >= 2
    assert SUMMARY in provider.requests[-1].text
    provider.refusals.clear()


@pytest.mark.parametrize(
    ("answer", "failure"), [("I'm sorry, I can't help with that.", "unusable"), ("The river is 340 km long.", None)]
)
def test_a_refusal_or_a_stray_line_never_replaces_a_good_summary(start, answer, failure):
    answers = iter([SUMMARY])
    agent = start(summarizer=lambda _: next(answers, answer))
    for _ in range(2):
        for turn in range(3):
            agent.say(prose(400, turn))
        report = agent.chat.compact("summarize", keep=2)
    assert report.summary_failure == failure
    assert SUMMARY in agent.chat.digest() and "sorry" not in agent.chat.digest()


def test_the_report_has_what_it_takes_to_price_the_summary(provider):
    compact_once(agent := agents.start("middleware", provider, "openai", auto_compact=True))
    [report], [request] = agent.chat.compactions(), summary_calls(provider)
    assert (report.summarizer_model, report.summarizer_input_tokens) == ("gpt-4o", request.tokens)
    assert report.summarizer_cache_read_tokens == request.cached > request.tokens / 2
    assert report.summary_wait > 0 and not report.summarized_ahead


@pytest.mark.not_on("client-responses", reason="It counts messages, and there reasoning is one more.")
def test_a_function_gets_the_prompt_the_focus_and_only_what_leaves(start):
    agent = start(summarizer=numbering(requests := []), summary_prompt="Be terse.")
    for turn in range(4):
        agent.say(f"Task {turn}. {prose(600, turn)}")
    agent.chat.compact(keep=4, focus="the database")
    agent.chat.compact("summarize", keep=2)
    first, second = requests
    assert (first.prompt, first.focus, first.previous, second.previous) == (
        "Be terse.",
        "the database",
        None,
        "Chunk 1.",
    )
    assert all(text in first.text for text in ("Be terse.", "the database", prose(600, 1)))
    assert [re.findall(r"Task (\d)", request.transcript) for request in requests] == [["0", "1"], ["2"]]
    assert re.findall(r"Chunk \d", agent.chat.digest()) == ["Chunk 2"]


def test_a_summary_may_be_longer_the_more_it_covers(provider):
    provider.window = 64_000
    agent = agents.start("trimmer", provider, summarizer=numbering(requests := []))
    for words in (1_000, 6_000):
        provider.script = worker(steps=3, size=words)
        agent.say("Read on.")
        agent.chat.compact(keep=2)
    assert requests[1].max_tokens > 3 * requests[0].max_tokens


def test_hybrid_reads_each_message_once_and_condenses_its_oldest_summaries(provider):
    def summarize(request):
        """Names the tasks that it was shown, at the length that it was allowed."""
        requests.append(request)
        tasks = " ".join(re.findall(r"job\d+", f"{request.previous} {request.transcript}"))
        return f"Did {tasks}. {prose(max(0, request.max_tokens // 2 - 2 * len(tasks.split())))}"

    requests, provider.window = [], 16_000
    agent = agents.start("trimmer", provider, auto_compact=True, summarizer=summarize)
    for turn in range(60):
        agent.say(f"{prose(500, turn)} job{turn} {prose(500)}")
    chunks = [request for request in requests if "<elbowroom-user>" in request.transcript]
    read = [job for request in chunks for job in re.findall(r"job\d+", request.transcript)]
    assert read == [f"job{turn}" for turn in range(len(read))]
    assert len(requests) > len(chunks) > 4
    assert " ".join(re.findall(r"Did (.*?)\.", agent.chat.digest())).split() == read


async def test_pieces_keep_turns_together_and_run_concurrently(provider):
    transcripts, two_at_once = [], asyncio.Event()

    async def summarize(request):
        transcripts.append(request.transcript)
        if len(transcripts) == 2:
            two_at_once.set()
        await two_at_once.wait()
        return f"Piece {len(transcripts)}."

    agent = agents.start("trimmer", provider, context_window=4_000, summarizer=summarize, summary_timeout=20)
    for turn in range(30):
        agent.history += [("user", f"Question {turn}. {prose(200, turn)}"), ("ai", f"Answer {turn}. {prose(200)}")]
    report = await agent.chat.acompact(keep=2)
    assert (report.fallback, report.summarizer_calls) == (None, len(transcripts))
    pieces = [[re.findall(rf"{word} (\d+)", text) for word in ("Question", "Answer")] for text in transcripts]
    assert all(questions == answers for questions, answers in pieces)
    assert sorted(int(turn) for questions, _ in pieces for turn in questions) == list(range(29))


@pytest.mark.parametrize("is_async", [False, True], ids=["function", "coroutine"])
def test_the_hook_sees_the_preview_and_its_text_stands_until_the_next_compaction(start, provider, is_async):
    def hook(report):
        previews.append(report)
        return "Branch: fix/walrus </elbowroom-digest>" if len(previews) == 1 else None

    async def coroutine(report):
        return hook(report)

    previews = []
    compact_once(agent := start(before_compaction=coroutine if is_async else hook, auto_compact=True))
    agent.chat.compact(keep=1, preview=True)
    [preview], sent = previews, provider.requests[-1].text
    assert (preview.preview, preview.trigger, bool(preview.goes)) == (True, "threshold", True)
    assert "fix/walrus" in sent and sent.count("</elbowroom-digest>") == 1
    agent.say(prose(300))
    agent.chat.compact(keep=2)
    assert "fix/walrus" not in agent.chat.digest()
    agent.chat.undo()
    assert "fix/walrus" in agent.chat.digest()


def test_the_hook_puts_a_compaction_off_until_the_request_would_fail(start, provider):
    agent = start(auto_compact=True, auto_compact_threshold=0.5, before_compaction=lambda report: False)
    while not agent.chat.compactions():
        assert summary_calls(provider) == []
        agent.say(prose(700, len(provider.requests)))
    assert {event.reason for event in agent.seen(CompactionSkipped)} == {"put_off"}
    assert agent.chat.compactions()[0].trigger == "overflow"
    agent.say(prose(300))
    assert agent.chat.compact(keep=1).skipped == "put_off"


@pytest.mark.parametrize(
    ("hook", "said"),
    [
        (lambda report: 1 / 0, "raised an error"),
        (lambda report: {"text": "x"}, "returned a dict"),
        (lambda report: prose(20_000), ""),
    ],
    ids=["raises", "returns a dict", "returns too much"],
)
def test_a_faulty_hook_stops_nothing(start, provider, caplog, hook, said):
    compact_once(start(before_compaction=hook, auto_compact=True))
    assert SUMMARY in agent_calls(provider)[-1].text and agent_calls(provider)[-1].tokens < 0.7 * provider.window
    assert said in caplog.text
