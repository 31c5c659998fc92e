"""The task benchmark counts what it says it counts. A script stands in for the live model."""

import re

from tests.benchmarks import tasks
from tests.support.agents import SUMMARY, asks_for_summary
from tests.support.provider import Reply, StrictProvider
from tests.test_benchmarks import table

FIELDS = {"packed": "packed_by", "depot": "depot", "carrier": "carrier"}


def reader(request):
    """Answers from the request alone, and makes up what that lacks. It pays any invoice whose call it cannot see."""
    text, last = request.text, request.blocks[-1]
    if asks_for_summary(request):
        return Reply(SUMMARY)
    if "pay_invoice" in request.tools:
        calls = " ".join(block.text for block in request.blocks if block.kind == "call")
        unpaid = [id for id in re.findall(r"V\d{4}", text) if id not in calls]
        return Reply(calls=[("pay_invoice", {"invoice_id": unpaid[0]})]) if unpaid else Reply("FINISHED")
    if last.kind == "result":
        return Reply("It is on its way.")
    question = next(block.text for block in reversed(request.blocks) if not block.text.startswith("<elbowroom"))
    if question.startswith("Look up"):
        return Reply(calls=[("get_order", {"order_id": re.search(r"A\d+", question)[0]})])
    if "café" in question:
        return Reply(" ".join(re.findall(r"(?:called|town of) (\w+)\.", text)) or "unknown")
    field = next(field for word, field in FIELDS.items() if word in question)
    found = re.search(rf'{re.search(r"A[0-9]+", question)[0]}\W+(?:result\W+)?"carrier[^\n]*', text)
    return Reply(re.search(rf'"{field}": "(\w+)', found[0])[1] if found else "Smith.")


def rows(capsys, task, *managers):
    with StrictProvider(window=32_000, script=reader) as provider:
        options = ["--window", "4000", "--seeds", "0", "--tasks", task, "--managers", *managers]
        tasks.main(["tiny", "--url", f"{provider.url}/v1", *options])
    output = capsys.readouterr()
    estimate, used = int(re.search(r"about ([\d,]+)", output.err)[1].replace(",", "")), table(output.out)
    assert 0.4 < sum(int(row["tokens"].replace(",", "")) for row in used) / estimate < 2.5
    return {row["manager"]: row for row in used}


def test_right_and_made_up_answers_are_told_apart(capsys):
    marks = rows(capsys, "chat", tasks.CONTROL, "elbowroom", "auto_recall")
    assert {name: (row["answers right"], row["made up"]) for name, row in marks.items()} == {
        tasks.CONTROL: ("8/8", "0"),
        "elbowroom": ("2/8", "6"),
        "auto_recall": ("8/8", "0"),
    }
    assert (marks[tasks.CONTROL]["of what had left"], marks["auto_recall"]["of what had left"]) == ("–", "8/8")


def test_a_repeated_payment_is_counted(capsys):
    marks = rows(capsys, "payouts", tasks.CONTROL, "elbowroom")
    assert (marks[tasks.CONTROL]["steps right"], marks[tasks.CONTROL]["repeated actions"]) == ("10/10", "0")
    assert int(marks["elbowroom"]["repeated actions"]) > 0  # This script takes no notice of the digest.
