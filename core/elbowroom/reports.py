"""What a conversation says of itself. Each has `to_dict()` for a web UI, `str()` for a terminal, and notebook HTML."""

import html
from dataclasses import asdict, dataclass
from typing import Any, Literal

from elbowroom.settings import Method
from elbowroom.util import wording

Severity = Literal["info", "warning", "critical"]
Trigger = Literal["manual", "threshold", "overflow", "cost", "model"]
"""`cost` is from `compact_early`, and `model` from `compact_tool`."""
SkipReason = Literal["busy", "changed", "no_gain", "put_off"]
SummaryFailure = Literal[
    "timeout", "error", "cut_off", "unusable", "too_long", "resting", "no_room", "no_model", "withheld"
]
"""With the last four, no summarizer was asked."""

_SKIPS: dict[SkipReason, str] = {
    "busy": "Not compacted: a turn or another compaction is under way. Try again when it has ended.",
    "changed": "Not compacted: the conversation changed in the meantime. Try again.",
    "no_gain": "Nothing to gain: compacting would not free enough room.",
    "put_off": "Not compacted: before_compaction put it off.",
}
_BAR_COLORS = {None: "#2e9e5b", "info": "#d4a017", "warning": "#e07b1a", "critical": "#d23b3b"}


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Enough of a message to recognise it. `id` is what `pin` and `read` take."""

    id: str
    role: Literal["system", "user", "assistant", "tool"]
    tokens: int
    text: str


@dataclass(frozen=True, slots=True)
class Hit:
    """What a search found. `id` is what `pin` and `read` take."""

    id: str
    text: str
    """An excerpt around the best match."""
    source: str = ""
    """Who it is from: `user` or `assistant`, with any name in brackets, or `summary`, or the name of a tool."""
    time: float | None = None
    """About when it was first seen, in seconds since the epoch. None if that is not known."""
    page: int = 1
    """The page of `read` on which the match is."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def _pretty(report: object, printer: Any, cycle: bool) -> None:
    """Each class binds it itself, since IPython would take a dataclass's `__repr__` ahead of an inherited one."""
    printer.text(str(report))


@dataclass(frozen=True, kw_only=True)
class Status:
    used: int
    window: int
    severity: Severity | None
    """That of the highest warning threshold that usage is at or above."""
    conversation_id: str | None
    agent_name: str | None
    model: str | None
    messages: int
    """In the whole conversation."""
    messages_whole: int
    messages_stubbed: int
    summaries: int
    compactions: int
    pins: tuple[str, ...]
    notes: dict[str, str]
    oldest_age: float | None
    """Seconds since the oldest message that is in the window was first seen."""
    breakdown: dict[str, int]
    """Tokens by what takes them, largest first. They add up to `used`."""
    count_source: str
    window_source: str
    summaries_unused: int = 0
    """Those that were written ahead, and so paid for, but could not be used."""

    @property
    def utilization(self) -> float:
        return self.used / self.window

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"utilization": self.utilization, "pins": list(self.pins)}

    def __str__(self) -> str:
        return "\n".join(f"{label + ':':<16}{value}" for label, value in self._rows())

    _repr_pretty_ = _pretty

    def _repr_html_(self) -> str:
        return _bar(self.utilization, _BAR_COLORS[self.severity]) + _table(self._rows())

    def _rows(self) -> list[tuple[str, str]]:
        counts = [f"{self.messages} total", f"{self.messages_whole} kept whole"]
        counts += [f"{self.messages_stubbed} shortened"] * bool(self.messages_stubbed)
        counts.append(wording.plural(self.summaries, "summary block"))
        counts += [f"{len(self.pins)} pinned"] * bool(self.pins)
        rows = [("Context usage", wording.usage(self.used, self.window)), ("Messages", ", ".join(counts))]
        if self.summaries_unused:
            rows.append(("Went unused", f"{wording.plural(self.summaries_unused, 'summary block')} written ahead"))
        if self.oldest_age is not None:
            rows.append(("Oldest message", f"{wording.age(self.oldest_age)} ago"))
        room = ", ".join(f"{name} {wording.tokens(tokens)}" for name, tokens in self.breakdown.items())
        return [*rows, ("Room taken by", room), ("Count from", self.count_source), ("Window from", self.window_source)]


