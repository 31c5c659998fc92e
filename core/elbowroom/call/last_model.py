"""Between calls, puts what the conversation last used in the place of what its agent only declares."""

from dataclasses import replace
from typing import Any

from elbowroom import tools
from elbowroom.history.entries import N
from elbowroom.history.reader import Reader
from elbowroom.history.usage_state import UsageState, UsedModel
from elbowroom.providers.models import Model
from elbowroom.settings import Settings
from elbowroom.turn import ConversationData, Summarizing, SummaryModel


class _ForAnotherModel(Summarizing[N]):
    """The agent's own model is not the one that has the conversation in its cache, and may never have seen it."""

    def __init__(self, declared: Summarizing[N], may_see_it: bool) -> None:
        self._declared, self._may_see_it = declared, may_see_it
        self.has_brief_loop = declared.has_brief_loop
        self.bill, self.new_context = declared.bill, declared.new_context  # type: ignore[method-assign]

    def model(self, given: Any) -> SummaryModel[N] | None:
        model = self._declared.model(given) if given is not None or self._may_see_it else None
        return model and replace(model, resume=None)


def with_last_model(data: ConversationData[N]) -> ConversationData[N]:
    """A conversation never goes to a provider that it has not used, unless that is the user's `summarizer`."""
    declared, usage = UsedModel.of(data.model), data.state.usage
    last = _last_model(usage) if data.may_have_other_model else None
    if last is None or (last.id == declared.id and last.endpoint in (None, declared.endpoint)):
        return data
    is_same_provider = (last.client, last.endpoint) == (declared.client, declared.endpoint)
    has_answered = declared.id != last.id and declared.id in usage.models
    model = Model(last.id, last.window, last.reply_cap, client=last.client, endpoint_mark=last.endpoint)
    if last.id == declared.id:  # Most likely the agent has moved to another server, which the next call will use.
        model = replace(data.model, window=last.window)
    summarizing = _ForAnotherModel(data.summarizing, may_see_it=is_same_provider or has_answered)
    return replace(data, model=model, summarizing=summarizing, history=None)


def with_last_head(data: ConversationData[N], settings: Settings, reader: Reader[N]) -> ConversationData[N]:
    """Of the system prompt and the tools that the last call had, only their size was stored."""
    learnt = data.state.usage.models.get(data.model.id or "")
    if not (data.may_have_other_head and learnt and learnt.calibration):
        return data
    own = tools.offered(settings, bool(data.state.compaction.records)) if data.can_add_tools else ()
    unsaved = learnt.calibration.head - reader.head(data.system, own).tokens
    return replace(data, tools=(), unsaved_tokens=max(0, unsaved))


def _last_model(usage: UsageState) -> UsedModel | None:
    if usage.last_model or not usage.models:
        return usage.last_model
    return UsedModel(next(reversed(usage.models)) or None, window=usage.last_window)  # As release 0.2.0 stored it.
