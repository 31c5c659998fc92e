"""The document that is stored as `gauge`. It changes on every call, and is small."""

import zlib
from dataclasses import dataclass, field

from elbowroom.history.beliefs import Belief, Lesson
from elbowroom.history.calibration import Calibration, Outlier
from elbowroom.history.document import Document
from elbowroom.providers.models import Model
from elbowroom.reports import Severity

NO_OWN_TOOLS = "no_own_tools"
"""The remedy of leaving Elbowroom's tools out of requests."""
STALE_THINKING = "stale_thinking"
"""The remedy of dropping thinking once anything before it has changed."""
UNDERCOUNTS = "undercounts"
"""The remedy of believing usage far above the estimate, since a refusal has shown the tokenizer to be so different."""


@dataclass(frozen=True)
class Reminder:
    after: str
    text: str
    level: Severity
    share: float


@dataclass(frozen=True)
class Recalled:
    """Excerpts that `auto_recall` put after a user's message."""

    after: str
    text: str
    mark: int
    """That message's fingerprint."""
    seal: int
    """The fingerprint of the history before the cut, from which they were taken."""


@dataclass(frozen=True)
class LearntLimits:
    """What one model's reports and refusals have taught.

    Version 1 kept limits with no date or scope. They are not read, so the provider is asked again.
    """

    counter: str = ""
    calibration: Calibration | None = None
    setting: int | None = None
    """The `context_window` under which the beliefs were learnt."""
    outlier: Outlier | None = None
    served: str = ""
    """The model that last answered under this id."""
    beliefs: dict[str, Belief] = field(default_factory=dict)
    """By the keys of `TOKEN_BELIEFS` and `CAPS`."""
    lessons: dict[str, Lesson] = field(default_factory=dict)
    """By the name of the remedy that helped: one of those above, a rule from `broken_rule`, or a withheld file."""
    binds_thinking: bool = False
    """Whether `STALE_THINKING` is applied. That goes on after its lesson lapses, until the prefix next changes."""
    undercounts: bool = False
    refuses_own_tools: bool = False
    rules: tuple[str, ...] = ()
    """These three are only read. They are lessons as release 0.2.0 stored them."""

    def beliefs_about(self, model: Model) -> dict[str, Belief]:
        """Another server may offer a model of the same name, and a new window says that the limits have changed."""
        return {
            kind: belief
            for kind, belief in self.beliefs.items()
            if belief.endpoint == endpoint_mark(model) and belief.stated in (None, model.window)
        }


def endpoint_mark(model: Model) -> int:
    return zlib.crc32(model.endpoint.rstrip("/").encode()) if model.endpoint_mark is None else model.endpoint_mark


@dataclass(frozen=True)
class UsedModel:
    """The model that last answered, for a process that has not seen it called."""

    id: str | None = None
    client: str = ""
    endpoint: int | None = None
    """From `endpoint_mark`. None if it is not known."""
    window: int | None = None
    reply_cap: int | None = None

    @classmethod
    def of(cls, model: Model) -> "UsedModel":
        return cls(model.id, model.client, endpoint_mark(model), model.window, model.reply_cap)


@dataclass(frozen=True)
class Filters:
    """How many pieces of the user's code can change a request, ahead of Elbowroom and after it."""

    before: int | None = 0
    """None if that cannot be told, as for a list that the caller hands over. It is trusted until a call differs."""
    after: int = 0


@dataclass(frozen=True)
class Seen:
    """What the model was seen to get. It is stored only where filters could keep text from it."""

    filters: Filters = Filters()
    """Those that it was seen through. What one set lets through says nothing of another."""
    cleared: str = ""
    """The fingerprints of the window's messages that reached the model, as eight hexadecimal digits each."""
    since: str = ""
    """The first message of the first request that was seen, if earlier ones had left the window by then."""
    is_bypassed: bool = False
    """Whether a filter after Elbowroom has hidden anything. A call for a summary would go around that filter."""
    shortened: str = ""
    """The fingerprints of messages that such a filter has had only in part, because Elbowroom had shortened them."""


@dataclass(frozen=True)
class Sent:
    """The last request that was answered."""

    messages: int
    mark: int
    used: int
    """Usage after its reply."""
    cached: int = 0
    """The tokens of it that the provider's cache holds."""
    unseen: int = 0
    """How much more the provider said it wrote than can be seen in the reply. The next prompt may hold that too."""


@dataclass(frozen=True)
class Spending:
    """What a long history has cost so far, from which `compact_early` tells when to compact."""

    epoch: str = ""
    """The compaction since which `rent` is counted."""
    rent: int = 0
    """What was paid to send again what a compaction would have taken out, in uncached input tokens."""
    time: float = 0.0
    """When the last call was answered."""
    model: str = ""
    """The model that answered it, of whose cache the rest tells."""
    has_cache: bool = False
    """Whether any reply has told of one."""
    lifetime: int | None = None
    """The shortest pause, in seconds, after which it was found cold."""


@dataclass(frozen=True)
class UsageState(Document):
    origin: str = ""
    last: str = ""
    """An early message and the latest that was sent. A history with neither is another conversation."""
    chain: int = 0
    """The fingerprint of the history up to `last`, as that call read it."""
    epoch: str = ""
    sent: Sent | None = None
    last_window: int | None = None
    """The window at the last answered call, unless it was a guess. It is for those who read the state with no model."""
    models: dict[str, LearntLimits] = field(default_factory=dict)
    warned: tuple[float, ...] = ()
    reminders: tuple[Reminder, ...] = ()
    recalled: tuple[Recalled, ...] = ()
    unbound: str = ""
    """Thinking up to and including this message has lost its prefix."""
    is_stuck: bool = False
    """Whether a compaction that would free too little has been reported."""
    times: dict[str, float] = field(default_factory=dict)
    """When some of the messages were first seen, oldest first."""
    spending: Spending = field(default_factory=Spending)
    summaries_unused: int = 0
    """Those that were written ahead, and that no compaction took."""
    last_model: UsedModel | None = None
    seen: Seen = Seen()

    @property
    def additions(self) -> dict[str, str]:
        """What Elbowroom adds to the request, by the id of the message that it follows."""
        texts = {each.after: each.text for each in self.recalled}
        for reminder in self.reminders:
            texts[reminder.after] = "\n".join(filter(None, (texts.get(reminder.after), reminder.text)))
        return texts
