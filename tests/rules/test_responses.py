"""OpenAI's Responses API, whose items come in pairs and have fields of fixed types."""

import base64
import json
from itertools import pairwise, product

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI

from elbowroom_langchain import ElbowroomCallbackHandler
from tests.rules import validators
from tests.support.agents import SUMMARY, png, prose
from tests.support.provider import wire
from tests.support.provider.server import LoopbackServer

THREAD = {"configurable": {"thread_id": "1"}}
SCREEN = "data:image/png;base64," + base64.b64encode(png(1280, 960)).decode()


class Server:
    """Answers with `output`, so that the history holds messages as ChatOpenAI really makes them."""

    def __init__(self):
        self.inputs, self.output = [], []
        self.loopback = LoopbackServer(self.respond)

    def respond(self, path, payload):
        self.inputs.append(json.loads(payload)["input"])
        output, self.output = self.output or [said("end", SUMMARY)], []
        response = {"id": "resp_1", "object": "response", "created_at": 0, "model": "gpt-5", "status": "completed"}
        return wire.json_response(response | {"output": output})

    def model(self, name="gpt-5", **options):
        url = f"{self.loopback.url}/v1"
        return ChatOpenAI(model=name, base_url=url, api_key="testing", use_responses_api=True, max_retries=0, **options)

    def reply(self, model, *output):
        self.output = list(output)
        return model.invoke("Go.")


@pytest.fixture
def server():
    yield (server := Server())
    server.loopback.stop()


def reasoning(n):
    return {"type": "reasoning", "id": f"rs_{n}", "summary": []}


