"""What an integration tells the core about a conversation, and what the two exchange in a model call.

An integration only translates. Whatever is to be done is decided in the core.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import Context, copy_context
from dataclasses import dataclass, field, replace
from typing import Any, Generic

from elbowroom.history.compaction_state import CompactionState, Digest
from elbowroom.history.entries import Entry, N
from elbowroom.history.reader import Format, History
from elbowroom.history.state import State
from elbowroom.history.usage_state import Filters
from elbowroom.keeping.activity import OpenTurn
from elbowroom.keeping.keys import Key
from elbowroom.keeping.stores import ByteStore, StateStore
from elbowroom.messages.parts import Tool
from elbowroom.providers.models import Model
from elbowroom.visibility.sight import Sight

_MOST_TRANSIENT = 8

Change = Callable[[N], N]
"""Gives a message's replacement, or the message itself where it is to stay as it is."""


@dataclass(frozen=True, slots=True)
class Request(Generic[N]):
    """What to send."""

    messages: list[N]
    tools: tuple[Tool, ...] = ()
    """Those of Elbowroom's tools that this request offers."""
    added: tuple[int, ...] = ()
    """The places of the messages that Elbowroom wrote or moved."""
    is_unmanaged: bool = False
    """Whether Elbowroom has failed, and these are only the turn's own messages."""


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
    items: Sequence[N] = ()
    """The same as `message`, where it joins the history as several."""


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


class Summarizing(Generic[N]):
    """How a framework gets summaries written. This base has no model, so only a summarizer function can be used."""

    has_brief_loop = False
    """Whether the event loop ends with the turn, as where a framework runs a sync call on a loop of its own."""

    def model(self, given: Any) -> SummaryModel[N] | None:
        """The model that the user gave as `summarizer`, or else the agent's own."""
        return None

    def bill(self, reply: Reply[N]) -> None:
        """Add one call for a summary to the framework's own accounting. It may have been made in an earlier turn."""

    def new_context(self) -> Context:
        """The context for a summary's calls, without whatever would carry them into the agent's stream."""
        return copy_context()


class Archive(ABC, Generic[N]):
    """Where messages go when they leave the framework's own list. Without one, the list stays whole."""

    @abstractmethod
    async def rearrange(
        self, state: State, before: State, window: Sequence[N], as_shown: Callable[[N], N | None]
    ) -> bool:
        """Store a state in which other messages are in the window. False if the history is no longer the same.

        `as_shown` gives the model's version of a message that leaves, or None if it has none. That is stored too.
        """

    @abstractmethod
    async def originals(self, compaction: CompactionState, must_be_whole: bool) -> Sequence[N]:
        """The conversation in order. A part that cannot be read is left out, or is an error if it must be whole."""

    def as_shown(self, archived: N) -> N:
        """The version that was stored for the model with a message which `originals` has read."""
        return archived

    async def with_all_records(self, compaction: CompactionState, must_be_whole: bool) -> CompactionState:
        """The same state with none of its records `filed`. Those that cannot be read are treated as in `originals`."""
        return compaction

    async def previous_window(self, compaction: CompactionState) -> tuple[Digest, Sequence[N]] | None:
        """The digest that the one in force replaced, and the messages from that window on, if they are at hand.

        It spares `undo` reading the whole conversation.
        """
        return None


