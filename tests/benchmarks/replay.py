"""Replays recorded runs through real agents with each context manager, and scores what the model was sent.

python -m tests.benchmarks.replay RUN.json ... [--window 32000] [--contenders deepagents elbowroom-langchain]
    [--slow-summaries] [--set summarize_ahead=true]
"""

import argparse
import logging
import sys
import time
import warnings
from pathlib import Path

import time_machine

from elbowroom import ElbowroomError, Settings, SettingsError
from tests.benchmarks import recordings
from tests.benchmarks.contenders import CONTENDERS, elbowroom_with
from tests.benchmarks.judge import Score, Share
from tests.benchmarks.playback import Playback
from tests.benchmarks.tables import percent, print_table
from tests.benchmarks.timeline import SUMMARY_SECONDS, Timeline


def play(contender, recording, options):
    """The score. Why a run did not finish, and any name that recall missed, go to stderr."""
    with time_machine.travel(time.time()) as clock:
        service = Playback(recording, options.window, Timeline(clock.shift), options.slow_summaries)
        rig = (CONTENDERS | elbowroom_with(**dict(options.set)))[contender](service)
        service.judge.chat = chat = rig.chat
        try:
            for turn in recording.turns:
                service.pass_time()
                rig.say(turn.prompt, watched=chat is not None)
            failure = "the agent stopped early" if service.remaining else None
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
    service.score.finished = Share.of([failure is None])
    remarks = [f"after {service.score.calls} calls, {failure:.200}"] if failure else []
    for remark in remarks + [f"recall did not find {name}" for name in service.judge.not_recalled]:
        print(f"{contender} on {recording.name}: {remark}", file=sys.stderr)
    return service.score


def row(contender, score, has_waits):
    return {
        "contender": contender,
        "finished": f"{score.finished.met}/{score.finished.due}",
        "refused": score.refused,
        "bad starts": score.bad_starts,
        "task lost": score.task_lost,
        "prompts %": score.prompts.percent,
        "answers %": score.answers.percent,
        "changes %": score.changes.percent,
        "plan %": score.plan.percent,
        "names %": score.names.percent,
        "recalled": f"{score.recalled.met}/{score.recalled.due}" if score.recalled.due else None,
        "results %": score.results.percent,
        "recent %": score.recent.percent,
        "rereads": score.rereads,
        "rewrites": score.rewrites,
        "summaries": score.summaries,
        "used %": percent(score.summaries_used, score.summaries),
        "waits": score.waits if has_waits else None,
        "tokens/call": round(score.tokens / score.calls) if score.calls else None,
        "cost/call": round(score.cost / score.calls) if score.calls else None,
    }


def _recording(path):
    try:
        return recordings.load(Path(path))
    except (ElbowroomError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise argparse.ArgumentTypeError(f"{path} is not a run in OpenAI's chat format: {error!r}") from error


def _setting(pair):
    name, _, value = pair.partition("=")
    try:
        Settings(**{"auto_compact": True, name: value})
    except SettingsError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return name, value


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", type=_recording, metavar="RUN", help="a JSON file, plain or gzipped")
    parser.add_argument("--window", type=int, default=32_000, help="the model's window, in tokens")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument(
        "--slow-summaries",
        action="store_true",
        help=f"a summary takes {SUMMARY_SECONDS} seconds of the run's time, and the agent's waits are counted",
    )
    parser.add_argument("--set", nargs="+", type=_setting, default=[], metavar="NAME=VALUE", help="for Elbowroom")
    options = parser.parse_args(arguments)
    print_table(
        row(contender, sum((play(contender, run, options) for run in options.runs), Score()), options.slow_summaries)
        for contender in options.contenders
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)  # Managers log each overflow that they recover from, and the table counts them.
    sys.setrecursionlimit(20_000)  # Strands recurses at each step of a turn.
    main()
