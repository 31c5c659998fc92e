"""A real LangChain agent whose model and tools are played by a `Service`."""

import time
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import Field

from elbowroom_langchain import ElbowroomMiddleware
from tests.benchmarks.service import MODEL_ID, Block, Request, TooLong, answer, calling, is_agent_call

_CONFIG = {"configurable": {"thread_id": "benchmark"}, "recursion_limit": 1_000_000}


class LangChainRig:
    """`manage` makes the middleware from the model. Without a checkpointer, the rig hands the history back itself."""

    def __init__(self, service, manage, history=(), checkpoints=True):
        self._model = model = _Model(service=service, profile={"max_input_tokens": service.window})
        self._manager, self._stopwatch = manage(model), _Stopwatch()
        self._agent = create_agent(
            model,
            [_tool(name) for name in service.tool_names],
            system_prompt=service.system,
            middleware=[self._stopwatch, *filter(None, [self._manager]), _Stage(service)],
            checkpointer=InMemorySaver() if checkpoints else None,
        )
        self._unsaved = messages_of(history)

    @property
    def chat(self):
        is_elbowroom = isinstance(self._manager, ElbowroomMiddleware)
        return self._manager.conversation(self._agent, _CONFIG) if is_elbowroom else None

    @property
    def manager_seconds(self):
        """The CPU time spent so far in the middleware, without that of the agent's own calls to the model."""
        return self._stopwatch.seconds - sum(self._model.seconds)

    def say(self, prompt, watched=False):
        """A `watched` turn saves each step, so that `chat` is up to date while a tool runs."""
        update = {"messages": [*self._unsaved, HumanMessage(prompt)]}
        if self._agent.checkpointer:
            self._agent.invoke(update, _CONFIG, durability="sync" if watched else "exit")
            self._unsaved = []
        else:
            self._unsaved = self._agent.invoke(update, {"recursion_limit": _CONFIG["recursion_limit"]})["messages"]


def messages_of(turns):
    messages = []
    for turn in turns:
        messages.append(HumanMessage(turn.prompt))
        for step in turn.steps:
            messages += [_spoken(step), *(ToolMessage(call.result, tool_call_id=call.id) for call in step.calls)]
    return messages


class _Model(BaseChatModel):
    service: Any
    model_name: str = MODEL_ID
    seconds: list[float] = Field(default_factory=list)
    """The CPU time of each of the agent's own calls."""

    def invoke(self, *arguments, **options):
        start = time.process_time()
        try:
            return super().invoke(*arguments, **options)
        finally:
            if is_agent_call():
                self.seconds.append(time.process_time() - start)

    @property
    def _llm_type(self):
        return MODEL_ID

    def _get_ls_params(self, stop=None, **kwargs):
        # LangChain's summarizer trusts reported usage only when this provider matches the reply's.
        return {"ls_provider": MODEL_ID, "ls_model_name": MODEL_ID, "ls_model_type": "chat"}

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=list(map(convert_to_openai_tool, tools)))

    def _generate(self, messages, stop=None, run_manager=None, tools=(), **kwargs):
        system = "\n".join(message.text for message in messages if message.type == "system")
        request = Request(system, list(tools), [block for message in messages for block in _blocks(message)])
        try:
            step, cached, fresh, output = answer(self.service, request)
        except TooLong as refusal:
            raise ContextOverflowError(str(refusal)) from refusal
        usage = {
            "input_tokens": cached + fresh,
            "input_token_details": {"cache_read": cached, "cache_creation": fresh},
            "output_tokens": output,
            "total_tokens": cached + fresh + output,
        }
        source = {"model_provider": MODEL_ID, "model_name": MODEL_ID}
        reply = _spoken(step, usage_metadata=usage, response_metadata=source)
        return ChatResult(generations=[ChatGeneration(message=reply)])


class _Stopwatch(AgentMiddleware):
    """Listed first. A manager may do its work anywhere between here and the model."""

    seconds = 0.0

    def wrap_model_call(self, request, handler):
        start = time.process_time()
        try:
            return handler(request)
        finally:
            self.seconds += time.process_time() - start


class _Stage(AgentMiddleware):
    """Listed last, so that only the agent's own calls pass through it."""

    def __init__(self, service):
        self._service = service

    def wrap_model_call(self, request, handler):
        with calling(as_agent=True):
            return handler(request)

    def wrap_tool_call(self, request, handler):
        id, name = request.tool_call["id"], request.tool_call["name"]
        return ToolMessage(self._service.tool_result(id), tool_call_id=id, name=name)


def _tool(name):
    return StructuredTool(name=name, description=name, args_schema={"type": "object", "properties": {}}, func=str)


def _spoken(step, **fields):
    calls = [{"id": call.id, "name": call.name, "args": call.arguments} for call in step.calls]
    return AIMessage(step.text, tool_calls=calls, **fields)


def _blocks(message):
    match message.type:
        case "human" if not isinstance(message.content, str):
            texts = [block["text"] for block in message.content_blocks if block["type"] == "text"]
            return [Block("user", "text", text) for text in texts or [""]]
        case "human":
            return [Block("user", "text", message.content)]
        case "tool":
            return [Block("user", "result", str(message.text), message.tool_call_id)]
        case "ai":
            calls = [Block.of_call(call["id"], call["name"], call["args"]) for call in message.tool_calls]
            text = str(message.text)
            return [Block("assistant", "text", text), *calls] if text or not calls else calls
    return []
