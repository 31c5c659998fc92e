"""Every entry point behind one small interface, so that a promise is tested once for all.

    agent = start("middleware", provider, auto_compact=True)
    agent.say("Hello")
    agent.chat.status()
    agent = agent.resumed()  # New objects on the same storage, as another process would have.

Each agent has one tool of its own, `fetch(name, size)`, whose result is `document(name, size)`.
"""

import base64
import io
import random
import warnings
from dataclasses import dataclass, field, replace
from functools import cache

from tests.support.models import langchain_model, strands_model
from tests.support.provider import Reply
from tests.support.sdks import SDK_DIALECTS, new_client, plain_calls

STRANDS = ("manager", "plugin")
LANGCHAIN = ("middleware", "trimmer")
ENTRY_POINTS = (*STRANDS, *LANGCHAIN, "client")
OWN_LOOPS = ("trimmer", "client")
"""Their caller keeps the history, and lists the tools."""

SYSTEM = "You are a careful assistant."
SUMMARY = "Summary: the work went well."

_WORDS = "the a of river stone garden window paper morning quiet yellow travel kitchen market letter simple".split()  # noqa: SIM905


def prose(words, seed=0):
    """About 1.5 tokens a word on the strict provider. It holds no names and no instructions."""
    return " ".join(random.Random(seed).choices(_WORDS, k=words))


def document(name, size):
    return f"Start of {name}. {prose(size, name)} End of {name}." if size else ""


