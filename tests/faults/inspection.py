"""What a conversation holds, as its public handle tells it."""

import json
import re

_PAGE_LINE = re.compile(r"\n\[page \d+ of \d+\]\Z")


def exported(agent):
    return json.loads(agent.chat.export("json"))["messages"]


def history(agent):
    return [message["text"] for message in exported(agent)]


def window(agent):
    return [message["text"] for message in exported(agent) if message["in_window"]]


def read_whole(chat, id):
    pages = []
    while True:
        text, has_more = _PAGE_LINE.subn("", chat.read(id, len(pages) + 1))
        pages.append(text)
        if not has_more:
            return "".join(pages)


def strings(value):
    """Every string in JSON data, in order."""
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in strings(item)]
    return [value] if isinstance(value, str) else []
