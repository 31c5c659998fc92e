"""Counts how much of what a user says of themselves is still in the request after a long chat.

python -m tests.benchmarks.preferences
python -m tests.benchmarks.preferences --filler RUN.json ...
python -m tests.benchmarks.preferences --wordings tuning --show-lost

No summarizer is asked, so only code keeps anything. The chats are made from `wordings/`, which a model wrote, and
from Python's own manual and source. `--filler` takes the other turns from the user's messages in recorded runs.
"""

import argparse
import inspect
import logging
import random
import textwrap
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics as manual

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda

from elbowroom_langchain import ElbowroomCallbackHandler
from tests.benchmarks import recordings
from tests.benchmarks.tables import percent, print_table
from tests.support.agents import prose

TURNS = 300
STATEMENTS = 20
WINDOWS = (32_000, 16_000)


@cache
def lines(name):
    text = (Path(__file__).parent / "wordings" / f"{name}.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if not line.startswith("#")]


def routine(draw):
    topics = ", ".join(lines("topics")).split(", ")
    return " ".join(draw.choice(lines("routine")).format(*draw.sample(topics, 2)) for _ in range(draw.randint(1, 3)))


def pasted(draw):
    text = draw.choice(
        [manual[draw.choice(sorted(manual))], inspect.getsource(draw.choice([textwrap, random, argparse]))]
    )
    start = draw.randrange(len(text))
    question = draw.choice(["What does this mean?", "I don't follow this part:", "Can you shorten this?", ""])
    return f"{question}\n{text[start : start + draw.randint(200, 2_000)]}".strip() or "Hello?"


def varied(draw):
    """A short routine request, a long question on something unrelated, or a pasted text."""
    return draw.choice([routine, routine, pasted, lambda draw: draw.choice(lines("unrelated"))])(draw)


def chat(wordings, seed, filler=varied):
    """The user's messages, and the statements among them. Half of those share a message with another request."""
    draw = random.Random(seed)
    messages, statements = [filler(draw) for _ in range(TURNS)], draw.sample(lines(wordings), STATEMENTS)
    for statement, turn in zip(statements, draw.sample(range(TURNS * 4 // 5), STATEMENTS), strict=True):
        messages[turn] = draw.choice(
            [statement, statement, f"{statement} {filler(draw)}", f"{filler(draw)} {statement}"]
        )
    return messages, statements


def lost(wordings, window, seed, filler=varied, **settings):
    messages, statements = chat(wordings, seed, filler)
    history, config = [], {"configurable": {"thread_id": "one"}}
    settings = settings or {"compaction_method": "rolling"}
    handler = ElbowroomCallbackHandler(auto_compact=True, context_window=window, notify="off", **settings)
    trimmer = handler.trimmer(RunnableLambda(lambda sent: AIMessage("\n".join(message.text for message in sent))))
    for turn, text in enumerate(messages):
        history.append(HumanMessage(text))
        request = trimmer.invoke(history, config).text
        history.append(AIMessage(f"{prose(250, turn)}. {'Shall I go on?' if turn % 3 == 0 else ''}"))
    return [statement for statement in statements if statement not in request]


def recorded(paths):
    said = [turn.prompt for path in paths for turn in recordings.load(path).turns]
    return lambda draw: draw.choice(said)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--wordings", choices=("held_out", "tuning"), default="held_out")
    parser.add_argument("--filler", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--chats", type=int, default=5)
    parser.add_argument(
        "--show-lost", action="store_true", help="not for the held-out wordings, if they are to stay so"
    )
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    filler = recorded(options.filler) if options.filler else varied
    rows, total = [], options.chats * STATEMENTS
    for window in WINDOWS:
        missing = [each for seed in range(options.chats) for each in lost(options.wordings, window, seed, filler)]
        rows.append({"window": f"{window:,}", "statements": total, "kept": percent(total - len(missing), total)})
        if options.show_lost:
            print(window, missing)
    print_table(rows)


if __name__ == "__main__":
    main()
