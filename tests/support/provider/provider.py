"""The provider: it routes a request, checks it, asks the script, and keeps a record."""

import hashlib
import json
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import unquote

from . import anthropic, bedrock, gemini, openai, responses, rules, thinking, tokenizer
from .cache import PrefixCache
from .reply import Completion, Refusal, Reply, Usage
from .request import Block, Request, as_json
from .server import LoopbackServer

_STOCK_THOUGHT = "Let me work out the next step."
_DIALECTS_BY_OPERATION = {
    "messages": anthropic,
    "count_tokens": anthropic,
    "completions": openai,
    "converse": bedrock,
    "converse-stream": bedrock,
    "generateContent": gemini,
    "streamGenerateContent": gemini,
    "responses": responses,
}


class Refused(NamedTuple):
    request: Request
    kind: str
    message: str


@dataclass(eq=False)
class StrictProvider:
    """Serves at `url` inside a `with` block. Any setting may be changed between requests.

    `requests` holds what was answered, `refusals` what was not, and `count_requests` what was only counted. Any
    exception in a script other than a `Refusal`, a failed assertion for one, is raised again when the block ends.
    """

    window: int = 8000
    script: Callable[[Request], Reply] = lambda request: Reply("ok")
    binds_thinking: bool = False
    thinking: bool = False
    """Without it, Gemini and Responses still send signatures and reasoning items, with no thoughts behind them."""
    max_images: int | None = None
    max_bytes: int | None = None
    report_usage: bool = True
    misreport: Callable[[Usage], Usage] = lambda usage: usage
    waives: Collection[str] = ()
    """The kinds of violation that it lets pass."""
    # Not a counter: a conversation may be resumed against another provider, and its ids must stay unique.
    new_id: Callable[[], str] = lambda: uuid.uuid4().hex[:24]

    def __post_init__(self):
        self.requests = []
        self.refusals = []
        self.count_requests = []
        self._cache = PrefixCache()
        self._crashes = []

    def __enter__(self):
        self._server = LoopbackServer(self._respond)
        self.url = self._server.url
        return self

    def __exit__(self, *exception):
        self._server.stop()
        if self._crashes:
            raise self._crashes[0]

    def _respond(self, path, payload):
        parent, _, operation = path.rpartition("/")
        dialect = _DIALECTS_BY_OPERATION.get(operation.rpartition(":")[2])  # Gemini's follows the model and a colon.
        if dialect is None and parent == "/v1/models":
            return anthropic.write_model(unquote(operation), self.window)
        if dialect is None:
            return anthropic.write_refusal(Refusal(404, f"Not found: {path}"))
        try:
            request = dialect.read(path, json.loads(payload))
            request = replace(request, size=len(payload), checksum=hashlib.sha256(payload).hexdigest())
            if operation == "count_tokens":
                self.count_requests.append(request)
                return anthropic.write_count(request)
            return self._answer(dialect, request)
        except BaseException as crash:  # pytest's own failures are not Exceptions.
            # The code under test may well survive a 500, and the mistake in the test would go unseen.
            self._crashes.append(crash)
            return dialect.write_refusal(Refusal(500, repr(crash)))

    def _answer(self, dialect, request):
        if self.binds_thinking:
            request = thinking.as_model_sees(request)
        try:
            rules.check(request, self, dialect.wording(request))
            request = replace(request, cached=self._cache.read(request))
            reply = self.script(request)
        except Refusal as refusal:
            self.refusals.append(Refused(request, refusal.kind, refusal.message))
            return dialect.write_refusal(refusal, request)
        self.requests.append(request)
        blocks = tuple(self._blocks(dialect, request, reply))
        written = self._cache.write(request)
        usage = Usage(
            uncached=request.tokens - request.cached - written,
            cache_read=request.cached,
            cache_write=written,
            output=sum(map(tokenizer.count_block, blocks)),
        )
        stop = reply.stop or ("tool_use" if reply.calls else "end_turn")
        reported = self.misreport(usage) if self.report_usage else None
        return dialect.write(request, Completion(self.new_id(), blocks, stop, reported))

    def _blocks(self, dialect, request, reply):
        if self.thinking and dialect is not openai and reply.thinking != "":
            yield thinking.signed(reply.thinking or _STOCK_THOUGHT, request)
        if reply.text:
            yield Block("assistant", "text", reply.text)
        for name, arguments in reply.calls:
            yield Block("assistant", "call", as_json(arguments), dialect.CALL_PREFIX + self.new_id(), name)
