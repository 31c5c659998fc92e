"""Plants facts in generated conversations, compacts them with a real model, and counts the facts that are kept.

python -m tests.benchmarks.summaries anthropic:claude-haiku-4-5
python -m tests.benchmarks.summaries MODEL --url http://127.0.0.1:8080/v1 --prompts built-in my_prompt.txt
"""

import argparse
import json
import logging
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableLambda

from elbowroom_langchain import ElbowroomCallbackHandler
from tests.benchmarks import facts, live_model
from tests.benchmarks.langchain_rig import messages_of
from tests.benchmarks.tables import percent, print_table
from tests.benchmarks.workload import SYSTEM

PROMPTS = {
    "built-in": None,
    "plain": "Summarize the conversation so far.",
    "list": (
        "List the facts from the conversation that are needed to carry on the work, one to a line. Copy names, "
        "numbers and paths exactly. Include the user's rules, each choice with its reason, results, errors, and what "
        "is still to do."
    ),
}
CONTROL = "no summary"


@dataclass(frozen=True)
class Trial:
    planted: tuple[facts.Fact, ...]
    summary: str
    digest: str
    fallback: str | None


def compact(turns, planted, model, *, separate=False, **settings):
    """Compacts all the turns at once, and reads the digest from the request that would follow."""
    handler = ElbowroomCallbackHandler(summarizer=model if separate else None, notify="off", **settings)
    config = {"configurable": {"thread_id": "trial"}}
    history = [SystemMessage(SYSTEM), *messages_of(turns), HumanMessage("Let us take a break."), AIMessage("Fine.")]
    chat = handler.trimmer(model).conversation(history, config)
    report = chat.compact(keep=2)
    if report.skipped:
        raise SystemExit(f"{report} Ask for more --tokens.")
    summary = json.loads(chat.export("json"))["compactions"][-1]["summary"]
    # In place of the model, something that replies with the first message after the system prompt.
    mirror = handler.trimmer(RunnableLambda(lambda request: AIMessage(request[1].text)))
    digest = mirror.invoke([*history, HumanMessage("Go on.")], config).text
    return Trial(planted, summary["text"] if summary else "", digest, report.fallback)


def evaluate(model, prompts, options):
    """For each conversation, the trial of every prompt."""
    arms = {name: {"summary_prompt": text} for name, text in prompts.items()}
    arms[CONTROL] = {"compaction_method": "rolling"}
    shared = {"context_window": options.window, "summary_timeout": options.timeout, "separate": options.separate}
    for seed in range(options.conversations):
        turns, planted = facts.conversation(seed, options.tokens, options.facts)
        trials = {name: compact(turns, planted, model, **shared, **settings) for name, settings in arms.items()}
        for name in prompts if options.verbose else ():
            print(f"--- {name}, conversation {seed}\n{trials[name].fallback or trials[name].summary}", file=sys.stderr)
        yield trials


def row(name, trials, part):
    """`part` is "summary" or "digest". A summary that fell back keeps nothing."""
    planted = Counter(fact.kind for trial in trials for fact in trial.planted)
    kept = Counter(fact.kind for trial in trials for fact in trial.planted if fact.is_in(getattr(trial, part)))
    return {
        "prompt": name,
        "kept by": part,
        **{kind: f"{kept[kind]}/{planted[kind]}" for kind in facts.KINDS},
        "all %": percent(kept.total(), planted.total()),
        "fell back": None if name == CONTROL else f"{sum(bool(trial.fallback) for trial in trials)}/{len(trials)}",
    }


def report(trials):
    rows = [row(name, each, "summary") for name, each in trials.items() if name != CONTROL]
    print_table(rows + [row(name, each, "digest") for name, each in trials.items()])
    reasons = Counter((name, trial.fallback) for name, each in trials.items() for trial in each if trial.fallback)
    for (name, reason), times in reasons.items():
        print(f"- {name} fell back {times} of {len(trials[name])} times because {reason}.")


def parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    live_model.add_options(parser, reply_tokens=2000)
    add = parser.add_argument
    add("--prompts", nargs="+", default=list(PROMPTS), help=f"any of {', '.join(PROMPTS)}, or files that hold a prompt")
    add("--conversations", type=int, default=10)
    add("--facts", type=int, default=3, help="of each kind, in each conversation")
    add("--tokens", type=int, default=16_000, help="the rough size of each conversation's text")
    add("--window", type=int, default=32_000, help="Elbowroom's context_window, which sets the digest's budgets")
    add("--separate", action="store_true", help="pass the model as summarizer=, so that it reads a transcript")
    add("--verbose", action="store_true", help="print each summary to stderr")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.prompts if name not in PROMPTS and not Path(name).is_file()]:
        parser.error(f"{unknown[0]} is neither a prompt's name nor a file")
    return options


def main(arguments=None):
    options = parse(arguments)
    prompts = {name: PROMPTS[name] if name in PROMPTS else Path(name).read_text("utf-8") for name in options.prompts}
    trials = defaultdict(list)
    with suppress(KeyboardInterrupt):  # Model calls are slow or dear, so the finished conversations still count.
        for conversation in evaluate(live_model.chat_model(options), prompts, options):
            for name, trial in conversation.items():
                trials[name].append(trial)
    report(trials)


if __name__ == "__main__":
    logging.getLogger("elbowroom").setLevel(logging.ERROR)  # The report lists the fallbacks.
    main()
