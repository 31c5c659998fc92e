"""Replays each conversation in turn, and keeps only the totals and the longest few."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import Progress

from elbowroom import ElbowroomError, Settings
from elbowroom_cli.replay import page, text
from elbowroom_cli.replay.comparison import Comparison, Option, options_for
from elbowroom_cli.replay.player import Outcome, play, play_unmanaged
from elbowroom_cli.replay.recording import Recording
from elbowroom_cli.saved import files
from elbowroom_cli.saved.many import conversations_in
from elbowroom_cli.screen import Screen

if TYPE_CHECKING:
    from strands.models import Model


def replay(
    path: Path,
    settings: Settings,
    assignments: Sequence[str],
    *,
    model: str | None,
    window: str | None,
    summarizer: Model | None,
    html: Path | None,
    as_json: bool,
) -> None:
    settings = replace(settings, context_window=Settings(context_window=window).context_window) if window else settings
    options, screen, charts = options_for(settings, assignments), Screen(), list[page.Chart]()
    comparison = Comparison(options, summarizer is not None)
    if html and html.exists() and html.suffix.lower() not in (".html", ".htm") and html.is_file():
        raise ElbowroomError(f"{html} exists, and is not a web page. Give --html a name that ends in .html.")
    console = Console(stderr=True)
    with (
        _offline(),
        _showing_log_once(screen),
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task("Replaying", total=1)
        for found in conversations_in(path):
            try:
                recording = Recording.of(found.read(), model, settings)
                outcomes = _outcomes(recording, options, summarizer)
            except ElbowroomError as error:
                comparison.skipped[found.name] = reason = str(error).removeprefix(f"{path / found.name}: ")
                if found.share < 1:
                    screen.note(f"Skipped {found.name}: {reason}", "yellow")
            else:
                comparison.add(found.name, recording, outcomes)
                if html:
                    charts.append(page.Chart(found.name, recording.window.size, outcomes))
                    charts = sorted(charts, key=attrgetter("size"), reverse=True)[: page.MOST_CHARTS]
            bar.advance(task, found.share)
    if not comparison.conversations:
        reasons = list(comparison.skipped.values())
        raise ElbowroomError(reasons[0] if len(reasons) == 1 else f"{path} holds no conversation that can be read.")
    try:  # Neither a closed pipe nor a wrong path should cost the other result of a long run.
        if html:
            files.write_bytes(html, page.page(comparison, charts).encode(), flag="--html")
            screen.note(f"Wrote {html}, which quotes the conversations.")
    finally:
        screen.say(json.dumps(comparison.to_dict(), indent=2) if as_json else text.report(comparison))


def _outcomes(recording: Recording, options: Sequence[Option], summarizer: Model | None) -> list[Outcome]:
    summarizing = None
    if summarizer:
        from elbowroom_cli.saved.summarizing import ByStrands  # Strands takes a second to load.

        summarizing = ByStrands(summarizer, recording.turn.format)
    unmanaged, *managed = options
    return [
        play_unmanaged(recording, unmanaged.settings),
        *(play(recording, each.settings, summarizing) for each in managed),
    ]


@contextmanager
def _offline() -> Iterator[None]:
    """So that tiktoken uses a vocabulary only if it has it already."""
    is_unset = "ELBOWROOM_OFFLINE" not in os.environ
    os.environ.setdefault("ELBOWROOM_OFFLINE", "1")
    try:
        yield
    finally:
        if is_unset:
            del os.environ["ELBOWROOM_OFFLINE"]


@contextmanager
def _showing_log_once(screen: Screen) -> Iterator[None]:
    """Each conversation has an engine of its own, and each would give the same warning."""
    logger, said = logging.getLogger("elbowroom"), set[str]()

    def is_new(record: logging.LogRecord) -> bool:
        was_said = record.getMessage() in said
        said.add(record.getMessage())
        return not was_said

    logger.addFilter(is_new)
    try:
        with screen.showing_log():
            yield
    finally:
        logger.removeFilter(is_new)
