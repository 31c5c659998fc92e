"""Takes agents through their life on whichever Strands is first on the path, and prints what Elbowroom warned of.

`test_next_release.py` runs it in a process of its own, since Strands must be changed before it is imported.
"""

import json
import logging
import sys
from logging.handlers import BufferingHandler
from pathlib import Path

from strands import Agent
from strands.middleware import InvokeModelStage
from strands.models.routing import ModelRouter

from elbowroom_strands import ElbowroomPlugin
from tests.strands.support import ask_briefly, on_disk, turns_in, wordy
from tests.support.agents import SUMMARY, prose
from tests.support.models import strands_model
from tests.support.provider import StrictProvider

SECRETS = {"input": "pat.doe@example.org", "wrapper": "sam.roe@example.org"}


def scrubbed(context, secret):
    return context.replace(messages=json.loads(json.dumps(context.messages).replace(secret, "[EMAIL]")))


async def scrubbing_wrapper(context, proceed):
    async for event in proceed(scrubbed(context, SECRETS["wrapper"])):
        yield event


def outgrow_the_window(room, provider, sessions):
    def opened():
        model = strands_model("anthropic", provider, context_window_limit=provider.window)
        agent = Agent(model, plugins=[room], session_manager=sessions("one"), callback_handler=None)
        agent.add_middleware(InvokeModelStage.Input, lambda context: scrubbed(context, SECRETS["input"]))
        return agent, room.conversation(agent)

    agent, chat = opened()
    agent(f"The customer is {SECRETS['input']}.")
    assert 0 < chat.status().used < provider.window
    ask_briefly(agent, 7)
    assert SUMMARY in chat.digest() and "The customer is [EMAIL]" in chat.digest()

    agent, chat = opened()
    chat.remember("It is stored at once.")
    ask_briefly(agent, 2, 7)
    agent.add_middleware(InvokeModelStage, scrubbing_wrapper)
    assert "has not seen what your middleware" in chat.compact(keep=2).fallback
    chat.undo()
    agent(f"The supplier is {SECRETS['wrapper']}.")
    ask_briefly(agent, 5, 9)
    assert "middleware" in chat.compactions()[-1].fallback
    assert turns_in(opened()[1]) == list(range(14))
    assert provider.refusals == []
    assert not any(secret in request.text for request in provider.requests for secret in SECRETS.values())


def route_to_a_larger_model(room, provider):
    with StrictProvider(window=200_000) as large:
        candidates = [strands_model("anthropic", each, context_window_limit=each.window) for each in (provider, large)]
        Agent(ModelRouter(candidates), plugins=[room], retry_strategy=None, callback_handler=None)(prose(9000))
    assert prose(9000) in large.requests[-1].text


if __name__ == "__main__":
    logging.getLogger("elbowroom").addHandler(log := BufferingHandler(capacity=1000))
    room = ElbowroomPlugin(auto_compact=True, notify="off")
    for kind in ("file", "snapshot"):
        with StrictProvider(window=4000, script=wordy) as provider:
            outgrow_the_window(room, provider, on_disk(kind, Path(sys.argv[1]) / kind))
    print(json.dumps([record.getMessage() for record in log.buffer]))
    with StrictProvider(window=4000) as provider:
        route_to_a_larger_model(ElbowroomPlugin(notify="off"), provider)
