"""Measures a saved conversation as its agent did, though the file lacks the tools and often the system prompt."""

from dataclasses import replace
from typing import Any

from elbowroom import Settings
from elbowroom.integration import Engine, Measurement, Room
from elbowroom_cli.saved import bounds
from elbowroom_cli.saved.conversation import Report, Saved


def as_last_sent(saved: Saved, model: str | None, settings: Settings) -> Room:
    """Gives a conversation the model, window and count that were saved. `model` is one to count for instead."""
    turn, model_states = saved.turn, saved.state.usage.models
    named = [*(report.model for report in saved.reports), turn.model.id, *model_states]
    own = next(filter(None, reversed(named)), None)
    is_other_model = model and own and not f"{own}-".startswith(f"{model}-")  # A provider adds a date to the name.
    window = None if is_other_model else saved.state.usage.last_window
    saved.turn = replace(turn, model=replace(turn.model, id=model or own, window=window))
    known = model_states.get(model or own or "")
    room = Room(Engine(settings, {"context_window": settings.context_window or (known and known.setting)}))
    reader = room.keeper.cache(turn.key).reader(turn.format, saved.turn.model)
    bounds.check_steps(reader.history(saved.all_messages or turn.messages).entries)
    if known and known.calibration:
        _add_unsaved(saved, known.calibration.head - saved.measure(room).head.tokens)

    now = saved.measure(room)
    has_compacted_since = now.compaction.records and saved.state.usage.sent is None
    reports = [report for report in saved.reports if report.tokens]
    if reports and not (now.calibration or is_other_model or has_compacted_since):
        first, last = (_reported(now, report) for report in (reports[0], reports[-1]))
        # Under half, and other code chose what to send. Over the window, and it is the sum of a server tool's steps.
        if 2 * last >= now.estimate and reports[-1].tokens <= (now.window.real or last):
            _add_unsaved(saved, min(first, last) - now.estimate)  # The first has the fewest messages to misjudge.
            saved.state = saved.measure(room).with_report(last).state
    return room


def _reported(now: Measurement[Any], report: Report) -> int:
    """The size of the conversation by this report, with an estimate for what came after it."""
    return report.tokens + sum(entry.tokens for entry in now.view if (entry.index or 0) >= report.place)


def _add_unsaved(saved: Saved, tokens: int) -> None:
    saved.turn = replace(saved.turn, unsaved_tokens=saved.turn.unsaved_tokens + max(0, tokens))
