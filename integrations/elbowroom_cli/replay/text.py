"""A comparison in words, for the terminal and for the page."""

from collections.abc import Iterator, Sequence

from elbowroom.integration import wording
from elbowroom_cli.replay.comparison import KINDS, Comparison
from elbowroom_cli.replay.recording import USUAL_SECONDS

_LISTED = 5


def report(comparison: Comparison) -> str:
    parts = [heading(comparison), _aligned(table(comparison)), *losses(comparison), "\n".join(caveats(comparison))]
    return "\n\n".join([*parts, f"Recommended: {comparison.reason}", lines_to_paste(comparison)])


def heading(comparison: Comparison) -> str:
    sizes = " to ".join(dict.fromkeys(wording.tokens(pick(comparison.windows)) for pick in (min, max)))
    counts = (
        f"{wording.plural(comparison.conversations, 'conversation')}, {wording.plural(comparison.requests, 'request')}"
    )
    skipped = f" {len(comparison.skipped):,} could not be read." if comparison.skipped else ""
    return f"Replayed {counts}, in a window of {sizes} tokens.{skipped}"


def table(comparison: Comparison) -> list[list[str]]:
    """A column for each option. The first row and the first column are headings."""
    totals = comparison.totals
    rows = [
        ["", *(option.name for option in comparison.options)],
        ["Failed requests", *(f"{total.failed:,}" for total in totals)],
        ["Compactions", *(f"{total.compactions:,}" for total in totals)],
        ["Waits for a summary", *(f"{total.waits:,}" for total in totals)],
        ["Largest request", *(wording.tokens(total.largest) for total in totals)],
        ["Relative cost", *(f"{total.cost / (totals[0].cost or 1):.2f}" for total in totals)],
    ]
    if priced := comparison.priced:
        which = "" if priced == comparison.conversations else f" of the {priced:,} with a price"
        rows.append([f"Cost{which}", *(f"${total.dollars:,.2f}" for total in totals)])
    return rows


def losses(comparison: Comparison, most: int = _LISTED) -> Iterator[str]:
    total, name = comparison.totals[comparison.best], comparison.options[comparison.best].name
    if not total.compactions:
        return
    rows = [[f"The last request, with {name}", "in the window", "in the digest", "gone"]]
    for kind, label in KINDS.items():
        rows.append([label, *(f"{total.left[kind][place]:,}" for place in ("in_window", "in_digest", "gone"))])
    yield _aligned(rows)
    for kind, label in KINDS.items():
        if gone := total.gone[kind]:
            lines = [f"  {f'{where}: ' if comparison.conversations > 1 else ''}{text}" for where, text in gone[:most]]
            more = [f"  … and {len(gone) - most:,} more, which --json lists"] * (len(gone) > most)
            yield "\n".join([f"{label} that are gone, and that only recall finds:", *lines, *more])


def caveats(comparison: Comparison) -> Iterator[str]:
    yield "The replies are the recorded ones. A live agent that is shown less may act otherwise, or read things again."
    if not comparison.has_summarizer and any(total.compactions for total in comparison.totals):
        yield "No summarizer ran, so this cannot tell what summaries would keep of what is gone. See --summarizer."
    if comparison.has_summarizer and (failed := sum(total.failed_summaries for total in comparison.totals)):
        yield f"The summarizer gave no summary for {wording.plural(failed, 'compaction')}, so digests lack those."
    yield f"Costs assume a prompt cache, and {USUAL_SECONDS} seconds between calls that have no timestamp."
    if comparison.totals[0].failed:
        yield "With no management, requests that would fail are billed as if they had passed."
    if any(total.failed for total in comparison.totals[1:]):
        yield "Requests that Elbowroom could not make fit are not billed."
    if len(comparison.window_settings) > 1:
        yield "The conversations were saved with different windows. If you set context_window, add it below."
    if guessed := comparison.guessed_windows:
        yield f"The window of {wording.plural(guessed, 'conversation')} is a guess. Give it with --window."


def lines_to_paste(comparison: Comparison) -> str:
    keywords = ", ".join(f"{name}={value!r}" for name, value in comparison.keywords.items())
    classes = {"ElbowroomPlugin": "Strands", "ElbowroomMiddleware": "LangChain", "Elbowroom": "a wrapped client"}
    return "\n".join(f"  {name}({keywords})  # {where}" for name, where in classes.items())


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "   ".join([label.ljust(first), *(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))])
        for label, *cells in rows
    )
