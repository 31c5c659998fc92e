"""A cut takes only what must go: new images stay while they fit, and a provider's own summary stays."""

import base64

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from strands import Agent, tool

from elbowroom_langchain import ElbowroomCallbackHandler, ElbowroomMiddleware
from elbowroom_strands import ElbowroomPlugin
from tests.support import agents
from tests.support.agents import document, png, prose, worker
from tests.support.models import langchain_model, strands_model
from tests.support.provider import Reply, in_order

FACT = "The customer wants the blue kettle."


def open_on_strands(provider, words, images, settings):
    @tool
    def open_page() -> dict:
        """Open the page."""
        image = {"image": {"format": "png", "source": {"bytes": png()}}}
        return {"status": "success", "content": [{"text": document("page", words)}, *[image] * images]}

    model = strands_model("anthropic", provider, context_window_limit=provider.window)
    Agent(model, tools=[open_page], plugins=[ElbowroomPlugin(**settings)], callback_handler=None)("Look.")


def open_on_langchain(provider, words, images, settings):
    def open_page():
        """Open the page."""
        image = {"type": "image", "base64": base64.b64encode(png()).decode(), "mime_type": "image/png"}
        return [{"type": "text", "text": document("page", words)}, *[image] * images]

    model = langchain_model("anthropic", provider, profile={"max_input_tokens": provider.window})
    create_agent(model, [open_page], middleware=[ElbowroomMiddleware(**settings)]).invoke({"messages": ["Look."]})


def images_seen(provider):
    return sum(block.kind == "image" for block in provider.requests[-1].blocks)


@pytest.mark.parametrize("open_page", [open_on_strands, open_on_langchain])
@pytest.mark.parametrize(
    ("words", "images", "cap", "seen"),
    [(9000, 2, None, 2), (9000, 9, None, 2), (9000, 1, 2500, 1), (3000, 3, 3500, 2), (3000, 1, 500, 0)],
)
def test_a_cut_result_keeps_the_images_that_fit(open_page, provider, words, images, cap, seen):
    provider.script = in_order(Reply(calls=[("open_page", {})]))
    open_page(
        provider, words, images, {"compaction_method": "rolling", "tool_rules": {"open_page": cap} if cap else {}}
    )
    assert images_seen(provider) == seen
    assert "End of page" in "".join(block.text for block in provider.requests[-1].blocks)


def test_a_cut_message_of_the_users_keeps_its_images(start, provider):
    start(auto_compact=True, compaction_method="rolling").say(prose(3500), images=3)
    assert images_seen(provider) == 3
    assert "elbowroom-cut" in "".join(block.text for block in provider.requests[-1].blocks)


@pytest.mark.parametrize("method", ["rolling", "summarize", "hybrid"])
def test_a_providers_summary_opens_every_request_on_strands(provider, method):
    provider.script = worker(steps=1, size=500)
    agent = agents.start("plugin", provider, auto_compact=True, compaction_method=method)
    agent.messages.append({"role": "user", "content": [{"summary": {"text": FACT, "provider": "anthropic"}}]})
    for turn in range(14):
        agent.say(prose(200, turn))
    agent.resumed().say("Go on.")
    assert len(agent.chat.compactions()) >= 2 and not provider.refusals
    summary, digest, *_ = provider.requests[-1].blocks
    assert FACT in summary.text and digest.text.startswith("<elbowroom-digest>")


def test_the_digest_and_pins_follow_a_providers_summary_which_is_parted_from_its_call(provider):
    provider.waives = ("opens_with_assistant",)  # A compaction block may come first.
    block = {"type": "compaction", "content": FACT, "signature": "signed"}
    call = {"type": "tool_use", "id": "call_1", "name": "fetch", "input": {"name": "page"}}
    step = AIMessage([block, call], tool_calls=[{"id": "call_1", "name": "fetch", "args": call["input"]}])
    history = [HumanMessage("Pin this."), AIMessage("Fine."), HumanMessage("Fetch it."), step]
    history += [ToolMessage("The page.", tool_call_id="call_1"), AIMessage("Fetched.")]
    history.append(HumanMessage("Again."))
    history.append(AIMessage([{"type": "compaction", "content": None}, {"type": "text", "text": "That one failed."}]))
    for turn in range(4):
        history += [HumanMessage(prose(300, turn)), AIMessage(prose(300, -turn))]
    history.append(HumanMessage("Go on."))
    model = langchain_model("anthropic", provider, profile={"max_input_tokens": provider.window})
    trimmer = ElbowroomCallbackHandler(compaction_method="rolling").trimmer(model)
    chat = trimmer.conversation(history, config := {"configurable": {"thread_id": "1"}})
    chat.pin(history[0])
    assert not chat.compact(keep=1).skipped
    trimmer.invoke(history, config)
    first, *rest = provider.requests[-1].body["messages"]
    assert first["content"] == [block]
    assert str(rest).index("<elbowroom-digest>") < str(rest).rindex("Pin this.")
    assert not any(text in str(rest) for text in (FACT, "call_1"))
