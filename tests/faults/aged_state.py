"""Writes and opens the fixtures of an old conversation, which has filed records and has learnt from refusals.

python -m tests.faults.aged_state tests/fixtures/state-vN-RELEASE-aged
"""

import json
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path

from tests.faults import homes, released_state
from tests.support.agents import SUMMARY, asks_for_summary, prose
from tests.support.provider import Refusal, Reply, StrictProvider, in_order

COMPACTIONS = 14
LEARNT_WINDOW = 3000


def write(home, folder):
    """Its server has refused Elbowroom's tools, two user messages in a row, and a request of the stated window."""
    folder.mkdir(parents=True)
    # A trimmer offers the tools that are bound to it, and cannot drop any.
    with StrictProvider(window=released_state.WINDOW, script=_server(takes_our_tools=home == "store")) as provider:
        agent = homes.start(home, provider, folder, **released_state.SETTINGS)
        for turn in range(COMPACTIONS):
            agent.say(f"Request {turn}.")
            agent.say("Thanks.")
            assert not agent.chat.compact(keep=2).skipped
        provider.script = in_order(Refusal(500, "Internal error."))
        with suppress(Exception):
            agent.say("This one gets no answer.")
        provider.script = in_order(Refusal(400, "Conversation roles must alternate user/assistant/user/assistant."))
        agent.say("So this one follows it.")
        provider.script = in_order(Refusal(400, f"This model's maximum context length is {LEARNT_WINDOW} tokens."))
        agent.say("Last request.")
        released_state.record(home, agent, folder, time=time.time(), endpoint=_endpoint(provider))


def reopen(home, provider, fixture, folder):
    """An agent on a copy of the fixture, as if this provider were the one that had taught it, and what was recorded."""
    recorded = json.loads((fixture / "recorded.json").read_text(encoding="utf-8"))
    moved = folder / "moved"
    for path in fixture.rglob("*.json"):
        (copy := moved / path.relative_to(fixture)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes().replace(b"%d" % recorded["endpoint"], b"%d" % _endpoint(provider)))
    return released_state.reopen(home, provider, moved, folder / "home")[0], recorded


def _server(takes_our_tools):
    def script(request):
        if len(request.tools) > 1 and not takes_our_tools:
            raise Refusal(400, "This model does not support so many tools.")
        if asks_for_summary(request):
            return Reply(SUMMARY)
        return Reply("You are welcome." if "Thanks." in request.turns[-1].blocks[0].text else prose(300))

    return script


def _endpoint(provider):
    return zlib.crc32(f"{provider.url}/v1".encode())


if __name__ == "__main__":
    for each in homes.HOMES:
        write(each, Path(sys.argv[1], each))
