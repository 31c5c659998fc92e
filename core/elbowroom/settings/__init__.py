"""What a user can set, checked once and kept in one normal form.

These are plain dataclasses because every program that imports Elbowroom pays for this module's imports.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from elbowroom.errors import SettingsError
from elbowroom.settings import values
from elbowroom.settings.values import READERS, REMINDER_READERS, Reader, read, unknown

if TYPE_CHECKING:
    from typing_extensions import Unpack

Method = Literal["rolling", "summarize", "hybrid"]
Notify = Literal["event", "os", "both", "off"]
Share = float | str


class ReminderOverrides(TypedDict, total=False):
    """The keywords of `Reminders`, in the forms that they may be given in."""

    info: Share
    warning: Share
    critical: Share
    step: float | str
    info_text: str | None
    warning_text: str | None
    critical_text: str | None


class Overrides(TypedDict, total=False):
    """The keywords of `Settings`, in the forms that they may be given in."""

    context_window: int | str | None
    max_tokens: int | str | None
    reply_tokens: int | str | None
    warning_thresholds: Iterable[Share]
    rearm_warnings: bool
    notify: Notify | bool
    reminders: bool | Reminders | Mapping[str, float | str | None] | None
    auto_compact: bool
    auto_compact_threshold: Share
    compact_to: Share | None
    preserve_recent: int | None
    compaction_method: Method
    summary_prompt: str | None
    summary_timeout: float | str
    exact_counts: bool
    recall_tool: bool | None
    remember_tool: bool | None
    compact_tool: bool
    stream_usage: bool
    auto_recall: bool
    tool_rules: Mapping[str, str | int] | None
    summarize_ahead: bool
    compact_early: bool
    cache_prices: Mapping[str, float | str] | None


@dataclass(frozen=True, init=False)
class Reminders:
    """When the model is told how full its window is. Levels and `step` are held as fractions."""

    info: float = 0.6
    warning: float = 0.75
    critical: float = 0.9
    step: float = 0.05
    """How far usage must move before a reminder is repeated. It is given in percentage points."""
    info_text: str | None = None
    """The advice that follows the usage sentence. None means Elbowroom's own wording."""
    warning_text: str | None = None
    critical_text: str | None = None

    def __init__(self, **given: Unpack[ReminderOverrides]) -> None:
        _fill(self, given, REMINDER_READERS, "reminders.")
        if not self.info <= self.warning <= self.critical:
            raise SettingsError(
                f"The levels of reminders must rise, but info is {_percent(self.info)}, warning is "
                f"{_percent(self.warning)} and critical is {_percent(self.critical)}. Give all three, lowest first."
            )


