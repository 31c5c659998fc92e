"""Tells a summary from the other things that a model answers when it is asked for one.

A good summary that is turned down costs one summary, while a bad one that is taken may replace all the earlier ones.
Still, any text passes unless it shows a plain sign of being something else, since a function may write in any form.
"""

import re
from collections.abc import Collection

from elbowroom.compaction.summary.prompts import SUMMARY_PROMPT
from elbowroom.reports import SummaryFailure


class Unusable(Exception):
    """The summarizer answered, but not with a summary. The text of this error quotes nothing."""

    def __init__(self, reason: str, kind: SummaryFailure = "unusable") -> None:
        super().__init__(reason)
        self.kind = kind


_THINK = r"(?:\w+:)?(?:think|thinking|thought|reasoning|analysis|scratchpad)"
_OPENS = rf"<{_THINK}>|\[think\]|◁think▷|<\|channel\|?>(?:analysis|thought)"
_CLOSES = rf"</{_THINK}>|\[/think\]|◁/think▷|<channel\|>|<\|channel\|>final<\|message\|>"
# Only where it opens a line, so that a summary can speak of such tags.
_THINKING = re.compile(rf"^(?:[ \t]*(?:{_OPENS}).*?(?:{_CLOSES}|\Z))+", re.IGNORECASE | re.DOTALL | re.MULTILINE)
# Many chat templates write the opening tag themselves, as the end of the prompt.
_UNOPENED_THINKING = re.compile(
    rf"\A(?:(?!{_OPENS}).)*?(?<![`'\"])(?<!\w )(?:{_CLOSES})", re.IGNORECASE | re.DOTALL | re.MULTILINE
)

# As a server leaves a call that it did not parse, or as a model copies one from a transcript.
_TOOL_CALL = re.compile(
    r"^\s*(?:<(?:\w+:)?(?:tool_call|tool_use|function_calls|function=|invoke )|\[TOOL_CALLS\]|\[call to \S+\]\s*$"
    r"|<[|｜](?:python_tag|tool.calls?.(?:section.)?begin)|```tool_(?:code|call))"
    r'|\A(?:```\w*\s*)?\[?\s*\{\s*"(?:name|tool|function)"\s*:.*"(?:arguments|parameters|args|input)"\s*:',
    re.DOTALL | re.MULTILINE,
)
_REFUSAL = re.compile(
    r"\A\W*(?:(?:I'm|I am) (?:\w+ )?(?:sorry|afraid)|sorry[,. ]|I apologi[sz]e|as an AI\b"
    r"|(?:unfortunately\W+)?I(?: can't| cannot| can not| won't| will not| must decline|(?:'m| am) (?:unable|not able))"
    r"|I (?:don't|do not) (?:see|have)\b|there is (?:no conversation|nothing) to summari[sz]e"
    r"|lo siento|no puedo|(?:je suis )?désolé|je ne peux pas|(?:es )?tut mir leid|ich kann\b.{0,60}\bnicht"
    r"|desculpe|não posso|mi dispiace|non posso|извините|я не могу|申し訳|죄송|很?抱歉|对不起|我无法|我不能)",
    re.IGNORECASE,
)
_CHAT = re.compile(
    r"\A\W*(?:(?:sure|certainly|of course|absolutely|ok|okay|alright|great|perfect|yes|no|oh|ah|done|got it|understood"
    r"|thanks|thank you|hello|hi|you're (?:welcome|right))\s*(?:[,.!—]|\Z)|\w+!"
    r"|(?:(?:now|next|first),? )?(?:let me|let's|I'll|I will|I'm going to|I'd be (?:happy|glad))\b)"
    r"|\b(?:would you like|do you want|want me to|shall I|should I|let me|anything else|can I help)\b[^\n]*\Z",
    re.IGNORECASE,
)
_TO_THE_READER = re.compile(r"\b(?:your?|please)\b", re.IGNORECASE)
_TO_THE_ASSISTANT = re.compile(r"you (?:were|are|have|had|\w+ed)\b|your (?:task|goal|job)\b", re.IGNORECASE)
_DECLINES = re.compile(
    r"\bI(?: can't| cannot| can only| won't|(?:'m| am) (?:unable|not able)|(?: \w+){1,2} decline)\b"
    r"|\A\W*(?:this|your) (?:request|content|prompt|message)\b.{0,40}\b(?:blocked|filtered|flagged|violates)",
    re.IGNORECASE,
)
# It opens as a summary does, a line introduces one, or it has a heading that was asked for.
_SUMMARY_SIGN = re.compile(
    r"\A\W*(?:summary|recap|the user)\b|\A.{0,200}\b(?:summary|recap)\b.{0,100}:"
    r"|^\W*(?:goals?|quotes|findings|facts|decisions|changes|errors|open)\W*(?::|$)",
    re.IGNORECASE | re.MULTILINE,
)
_HEADING = re.compile(r"#+ \w+(?: \w+)?|(?:[^:：]{1,30}[:：])?\W*(?:(?:none|n/?a)\W*)?", re.IGNORECASE)
_ASKED_HEADING = re.compile(
    r"[#* ]{0,8}(?:quotes|findings|decisions|changes|errors|open)(?:[:*]{1,3}|$)", re.IGNORECASE
)
_NOTHING = frozenset(["", "none", "n/a"])
_WORD = re.compile(r"\w+")
_ECHO, _ECHO_OF_USERS_PROMPT = 8, 16
"""So many words in a row are no chance. A user's own prompt may state a fact that the summary rightly states too."""
_LONGEST_REFUSAL = 800
_A_LINE_OR_TWO = 400
_JUDGED = 1_000