@dataclass(frozen=True, kw_only=True)
class CompactionReport:
    id: str
    time: float
    """In seconds since the epoch."""
    trigger: Trigger
    method: Method
    tokens_before: int
    tokens_after: int
    """In a preview, it assumes the longest summary that would be kept."""
    messages_before: int
    messages_after: int
    """The conversation's own messages in the window, so not the digest."""
    stubbed: int = 0
    """How many of those that stay are shortened."""
    preview: bool = False
    skipped: SkipReason | None = None
    fallback: str | None = None
    """Why there is no summary, where one was due."""
    remarks: tuple[str, ...] = ()
    """What could not be done as asked, and why."""
    summarizer_calls: int = 0
    summarizer_input_tokens: int = 0
    summarizer_output_tokens: int = 0
    stays: tuple[Excerpt, ...] = ()
    goes: tuple[Excerpt, ...] = ()
    """Both are given by `compact()` alone: events and the list of past compactions hold no message content."""
    summary_failure: SummaryFailure | None = None
    """The kind of `fallback`, in one word, to count by."""
    summarizer_model: str | None = None
    """None if no model was asked, as where the summarizer is a function."""
    summarizer_cache_read_tokens: int = 0
    summarizer_cache_write_tokens: int = 0
    """Both are part of `summarizer_input_tokens`."""
    summary_wait: float = 0.0
    """The seconds for which the conversation stood still for the summary."""
    summarized_ahead: bool = False

    @property
    def tokens_saved(self) -> int:
        return self.tokens_before - self.tokens_after

    def to_dict(self) -> dict[str, Any]:
        data = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
        return data | {"tokens_saved": self.tokens_saved}

    def __str__(self) -> str:
        return "\n".join(self._lines())

    _repr_pretty_ = _pretty

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, self._lines()))
        return f"{_bar(self.tokens_after / max(self.tokens_before, 1), _BAR_COLORS[None])}<p>{lines}</p>"

    def _lines(self) -> list[str]:
        if self.skipped:
            return [_SKIPS[self.skipped]]
        plan = f"Keeping {wording.plural(self.messages_after, 'message')}"
        plan += f", {self.stubbed} of them shortened" if self.stubbed else ""
        if leaving := self.messages_before - self.messages_after:
            verb = "archiving" if self.method == "rolling" or self.fallback else "summarizing"
            plan += f", {verb} {wording.plural(leaving, 'older message')}"
        sizes = f"{wording.tokens(self.tokens_before)} → {wording.tokens(self.tokens_after)} tokens"
        sizes += f" ({wording.percent(self.tokens_saved, self.tokens_before)}% saved)"
        lines = [f"{plan} ({self.method}).", f"Preview: {sizes}. Nothing changed." if self.preview else f"{sizes}."]
        if self.fallback:
            lines.append(f"No summary was written: {self.fallback}. The rest of the digest is kept.")
        return [*lines, *self.remarks]


def _bar(share: float, color: str) -> str:
    filled = f'<div style="width:{min(share, 1):.0%};height:100%;background:{color}"></div>'
    return (
        f'<div style="max-width:32em;height:.7em;background:#8884;border-radius:.35em;overflow:hidden">{filled}</div>'
    )


def _table(rows: list[tuple[str, str]]) -> str:
    row = '<tr><th style="text-align:left;white-space:nowrap">{}</th><td style="text-align:left">{}</td></tr>'
    cells = (row.format(label, html.escape(value)) for label, value in rows)
    return f"<table>{''.join(cells)}</table>"
