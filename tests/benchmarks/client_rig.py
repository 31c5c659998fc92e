"""A plain loop on a wrapped OpenAI client, whose server and tools are played by a `Service`."""

import json
import threading

import httpx2
from openai import OpenAI

from elbowroom_sdk import Elbowroom
from tests.benchmarks.service import MODEL_ID, Block, Request, TooLong


class ClientRig:
    def __init__(self, service, settings):
        self._service, self._thread = service, threading.current_thread()
        http = httpx2.Client(transport=httpx2.MockTransport(self._respond))
        room = Elbowroom(context_window=service.window, store={}, **settings)
        self._client = room.wrap(OpenAI(base_url="http://127.0.0.1/v1", api_key="-", http_client=http, max_retries=0))
        self._history = [{"role": "system", "content": service.system}]
        self.chat = room.conversation("benchmark", self._history)
        self._tools = [*map(_tool, service.tool_names), *self.chat.tools("openai")]

    def say(self, prompt, watched=False):
        self._history.append({"role": "user", "content": prompt})
        with self.chat:
            while True:
                reply = self._client.chat.completions.create(model=MODEL_ID, messages=self._history, tools=self._tools)
                self._history.append(message := reply.choices[0].message)
                if not message.tool_calls:
                    return
                results = [(call.id, self._service.tool_result(call.id)) for call in message.tool_calls]
                self._history += [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results]

    def _respond(self, http_request):
        body = json.loads(http_request.content)
        system = "\n".join(message["content"] for message in body["messages"] if message["role"] == "system")
        request = Request(
            system, body.get("tools", []), [block for each in body["messages"] for block in _blocks(each)]
        )
        is_agent_call = threading.current_thread() is self._thread  # A summary is asked for from another.
        try:
            step, cached, fresh, output = (self._service.reply if is_agent_call else self._service.summarize)(request)
        except TooLong as refusal:
            return httpx2.Response(400, json={"error": {"message": str(refusal)}})
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in step.calls
        ]
        message = {"role": "assistant", "content": step.text, "tool_calls": calls or None}
        cache = {"cached_tokens": cached, "cache_write_tokens": fresh}
        usage = {"prompt_tokens": cached + fresh, "completion_tokens": output, "prompt_tokens_details": cache}
        return httpx2.Response(200, json={"model": MODEL_ID, "choices": [{"message": message}], "usage": usage})


def _tool(name):
    schema = {"type": "object", "properties": {}}
    return {"type": "function", "function": {"name": name, "description": name, "parameters": schema}}


def _blocks(message):
    role, text = message["role"], message.get("content") or ""
    if role == "system":
        return []
    if role == "tool":
        return [Block("user", "result", text, message["tool_call_id"])]
    functions = [(call["id"], call["function"]) for call in message.get("tool_calls") or ()]
    calls = [Block.of_call(id, function["name"], json.loads(function["arguments"])) for id, function in functions]
    return [Block(role, "text", text), *calls] if text or not calls else calls