@dataclass(frozen=True, kw_only=True)
class Turn(Generic[N]):
    """A conversation as an integration finds it, for one model call, tool call or method of the handle."""

    format: Format[N]
    messages: Sequence[N]
    """Without the system prompt and the digest."""
    model: Model
    key: Key = field(default_factory=Key)
    system: str = ""
    tools: tuple[Tool, ...] = ()
    agent_name: str | None = None
    can_add_tools: bool = False
    """Whether the integration sends and answers the tools that a `Request` lists."""
    summarizing: Summarizing[N] = field(default_factory=Summarizing)
    stream: Callable[[Mapping[str, Any]], None] | None = None
    """Puts an item on the agent's own stream."""
    anthropic_request: Callable[[Request[N]], Mapping[str, Any] | None] | None = None
    """Gives the keywords that Anthropic's SDK would get for a request, so that it can be counted exactly."""

    # Where it is kept. By default the room keeps the state, and the caller keeps every message.
    store: StateStore | None = None
    """Where the framework keeps the state, if it does."""
    byte_store: ByteStore | None = None
    """For the room to use if the user gave it none."""
    not_kept_warning: str | None = None
    """What to say at a compaction, if its state would not outlive the process."""
    archive: Archive[N] | None = None
    has_digest: bool = False
    """Whether the framework's own list holds the digest in force."""
    replace_messages: Callable[[Change[N], State], Awaitable[bool]] | None = None
    """Changes every copy of every message, and stores the state if `store` is set. It does all of that or nothing.

    It returns False if the history is no longer the one that was read.
    """
    is_busy: bool = False
    """Whether the framework knows that a turn is running."""
    open_turn: OpenTurn | None = None
    """For a framework that knows only what it has stored: a turn that has not ended, and may be alive or dead."""
    run: object = None
    """In a call, something that the framework holds until the whole turn has ended. Its release shows that end."""
    can_save_while_busy: bool = True
    """If not, the running turn would overwrite a pin or a note, or storing one would hide a pending approval."""

    # What other code does to a request.
    filters: Filters = field(default_factory=Filters)
    stored: Sequence[N] | None = None
    """The framework's own messages, if `messages` is what a filter ahead of Elbowroom has made of them."""
    transient: Sequence[N] = ()
    """What other middleware has put after the messages, for this call alone. It is counted, and sent as it is."""
    may_have_other_model: bool = False
    """Whether `model` is only what the agent declares, and the conversation may last have used another."""
    may_have_other_head: bool = False
    """The same for `system` and `tools`."""
    unsaved_tokens: int = 0
    """The estimate of what each request held and this turn does not, such as a saved conversation's tools."""

    # What Elbowroom must not do here.
    watch_only_reason: str | None = None
    """Why requests must not be changed, if they must not."""
    is_remote: bool = False
    """Whether the server holds earlier turns that `messages` lacks."""
    no_summary_reason: str | None = None
    """Why no summarizer may be shown these messages, if none may."""


@dataclass(frozen=True, kw_only=True)
class ConversationData(Turn[N]):
    """A turn with the state that was loaded for it. Between calls, its messages are as the model last got them."""

    state: State
    history: History | None = None
    """The messages as the cache's reader has them, if they have been read for this model."""
    sight: Sight[N] | None = None
    """What the model was seen to get. None where nothing can keep text from it."""

    @property
    def conversation_id(self) -> str | None:
        return self.key.conversation_id

    @property
    def is_whole(self) -> bool:
        """Whether `messages` still holds what has left the window."""
        return self.archive is None

    def detached(self) -> "ConversationData[N]":
        """Without all that leads back to the framework, for work that must not keep a dropped agent alive."""
        links: dict[str, Any] = dict.fromkeys(("stream", "anthropic_request", "store", "archive", "replace_messages"))
        return replace(self, summarizing=Summarizing(), sight=None, run=None, **links)

    def quotable(self, natives: Sequence[N], entries: Sequence[Entry]) -> Sequence[Entry]:
        """The entries of these messages, with only what a digest or recall may tell the model."""
        return self.sight.quotable(natives, entries) if self.sight else entries


def split_transient(sent: Sequence[N], stored: Sequence[N], format: Format[N]) -> tuple[Sequence[N], Sequence[N]]:
    """The conversation's own messages in a request, and the few that follow its newest."""
    newest = format.name(stored[-1]) if stored else None
    for stop in range(len(sent) - 1, max(0, len(sent) - 1 - _MOST_TRANSIENT), -1) if newest else ():
        if format.name(sent[stop]) == newest or format.read(sent[stop]).results:
            break
        if format.name(sent[stop - 1]) == newest:
            return sent[:stop], sent[stop:]
    return sent, ()
