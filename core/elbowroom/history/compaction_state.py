"""The document that is stored as `memory`. It changes only at a compaction, a pin or a note."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from elbowroom.history.document import Document
from elbowroom.reports import CompactionReport

AS_TEXT = "as-text"
"""Among a message's stubs: its exchange is told of in plain text, since its calls could not be shown whole."""
UNSENT = "unsent"
"""Among a message's stubs: its exchange has left the window, and is held only for a provider's summary in it."""


@dataclass(frozen=True)
class Cut:
    """Which messages a compaction kept, by id."""

    tail: tuple[str, ...]
    """The first few of the recent messages. Any one of them is enough to find the cut again."""
    last: str
    """The newest message at the time."""
    before: str = ""
    """The message ahead of the cut, for when the recent ones were never stored as they were sent."""
    held: tuple[str, ...] = ()
    """Older messages that stay."""
    stubs: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each stubbed message, the share that is kept of each piece."""
    cache_points: tuple[str, ...] = ()
    """The user's cache points in the window at the time. The digest takes over the first, if any has left."""


def boundary(cut: Cut | None, places: Mapping[str, int]) -> int | None:
    """Where a cut's recent messages begin. None if nothing near the cut is left."""
    if cut is None:
        return 0
    for back, id in enumerate(cut.tail):
        if id in places:
            return max(0, places[id] - back)
    after = places.get(cut.before, len(places)) + 1
    return after if after < len(places) else None


@dataclass(frozen=True)
class Summary:
    text: str
    messages: int
    start: float | None = None
    end: float | None = None
    through: str = ""
    """The last message that it covers."""
    replaces: int = 0
    """How many earlier summaries it stands in for."""
    replaces_newest: bool = False
    """Whether those are the newest, and not the oldest."""
    lasting: tuple[str, ...] = ()
    """The user's sentences that the summarizer pointed to, as the user wrote them."""
    saw: dict[str, int] = field(default_factory=dict)
    """A fingerprint of each message that the summarizer was shown, by id. In a digest, only of those in the window."""
    replaced: tuple["Summary", ...] = ()
    """In a digest: the summaries that it replaced, for as long as an edit in the window could make it stale."""

    def sources_in(self, summaries: tuple["Summary", ...]) -> tuple["Summary", ...]:
        """Those of the summaries so far that it replaces."""
        return summaries[-self.replaces :] if self.replaces_newest else summaries[: self.replaces]

    def added_to(self, summaries: tuple["Summary", ...]) -> tuple["Summary", ...]:
        if not self.replaces:
            return (*summaries, self)
        return (*summaries[: -self.replaces], self) if self.replaces_newest else (self, *summaries[self.replaces :])

    @staticmethod
    def joined_text(summaries: Iterable["Summary"]) -> str:
        return "\n\n".join(summary.text for summary in summaries if summary.text)


@dataclass(frozen=True)
class Note:
    key: str
    text: str


@dataclass(frozen=True)
class Record:
    """One compaction. With the original messages, it is all that is needed to build its digest again."""

    report: CompactionReport
    cut: Cut
    window: int
    """In the estimator's tokens, as `budget` is."""
    budget: int
    notes: tuple[Note, ...] = ()
    summary: Summary | None = None
    offers_recall: bool = False
    other_summaries: tuple[Summary, ...] = ()
    """Those that it added ahead of `summary`, such as the oldest ones condensed."""
    hook_text: str = ""
    """What `before_compaction` gave for the digest."""
    tool_rules: dict[str, str | int] = field(default_factory=dict)
    """The user's, as they were then."""
    times: dict[str, float] = field(default_factory=dict)
    """When messages that passed the cut were first seen, for those that came after a pause."""
    head: int = 0
    """What the system prompt and the tools took of `window`."""

    @property
    def summaries(self) -> tuple[Summary, ...]:
        return (*self.other_summaries, self.summary) if self.summary else ()


