"""How long a summary may be, and what becomes of one that is longer."""

import re
from itertools import cycle, islice

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from elbowroom.messages.markup import section
from tests.support.agents import prose
from tests.support.talk import Talk

WORDS = {
    "code": "`src/tax_1.py` rounds once since 9f3c1ab1 in PR #151 and passes",
    "russian": "Счёт выставлен повторно потому что налог округлялся дважды",
    "hindi": "चालान दोबारा भेजा गया क्योंकि कर दो बार जोड़ा गया था",
    "chinese": "发票 已经 重新 开具 因为 税额 重复 计算",
    "thai": "ออก ใบแจ้ง หนี้ ใหม่ เพราะ ภาษี ถูก ปัด สอง ครั้ง",
}


def text_in(language, words):
    return ("" if language in ("chinese", "thai") else " ").join(islice(cycle(WORDS[language].split()), words))


def compacted(summarizer, said=None):
    talk = Talk(window=32_000, summarizer=summarizer)
    for turn in range(10):
        talk.history += [HumanMessage(f"{turn}. {said or prose(300, turn)}"), AIMessage(said or prose(300))]
    return talk.chat.compact(keep=2), section(talk.chat.digest(), "summary").strip()


@pytest.mark.parametrize("language", WORDS)
def test_the_words_that_are_asked_for_fit(language):
    def obedient(request):
        return text_in(language, int(re.search(r"at most (\d+) words", request.text)[1]))

    report, summary = compacted(obedient, None if language == "code" else text_in(language, 200))
    assert (report.fallback, report.remarks) == (None, ())
    assert len(summary) > 300 and "[…]" not in summary


@pytest.mark.parametrize("heading", ["Open:", "**Open**", "Offen:"])
def test_one_that_runs_over_loses_whole_lines_and_keeps_what_is_open(heading):
    lines = [
        "Findings:",
        *(f"- Finding {n}: {prose(15, n)}." for n in range(400)),
        heading,
        "- Ring Ann.",
        "- Ship it.",
    ]
    report, summary = compacted(lambda request: "\n".join(lines))
    kept = summary.splitlines()
    assert "longer than asked for" in report.remarks[0]
    assert kept[:10] == lines[:10] and kept[-3:] == lines[-3:]
    assert [line for line in kept if line not in lines] == ["[…]"]


def test_a_paragraph_that_runs_over_loses_whole_sentences():
    _, summary = compacted(lambda request: " ".join(f"Fact {n} is {prose(8, n)}." for n in range(900)))
    opening, ending = summary.split("\n[…]\n")
    assert opening.startswith("Fact 0 ") and opening.endswith(".") and re.match(r"Fact \d+ ", ending)


@pytest.mark.exhaustive
def test_the_oldest_are_condensed_seldom_and_only_with_what_came_later():
    def summarize(request):
        requests.append(request)
        return f"Summary number {len(requests)}. {prose(2 * request.max_words, len(requests))}"

    requests, talk = [], Talk(window=16_000, summarizer=summarize)
    for turn in range(150):
        talk.say(f"Part {turn}.", prose(900, turn))
    condensing = [place for place, request in enumerate(requests) if request.later]
    assert 0 < len(condensing) <= len(talk.chat.compactions()) // 4
    assert sum("<elbowroom-summary>" in each.transcript and not each.previous for each in requests) == len(condensing)
    assert all(f"Summary number {place}." in requests[place].text for place in condensing)
    assert all(f"Summary number {place}." not in requests[place].transcript for place in condensing)
