"""The demo's stand-in for a model. Its moves are fixed, and what it says comes from the request that it is sent."""

import asyncio
import json
import re
import uuid
from collections.abc import AsyncIterator
from itertools import takewhile
from typing import Any, NoReturn

from strands.models import Model
from strands.types.content import Messages
from strands.types.event_loop import Usage
from strands.types.streaming import StreamEvent
from strands.types.tools import ToolSpec

from elbowroom import count_tokens
from elbowroom.integration import Message, tools, transcript
from elbowroom_strands.messages import StrandsAdapter

_FILE = re.compile(r"\b\w+\.py\b")
_ASKS_FOR_SUMMARY = "reply with the summary alone"
_QUOTED = re.compile(r'"(.+)"')
_DEFINITION = re.compile(r"^(?:def|class) ([A-Za-z]\w*)", re.MULTILINE)


class ScriptedModel(Model):
    """Reads each file that a prompt names, one at a time. Given a phrase in quotes, it searches for that instead.

    It reports usage by Elbowroom's own estimate, as if whatever opened the last request too were read from a cache.
    """

    def __init__(self, pause: float) -> None:
        self._pause = pause
        self._config: dict[str, Any] = {"model_id": "scripted"}
        self._prompt = ""
        self._moves: list[tuple[str, dict[str, str]]] = []
        self._seen: list[str] = []
        self._cached: list[object] = []

    def get_config(self) -> dict[str, Any]:
        return self._config

    def update_config(self, **model_config: Any) -> None:
        self._config.update(model_config)

    def structured_output(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("The scripted model gives no structured output.")

    async def stream(
        self, messages: Messages, tool_specs: list[ToolSpec] | None = None, *args: Any, **kwargs: Any
    ) -> AsyncIterator[StreamEvent]:
        newest = StrandsAdapter().read(messages[-1])
        if not (is_summary := _ASKS_FOR_SUMMARY in newest.said):
            self._take_in(newest)
        await asyncio.sleep(self._pause)
        yield {"messageStart": {"role": "assistant"}}
        if is_calling := bool(self._moves) and not is_summary:
            name, arguments = self._moves.pop(0)
            written = json.dumps(arguments)
            yield {"contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": uuid.uuid4().hex}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": written}}}}
        else:
            written = _summary(messages) if is_summary else self._answer()
            for word in re.findall(r"\S+\s*", written):
                await asyncio.sleep(self._pause / 5)
                yield {"contentBlockDelta": {"delta": {"text": word}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if is_calling else "end_turn"}}
        yield {"metadata": {"usage": self._usage(messages, tool_specs or [], written), "metrics": {"latencyMs": 0}}}

    def _usage(self, messages: Messages, specs: list[ToolSpec], written: str) -> Usage:
        def count(some: Messages) -> int:
            return count_tokens(model="scripted", messages=some, tools=[{"toolSpec": spec} for spec in specs])

        pairs = zip(messages, self._cached, strict=False)
        known = len(list(takewhile(lambda pair: pair[0]["content"] == pair[1], pairs)))
        self._cached = [message["content"] for message in messages]
        prompt, output = count(messages), count([{"role": "assistant", "content": [{"text": written}]}]) - count([])
        cached = count(messages[:known]) if known else 0
        return Usage(inputTokens=prompt, cacheReadInputTokens=cached, outputTokens=output, totalTokens=prompt + output)

    def _take_in(self, newest: Message) -> None:
        if newest.results:
            self._seen.append(transcript.spell(newest))
            return
        self._prompt, self._seen = newest.said, []
        if phrase := _QUOTED.search(self._prompt):
            self._moves = [(tools.RECALL.name, {"query": phrase[1]})]
        else:
            self._moves = [("read_file", {"name": name}) for name in _FILE.findall(self._prompt)]

    def _answer(self) -> str:
        seen = "\n".join(self._seen)
        if phrase := _QUOTED.search(self._prompt):
            found = re.search(rf"{re.escape(phrase[1])}[^\n)]*\)?", seen)
            return f"It says: {found[0]}" if found else "I could not find that."
        names = _DEFINITION.findall(seen)
        return f"Done. I saw {len(names)} definitions, such as {', '.join(names[:3])}."


def _summary(messages: Messages) -> str:
    uses = [block["toolUse"] for message in messages for block in message["content"] if "toolUse" in block]
    return f"Read the opening of {', '.join(_FILE.findall(str(uses)))}."