@cache
def png(width=1024, height=1024):
    from PIL import Image

    Image.new("1", (width, height)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def asks_for_summary(request):
    return "reply with the summary alone" in request.blocks[-1].text


def agent_calls(provider):
    return [request for request in provider.requests if not asks_for_summary(request)]


def summary_calls(provider):
    return [request for request in provider.requests if asks_for_summary(request)]


def worker(steps=0, size=100, parallel=1, tool="fetch"):
    """A script that calls a tool `steps` times in each turn and then answers. It also writes summaries."""
    count = {"step": 0, "call": 0}

    def script(request):
        if asks_for_summary(request):
            return Reply(SUMMARY)
        count["step"] = (count["step"] + 1) % (steps + 1)
        if not count["step"]:
            return Reply("Done.")
        count["call"] += parallel
        numbers = range(count["call"] - parallel + 1, count["call"] + 1)
        return Reply(calls=[(tool, {"name": f"docs/page_{number}.md", "size": size}) for number in numbers])

    return script


def start(entry_point, provider, dialect="anthropic", *, storage=None, system=SYSTEM, model=None, **settings):
    """`model` holds keywords for the model. The model knows the provider's window unless they say `window=None`."""
    kind = {"middleware": Middleware, "trimmer": Trimmer, "client": Client}.get(entry_point, Strands)
    model = {"window": provider.window} | (model or {})
    return kind(
        entry_point, provider, dialect, kind.new_storage() if storage is None else storage, system, model, settings
    )


def small_model(start):
    """Keywords for a model whose real window is the provider's. On a client, a known model's would be a budget."""
    return {"model_id": "claude-next"} if start.args[::2] == ("client", "anthropic") else {}


@dataclass
class Driver:
    entry_point: str
    provider: object
    dialect: str
    storage: object
    system: str
    model_options: dict
    settings: dict
    id: str = "talk-1"
    events: list = field(default_factory=list)

    def __post_init__(self):
        options = dict(self.model_options)
        self.build(options.pop("window"), options, {"on_event": self.events.append} | self.settings)

    def resumed(self, **changes):
        return replace(self, **changes)

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


class Strands(Driver):
    """`storage` is a Strands `Storage`, or a function from the session's id to a session manager or None."""

    @staticmethod
    def new_storage():
        from strands.storage import InMemoryStorage

        return InMemoryStorage()

    def build(self, window, options, settings):
        from strands import Agent, tool
        from strands.session import SnapshotSessionManager

        from elbowroom_strands import ElbowroomConversationManager, ElbowroomPlugin

        @tool
        def fetch(name: str, size: int) -> dict:
            """Fetch a document."""
            image = {"image": {"format": "png", "source": {"bytes": png()}}}
            return {
                "status": "success",
                "content": [image if name.endswith(".png") else {"text": document(name, size)}],
            }

        self.model = strands_model(self.dialect, self.provider, context_window_limit=window, **options)
        self.elbowroom = (ElbowroomPlugin if self.entry_point == "plugin" else ElbowroomConversationManager)(**settings)
        route = (
            {"plugins": [self.elbowroom]} if self.entry_point == "plugin" else {"conversation_manager": self.elbowroom}
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            is_factory = callable(self.storage)
            self.session = (
                self.storage(self.id) if is_factory else SnapshotSessionManager(self.id, storage=self.storage)
            )
            self.agent = Agent(
                self.model,
                tools=[fetch],
                system_prompt=self.system,
                session_manager=self.session,
                callback_handler=None,
                retry_strategy=None,
                **route,
            )
        self.chat = self.elbowroom.conversation(self.agent)

    @property
    def messages(self):
        return self.agent.messages

    def say(self, text, images=0):
        return str(self.agent(self._prompt(text, images))).strip()

    async def asay(self, text, images=0):
        return str(await self.agent.invoke_async(self._prompt(text, images))).strip()

    def _prompt(self, text, images):
        return [{"text": text}, *[{"image": {"format": "png", "source": {"bytes": png()}}}] * images]


class LangChain(Driver):
    @property
    def config(self):
        return {"configurable": {"thread_id": self.id}}

    def build_model(self, window, options):
        from langchain_core.tools import tool

        @tool
        def fetch(name: str, size: int):
            """Fetch a document."""
            return [self._image()] if name.endswith(".png") else document(name, size)

        self.fetch = fetch
        profile = {"max_input_tokens": window} if window else {}
        self.model = langchain_model(self.dialect, self.provider, **{"profile": profile} | options)

    def _prompt(self, text, images):
        from langchain_core.messages import HumanMessage

        return HumanMessage([{"type": "text", "text": text}, *[self._image()] * images] if images else text)

    def _image(self):
        return {"type": "image", "base64": base64.b64encode(png()).decode(), "mime_type": "image/png"}


class Middleware(LangChain):
    """`storage` is a checkpointer."""

    @staticmethod
    def new_storage():
        from langgraph.checkpoint.memory import InMemorySaver

        return InMemorySaver()

    def build(self, window, options, settings):
        from langchain.agents import create_agent

        from elbowroom_langchain import ElbowroomMiddleware

        self.build_model(window, options)
        self.elbowroom = ElbowroomMiddleware(**settings)
        self.agent = create_agent(
            self.model, [self.fetch], system_prompt=self.system, middleware=[self.elbowroom], checkpointer=self.storage
        )
        self.chat = self.elbowroom.conversation(self.agent, self.config)

    @property
    def messages(self):
        return self.agent.get_state(self.config).values.get("messages", [])

    def say(self, text, images=0):
        return self.agent.invoke({"messages": [self._prompt(text, images)]}, self.config)["messages"][-1].text

    async def asay(self, text, images=0):
        return (await self.agent.ainvoke({"messages": [self._prompt(text, images)]}, self.config))["messages"][-1].text


@dataclass
class Trimmer(LangChain):
    """A hand-written loop. `storage` is a `ByteStore`. A resumed one has its history rebuilt, with no ids."""

    history: list = field(default_factory=list)

    @staticmethod
    def new_storage():
        from langchain_core.stores import InMemoryByteStore

        return InMemoryByteStore()

    def build(self, window, options, settings):
        from langchain_core.messages import SystemMessage

        from elbowroom_langchain import ElbowroomCallbackHandler

        self.build_model(window, options)
        self.elbowroom = ElbowroomCallbackHandler(store=self.storage, **settings)
        self.tools = {tool.name: tool for tool in (self.fetch, *self.elbowroom.tools)}
        self.trimmer = self.elbowroom.trimmer(self.model).bind_tools(list(self.tools.values()))
        self.history = [SystemMessage(self.system), *(each.model_copy(update={"id": None}) for each in self.messages)]
        self.chat = self.trimmer.conversation(self.history, self.config)

    @property
    def messages(self):
        return self.history[1:]

    def say(self, text, images=0):
        self.history.append(self._prompt(text, images))
        while True:
            self.history.append(reply := self.trimmer.invoke(self.history, self.config))
            if not reply.tool_calls:
                return reply.text
            self.history += [self.tools[call["name"]].invoke(call, self.config) for call in reply.tool_calls]

    async def asay(self, text, images=0):
        self.history.append(self._prompt(text, images))
        while True:
            self.history.append(reply := await self.trimmer.ainvoke(self.history, self.config))
            if not reply.tool_calls:
                return reply.text
            self.history += [await self.tools[call["name"]].ainvoke(call, self.config) for call in reply.tool_calls]


@dataclass
class Client(Driver):
    """A plain loop on a wrapped client. `storage` is a dict. No SDK knows its model's window, so it is a setting."""

    history: list = field(default_factory=list)

    @staticmethod
    def new_storage():
        return {}

    def build(self, window, options, settings):
        from elbowroom_sdk import Elbowroom

        if self.dialect not in SDK_DIALECTS:
            import pytest

            pytest.skip("Neither SDK speaks this dialect.")
        self.calls = plain_calls(self.dialect, self.provider, self.system, **options)
        self.elbowroom = Elbowroom(store=self.storage, **{"context_window": window} | settings)
        self.client = self.elbowroom.wrap(new_client(self.dialect, self.provider))
        self.history = list(self.history or self.calls.opening)
        self.chat = self.elbowroom.conversation(self.id, self.history)

    @property
    def messages(self):
        return self.history[len(self.calls.opening) :]

    def say(self, text, images=0):
        return self.send(self.calls.user(text, *[("image/png", png())] * images))

    def send(self, message):
        self.history.append(message)
        with self.chat:
            while True:
                text, calls = self._take(self.calls.resource(self.client).create(**self._keywords()))
                if not calls:
                    return text
                self.history += self.calls.results((each, self.chat.answer(each) or self._run(each)) for each in calls)

    async def asay(self, text, images=0):
        self.history.append(self.calls.user(text, *[("image/png", png())] * images))
        client = self.elbowroom.wrap(new_client(self.dialect, self.provider, is_async=True))
        with self.chat:
            while True:
                text, calls = self._take(await self.calls.resource(client).create(**self._keywords()))
                if not calls:
                    return text
                results = [(each, await self.chat.aanswer(each) or self._run(each)) for each in calls]
                self.history += self.calls.results(results)

    def _keywords(self):
        return self.calls.keywords(self.history, self.chat.tools(self.dialect))

    def _take(self, response):
        added, text, calls = self.calls.read(response)
        self.history += added
        return text, calls

    def _run(self, call):
        name, size = map(self.calls.arguments(call).get, ("name", "size"))
        return [self.calls.file("image/png", png())] if name.endswith(".png") else document(name, size)
