"""The document that is stored as `memory`. It changes only at a compaction, a pin or a note."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
    """How many of the oldest summaries it stands in for."""

    def added_to(self, summaries: tuple["Summary", ...]) -> tuple["Summary", ...]:
        return (self, *summaries[self.replaces :]) if self.replaces else (*summaries, self)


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

    @property
    def summaries(self) -> tuple[Summary, ...]:
        return (*self.other_summaries, self.summary) if self.summary else ()


@dataclass(frozen=True)
class ToolUse:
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
    """A file, or another thing that a tool changed."""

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
    kept: tuple[Kept, ...] = ()
    files: dict[str, Touched] = field(default_factory=dict)
    """The one touched last comes last."""
    credentials: tuple[int, ...] = ()
    """Fingerprints of those that tools have shown."""
    names: dict[str, tuple[float, int]] = field(default_factory=dict)
    """Each name's weight, and the value of `position` when it was last mentioned."""
    position: int = 0
    """The tokens that have passed the cut."""
    passed: int = 0
    """The messages that have, those that are held too."""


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
