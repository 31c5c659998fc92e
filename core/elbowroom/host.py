"""All that the core asks of an integration. An integration translates; what to do is decided here in the core."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

from elbowroom.errors import ElbowroomError
from elbowroom.events import Event
from elbowroom.history.cache import ConversationCache
from elbowroom.history.compaction_state import CompactionState, Digest
from elbowroom.history.entries import Entry, N
from elbowroom.history.reader import History, MessageAdapter
from elbowroom.history.state import State
from elbowroom.messages.parts import Tool
from elbowroom.providers.models import Model
from elbowroom.util.run_mode import RunMode

_MOST_TRANSIENT = 8


@dataclass(frozen=True, slots=True)
class ConversationData(Generic[N]):
    """A conversation as it stands."""

    messages: Sequence[N]
    """Without the system prompt and the digest."""
    state: State
    model: Model
    system: str = ""
    tools: tuple[Tool, ...] = ()
    conversation_id: str | None = None
    agent_name: str | None = None
    transient: Sequence[N] = ()
    """What other middleware has put after the messages, for this call alone. It is counted, and sent as it is."""
    unsaved_tokens: int = 0
    """The estimate of what each request held and a saved conversation does not, such as its tools."""
    has_digest: bool = False
    """Whether the framework's own list holds the digest in force."""
    is_whole: bool = True
    """Whether `messages` still holds what has left the window."""
    can_add_tools: bool = True
    watch_only_reason: str | None = None
    """Why requests must not be changed, if they must not."""
    no_summary_reason: str | None = None
    """Why no summarizer may be shown these messages, as where they may hold what a middleware keeps from the model."""
    as_shown: Callable[[N], N] | None = None
    """What the model may be told of a message, where middleware keeps some from it. Most are returned as they are."""
    is_remote: bool = False
    """Whether the server holds earlier turns that `messages` lacks."""
    history: History | None = None
    """The messages as the cache's reader has them, where the host had to read them to find the state."""

    def quotable(self, natives: Sequence[N], entries: Sequence[Entry], adapter: MessageAdapter[N]) -> Sequence[Entry]:
        """The entries of these messages, with only what a digest may quote."""
        if self.as_shown is None:
            return entries
        return [
            entry if (shown := self.as_shown(native)) is native else replace(entry, message=adapter.read(shown))
            for native, entry in zip(natives, entries, strict=True)
        ]


def split_transient(
    sent: Sequence[N], stored: Sequence[N], adapter: MessageAdapter[N]
) -> tuple[Sequence[N], Sequence[N]]:
    """The conversation's own messages in a request, and the few that follow its newest."""
    newest = adapter.name(stored[-1]) if stored else None
    for stop in range(len(sent) - 1, max(0, len(sent) - 1 - _MOST_TRANSIENT), -1) if newest else ():
        if adapter.name(sent[stop]) == newest or adapter.read(sent[stop]).results:
            break
        if adapter.name(sent[stop - 1]) == newest:
            return sent[:stop], sent[stop:]
    return sent, ()


@dataclass(frozen=True, slots=True)
class Request(Generic[N]):
    """What to send."""

    messages: list[N]
    tools: tuple[Tool, ...] = ()
    """Those of Elbowroom's tools that this request offers."""
    added: tuple[int, ...] = ()
    """The places of the messages that Elbowroom wrote or moved."""


@dataclass(frozen=True, slots=True)
class Reply(Generic[N]):
    message: N | None
    input_tokens: int = 0
    """The whole prompt, with cache reads and writes counted once. Zero if it was not reported."""
    output_tokens: int = 0
    is_cut_off: bool = False
    ran_out_of_window: bool = False
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    """Both are part of `input_tokens`."""
    model: str = ""
    """The model that answered, in the provider's words."""


RetryPolicy = Callable[[Exception], Awaitable[float | None]]
"""Given each error of one call in turn, the seconds to wait before the next attempt, or None to give up."""