def said(n, text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": f"msg_{n}", "role": "assistant", "status": "completed", "content": content}


def function_step(n):
    call = {"type": "function_call", "name": "f", "arguments": json.dumps({"body": prose(400 if n % 3 else 40, n)})}
    return call, {"content": [{"type": "text", "text": prose(400, n)}, {"type": "input_image", "image_url": SCREEN}]}


def custom_step(n):
    text = prose(400 if n % 3 else 40)  # A step with a bulky call is sent as text, and the others get stubs.
    call = {"type": "custom_tool_call", "name": "run", "input": json.dumps({"a": text}) if n % 2 else text}
    return call, {"content": [{"type": "custom_tool_call_output", "output": prose(700, n)}]}


def computer_step(n):
    action = {"type": "drag", "path": [{"x": x, "y": x} for x in range(25)]}
    call = {"type": "computer_call", "action": action, "pending_safety_checks": [], "status": "completed"}
    output = {"type": "computer_screenshot", "image_url": SCREEN}
    whole = {"type": "computer_call_output", "call_id": f"call_{n}", "output": output}
    forms = (SCREEN, [{"type": "input_image", "image_url": SCREEN}], [{"type": "non_standard", "value": whole}])
    return call, {"content": forms[n % 3], "additional_kwargs": {"type": "computer_call_output"}}


def history_of(server, model, step, steps):
    history = [HumanMessage("Do it.")]
    for n in range(steps):
        call, result = step(n)
        history.append(server.reply(model, reasoning(n), call | {"id": f"item_{n}", "call_id": f"call_{n}"}))
        history.append(ToolMessage(tool_call_id=f"call_{n}", **result))
    return history


def check(items):
    validators.openai_item_types(list(map(as_declared, items)))
    calls = {item["call_id"]: f"{item['type']}_output" for item in items if item["type"].endswith("_call")}
    assert {item["call_id"]: item["type"] for item in items if item["type"].endswith("_output")} == calls
    for item, following in pairwise([*items, {}]):
        if item["type"] == "reasoning":
            assert following["id"].partition("_")[2] == item["id"].partition("_")[2]


def as_declared(item):
    """ChatOpenAI itself departs from the SDK's types in two ways, which the API lets pass."""
    if item["type"] == "computer_call_output":
        return item | {"output": item["output"] | {"type": "computer_screenshot"}}
    return {"id": "msg_0", "status": "completed"} | item if item.get("role") == "assistant" else item


@pytest.mark.parametrize("name", ["gpt-5", "my-deployment"])
@pytest.mark.parametrize(
    ("step", "version"),
    [*product([function_step, custom_step, computer_step], ["responses/v1", "v1"]), (computer_step, "v0")],
)
@pytest.mark.exhaustive
def test_stubs_reminders_and_summary_requests_keep_pairs_and_types(server, step, version, name):
    model = server.model(name, output_version=version)
    history = history_of(server, model, step, 11)
    model.invoke(history)
    check(whole := server.inputs[-1])
    server.inputs.clear()
    trimmer = ElbowroomCallbackHandler(context_window=9000, auto_compact=True, reminders=True).trimmer(model)
    for stop in range(1, len(history) + 1, 2):
        trimmer.invoke(history[:stop], THREAD)
    for items in server.inputs:
        check(items)
    assert any(report.stubbed for report in trimmer.conversation(history, THREAD).compactions())
    stubbed = [item for items in server.inputs for item in items if "call_id" in item and item not in whole]
    assert any(item["type"].endswith("_output") and len(str(item)) < 700 for item in stubbed)


@pytest.mark.parametrize("step", [function_step, custom_step, computer_step])
def test_an_abandoned_call_is_answered_in_kind(server, step):
    model = server.model()
    history = [*history_of(server, model, step, 1)[:-1], HumanMessage("Never mind.")]
    ElbowroomCallbackHandler(auto_compact=True).trimmer(model).invoke(history)
    check(server.inputs[-1])


@pytest.mark.parametrize("text", ["", prose(3000)], ids=["blank", "too long"])
def test_reasoning_keeps_the_message_that_followed_it(server, text):
    model = server.model()
    call = {"type": "function_call", "id": "fc_3", "call_id": "call_3", "name": "f", "arguments": "{}"}
    reply = server.reply(model, reasoning(1), said(1, text), reasoning(2), said(2, text), reasoning(3), call)
    history = [HumanMessage("Go."), reply, ToolMessage("Done.", tool_call_id="call_3")]
    ElbowroomCallbackHandler(context_window=4000, auto_compact=True).trimmer(model).invoke(history)
    check(server.inputs[-1])
    assert [item["id"] for item in server.inputs[-1] if item.get("role") == "assistant"] == ["msg_1", "msg_2"]
    assert len(str(server.inputs[-1])) < 16_000


def test_an_approval_stays_with_its_request(server):
    history = []
    for n in range(6):
        request = {"type": "mcp_approval_request", "id": f"mcpr_{n}", "name": "f", "arguments": "{}"}
        approval = {"type": "mcp_approval_response", "approval_request_id": f"mcpr_{n}", "approve": False}
        history += [HumanMessage(prose(300, n)), AIMessage([request]), HumanMessage([approval]), AIMessage("Not run.")]
    trimmer = ElbowroomCallbackHandler(compaction_method="rolling").trimmer(server.model())
    assert not trimmer.conversation(history, THREAD).compact(keep=2).skipped
    trimmer.invoke([*history, HumanMessage("Next.")], THREAD)
    kinds = [item["type"] for item in server.inputs[-1] if item["type"] != "message"]
    assert kinds == ["mcp_approval_request", "mcp_approval_response"]


@pytest.mark.parametrize("version", ["responses/v1", "v1"])
def test_a_tool_search_that_the_server_ran_does_not_hold_the_loop_together(server, version):
    model = server.model(output_version=version)
    ran = {"execution": "server", "status": "completed", "call_id": None}
    search = {"type": "tool_search_call", "id": "tsc_1", "arguments": {}} | ran
    found = {"type": "tool_search_output", "id": "tso_1", "tools": []} | ran
    prompt, *steps = history_of(server, model, custom_step, 6)
    history = [prompt, server.reply(model, search, found), *steps]
    chat = ElbowroomCallbackHandler(compaction_method="rolling").trimmer(model).conversation(history, THREAD)
    assert chat.compact(keep=2).messages_after == 3