def with_summaries(record: Record, summaries: Sequence[Summary]) -> Record:
    """The record with these summaries in place of its own."""
    return replace(record, other_summaries=tuple(summaries[:-1]), summary=summaries[-1] if summaries else None)


@dataclass(frozen=True)
class Action:
    """A tool call that has left the window."""

    id: str
    """The message that holds its result."""
    turn: int
    """The `number` of its turn."""
    tool: str
    call: str
    """The tool's name with its short arguments."""
    outcome: str = ""
    """The opening of its result."""
    failed: bool = False
    times: int = 1
    signs_of_reading: int = 0
    """How many things suggest that it changed nothing, or nothing that the list of files does not show."""
    fingerprint: int = 0
    """The same for a call that only repeats this one."""


@dataclass(frozen=True)
class ToolUse:
    """A tool's calls in one turn, in a digest of release 0.2.0."""

    calls: int = 0
    failures: int = 0
    subjects: tuple[str, ...] = ()
    """The last few files, commands or queries."""


@dataclass(frozen=True)
class DigestTurn:
    id: str
    """The message that opened it."""
    said: str = ""
    is_cut: bool = False
    speaker: str = ""
    is_harness: bool = False
    time: float | None = None
    asked: str = ""
    """The question that `said` answered, where it would make no sense alone."""
    tools: dict[str, ToolUse] = field(default_factory=dict)
    reply: str = ""
    reply_id: str = ""
    agent: str = ""
    """Who replied, where agents have names."""
    number: int = 0
    """Its place among all the turns, from 1."""


@dataclass(frozen=True)
class Kept:
    """A tool call that outlives compactions word for word."""

    id: str
    tool: str
    key: str
    """A later call with the same key takes its place."""
    text: str
    is_plan: bool = False


@dataclass(frozen=True)
class Touched:
    """A file that a call named."""

    id: str
    """The last message that touched it."""
    changes: dict[str, int] = field(default_factory=dict)
    """How often each tool changed it."""


@dataclass(frozen=True)
class Quote:
    id: str
    text: str
    is_cut: bool = False


@dataclass(frozen=True)
class Digest:
    """The text that stands for older messages, and what the next one is built on."""

    text: str = ""
    seal: int = 0
    """The fingerprint of the history before the cut."""
    summaries: tuple[Summary, ...] = ()
    summaries_shown: int = 0
    turns: tuple[DigestTurn, ...] = ()
    quotes: tuple[Quote, ...] = ()
    """The user's words, in a digest of release 0.1.0."""
    quotes_dropped: int = 0
    """The turns that are no longer carried."""
    lasting: tuple[str, ...] = ()
    """The user's sentences that summarizers pointed to, oldest first."""
    actions: tuple[Action, ...] = ()
    calls_made: int = 0
    """All the calls that have passed the cut, including those that are no longer among `actions`."""
    kept: tuple[Kept, ...] = ()
    files: dict[str, Touched] = field(default_factory=dict)
    """The one touched last comes last."""
    credentials: tuple[int, ...] = ()
    """Fingerprints of those that tools have shown."""
    names: dict[str, tuple[float, int]] = field(default_factory=dict)
    """How often each name was typed, and the value of `position` at its last use."""
    position: int = 0
    """The tokens that have passed the cut."""
    passed: int = 0
    """Number of messages before the cut, including those kept in the window."""


@dataclass(frozen=True)
class CompactionState(Document):
    records: tuple[Record, ...] = ()
    filed: int = 0
    """How many records before these the host stores apart, so that what it writes in a turn does not grow with age."""
    digest: Digest = Digest()
    checkpoints: dict[str, Digest] = field(default_factory=dict)
    """Up to two earlier digests, without their text, by the id of their compaction. Rebuilding starts from one."""
    pins: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    noted: str = ""
    """The last message in which the model saved a note. Reading it again would bring back a forgotten note."""

    @property
    def cut(self) -> Cut | None:
        return self.records[-1].cut if self.records else None

    @property
    def epoch(self) -> str:
        """The id of the compaction in force."""
        return self.records[-1].report.id if self.records else ""
