"""Reads a recorded run in OpenAI's chat format, and shapes it into turns that an agent loop can live through."""

import json
import re
from dataclasses import dataclass

from elbowroom_cli.replay.recording import USUAL_SECONDS, time_of
from elbowroom_cli.saved import files
from tests.benchmarks.turns import Call, Step, Turn

_INSTRUCTING = ("system", "developer")


@dataclass
class _StampedStep(Step):
    stamp: float = 0


@dataclass
class Recording:
    name: str
    system: str
    turns: list[Turn]

    def timed_steps(self):
        """Each step with its turn, and the seconds since the run began."""
        start, now = None, 0.0
        for turn in self.turns:
            for step in turn.steps:
                if isinstance(step, _StampedStep):
                    start = step.stamp - now if start is None else start
                    now = max(now, step.stamp - start)
                else:
                    now += USUAL_SECONDS
                yield turn, step, now


def load(path):
    """The file holds a list of messages, or an object with `messages` and perhaps `system`. It may be gzipped.

    An assistant's message may have a `timestamp`, in ISO 8601.
    """
    [run] = files.read(path).values
    run = {"messages": run} if isinstance(run, list) else run
    messages = run["messages"]
    system = run.get("system") or "\n".join(_text(each) for each in messages if each["role"] in _INSTRUCTING)
    turns = _turns(each for each in messages if each["role"] not in _INSTRUCTING)
    if not turns:
        raise ValueError("it has no user message")
    return Recording(path.name, system or "You are a helpful agent.", turns)


def _turns(messages):
    turns, calls, steps_so_far = [], {}, 0

    def close(words):
        # An agent's loop ends only on a reply without calls, where a person may interrupt it at any point.
        if not turns[-1].steps or turns[-1].steps[-1].calls:
            turns[-1].steps.append(Step(words))

    for message in messages:
        role, text = message["role"], _text(message)
        if role == "user" and turns and not turns[-1].steps:
            turns[-1].prompt += f"\n\n{text}"
        elif role == "user":
            if turns:
                close("Stopping here.")
                steps_so_far += len(turns[-1].steps)
            turns.append(Turn(text))
        elif role == "tool":
            call = calls[message["tool_call_id"]]
            call.result = text or call.result
        elif turns:  # A greeting ahead of the first user message answers nothing, and is left out.
            steps = turns[-1].steps
            if steps and not steps[-1].calls:
                text = f"{steps.pop().text}\n\n{text}".strip()
            made = {
                # Some harnesses use one id many times, so each call gets a new one.
                raw["id"]: _call(f"call_{steps_so_far + len(steps)}_{place}", raw["function"])
                for place, raw in enumerate(message.get("tool_calls") or ())
            }
            calls |= made
            steps.append(_step(text or ("" if made else "Done."), list(made.values()), time_of(message)))
    if turns:
        close("Done.")
    return turns


def _step(text, calls, stamp):
    return _StampedStep(text, calls, stamp) if stamp else Step(text, calls)


def _call(id, function):
    try:
        arguments = json.loads(function["arguments"])
    except ValueError:
        arguments = function["arguments"]
    name = re.sub(r"[^\w-]", "_", function["name"], flags=re.ASCII)[:60]  # What Strands takes as a tool's name.
    return Call(id, name, arguments if isinstance(arguments, dict) else {"input": arguments}, "(no output)")


def _text(message):
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(part.get("text") or f"[{part['type']}]" for part in content)
    return content.strip()
