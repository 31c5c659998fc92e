"""Anthropic's server runs code that calls the agent's tools, over several requests."""

import json

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, ToolMessage

from elbowroom_langchain import ElbowroomCallbackHandler
from tests.rules import validators
from tests.support.agents import SUMMARY, prose
from tests.support.provider import wire
from tests.support.provider.server import LoopbackServer

THREAD = {"configurable": {"thread_id": "1"}}


def program(number, steps):
    """The content of each reply while one program runs."""
    id = f"srvtoolu_{number}"
    caller = {"type": "code_execution_20250825", "tool_id": id}
    replies = [
        [{"type": "tool_use", "id": f"toolu_{number}_{step}", "name": "query", "input": {}, "caller": caller}]
        for step in range(steps)
    ]
    replies[0].insert(0, {"type": "server_tool_use", "id": id, "name": "code_execution", "input": {"code": "..."}})
    output = {"type": "code_execution_result", "stdout": "ok", "stderr": "", "return_code": 0, "content": []}
    ending = {"type": "code_execution_tool_result", "tool_use_id": id, "content": output}
    return [*replies, [ending, {"type": "text", "text": prose(300)}]]


def converse(turns, steps, version):
    """The blocks of each request, with whether it asks for a summary."""
    replies, bodies = (reply for turn in range(turns) for reply in program(turn, steps)), []

    def respond(path, payload):
        bodies.append(body := json.loads(payload))
        is_summary = "reply with the summary alone" in str(body["messages"][-1])
        content = [{"type": "text", "text": SUMMARY}] if is_summary else next(replies)
        usage = {"input_tokens": len(payload) // 5, "output_tokens": 20}
        reply = {"id": f"msg_{len(bodies)}", "type": "message", "role": "assistant", "model": body["model"]}
        return wire.json_response(reply | {"content": content, "stop_reason": "end_turn", "usage": usage})

    server = LoopbackServer(respond)
    model = ChatAnthropic(
        model="claude-sonnet-4-5", base_url=server.url, api_key="testing", max_tokens=500, output_version=version
    )
    trimmer = ElbowroomCallbackHandler(context_window=6000, auto_compact=True, reminders=True).trimmer(model)
    history = []
    for turn in range(turns):
        history.append(HumanMessage(f"Task {turn}."))
        for _ in range(steps + 1):
            history.append(reply := trimmer.invoke(history, THREAD))
            history += [ToolMessage(prose(300, call["id"]), tool_call_id=call["id"]) for call in reply.tool_calls]
    server.stop()
    assert trimmer.conversation(history, THREAD).compactions()
    return bodies


@pytest.mark.parametrize("version", ["v0", "v1"])
@pytest.mark.parametrize(("turns", "steps"), [(8, 3), (2, 20)], ids=["short programs", "longer than the window"])
@pytest.mark.exhaustive
def test_a_program_stays_whole_and_gets_only_its_results(turns, steps, version):
    bodies = converse(turns, steps, version)
    for body in bodies:
        blocks = [block for message in body["messages"] for block in wire.as_parts(message["content"])]
        begun = {block["id"] for block in blocks if block["type"] == "server_tool_use"}
        ended = {block["tool_use_id"] for block in blocks if block["type"] == "code_execution_tool_result"}
        assert ended | {block["caller"]["tool_id"] for block in blocks if "caller" in block} <= begun
        if begun - ended:
            # The code reads this result, so not a word of it may change.
            assert blocks[-1]["content"] == prose(300, blocks[-1]["tool_use_id"])
    validators.anthropic_types(bodies[-1])
