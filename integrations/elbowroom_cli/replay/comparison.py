"""The settings that are compared, what each comes to over all the conversations, and which to recommend."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import yaml

from elbowroom import Settings, SettingsError
from elbowroom.integration import wording
from elbowroom_cli.replay.player import Outcome
from elbowroom_cli.replay.recording import Recording

KINDS = {"messages": "User's messages", "actions": "Actions", "files": "Files"}

_WORTH_A_CHANGE = 0.1
"""Other settings must save this share over plain `auto_compact`, since they mostly do so by showing the model less."""


@dataclass(frozen=True)
class Option:
    name: str
    keywords: Mapping[str, Any]
    """Each setting that is not the default, as a user would pass it. Empty for no management."""
    settings: Settings


def options_for(base: Settings, assignments: Sequence[str]) -> list[Option]:
    """No management, the recommended settings, and then the user's `NAME=VALUE`s, all together."""

    def option(name: str, **keywords: Any) -> Option:
        keywords = {"auto_compact": True} | keywords
        settings, usual = Settings(**base.to_dict() | keywords), Settings().to_dict()
        return Option(name, {key: value for key, value in settings.to_dict().items() if value != usual[key]}, settings)

    options = [
        Option("no management", {}, base),
        option("auto_compact", compact_early=False),
        option("compact_early", compact_early=True),
    ]
    return [*options, option("--set", **dict(map(_assigned, assignments)))] if assignments else options


def _assigned(assignment: str) -> tuple[str, object]:
    name, equals, value = map(str.strip, assignment.partition("="))
    with suppress(yaml.YAMLError):
        if equals:
            return name, yaml.load(value, yaml.BaseLoader) if value.startswith("{") else value
    raise SettingsError(
        f"--set takes NAME=VALUE, such as compact_to=40% or 'tool_rules={{grep: 4k}}', not {assignment!r}."
    )


@dataclass
class Total:
    """Of one option."""

    failed: int = 0
    failed_conversations: int = 0
    compactions: int = 0
    waits: int = 0
    failed_summaries: int = 0
    largest: int = 0
    cost: float = 0.0
    dollars: float = 0.0
    """For the conversations whose model has a known price."""
    left: dict[str, Counter[str]] = field(default_factory=lambda: {kind: Counter() for kind in KINDS})
    gone: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: {kind: [] for kind in KINDS})
    """Each with the name of its conversation."""

    def add(self, name: str, outcome: Outcome) -> None:
        self.failed += outcome.failed
        self.failed_conversations += bool(outcome.failed)
        self.compactions += len(outcome.compactions)
        self.waits += outcome.waits
        self.failed_summaries += sum(bool(each.report.summary_failure) for each in outcome.compactions)
        self.largest = max(self.largest, *outcome.sizes)
        self.cost += outcome.bill.cost
        self.dollars += outcome.bill.dollars or 0.0
        for kind, tally in outcome.left.items():
            self.left[kind].update(in_window=tally.in_window, in_digest=tally.in_digest, gone=len(tally.gone))
            self.gone[kind] += [(name, label) for label in tally.gone]


@dataclass
class Comparison:
    options: Sequence[Option]
    has_summarizer: bool
    totals: list[Total] = field(init=False)
    conversations: int = 0
    requests: int = 0
    priced: int = 0
    guessed_windows: int = 0
    windows: set[int] = field(default_factory=set)
    window_settings: set[int | None] = field(default_factory=set)
    fullest: float = 0.0
    """The share of its window that the largest request would take with no management."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each that could not be read was not."""

    def __post_init__(self) -> None:
        self.totals = [Total() for _ in self.options]

    def add(self, name: str, recording: Recording, outcomes: Sequence[Outcome]) -> None:
        self.conversations += 1
        self.requests += len(recording.steps)
        self.priced += outcomes[0].bill.dollars is not None
        self.guessed_windows += recording.window.is_guess
        self.windows.add(recording.window.size)
        self.window_settings.add(recording.window_setting)
        self.fullest = max(self.fullest, max(outcomes[0].sizes) / recording.window.size)
        for total, outcome in zip(self.totals, outcomes, strict=True):
            total.add(name, outcome)

    @property
    def best(self) -> int:
        """The place of the option to recommend: the fewest failures, and then clearly the lowest cost."""

        def rank(place: int) -> tuple[int, float]:
            total = self.totals[place]
            return total.failed, total.cost * (1 - _WORTH_A_CHANGE if place == 1 else 1)

        return min(range(1, len(self.options)), key=rank)

    @property
    def reason(self) -> str:
        (unmanaged, plain), best = self.totals[:2], self.totals[self.best]
        if unmanaged.failed:
            count = wording.plural(unmanaged.failed_conversations, "conversation")
            facts = [f"With no management, {count} would outgrow the window."]
        else:
            facts = [f"No conversation outgrew its window: the fullest reached {self.fullest:.0%}."]
        if best.failed:
            facts += [f"{wording.plural(best.failed, 'request')} would still not fit. Try a larger --window."]
        elif not best.compactions:
            facts += ["These settings would compact none of them, and are there for the first that does."]
        elif unmanaged.failed:
            facts += ["With these settings, every request fits."]
        if best is not plain and best.failed == plain.failed:
            saving = 1 - best.cost / plain.cost
            facts += [f"These settings cost {saving:.0%} less than auto_compact alone, with less in view."]
        elif best is plain and best.compactions:
            facts += [f"No other settings that were tried save {_WORTH_A_CHANGE:.0%} more."]
        return " ".join(facts)

    @property
    def keywords(self) -> dict[str, Any]:
        """Those to recommend."""
        shared, *others = self.window_settings
        window = {"context_window": shared} if shared and not others else {}
        return window | dict(self.options[self.best].keywords)

    def to_dict(self) -> dict[str, Any]:
        def row(option: Option, total: Total) -> dict[str, Any]:
            figures = asdict(total) | {"left": {kind: dict(counts) for kind, counts in total.left.items()}}
            figures["gone"] = {
                kind: [{"conversation": name, "text": text} for name, text in gone] for kind, gone in total.gone.items()
            }
            money = {"cost": round(total.cost), "dollars": round(total.dollars, 4) if self.priced else None}
            return {"name": option.name, "settings": dict(option.keywords)} | figures | money

        return {
            "conversations": self.conversations,
            "requests": self.requests,
            "conversations_priced": self.priced,
            "windows": sorted(self.windows),
            "skipped": self.skipped,
            "options": list(map(row, self.options, self.totals)),
            "recommendation": {"settings": self.keywords, "reason": self.reason},
        }
