"""The same agent with Elbowroom at its default settings, and with no context management at all.

Each function here gives `say(prompt)`, which takes one turn of a scenario.
"""

import asyncio
import base64
import json

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool as langchain_tool
from langgraph.checkpoint.memory import InMemorySaver
from strands import Agent
from strands import tool as strands_tool
from strands.agent.conversation_manager import NullConversationManager

from elbowroom_langchain import ElbowroomCallbackHandler, ElbowroomMiddleware
from elbowroom_sdk import Elbowroom
from elbowroom_strands import ElbowroomConversationManager, ElbowroomPlugin
from tests.differential.scenarios import Call, File
from tests.support.agents import SYSTEM, document
from tests.support.models import langchain_model, strands_model
from tests.support.sdks import Messages, new_client, plain_calls

_ARGUMENTS = {"name": "old.md", "size": 5}
_MEDIA_TYPES = {
    "png": "image/png",
    "pdf": "application/pdf",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}


def fetch(name: str, size: int) -> str:
    """Fetch a document."""
    return document(name, size)


def _strands(scenario, provider, window, keywords):
    agent = Agent(
        strands_model(scenario.dialect, provider, scenario.model, context_window_limit=window),
        messages=[{"role": role, "content": list(map(_strands_block, blocks))} for role, blocks in scenario.history],
        tools=[strands_tool(fetch)],
        system_prompt=SYSTEM,
        callback_handler=None,
        retry_strategy=None,
        **keywords,
    )

    def say(prompt):
        blocks = list(map(_strands_block, prompt))
        return asyncio.run(agent.invoke_async(blocks)) if scenario.is_async else agent(blocks)

    return say


def _strands_block(block):
    match block:
        case Call(id):
            return {"toolUse": {"toolUseId": id, "name": "fetch", "input": _ARGUMENTS}}
        case File("png", _, data):
            return {"image": {"format": "png", "source": {"bytes": data}}}
        case File(format, name, data):
            return {"document": {"format": format, "name": name, "source": {"bytes": data}}}
    return {"text": block}


def manager(scenario, provider, window, is_managed):
    chosen = ElbowroomConversationManager() if is_managed else NullConversationManager()
    return _strands(scenario, provider, window, {"conversation_manager": chosen})


def plugin(scenario, provider, window, is_managed):
    keywords = {"plugins": [ElbowroomPlugin()]} if is_managed else {"conversation_manager": NullConversationManager()}
    return _strands(scenario, provider, window, keywords)


def _graph(scenario, provider, window, middleware=(), callbacks=()):
    model, tools = _langchain_model(scenario, provider, window), [langchain_tool(fetch)]
    agent = create_agent(model, tools, system_prompt=SYSTEM, middleware=middleware, checkpointer=InMemorySaver())
    unsent = [_langchain_message(*message) for message in scenario.history]

    def say(prompt):
        messages = [*unsent, _langchain_message("user", prompt)]
        unsent.clear()
        return _invoke(scenario, agent, {"messages": messages}, callbacks=list(callbacks))

    return say


def middleware(scenario, provider, window, is_managed):
    return _graph(scenario, provider, window, middleware=[ElbowroomMiddleware()] if is_managed else [])


def handler(scenario, provider, window, is_managed):
    return _graph(scenario, provider, window, callbacks=[ElbowroomCallbackHandler()] if is_managed else [])


def trimmer(scenario, provider, window, is_managed):
    model, tool = _langchain_model(scenario, provider, window), langchain_tool(fetch)
    model = (ElbowroomCallbackHandler().trimmer(model) if is_managed else model).bind_tools([tool])
    history = [SystemMessage(SYSTEM), *(_langchain_message(*message) for message in scenario.history)]

    def say(prompt):
        history.append(_langchain_message("user", prompt))
        while True:
            history.append(reply := _invoke(scenario, model, history))
            if not reply.tool_calls:
                return reply
            history.extend(map(tool.invoke, reply.tool_calls))

    return say


def client(scenario, provider, window, is_managed):
    calls = plain_calls(scenario.dialect, provider, SYSTEM, scenario.model)
    room, history = (
        Elbowroom(),
        [*calls.opening, *(_plain_message(calls, *message) for message in scenario.history)],
    )

    def ask():
        client = new_client(scenario.dialect, provider, scenario.is_async)
        response = calls.resource(room.wrap(client) if is_managed else client).create(**calls.keywords(history))
        return asyncio.run(response) if scenario.is_async else response

    def say(prompt):
        history.append(_plain_message(calls, "user", prompt))
        with room.conversation("1", history):
            while True:
                added, text, asked = calls.read(ask())
                history.extend(added)
                if not asked:
                    return text
                history.extend(calls.results((call, fetch(**calls.arguments(call))) for call in asked))

    return say


def _plain_message(calls, role, blocks):
    ids, others = (
        [each.id for each in blocks if isinstance(each, Call)],
        [each for each in blocks if not isinstance(each, Call)],
    )
    content = [
        calls.file(_MEDIA_TYPES[each.format], each.data) if isinstance(each, File) else calls.text(each)
        for each in others
    ]
    if isinstance(calls, Messages):
        uses = [{"type": "tool_use", "id": id, "name": "fetch", "input": _ARGUMENTS} for id in ids]
        return {"role": role, "content": content + uses}
    function = {"name": "fetch", "arguments": json.dumps(_ARGUMENTS)}
    listed = {"tool_calls": [{"type": "function", "id": id, "function": function} for id in ids]} if ids else {}
    return {"role": role, "content": content or None, **listed}


def _invoke(scenario, runnable, value, **config):
    config["configurable"] = {"thread_id": "1"}
    return asyncio.run(runnable.ainvoke(value, config)) if scenario.is_async else runnable.invoke(value, config)


def _langchain_model(scenario, provider, window):
    profile = {"profile": {"max_input_tokens": window}} if window else {}
    return langchain_model(scenario.dialect, provider, scenario.model, **profile)


def _langchain_message(role, blocks):
    calls = [{"id": block.id, "name": "fetch", "args": _ARGUMENTS} for block in blocks if isinstance(block, Call)]
    content = [_langchain_block(block) for block in blocks if not isinstance(block, Call)]
    content = content[0]["text"] if len(content) == 1 else content
    return HumanMessage(content) if role == "user" else AIMessage(content, tool_calls=calls)


def _langchain_block(block):
    if not isinstance(block, File):
        return {"type": "text", "text": block}
    file = {"base64": base64.b64encode(block.data).decode(), "mime_type": _MEDIA_TYPES[block.format]}
    return file | ({"type": "image"} if block.format == "png" else {"type": "file", "filename": block.name})


AGENTS = {agent.__name__: agent for agent in (manager, plugin, middleware, handler, trimmer, client)}