def summary_in(answer: object, instructions: str, earlier_replies: Collection[str]) -> str:
    """The answer without its thinking or any copy of the instructions. Raises `Unusable` if the rest is no summary."""
    if not isinstance(answer, str | None):
        raise Unusable(f"the summarizer returned a {type(answer).__name__}, not text")
    said = _THINKING.sub("", _UNOPENED_THINKING.sub("", answer or "")).strip()
    text = _without_echoes(said, instructions)
    # The signs are at the start or the end, and a model that is stuck in a loop can write a great deal between.
    plain = (text if len(text) <= 2 * _JUDGED else f"{text[:_JUDGED]}\n{text[-_JUDGED:]}").replace("’", "'")
    lines = [line.strip() for line in text.splitlines() if _says_something(line)]
    if not lines and text == said:
        raise Unusable("the summary was empty")
    if all(len(line) > 20 and line in instructions for line in lines):
        raise Unusable("the summarizer only repeated its instructions")
    if len(text) <= _LONGEST_REFUSAL and _REFUSAL.match(plain):
        raise Unusable("the summarizer declined")
    if _SUMMARY_SIGN.search(plain):
        return text
    if len(text) <= _A_LINE_OR_TWO and _DECLINES.search(plain):
        raise Unusable("the summarizer declined")
    if _TOOL_CALL.search(plain):
        raise Unusable("the summarizer called a tool")
    # Another prompt may well call for questions, or for the second person.
    if text in earlier_replies or _CHAT.search(plain) or (SUMMARY_PROMPT in instructions and _speaks_to_user(lines)):
        raise Unusable("the summarizer carried on the conversation")
    return text


def can_replace(earlier: str, text: str) -> bool:
    """False for a line or two with no sign of being a summary, where the earlier one has one or is far longer."""
    if len(text) > _A_LINE_OR_TWO or _SUMMARY_SIGN.search(text):
        return True
    return len(earlier) < 3 * len(text) and not _SUMMARY_SIGN.search(earlier)


def without_empty_headings(summary: str) -> str:
    """Models return the headings that were asked for, even with nothing under them."""
    sections: list[list[str]] = [[]]
    for line in summary.splitlines():
        if _ASKED_HEADING.match(line.rstrip()):
            sections.append([])
        sections[-1].append(line)

    def is_empty(section: list[str]) -> bool:
        under = "".join([_ASKED_HEADING.sub("", section[0].rstrip(), count=1), *section[1:]])
        return under.strip("-*. ").lower() in _NOTHING

    return "\n".join(line for section in sections if section and not is_empty(section) for line in section).strip()


def _without_echoes(text: str, instructions: str) -> str:
    """The text without each run of words that it has in common with the instructions, and the marks around that."""
    echo = _ECHO if SUMMARY_PROMPT in instructions else _ECHO_OF_USERS_PROMPT
    asked = [_as_compared(word) for word in _WORD.findall(instructions)]
    runs = {tuple(asked[start : start + echo]) for start in range(len(asked) - echo + 1)}
    found = list(_WORD.finditer(text))
    words, pieces, reached = [_as_compared(word[0]) for word in found], [], 0
    for start in range(len(words)):
        if tuple(words[start : start + echo]) in runs:
            pieces.append(text[reached : found[start].start()].rstrip("-*# "))
            reached = found[start + echo - 1].end()
    if not pieces:
        return text
    pieces[1:] = [piece.lstrip(".,:;* ") for piece in (*pieces[1:], text[reached:])]
    joined = "".join(f"{piece} " if piece[-1:].isalnum() else piece for piece in pieces)
    return re.sub(r"\n{3,}", "\n\n", joined).strip()


def _as_compared(word: str) -> str:
    """All numbers are alike, since the length that is asked for differs from one request to the next."""
    return "0" if word.isdigit() else word.casefold()


def _speaks_to_user(lines: list[str]) -> bool:
    if _TO_THE_ASSISTANT.match(lines[0]):
        return False
    return lines[-1].endswith(("?", "？")) or any(map(_TO_THE_READER.search, (lines[0], lines[-1])))


def _says_something(line: str) -> bool:
    """Models sometimes return the headings that were asked for, with nothing under them."""
    line = line.strip()
    return len(line) > 60 or not _HEADING.fullmatch(line)
