"""A comparison as one web page, which has no script and loads nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from elbowroom.integration import wording
from elbowroom_cli.controls import defused
from elbowroom_cli.replay import text
from elbowroom_cli.replay.comparison import Comparison, Option
from elbowroom_cli.replay.player import Outcome

MOST_CHARTS = 20

_COLORS = ("#8a8f98", "#1f6fd0", "#1a8f5a", "#b5489c")
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 900, 280, 52, 110, 14, 34
_HEADROOM = 1.3
"""A chart ends this far above the window, so that a line with no management does not flatten the others."""
_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 900px; margin: 2em auto; padding: 0 1em }
h2, pre, summary { overflow-wrap: anywhere }
h2 { font-size: 1.15em; margin: 1.8em 0 .4em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em 1em; text-align: right; border-bottom: 1px solid #8884 }
th:first-child { text-align: left; padding-left: 0; font-weight: normal }
pre { white-space: pre-wrap; background: #8881; padding: .7em; font-size: 13px }
summary { cursor: pointer }
details details { margin-left: 1.2em }
svg { width: 100%; height: auto; font-size: 12px; fill: currentColor }
.small { font-size: 13px; opacity: .75 }
"""


@dataclass(frozen=True)
class Chart:
    name: str
    window: int
    outcomes: Sequence[Outcome]

    @property
    def size(self) -> int:
        return max(self.outcomes[0].sizes)


def page(comparison: Comparison, charts: Sequence[Chart]) -> str:
    (_, *names), *rows = text.table(comparison)
    headings = "".join(f"<th>{_key(name, color)}" for name, color in zip(names, _COLORS, strict=False))
    cells = "".join(f"<tr><th>{label}{''.join(f'<td>{cell}' for cell in row)}" for label, *row in rows)
    losses = _safe("\n\n".join(text.losses(comparison, most=50)))
    skipped = _safe("\n".join(f"{name}: {reason}" for name, reason in comparison.skipped.items()))
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Elbowroom replay</title>',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<style>{_STYLE}</style><h1>Elbowroom replay</h1><p>{text.heading(comparison)}</p>",
        f"<table><tr><th>{headings}{cells}</table>",
        f"<p><b>Recommended.</b> {comparison.reason}</p><pre>{_safe(text.lines_to_paste(comparison))}</pre>",
        losses and f"<details><summary>What the last request no longer holds</summary><pre>{losses}</pre></details>",
        skipped and f"<details><summary>What could not be read</summary><pre>{skipped}</pre></details>",
        f"<p>These are the {len(charts)} longest conversations.</p>" * (len(charts) < comparison.conversations),
        *(part for chart in charts for part in _section(chart, comparison.options)),
        f'<p class="small">{"<br>".join(text.caveats(comparison))}</p></html>',
    ]
    return "\n".join(filter(None, parts))


def _section(chart: Chart, options: Sequence[Option]) -> Iterator[str]:
    yield f"<h2>{_safe(chart.name)}</h2>"
    yield f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Tokens in each request">'
    yield from _drawing(chart, options)
    yield "</svg>"
    for option, outcome, color in zip(options, chart.outcomes, _COLORS, strict=False):
        if not outcome.compactions:
            continue
        count = wording.plural(len(outcome.compactions), "digest")
        yield f"<details><summary>{_key(option.name, color)}: {count}</summary>"
        for each in outcome.compactions:
            label = f"Request {each.step + 1:,}: {_safe(str(each.report))}"
            yield f"<details><summary>{label}</summary><pre>{_safe(each.digest)}</pre></details>"
        yield "</details>"


def _drawing(chart: Chart, options: Sequence[Option]) -> Iterator[str]:
    steps, right, bottom = len(chart.outcomes[0].sizes), _WIDTH - _RIGHT, _HEIGHT - _BOTTOM
    top = min(_HEADROOM * chart.window, 1.1 * max(max(outcome.sizes) for outcome in chart.outcomes)) or 1

    def x(step: int) -> str:
        return f"{_LEFT + (right - _LEFT) * step / max(1, steps - 1):.1f}"

    def y(tokens: float) -> str:
        return f"{bottom - (bottom - _TOP) * tokens / top:.1f}"

    for tokens in _ticks(top):
        yield f'<path d="M{_LEFT} {y(tokens)}H{right}" stroke="#8883"/>'
        yield f'<text x="{_LEFT - 6}" y="{y(tokens)}" dy="4" text-anchor="end">{wording.tokens(tokens)}</text>'
    for number in _ticks(steps)[1:]:
        yield f'<text x="{x(number - 1)}" y="{bottom + 16}" text-anchor="middle">{number:,}</text>'
    yield f'<text x="{right + 20}" y="{bottom + 16}">requests</text>'
    shares = {
        each.settings.auto_compact_threshold * (each.settings.context_window or chart.window) / chart.window
        for each in options[1:]
    }
    for label, share in {"window": 1.0, **{f"compacts at {share:.0%}": share for share in sorted(shares)}}.items():
        if (tokens := int(share * chart.window)) <= top:
            color = "#d23b3b" if label == "window" else "#d4a017"
            yield f'<path d="M{_LEFT} {y(tokens)}H{right}" stroke="{color}" stroke-dasharray="5 4"/>'
            yield f'<text x="{right + 6}" y="{y(tokens)}" dy="4">{label}</text>'
    # An inner drawing clips what rises above the chart. Where lines coincide, the earlier option's is on top.
    yield f'<svg width="{_WIDTH}" height="{_HEIGHT}">'
    for place in (0, *range(len(chart.outcomes) - 1, 0, -1)):
        outcome, color = chart.outcomes[place], _COLORS[place]
        points = " ".join(f"{x(step)},{y(size)}" for step, size in enumerate(outcome.sizes))
        yield f'<polyline points="{points}" fill="none" stroke="{color}" stroke-width="1.8"/>'
        for each in outcome.compactions:
            where = f'cx="{x(each.step)}" cy="{y(outcome.sizes[each.step])}"'
            yield f'<circle {where} r="3.5" fill="{color}"><title>{_safe(str(each.report))}</title></circle>'
    yield "</svg>"


def _ticks(top: float) -> range:
    """Round numbers from zero, about five of them."""
    power = 10 ** max(0, math.floor(math.log10(max(1, top / 5))))
    return range(0, int(top) + 1, next(step for step in (power, 2 * power, 5 * power, 10 * power) if top / step <= 6))


def _key(name: str, color: str) -> str:
    return f'<span style="color:{color}">●</span> {name}'


def _safe(words: str) -> str:
    return escape(defused(words))