@dataclass(frozen=True, init=False)
class Settings:
    """Elbowroom's settings. Shares may be given as `0.8`, `80` or `"80%"`, and are held as fractions."""

    context_window: int | None = None
    """None means the model's own. `max_tokens` is an alias."""
    reply_tokens: int | None = None
    """Room kept for the reply. None means the request's cap, or else a small share of the window."""
    warning_thresholds: tuple[float, ...] = (0.8, 0.9, 0.95)
    rearm_warnings: bool = True
    """Whether a threshold warns again after a compaction took usage below it."""
    notify: Notify = "event"
    reminders: Reminders | None = None
    auto_compact: bool = False
    auto_compact_threshold: float = 0.85
    compact_to: float | None = None
    """The most that a compaction leaves. `target` is the value in force."""
    preserve_recent: int | None = None
    """Recent messages to keep whole. None means up to 30, as fit under `target`."""
    compaction_method: Method = "hybrid"
    summary_prompt: str | None = None
    summary_timeout: float = 120.0
    """Seconds to wait for a summary before going on without one."""
    exact_counts: bool = False
    """Whether Elbowroom may ask Anthropic's API for counts and limits."""
    recall_tool: bool | None = None
    """None means on with `auto_compact` or `compact_tool`, or else from the first compaction."""
    remember_tool: bool | None = None
    """None means on with `reminders`."""
    compact_tool: bool = False
    """Whether the model may ask for a compaction."""
    tool_rules: Mapping[str, str | int] | None = field(default=None, hash=False)
    """For a tool's name or a glob: `keep`, `latest`, `user`, `drop`, or the most tokens of one result."""
    summarize_ahead: bool = False
    """Whether a summary is written in the background, before its compaction is due."""
    compact_early: bool = False
    """Whether to compact as soon as that is cheaper than reading the history again."""
    cache_prices: Mapping[str, float] | None = field(default=None, hash=False)
    """In place of the table's: `read`, `write` and `output` in uncached input tokens, and `lifetime` in seconds."""
    stream_usage: bool = False
    """Whether each `UsageUpdated` goes on the agent's stream too, so that a front end can draw a meter from it."""
    auto_recall: bool = False
    """Whether excerpts follow a user's message that is clearly about something which has left the window."""

    def __init__(self, **given: Unpack[Overrides]) -> None:
        _fill(self, _without_alias(given), ALL_READERS)
        if self.target >= self.auto_compact_threshold:
            raise SettingsError(
                f"compact_to ({_percent(self.target)}) must be below auto_compact_threshold "
                f"({_percent(self.auto_compact_threshold)}), or every call would compact. Lower it, or leave it out."
            )
        for name in ("summarize_ahead", "compact_early"):
            if getattr(self, name) and not self.auto_compact:
                raise SettingsError(f"{name} changes when auto_compact works, and that is off. Set auto_compact too.")

    @property
    def target(self) -> float:
        """The most that a compaction leaves, as a fraction of the window."""
        return 0.6 * self.auto_compact_threshold if self.compact_to is None else self.compact_to

    @staticmethod
    def load(path: str | PathLike[str] | None = None, agent_name: str | None = None) -> Settings:
        """Read `~/.chatrc`, the nearest project `.chatrc`, `path`, the agent's own section and the environment.

        Later ones win. Raises `SettingsError`, which names the file or variable at fault.
        """
        from elbowroom.settings.sources import load  # Here, so that only those who read files pay for importing YAML.

        return load(Settings, path, agent_name)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, from which `Settings(**data)` builds an equal object."""
        return asdict(self) | {"warning_thresholds": list(self.warning_thresholds)}


def resolve(settings: Settings | None, overrides: Mapping[str, Any]) -> Settings:
    """The settings that a constructor was given, with its keywords on top."""
    if settings is None:
        return Settings(**overrides)
    if not isinstance(settings, Settings):
        raise SettingsError(
            f"The first argument must be a Settings, not a {type(settings).__name__}. {_misplaced(settings)}"
        )
    return Settings(**(settings.to_dict() | _without_alias(overrides))) if overrides else settings


def _fill(target: object, given: Mapping[str, object], readers: Mapping[str, Reader], prefix: str = "") -> None:
    for name, value in given.items():
        if name not in readers:
            raise unknown(name, readers, prefix)
        if value is not None:  # None leaves the default, which is the class's attribute.
            object.__setattr__(target, name, read(readers[name], prefix + name, value))


def _without_alias(given: Mapping[str, Any]) -> dict[str, Any]:
    named = dict(given)
    if (window := named.pop("max_tokens", None)) is not None:
        if named.get("context_window") is not None:
            raise SettingsError("max_tokens is another name for context_window. Give only one of them.")
        named["context_window"] = read(READERS["max_tokens"], "max_tokens", window)
    return named


def _reminders(value: object) -> Reminders | None:
    if isinstance(value, Reminders):
        return value
    if isinstance(value, Mapping):
        return Reminders(**{str(name): level for name, level in value.items()})
    try:
        return Reminders() if values.flag(value) else None
    except values.Expected:
        raise values.Expected("true, false or levels such as {info: 60, warning: 75, critical: 90}") from None


def _misplaced(argument: object) -> str:
    if isinstance(argument, Mapping):
        return "To use a mapping, unpack it into keywords: **mapping."
    if isinstance(argument, str | PathLike):
        return "To read a file, pass Settings.load(path)."
    return "Give settings by keyword, such as auto_compact=True, and a model for summaries as summarizer=model."


def _percent(fraction: float) -> str:
    return f"{fraction * 100:g}%"


ALL_READERS: Mapping[str, Reader] = {**READERS, "reminders": _reminders}
