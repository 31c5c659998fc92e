"""The handle on one conversation, the same for every framework."""

import re
from collections.abc import Callable
from typing import Any, Literal

from elbowroom.call.engine import Engine
from elbowroom.conversation import commands
from elbowroom.conversation.actions import Actions
from elbowroom.host import Host
from elbowroom.reports import CompactionReport, Hit, Status
from elbowroom.settings import Method
from elbowroom.util.run_mode import ASYNC, SYNC, RunMode, run
from elbowroom.util.strings import encodable


class Conversation:
    """Get one from an integration's `conversation(...)`. It holds no state, so it is always up to date.

    Each method may wait for storage or a model, and has an async twin whose name starts with `a`.
    """

    def __init__(self, engine: Engine, host: Callable[[RunMode], Host[Any]]) -> None:
        self._engine, self._host = engine, host

    def status(self) -> Status:
        """How full the window is, and with what."""
        return run(self._at(SYNC).status())

    def compact(
        self, method: Method | None = None, keep: int | None = None, focus: str | None = None, preview: bool = False
    ) -> CompactionReport:
        """Compact all but the recent messages, whatever the usage.

        `keep` is how many of those to keep whole, and `focus` tells the summarizer what matters most. A preview
        changes nothing and calls no model. If nothing was done, the report's `skipped` says why.
        """
        return run(self._at(SYNC).compact(method, keep, focus, preview))

    def undo(self) -> CompactionReport | None:
        """Restore what the last compaction took, keeping later turns. Returns its report, or None if there was none."""
        return run(self._at(SYNC).undo())

    def compactions(self) -> list[CompactionReport]:
        """The compactions in force, oldest first."""
        return run(self._at(SYNC).compactions())

    def pin(self, message_or_id: Any) -> str:
        """Keep a message, and its tool calls or results, whole. One that has left comes back. Returns its id."""
        return run(self._at(SYNC).pin(message_or_id))

    def unpin(self, message_or_id: Any) -> bool:
        """Returns whether it was pinned."""
        return run(self._at(SYNC).unpin(message_or_id))

    def remember(self, text: str, key: str | None = None) -> str:
        """Put a note in every digest from the next compaction on, in place of any with this key. Returns the key."""
        return run(self._at(SYNC).remember(text, key))

    def forget(self, key: str) -> bool:
        """Leave a note out of later digests. Returns whether there was one."""
        return run(self._at(SYNC).forget(key))

    def digest(self) -> str | None:
        """The text that the model now gets in place of the older messages. None before the first compaction."""
        return run(self._at(SYNC).digest())

    def redact(self, text_or_pattern: str | re.Pattern[str], replacement: str = "[redacted]") -> int:
        """Erase text from the messages, the archive, the digest, summaries, notes and the search index, or from none.

        A string is matched as it is. Returns how many places changed.
        """
        return run(self._at(SYNC).redact(text_or_pattern, replacement))

    def recall(self, query: str, limit: int = 10) -> list[Hit]:
        """Search what has left the window or was shortened, best first."""
        return run(self._at(SYNC).recall(query, limit))

    def read(self, id: str, page: int = 1) -> str:
        """The text of a message or a summary. Every page but the last ends with a line such as `[page 1 of 3]`."""
        return run(self._at(SYNC).read(id, page))

    def export(self, format: Literal["markdown", "json"] = "markdown") -> str:
        """The whole conversation, with its summaries."""
        return run(self._at(SYNC).export(format))

    def command(self, line: str) -> str | None:
        """Carry out a line such as `compact --preview`. Returns the text to show, or None if it is not a command."""
        return encodable(run(commands.run(line, self._at(SYNC))))

    async def astatus(self) -> Status:
        return await self._at(ASYNC).status()

    async def acompact(
        self, method: Method | None = None, keep: int | None = None, focus: str | None = None, preview: bool = False
    ) -> CompactionReport:
        return await self._at(ASYNC).compact(method, keep, focus, preview)

    async def aundo(self) -> CompactionReport | None:
        return await self._at(ASYNC).undo()

    async def acompactions(self) -> list[CompactionReport]:
        return await self._at(ASYNC).compactions()

    async def apin(self, message_or_id: Any) -> str:
        return await self._at(ASYNC).pin(message_or_id)

    async def aunpin(self, message_or_id: Any) -> bool:
        return await self._at(ASYNC).unpin(message_or_id)

    async def aremember(self, text: str, key: str | None = None) -> str:
        return await self._at(ASYNC).remember(text, key)

    async def aforget(self, key: str) -> bool:
        return await self._at(ASYNC).forget(key)

    async def adigest(self) -> str | None:
        return await self._at(ASYNC).digest()

    async def aredact(self, text_or_pattern: str | re.Pattern[str], replacement: str = "[redacted]") -> int:
        return await self._at(ASYNC).redact(text_or_pattern, replacement)

    async def arecall(self, query: str, limit: int = 10) -> list[Hit]:
        return await self._at(ASYNC).recall(query, limit)

    async def aread(self, id: str, page: int = 1) -> str:
        return await self._at(ASYNC).read(id, page)

    async def aexport(self, format: Literal["markdown", "json"] = "markdown") -> str:
        return await self._at(ASYNC).export(format)

    async def acommand(self, line: str) -> str | None:
        return encodable(await commands.run(line, self._at(ASYNC)))

    def _at(self, mode: RunMode) -> Actions[Any]:
        return Actions(self._engine, self._host(mode))
