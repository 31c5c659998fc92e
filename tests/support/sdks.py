"""Plain calls on Anthropic's and OpenAI's SDKs, pointed at a `StrictProvider`, as users write them."""

import base64
import json
import ssl
from dataclasses import dataclass, field

from tests.support.models import MAX_TOKENS, MODEL_IDS

SDK_DIALECTS = ("anthropic", "openai", "responses")

_PARAMETERS = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "size": {"type": "integer"}},
    "required": ["name", "size"],
}
_FETCH = {"name": "fetch", "description": "Fetch a document."}
_NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading them is slow, and the loopback needs none.


def new_client(dialect, provider, is_async=False, **options):
    import anthropic
    import openai

    if dialect == "anthropic":
        sdk, url, kinds = anthropic, provider.url, (anthropic.Anthropic, anthropic.AsyncAnthropic)
    else:
        sdk, url, kinds = openai, f"{provider.url}/v1", (openai.OpenAI, openai.AsyncOpenAI)
    http = (sdk.DefaultAsyncHttpxClient if is_async else sdk.DefaultHttpxClient)(verify=_NO_ROOTS)
    return kinds[is_async](**{"base_url": url, "api_key": "testing", "max_retries": 0, "http_client": http} | options)


def plain_calls(dialect, provider, system, model_id=None, shows_thinking=False, max_tokens=MAX_TOKENS, **options):
    options["model"] = model_id or MODEL_IDS[dialect]
    options["max_output_tokens" if dialect == "responses" else "max_tokens"] = max_tokens
    if dialect == "anthropic" and provider.thinking:
        options.setdefault("thinking", {"type": "enabled", "budget_tokens": MAX_TOKENS // 2})
    if dialect == "responses" and shows_thinking:
        options["reasoning"] = {"summary": "auto"}
    return {"anthropic": Messages, "openai": ChatCompletions, "responses": Responses}[dialect](system, options)


def _url(media_type, data):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


@dataclass
class _Calls:
    """Replies go into the history as the SDK's own objects."""

    system: str
    options: dict = field(default_factory=dict)
    opening = ()

    def text(self, text):
        return {"type": "text", "text": text}

    def user(self, text, *files):
        """Each file is its media type and its bytes."""
        blocks = [self.text(text), *(self.file(*each) for each in files)]
        return {"role": "user", "content": blocks if files else text}


class Messages(_Calls):
    tool = _FETCH | {"input_schema": _PARAMETERS}

    def resource(self, client):
        return client.beta.messages if "betas" in self.options else client.messages

    def keywords(self, history, tools=()):
        return {"system": self.system, "messages": history, "tools": [self.tool, *tools], **self.options}

    def file(self, media_type, data):
        source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
        return {"type": "image" if media_type.startswith("image") else "document", "source": source}

    def read(self, response):
        """What to add to the history, the reply's text, and its calls."""
        text = "".join(block.text for block in response.content if block.type == "text")
        calls = [block for block in response.content if block.type == "tool_use"]
        return [{"role": "assistant", "content": response.content}], text, calls

    def arguments(self, call):
        return call.input

    def results(self, pairs):
        blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": result} for call, result in pairs]
        return [{"role": "user", "content": blocks}]


class ChatCompletions(_Calls):
    tool = {"type": "function", "function": _FETCH | {"parameters": _PARAMETERS}}  # noqa: RUF012

    @property
    def opening(self):
        return [{"role": "system", "content": self.system}]

    def resource(self, client):
        return client.chat.completions

    def keywords(self, history, tools=()):
        return {"messages": history, "tools": [self.tool, *tools], **self.options}

    def file(self, media_type, data):
        if media_type.startswith("image"):
            return {"type": "image_url", "image_url": {"url": _url(media_type, data)}}
        return {"type": "file", "file": {"filename": "file.pdf", "file_data": _url(media_type, data)}}

    def read(self, response):
        message = response.choices[0].message
        return [message], message.content or "", message.tool_calls or []

    def arguments(self, call):
        return json.loads(call.function.arguments)

    def results(self, pairs):
        return [{"role": "tool", "tool_call_id": call.id, "content": result} for call, result in pairs]


class Responses(_Calls):
    tool = {"type": "function", **_FETCH, "parameters": _PARAMETERS, "strict": False}  # noqa: RUF012

    def resource(self, client):
        return client.responses

    def keywords(self, history, tools=()):
        stateless = {"store": False, "include": ["reasoning.encrypted_content"]}
        return {"instructions": self.system, "input": history, "tools": [self.tool, *tools], **stateless | self.options}

    def text(self, text):
        return {"type": "input_text", "text": text}

    def file(self, media_type, data):
        if media_type.startswith("image"):
            return {"type": "input_image", "image_url": _url(media_type, data)}
        return {"type": "input_file", "filename": "file.pdf", "file_data": _url(media_type, data)}

    def read(self, response):
        return response.output, response.output_text, [item for item in response.output if item.type == "function_call"]

    def arguments(self, call):
        return json.loads(call.arguments)

    def results(self, pairs):
        return [{"type": "function_call_output", "call_id": call.call_id, "output": result} for call, result in pairs]
