"""The one measurement. It is a conversation at one moment, with the request that it would send, and its size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic

from elbowroom import tools
from elbowroom.history.beliefs import Belief, Lesson
from elbowroom.history.calibration import UNCALIBRATED, Calibration
from elbowroom.history.compaction_state import CompactionState
from elbowroom.history.entries import Entry, N
from elbowroom.history.reader import Reader, SystemAndTools
from elbowroom.history.state import State
from elbowroom.history.tool_rules import ToolRules
from elbowroom.history.usage_state import NO_OWN_TOOLS, UNDERCOUNTS, LearntLimits, UsageState, endpoint_mark
from elbowroom.messages.parts import Tool
from elbowroom.providers.limits import limits_for
from elbowroom.providers.rules import Rules, rules_for
from elbowroom.request import tails, view
from elbowroom.request.caps import CAPS
from elbowroom.request.repair import RequestMessages
from elbowroom.request.tails import rough_tokens
from elbowroom.request.window import Window, window_for
from elbowroom.settings import Settings
from elbowroom.turn import ConversationData, Request

_COLD_MARGIN = 0.10
_ADDED_MARGIN = 0.25
_NEAR_LIMIT = 0.08
"""Where a compaction is due anyway, what is this close to the limit is taken to be over it."""
_SURE_SHARE = 0.8
"""Text takes at least this much of its estimate."""
_MODELS_REMEMBERED = 4


@dataclass(frozen=True)
class Measurement(Generic[N]):
    data: ConversationData[N]
    settings: Settings
    reader: Reader[N]
    entries: Sequence[Entry]
    places: Mapping[str, int]
    state: State
    asked_window: int | None = None
    reply: Entry | None = None
    """The answer to the request, which the framework has yet to add to the history."""
    was_refused: bool = False
    """Whether the provider has refused an attempt of this very call as too large."""
    remedies: frozenset[str] = frozenset()
    """The names of those that the request has: from lessons in force, or on trial in this call."""

    @property
    def compaction(self) -> CompactionState:
        return self.state.compaction

    @property
    def usage(self) -> UsageState:
        return self.state.usage

    @cached_property
    def learnt(self) -> LearntLimits:
        known, setting = self.usage.models.get(self.data.model.id or "", LearntLimits()), self.settings.context_window
        # Setting a new window is how a user says that the limits have changed.
        return known if known.setting == setting else LearntLimits(known.counter, known.calibration, setting)

    @cached_property
    def beliefs(self) -> Mapping[str, Belief]:
        return self.learnt.beliefs_about(self.data.model)

    @property
    def lessons(self) -> Mapping[str, Lesson]:
        """Those of this model at this endpoint, lapsed or not."""
        known = self.learnt.lessons.items()
        return {name: lesson for name, lesson in known if lesson.endpoint == endpoint_mark(self.data.model)}

    @cached_property
    def window(self) -> Window:
        model = self.data.model
        return window_for(self.settings, model, limits_for(model.id), self.learnt, self.asked_window)

    @cached_property
    def own_tools(self) -> tuple[Tool, ...]:
        """Those that Elbowroom adds to the request."""
        if self.data.watch_only_reason or not self.data.can_add_tools:
            return ()
        return tools.offered(self.settings, bool(self.compaction.records))

    def offers(self, tool: Tool) -> bool:
        return any(other.name == tool.name for other in (*self.data.tools, *self.own_tools))

    @cached_property
    def head(self) -> SystemAndTools:
        return self.head_with(self.own_tools)

    def head_with(self, own_tools: tuple[Tool, ...]) -> SystemAndTools:
        """Transient messages count with the system prompt: like it, they are in the request and cannot be compacted."""
        head = self.reader.head(self.data.system, self.data.tools + own_tools)
        if unsaved := self.data.unsaved_tokens:
            head = replace(head, tool_tokens=head.tool_tokens + unsaved)
        for native in self.data.transient:
            entry = Entry.of("", self.reader.format.read(native), self.reader.counter)
            head = replace(head, system_tokens=head.system_tokens + entry.tokens, size=head.size + entry.size)
        return head

    @cached_property
    def kept(self) -> list[Entry]:
        """The originals that are in the window."""
        if self.data.watch_only_reason:
            return list(self.entries)
        return view.in_window(self.entries, self.places, self.compaction.cut, self.compaction.pins)

    @cached_property
    def outgoing(self) -> RequestMessages:
        if self.data.watch_only_reason:
            return view.as_is(self.kept, self.reader)
        unbound = self.places.get(self.usage.unbound, -1) if self.window.binds_thinking else -1
        tool_rules = ToolRules(self.settings.tool_rules)
        return view.build(self.kept, self.state, self.reader, unbound, self.rules, tool_rules, self.remedies)

    @property
    def view(self) -> list[Entry]:
        return self.outgoing.entries

    @cached_property
    def rules(self) -> Rules:
        may_mend = self.settings.auto_compact or bool(self.settings.reminders) or bool(self.compaction.records)
        return rules_for(self.data.model, self.remedies, may_mend)

    @cached_property
    def estimate(self) -> int:
        """The request's size in the estimator's tokens."""
        earlier = 0 if self.reply and self.reply.restarts else self.outgoing.tokens
        return self.head.tokens + earlier + (self.reply.tokens if self.reply else 0)

    @cached_property
    def calibration(self) -> Calibration | None:
        return self.learnt.calibration if self.learnt.counter == self.reader.counter.name else None

    @property
    def scale(self) -> Calibration:
        return self.calibration or UNCALIBRATED

    @cached_property
    def used(self) -> int:
        return self.scale.tokens(self.estimate)

    @property
    def utilization(self) -> float:
        return self.used / self.window.size

    @cached_property
    def margin(self) -> int:
        """How far above `used` the truth may well be."""
        if self.calibration and (self.extends or self.calibration.estimated == self.estimate):
            added = max(0, self.used - self.calibration.reported)
            # A low rate may have been learnt on other content.
            return int(added * ((1 + _ADDED_MARGIN) / min(self.calibration.rate, 1) - 1))
        return int(_COLD_MARGIN * self.used)

    @cached_property
    def extends(self) -> bool:
        """Whether the request only appends to the last one that was answered."""
        sent = self.usage.sent
        return sent is not None and len(self.view) >= sent.messages and self.mark(sent.messages) == sent.mark

    def mark(self, messages: int) -> int:
        return (self.head.mark + self.outgoing.marks[messages]) % 2**53

    @cached_property
    def unreported(self) -> Sequence[Entry]:
        """The end of the request, which no report has covered."""
        anchor = self.calibration
        if anchor is None or self.estimate < anchor.estimated:
            return self.view
        return tails.holding(self.view, self.estimate - anchor.estimated)

    @cached_property
    def unanswered(self) -> Sequence[Entry]:
        return tails.unanswered(self.view)

    @property
    def has_failed_before(self) -> bool:
        """Whether the user has written again after a turn that got no answer."""
        return sum(entry.is_prompt and entry.index is not None for entry in self.unanswered) > 1

    @cached_property
    def text_estimate(self) -> int:
        return self.estimate - rough_tokens(self.view)

    @cached_property
    def counted(self) -> int:
        """`used`, without what is only an estimate for a file. Once a request is refused, that counts too."""
        return self.used if self.was_refused else self.scale.tokens(self.estimate - rough_tokens(self.unreported))

    @cached_property
    def least(self) -> int:
        """The request is at least this large, as a matter of fact."""
        anchor, rate = self.calibration, _SURE_SHARE * min(self.scale.rate, 1)
        if anchor and anchor.agrees and not anchor.is_unchecked and anchor.estimated <= self.estimate:
            added = self.estimate - anchor.estimated - rough_tokens(self.unreported)
            return anchor.reported + int(rate * max(0, added))
        return min(int(rate * self.text_estimate), self.used)

    def load(self, kind: str) -> int:
        """How much the request has of what one of `CAPS` limits."""
        return CAPS[kind].of_messages(self.outgoing) + (self.head.size if kind == "bytes" else 0)

    @cached_property
    def exceeded_cap(self) -> str | None:
        return next((kind for kind, limit in self.window.caps.items() if self.load(kind) > limit), None)

    @property
    def is_too_heavy(self) -> bool:
        """Whether it is over a cap that is not on tokens."""
        return self.exceeded_cap is not None

    @property
    def leaves_refusals_to_fallback(self) -> bool:
        """Whether another model may take the request as it is, so that nothing is cut to suit this one."""
        return self.data.model.has_fallbacks and self.window.is_guess

    @property
    def is_over(self) -> bool:
        """Whether the request has to be made smaller, whatever the settings."""
        return self.is_too_heavy or self._has_more_tokens_than(self.window.room)

    @property
    def may_be_over(self) -> bool:
        return self.used + self.margin > self.window.room and not self.window.is_guess

    @property
    def needs_only_fewer_attachments(self) -> bool:
        """Whether no message has to leave the window. Bytes are left out, since text takes them too."""
        is_roomy = self.utilization < self.settings.auto_compact_threshold and not self.may_be_over
        return self.is_too_heavy and self.exceeded_cap != "bytes" and is_roomy

    @property
    def has_unconfirmed_belief(self) -> bool:
        """Whether one refusal in an earlier call is all that stands behind a limit. That moves only old things out."""
        doubtful = (kind for kind, belief in self.beliefs.items() if belief.is_in_force and not belief.confirmations)
        return not self.was_refused and any(kind != "truncation" for kind in doubtful)

    @property
    def may_cut_newest(self) -> bool:
        """Whether there is reason enough to shorten what the model has yet to read."""
        if self.window.is_guess or self.has_unconfirmed_belief:
            return self.was_refused and self.exceeded_cap == "bytes"
        is_at_limit = self.scale.agrees and self.counted > (1 - _NEAR_LIMIT) * self.window.limit
        return self.is_over or is_at_limit

    @property
    def cannot_fit(self) -> bool:
        """Whether it is pointless to send."""
        if self.is_too_heavy or not self._has_more_tokens_than(self.window.limit):
            return self.is_too_heavy
        # What was misjudged may have left with the older messages. Only sending can tell, and put the count right.
        is_far_from_anchor = self.calibration is not None and self.estimate < 0.8 * self.calibration.estimated
        return self.estimate > self.window.limit or not is_far_from_anchor

    def _has_more_tokens_than(self, allowed: int) -> bool:
        """On facts alone, a request that might fit is sent. The provider decides, and a refusal costs little."""
        window = self.window
        if self.used <= allowed or window.is_guess:
            return False
        if self.was_refused or (window.keeps_to_room and (self.scale.agrees or UNDERCOUNTS in self.remedies)):
            return self.counted > allowed
        return self.least > (allowed if window.keeps_to_room else window.ceiling or allowed)

    def request(self, outgoing: RequestMessages | None = None) -> Request[N]:
        if not self.entries:
            return Request([], self.own_tools)
        messages, added = (outgoing or self.outgoing).render(self.data.messages, self.reader.format)
        messages += () if outgoing else self.data.transient
        return Request(messages, self.own_tools, tuple(added))

    def with_remedies(self, remedies: frozenset[str]) -> "Measurement[N]":
        if remedies == self.remedies:
            return self
        data = replace(self.data, can_add_tools=False) if NO_OWN_TOOLS in remedies else self.data
        return replace(self, data=data, remedies=remedies)

    def with_compaction(self, compaction: CompactionState) -> "Measurement[N]":
        return replace(self, state=State(compaction, self.usage))

    def with_usage(self, usage: UsageState) -> "Measurement[N]":
        return self._sharing_view(replace(self, state=State(self.compaction, usage)))

    def with_reply(self, reply: Entry | None) -> "Measurement[N]":
        return self._sharing_view(replace(self, reply=reply))

    def with_learnt(self, learnt: LearntLimits) -> "Measurement[N]":
        id = self.data.model.id or ""
        others = [item for item in self.usage.models.items() if item[0] != id][1 - _MODELS_REMEMBERED :]
        return self.with_usage(replace(self.usage, models=dict([*others, (id, learnt)])))

    def with_report(self, reported: int, is_unchecked: bool = False, unseen: int = 0) -> "Measurement[N]":
        """Anchored on the true size of this very request."""
        known = self.calibration
        calibration = (
            known.after(reported, self.estimate, self.head.tokens, unseen)
            if known
            else Calibration.first(reported, self.estimate, self.head.tokens)
        )
        calibration = replace(calibration, is_unchecked=is_unchecked)
        return self.with_learnt(replace(self.learnt, counter=self.reader.counter.name, calibration=calibration))

    def _sharing_view(self, other: "Measurement[N]") -> "Measurement[N]":
        """Most changes leave the request and the window as they are, and they need not be worked out again."""
        inputs = [(each.usage.additions, each.usage.unbound, each.learnt.binds_thinking) for each in (self, other)]
        limits = [(each.learnt.served, each.learnt.beliefs, each.learnt.binds_thinking) for each in (self, other)]
        shared = ["kept", "outgoing", "head", "rules"] if inputs[0] == inputs[1] else []
        shared += ["window", "beliefs"] if limits[0] == limits[1] else []
        vars(other).update({name: vars(self)[name] for name in shared if name in vars(self)})
        return other
