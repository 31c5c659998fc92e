"""Measures a saved conversation as its agent did, though the file lacks the tools and often the system prompt."""

from dataclasses import replace
from typing import Any

from elbowroom import Settings
from elbowroom.integration import Engine, Key, Measurement, Room
from elbowroom_cli.saved import bounds
from elbowroom_cli.saved.conversation import Report
from elbowroom_cli.saved.turns import Opened


def as_last_sent(opened: Opened, model: str | None, settings: Settings) -> Room:
    """Gives a conversation the model, window and count that were saved. `model` is one to count for instead."""
    saved = opened.saved
    learnt = saved.state.usage.models
    own = next(filter(None, reversed([*(report.model for report in saved.reports), saved.model.id, *learnt])), None)
    is_other_model = model and own and not f"{own}-".startswith(f"{model}-")  # A provider adds a date to the name.
    window = None if is_other_model else saved.state.usage.last_window
    opened.saved = replace(saved, model=replace(saved.model, id=model or own, window=window))
    known = learnt.get(model or own or "")
    room = Room(Engine(settings, {"context_window": settings.context_window or (known and known.setting)}))
    reader = room.keeper.cache(Key(saved.conversation_id)).reader(saved.adapter, opened.saved.model)
    bounds.check_steps(reader.history(saved.originals or saved.messages).entries)
    if known and known.calibration:
        _add_unsaved(opened, known.calibration.head - opened.measure(room).head.tokens)

    now = opened.measure(room)
    has_compacted_since = now.compaction.records and saved.state.usage.sent is None
    reports = [report for report in saved.reports if report.tokens]
    if reports and not (now.calibration or is_other_model or has_compacted_since):
        first, last = (_reported(now, report) for report in (reports[0], reports[-1]))
        # Under half, and other code chose what to send. Over the window, and it is the sum of a server tool's steps.
        if 2 * last >= now.estimate and reports[-1].tokens <= (now.window.real or last):
            _add_unsaved(opened, min(first, last) - now.estimate)  # The least of the first request is estimated.
            anchored = opened.measure(room).with_report(last)
            opened.saved = replace(opened.saved, state=anchored.state)
    return room


def _reported(now: Measurement[Any], report: Report) -> int:
    """The size of the conversation by this report, with an estimate for what came after it."""
    return report.tokens + sum(entry.tokens for entry in now.view if (entry.index or 0) >= report.place)


def _add_unsaved(opened: Opened, tokens: int) -> None:
    opened.saved = replace(opened.saved, unsaved_tokens=opened.saved.unsaved_tokens + max(0, tokens))
