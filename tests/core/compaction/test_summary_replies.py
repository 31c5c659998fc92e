"""Which answers pass for a summary."""

import pytest

from elbowroom.compaction.summary.prompts import SUMMARY_PROMPT
from elbowroom.compaction.summary.replies import Unusable, summary_in, without_empty_headings

GOOD = "Findings:\n- The outage came from an expired certificate."
EARLIER = "The report is in the usual folder."


def read(answer):
    return summary_in(answer, SUMMARY_PROMPT, {EARLIER})


@pytest.mark.parametrize(
    "answer",
    [
        f"<think>\nWhat to keep?\n</think>\n\n{GOOD}",
        f"<thinking>One.</thinking>\n<thinking>Two.</thinking>{GOOD}",
        f"<think>One.</think><think>Two.</think>{GOOD}",
        f"Okay, the template opened the tag. What to keep?\n</think>\n{GOOD}",
        f"The template opened the tag.</think>{GOOD}",
        f"[THINK]What to keep?[/THINK]{GOOD}",
        f"◁think▷What to keep?◁/think▷{GOOD}",
        f"<seed:think>What to keep?</seed:think>{GOOD}",
        f"<reasoning>What to keep?</reasoning>{GOOD}",
        f"<|channel|>analysis<|message|>What to keep?<|end|><|start|>assistant<|channel|>final<|message|>{GOOD}",
        f"{GOOD}\n<think>Did I miss anything?",
    ],
)
def test_thinking_is_taken_out(answer):
    assert read(answer) == GOOD


@pytest.mark.parametrize(
    "answer",
    [
        "The certificate had expired, and was renewed.",
        "Sure! Here is the summary:\n- The certificate had expired.",
        "Okay.\n**Findings:**\n- The certificate had expired.\n\nLet me know if you need more.",
        "Findings:\n- The parser must strip <think> and </think>, and a lone `</think>`.",
        "Findings:\n- A lone </think> broke the parser.",
        "Errors:\n- The server left this unparsed:\n<tool_call>{}</tool_call>",
        "The user asked: would you like tea or coffee?",
        "You renewed the certificate, and your next step is to restart nginx.",
        "No backups exist for the staging database.",
        "Sorry-page redirects were removed from nginx.conf.",
        '{"goal": "ship", "open": ["tests"]}',
        "目标：修复证书。\n- 证书已过期。",
    ],
)
def test_a_summary_in_any_form_passes(answer):
    assert read(answer) == answer


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ("<think>Let me think about", "empty"),
        ("<think>Done.</think>", "empty"),
        ("Findings:\nDecisions: none\n## Open", "empty"),
        (SUMMARY_PROMPT.splitlines()[2], "repeated"),
        ("I'm sorry, but I can't help with that.", "declined"),
        ("I can’t summarize this conversation.", "declined"),
        ("<think>Is it safe?</think>I cannot assist with this request.", "declined"),
        ("Unfortunately, I am unable to see any conversation.", "declined"),
        ("Lo siento, no puedo ayudar con eso.", "declined"),
        ("抱歉，我无法完成这个请求。", "declined"),
        ('<tool_call>\n{"name": "fetch", "arguments": {}}\n</tool_call>', "called a tool"),
        ('Looking.\n[TOOL_CALLS]fetch{"name": "a.md"}', "called a tool"),
        ('{"name": "fetch", "parameters": {"name": "a.md"}}', "called a tool"),
        ('<function_calls>\n<invoke name="fetch">', "called a tool"),
        ("[call to fetch]\nname: a.md", "called a tool"),
        ("Thanks for asking, but I can't provide a summary of this conversation.", "declined"),
        ("As a banking assistant, I can only help with accounts and cards.", "declined"),
        ("This request was blocked by the content policy.", "declined"),
        ('I will fetch the page that the user asked for.\n<tool_call>\n{"name": "fetch"}', "called a tool"),
        ("Sure! Please provide the conversation you would like me to summarize.", "carried on"),
        ("Done.", "carried on"),
        ("Sure! Here are three options:\n- Lisbon\n- Porto\n- Faro", "carried on"),
        ("Now let me read the next file.", "carried on"),
        ("Paris is the capital. Is there anything else you need?", "carried on"),
        ("Your order has shipped, and you should have it by Friday.", "carried on"),
        ("Which part is next?", "carried on"),
        (EARLIER, "carried on"),
    ],
)
def test_other_answers_fail(answer, why):
    with pytest.raises(Unusable, match=why):
        read(answer)


def test_another_prompt_may_call_for_questions():
    assert summary_in(text := "Which region do you deploy to?", "List the open questions.", ()) == text


@pytest.mark.parametrize("echo", [SUMMARY_PROMPT, SUMMARY_PROMPT[300:600], " ".join(SUMMARY_PROMPT.split()[-40:-5])])
def test_a_copy_of_the_instructions_is_taken_out(echo):
    assert read(f"{GOOD} {echo}").startswith(GOOD)
    assert len(read(f"{GOOD} {echo}")) < len(GOOD) + 15
    assert read(f"{GOOD}\n{echo}\n- It was renewed.").endswith("\n- It was renewed.")


def test_the_words_around_a_copy_stay_apart():
    echo = " ".join(SUMMARY_PROMPT.split()[:12]).rstrip(".,")
    assert read(f"{GOOD} Before {echo} afterwards.") == f"{GOOD} Before afterwards."


def test_a_copy_goes_whole_though_it_names_another_length():
    length = "Use at most {} words, and reply with the summary alone."
    asked = f"{SUMMARY_PROMPT}\nMerge them.\n{length.format(115)}"
    assert summary_in(f"{GOOD}\n\n{SUMMARY_PROMPT.splitlines()[-1]}\n{length.format(74)}", asked, ()) == GOOD


def test_a_fact_that_the_users_prompt_states_is_no_echo():
    rule = "refunds over 500 euros need approval from the finance team lead"
    assert summary_in(text := f"- All {rule}, so R-7 waits.", f"Summarize. Note that {rule}.", ()) == text


def test_empty_headings_go():
    summary = "**Quotes:**\n\nFindings: It works.\nErrors:\n- None.\n## Changes\nOpen:\n- Ship it."
    assert without_empty_headings(summary) == "Findings: It works.\nOpen:\n- Ship it."
