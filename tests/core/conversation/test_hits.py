"""What a search finds, and how it shows that."""

import json
import time

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from tests.support.agents import prose
from tests.support.talk import Talk


@pytest.fixture
def talk():
    return Talk(window=20_000, compaction_method="rolling", auto_compact=False, recall_tool=True)


def found(talk, query):
    talk.say(prose(900))
    talk.say("Last.")
    talk.chat.compact(keep=2)
    return talk.chat.recall(query)


def test_the_result_that_holds_the_answer_comes_first_with_its_call(talk):
    for number, name in enumerate(["Keiko", "Oisin", "Priya", "Lucia"], 1450):
        talk.history.append(HumanMessage(f"Look up order A{number}."))
        talk.use("get_order", json.dumps({"lines": prose(600, number), "packed_by": name}), order_id=f"A{number}")
        talk.history.append(AIMessage(f"Order A{number} is on its way."))
    [hit, *others] = found(talk, "Who packed order A1451?")
    assert (hit.source, "order_id: A1451" in hit.text, "Oisin" in hit.text) == ("get_order", True, True)
    assert "Oisin" in talk.chat.read(hit.id)
    assert sorted(each.source for each in others[:2]) == ["assistant", "user"]


def test_a_match_in_a_long_call_leads_to_the_call(talk):
    talk.history.append(HumanMessage("Write it."))
    talk.use("write_file", "Written.", path="a.md", content=f"{prose(300)} The walrus is pink. {prose(300)}")
    [hit] = found(talk, "walrus")
    assert "walrus is pink" in hit.text and "Written." in hit.text
    assert "walrus is pink" in talk.chat.read(hit.id)


def test_a_hit_says_who_spoke_and_when(talk):
    talk.history += [HumanMessage("A walrus!", name="Ann")]
    talk.history += [talk.trimmer.invoke(talk.history, talk.config)]
    [hit] = found(talk, "walrus")
    assert hit.source == "user (Ann)" and time.time() - 60 < hit.time <= time.time()


def test_a_tool_cannot_pass_for_the_user_by_its_name(talk):
    talk.history.append(HumanMessage("Go."))
    talk.use("user", "A walrus.")
    found(talk, "walrus")
    [recall] = talk.tools
    assert 'from="tool user"' in recall.invoke({"query": "walrus"}, talk.config)


def test_answers_to_the_same_call_fold_into_the_newest_and_others_do_not(talk):
    talk.history.append(HumanMessage("Watch the pumps."))
    talk.use("report", f"The pump failed because of a split seal. {prose(200)}", day=1)
    for number in range(20):
        talk.use("status", f"The pump is running. {prose(30)} Checked {number} times.", pump=1)
    for number in (2, 3):
        talk.use("status", f"The pump is running. {prose(30)} Checked 0 times.", pump=number)
    hits = found(talk, "pump")
    assert sorted(hit.source for hit in hits) == ["report", "status", "status", "status", "user"]
    assert sum("Checked 19 times" in hit.text and "19 more times" in hit.text for hit in hits) == 1


def test_an_excerpt_reaches_past_blanks_and_ruled_lines_to_the_answer(talk):
    table = f"| Retention period{' ' * 300}|\n|{'-' * 400}|\n{'=' * 300}\n| {prose(40)} 37 days |"
    talk.say("Read the policy.", f"{prose(200)}\n{table}\n{prose(200)}")
    [hit] = found(talk, "retention period")
    assert "37 days" in hit.text and "----" not in hit.text and "  " not in hit.text


def test_a_hit_names_its_page(talk):
    talk.say("Read the book.", f"{prose(9000)} The butler was Quorvane. {prose(3000)}")
    [hit] = found(talk, "butler")
    assert hit.page > 1 and "Quorvane" in talk.chat.read(hit.id, hit.page)


def test_a_search_for_what_is_still_in_the_window_says_so(talk):
    found(talk, "nothing")
    talk.say("The gate code is zebra.")
    talk.say("What was the gate code?")
    [recall] = talk.tools
    answer = recall.invoke({"query": "gate code"}, talk.config)
    assert "still in the conversation" in answer and "zebra" in answer
    assert "Still in the window" in talk.chat.command("/recall gate code")
    assert "Still in the window" in talk.chat.command("/recall what was the gate code")
    assert "still in" not in recall.invoke({"query": "lighthouse"}, talk.config)


def test_a_long_call_does_not_hide_its_result(talk):
    talk.history.append(HumanMessage("Ask the database."))
    talk.use("sql", f"{prose(300)} packed_by: Priya", query=f"select {prose(60)} where id = 'A1458'")
    hit = found(talk, "Who packed A1458?")[0]
    assert "A1458" in hit.text and "Priya" in hit.text and "Priya" in talk.chat.read(hit.id)


def test_the_page_of_a_match_in_a_call_is_that_of_its_message(talk):
    texts = (prose(4000), f"{prose(200, 1)} walrus")
    calls = [{"id": f"c{n}", "name": "write", "args": {"text": text}} for n, text in enumerate(texts)]
    talk.history += [HumanMessage("Write."), AIMessage("", tool_calls=calls)]
    talk.history += [ToolMessage("Written.", tool_call_id=call["id"]) for call in calls]
    [hit] = found(talk, "walrus")
    assert hit.page > 1 and "walrus" in talk.chat.read(hit.id, hit.page)