@dataclass(frozen=True, slots=True)
class SummaryModel(Generic[N]):
    """A model that can be asked for a summary. Its calls must stay out of the user's stream.

    They are awaited on a loop and thread of their own, perhaps beside the agent's calls and after the host's has ended.
    """

    model: Model
    ask: Callable[[list[N]], Awaitable[Reply[N]]]
    """Sends these messages alone, with the options that `summary_options.for_transcript` leaves."""
    resume: Callable[[Request[N]], Awaitable[Reply[N]]] | None = None
    """Sends them under the agent's system prompt and tools, so that the cache is read. Only the agent's model can.

    It has the options that `summary_options.for_resuming` leaves.
    """
    agents_options: Callable[[], Sequence[Mapping[str, Any]]] = tuple
    """Each set of options in the agent's own requests, with their `tools` and the blocks of their `system` prompt."""
    new_retry_policy: Callable[[], RetryPolicy] | None = None
    """For a framework that tries a call again after its client has given up."""


class Host(ABC, Generic[N]):
    """One conversation, for the length of one model call or one method of the handle."""

    mode: RunMode
    adapter: MessageAdapter[N]
    cache: ConversationCache
    has_brief_loop = False
    """Whether the event loop ends with the turn, as where a framework runs a sync call on a loop of its own."""

    def history(self, messages: Sequence[N], model: Model, for_request: bool = False) -> History:
        """For a host that has to read the messages to find their state. It may be slow, so give it to `mode.work`."""
        return self.cache.reader(self.adapter, model).history(messages, for_request)

    @abstractmethod
    async def read(self) -> ConversationData[N]: ...

    @abstractmethod
    async def save(self, state: State, before: State) -> None:
        """Store whichever documents differ from `before`.

        If storage fails, it raises. During a model call it first keeps the new state in the process, so that the
        agent can go on. At any other time it leaves the old one.
        """

    async def rearrange(self, state: State, before: State, window: Sequence[N]) -> bool:
        """Store a state in which other messages are in the window. False if the history is no longer the same."""
        await self.save(state, before)
        return True

    async def originals(self, data: ConversationData[N], must_be_whole: bool) -> Sequence[N]:
        """The conversation in order. A part that cannot be read is left out, or is an error if it must be whole."""
        return data.messages

    async def with_all_records(self, compaction: CompactionState, must_be_whole: bool) -> CompactionState:
        """The same state with none of its records `filed`. Those that cannot be read are treated as in `originals`."""
        return compaction

    async def previous_window(self, data: ConversationData[N]) -> tuple[Digest, Sequence[N]] | None:
        """The digest that the one in force replaced, and the messages from that window on, if they are at hand.

        It spares `undo` reading the whole conversation.
        """
        return None

    async def replace_originals(self, change: Callable[[N], N], state: State, before: State) -> bool:
        """Put `change(message)` in the place of every copy of every message, and store the state. All or nothing.

        `change` returns the message itself where it is to stay as it is. False if the history is no longer the same.
        """
        raise ElbowroomError("These messages cannot be changed from here. Edit them where they are stored.")

    def with_fields(self, native: N, change: Callable[[Any], Any]) -> N:
        """The message with its fields changed. `change` takes a mapping, and returns it to change nothing."""
        changed: N = change(native)
        return changed

    def message(self, given: Any) -> Any:
        """The framework's message for any form of one that it accepts."""
        return given

    def summary_model(self, given: Any) -> SummaryModel[N] | None:
        """The given model, or else the agent's own."""
        return None

    async def screen(self, messages: Sequence[N]) -> str | None:
        """Asked before these messages are summarized or quoted in a digest. Why no summarizer may see them, if so."""
        return None

    def count_summary(self, model: Model, reply: Reply[N]) -> None:
        """Add one call for a summary to the framework's own accounting. It may have been made in an earlier turn."""

    def mute(self) -> None:
        """In a summary's own copy of the context, unset whatever would carry its call into the agent's stream."""

    def anthropic_request(self, request: Request[N]) -> Mapping[str, Any] | None:
        """The keywords that Anthropic's SDK would get for this request."""
        return None

    def is_busy(self) -> bool:
        """Whether a turn is under way. Asked only after `read`."""
        return False

    def stream(self, event: Event) -> None:
        """Put an event on the agent's own stream, where there is one."""
