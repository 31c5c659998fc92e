"""Writes and opens the fixtures of a release's stored state. Those of a release are never written again.

python -m tests.faults.released_state tests/fixtures/state-vN-RELEASE
"""

import json
import shutil
import sys
from pathlib import Path

from langchain_core.messages import messages_from_dict, messages_to_dict

from tests.faults import homes
from tests.support import agents
from tests.support.agents import prose, worker
from tests.support.provider import StrictProvider

WINDOW = 4000
SETTINGS = {"reminders": {"info": 5}, "warning_thresholds": [0.05], "rearm_warnings": False}
HOMES = (*homes.HOMES, "mapping")
"""A wrapped client's state is in a mapping, which is written down with its history."""


def start(home, provider, folder, stored=()):
    if home == "mapping":
        mapping = {key: data.encode() for key, data in dict(stored).items()}
        return agents.start("client", provider, "openai", storage=mapping, **SETTINGS)
    return homes.start(home, provider, folder, **SETTINGS)


def write(home, folder):
    """A conversation with two compactions, a pin, a note, a stub, a warning and a reminder."""
    folder.mkdir(parents=True)
    with StrictProvider(window=WINDOW, script=worker(steps=1, size=300)) as provider:
        agent = start(home, provider, folder)
        agent.say("Never round prices.")
        agent.chat.remember("Deploys go through staging.", key="deploys")
        agent.say("Pin this one.")
        agent.chat.pin(agent.messages[-4])
        agent.say(f"Third request. {prose(20)}")
        agent.chat.compact(keep=2)
        for _ in range(3):
            agent.say(f"Request {len(provider.requests)}.")
        agent.chat.compact()
        provider.script = worker()
        agent.say("Last request.")
        record(home, agent, folder)


def record(home, agent, folder, **recorded):
    """Write down the last request, and whatever of the conversation is not in the folder already."""
    recorded["request"] = [block.text for block in agent.provider.requests[-1].blocks]
    # A database file would tie the fixture to one checkpointer's own format.
    if home == "checkpoint":
        recorded["values"] = dict(agent.agent.get_state(agent.config).values, messages=None)
        for path in folder.glob("threads.db*"):
            path.unlink()
    if home in ("checkpoint", "store"):
        recorded["messages"] = messages_to_dict(agent.messages)
    if home == "mapping":
        recorded |= {"history": agent.history, "stored": {key: data.decode() for key, data in agent.storage.items()}}
    (folder / "recorded.json").write_text(
        json.dumps(recorded, default=lambda reply: reply.to_dict()) + "\n", encoding="utf-8"
    )


def reopen(home, provider, fixture, folder):
    """An agent on a copy of the fixture, and the text of each block in the last request that was sent."""
    shutil.copytree(fixture, folder, dirs_exist_ok=True)
    recorded = json.loads((folder / "recorded.json").read_text(encoding="utf-8"))
    provider.window = WINDOW
    agent = start(home, provider, folder, recorded.get("stored", ()))
    messages = messages_from_dict(recorded.get("messages", []))
    if home == "checkpoint":
        agent.agent.update_state(agent.config, recorded["values"] | {"messages": messages}, as_node="model")
    elif home == "store":
        agent.history += messages
    elif home == "mapping":
        agent.history[:] = recorded["history"]
    return agent, recorded["request"]


if __name__ == "__main__":
    for each in HOMES:
        write(each, Path(sys.argv[1], each))
