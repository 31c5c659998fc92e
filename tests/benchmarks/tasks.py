"""Has a live model do work that outgrows its window, under each context manager, and checks the outcome.

python -m tests.benchmarks.tasks anthropic:claude-haiku-4-5 --window 16000
python -m tests.benchmarks.tasks MODEL --url http://127.0.0.1:8080/v1 --window 4096 --seeds 1 --transcripts FOLDER

The model's own window must hold the whole history, which is about twice --window, or the control fails.
"""

import argparse
import logging
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import get_buffer_string
from langgraph.checkpoint.memory import InMemorySaver

from elbowroom_langchain import ElbowroomMiddleware
from tests.benchmarks import contenders, live_model
from tests.benchmarks.live_tasks import TASKS
from tests.benchmarks.tables import print_table

CONTROL = "whole history"


def _elbowroom(options, **settings):
    return ElbowroomMiddleware(
        auto_compact=True, context_window=options.window, summary_timeout=options.timeout, notify="off", **settings
    )


def _langchain(model, options):
    # Its count is a rough one that leaves out the tools, and by default it keeps 20 messages, however large they are.
    return SummarizationMiddleware(model, trigger=("fraction", 0.7), keep=("fraction", 0.25))


def _deepagents(model):
    """Its summary points to a file that holds the history, so the agent gets its tool for reading files."""
    from deepagents.middleware.filesystem import FilesystemMiddleware

    backend = contenders.scratch_backend()
    middleware = contenders.deepagents_summarization(model, backend)
    middleware.tools = [tool for tool in FilesystemMiddleware(backend=backend).tools if tool.name == "read_file"]
    return middleware


MANAGERS = {
    CONTROL: lambda model, options: None,
    "elbowroom": lambda model, options: _elbowroom(options),
    "auto_recall": lambda model, options: _elbowroom(options, auto_recall=True),
    "langchain": _langchain,
    "deepagents": lambda model, options: _deepagents(model),
}


class Meter(BaseCallbackHandler):
    """Counts every call to the model, a summary's too, and writes it to a transcript."""

    def __init__(self):
        self.tokens, self.largest, self.transcript, self.request = 0, 0, [], []

    def on_chat_model_start(self, serialized, messages, **_):
        self.request = messages[0]
        self.transcript.append(f"===== request\n{get_buffer_string(messages[0])}")

    def on_llm_end(self, response, **_):
        reply = response.generations[0][0].message
        usage = reply.usage_metadata or {}
        self.tokens += usage.get("total_tokens", 0)
        self.largest = max(self.largest, usage.get("input_tokens", 0))
        self.transcript.append(f"----- reply\n{get_buffer_string([reply])}")


def run(task_name, manager, seed, options, cache):
    task, meter = TASKS[task_name](seed, options.window, options.steps), Meter()
    profile = {"max_input_tokens": options.window}
    model = live_model.chat_model(options, profile=profile, callbacks=[meter], cache=cache, timeout=options.timeout)
    middleware = list(filter(None, [MANAGERS[manager](model, options)]))
    agent = create_agent(
        model, [task.tool], system_prompt=task.system, middleware=middleware, checkpointer=InMemorySaver()
    )
    unsent, failures, said = task.opening(), [], {}

    def say(text):
        """A model that is caught in a loop is stopped. A turn that fails has no answer."""
        messages, unsent[:] = [*unsent, *filter(None, [text])], []
        calls = 2 * options.steps if task_name == "payouts" else 4
        config = {"configurable": {"thread_id": "1"}, "recursion_limit": calls * (3 if manager == "langchain" else 2)}
        try:
            history = agent.invoke({"messages": messages}, config)["messages"]
            said.update(dict.fromkeys(message.text for message in history))
            return history[-1].text
        except Exception as error:
            failures.append(error)
            print(f"{manager}, {task_name}, seed {seed}: {error!r:.200}", file=sys.stderr)
            return ""

    def is_in_window(word):
        """Whether the last request had the message or the result in which the word first came up."""
        source = next((text for text in said if word in text), None)
        return any(message.text == source for message in meter.request)

    task.play(say, is_in_window)
    if options.transcripts:
        options.transcripts.mkdir(parents=True, exist_ok=True)
        (options.transcripts / f"{task_name}-{seed}-{manager}.txt").write_text("\n".join(meter.transcript), "utf-8")
    marks = asdict(task.marks) | {"tokens": meter.tokens, "failures": len(failures)}
    print(f"{task_name}, seed {seed}, {manager}: {marks}, largest request {meter.largest}", file=sys.stderr)
    return marks, meter.largest


def row(task_name, manager, runs, steps):
    total = Counter()
    for marks, _ in runs:
        total.update(marks)
    return {
        "task": task_name,
        "manager": manager,
        "steps right": f"{total['work']}/{steps * len(runs)}",
        "answers right": f"{total['right']}/{total['asked']}" if total["asked"] else None,
        "of what had left": f"{total['gone_right']}/{total['gone']}" if total["gone"] else None,
        "made up": total["made_up"] if total["asked"] else None,
        "repeated actions": None if total["asked"] else total["repeated"],
        "failed turns": total["failures"],
        "largest request": max(largest for _, largest in runs),
        "tokens": total["tokens"] // len(runs),
    }


def expected_tokens(options):
    """A managed request is about two thirds of the window on average, and the control's half as large again."""
    sizes = sum(1.3 if manager == CONTROL else 0.7 for manager in options.managers)
    calls = {"chat": 2 * options.steps + 12, "payouts": options.steps + 5}  # With the summaries.
    return int(sum(calls[name] for name in options.tasks) * len(options.seeds) * sizes * options.window)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    live_model.add_options(parser, reply_tokens=1000)
    add = parser.add_argument
    add("--window", type=int, default=8000, help="the window that each manager is told of")
    add("--steps", type=int, default=10, choices=range(3, 101), metavar="N", help="the tool calls in each task")
    add("--seeds", type=int, nargs="+", default=[1, 2])
    add("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    add("--managers", nargs="+", choices=MANAGERS, default=list(MANAGERS))
    add("--transcripts", type=Path, metavar="FOLDER", help="where to write every request and reply")
    add("--estimate", action="store_true", help="only say about how many tokens it would use")
    options = parser.parse_args(arguments)
    print(f"This uses about {expected_tokens(options):,} tokens, nearly all of them input.", file=sys.stderr)
    if options.estimate:
        return
    # Managers send the same requests until they first differ. Each is asked once, and counted for all of them.
    cache = InMemoryCache()
    results = {(task, manager): [] for task in options.tasks for manager in options.managers}
    for seed in options.seeds:
        for task, manager in results:
            results[task, manager].append(run(task, manager, seed, options, cache))
    print_table(row(*key, runs, options.steps) for key, runs in results.items())


if __name__ == "__main__":
    logging.getLogger("elbowroom").setLevel(logging.ERROR)
    main()
