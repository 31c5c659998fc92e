"""A request to a model, as a turn for the core. The caller's history stays whole, and the model gets a view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from operator import is_
from typing import Any

from elbowroom.integration import (
    CallerLoop,
    JsonFormat,
    Key,
    Model,
    Reply,
    Request,
    RunMode,
    Summarizing,
    SummaryModel,
    Turn,
    detached,
    holds_history,
    read_request,
    reply_cap,
    run,
    summary_options,
)
from elbowroom_sdk.apis import Api
from elbowroom_sdk.private import Outgoing
from elbowroom_sdk.replies import read_whole

_NOT_KEPT = (
    "These compactions are kept in this process alone, so a restart or another worker would lose their notes and pay "
    "for their summaries again. Pass Elbowroom(store=...), and make the calls within `with room.conversation(id)`. "
    "Where one process is all there is, store={} will do."
)
_SYSTEM_PARAMETERS = ("system", "instructions", "prompt")
_NEEDED = ("max_tokens", "max_completion_tokens", "max_output_tokens", "stream", "stream_options", "store")
"""All that a summarizer of the user's choice takes over from the agent's request."""


def split_system(messages: Sequence[Any], format: JsonFormat) -> tuple[list[Any], list[Any]]:
    """The system messages that a list opens with, and the conversation."""
    system = list(takewhile(lambda message: format.read(message).role == "system", messages))
    return system, list(messages[len(system) :])


def bare_turn(id: str | None, messages: Sequence[Any], format: JsonFormat, instructions: str = "") -> Turn[Any]:
    """A turn for a list whose model and tools are not known. `instructions` are a system prompt beside the list."""
    opening, history = split_system(messages, format)
    system = "\n".join(filter(None, [instructions, *(format.read(message).said for message in opening)]))
    # A summarizer sees the system prompt, so it is part of the prefix by which a conversation with no id is known.
    key = Key(id) if id else Key(scope=(system,), opening=format.read(history[0]).said if history else "")
    return Turn(format=format, messages=history, model=Model(), key=key, system=system, not_kept_warning=_NOT_KEPT)


@dataclass(frozen=True)
class ModelRequest:
    api: Api
    outgoing: Outgoing

    @cached_property
    def messages(self) -> list[Any]:
        given = self.outgoing.body.get(self.api.history) or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)

    @cached_property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in self.outgoing.body.items() if name != self.api.history}

    @cached_property
    def model(self) -> Model:
        client, options = self.outgoing.client, self.options
        return Model(
            id=options.get("model"),
            reply_cap=reply_cap(options),
            anthropic=client if self.api.name == "anthropic" else None,
            client=type(client).__name__,
            endpoint=str(client.base_url),
            options={**options, "extra_headers": self.outgoing.headers},
        )

    @cached_property
    def watch_only_reason(self) -> str | None:
        if any(map(self.api.is_reference, self.messages)):
            return "the provider holds the items that the input refers to. To let Elbowroom compact, send them whole."
        return holds_history(self.model)

    def continues(self, messages: Sequence[Any]) -> bool:
        """Whether it could be the next call for this list, which the caller may have masked, cut or added to."""
        format = self.api.format
        sent, kept = split_system(self.messages, format)[1], split_system(messages, format)[1]
        if not (sent and kept) or len(sent) == len(kept) or self.watch_only_reason:
            return True
        ends = (-1, 0) if len(sent) > len(kept) else (-1,)
        return any(self._is_same(sent[end], kept[end]) for end in ends)

    def repeats(self, messages: Sequence[Any]) -> bool:
        """Whether it has exactly this list."""
        return len(self.messages) == len(messages) and all(map(self._is_same, self.messages, messages))

    def without_messages(self) -> "ModelRequest":
        return ModelRequest(self.api, self.outgoing.with_body(self.options))

    def _is_same(self, one: Any, other: Any) -> bool:
        return self.api.format.read(one).parts == self.api.format.read(other).parts

    def turn(self, id: str | None, messages: Sequence[Any], mode: RunMode) -> Turn[Any]:
        """The conversation, for a call with this model and these options."""
        head, reason = read_request(self.options), self.watch_only_reason
        # An async client's connections belong to a loop, which a blocking caller may be holding up.
        can_ask = self.outgoing.mode.is_sync or not mode.is_sync
        return replace(
            bare_turn(id, messages, self.api.format, head.system),
            model=self.model,
            tools=head.tools,
            summarizing=_WithTheSameClient(self) if can_ask else Summarizing(),
            anthropic_request=lambda request: {**self.model.options, "messages": self.with_system(request.messages)},
            watch_only_reason=reason,
            is_remote=reason is not None,
        )

    def with_history(self, history: list[Any]) -> Outgoing:
        """The request with these messages after its system prompt. If they are its own, it goes as it came."""
        own = split_system(self.messages, self.api.format)[1]
        if len(history) == len(own) and all(map(is_, history, own)):
            return self.outgoing
        return self.outgoing.with_body({**self.outgoing.body, self.api.history: self.with_system(history)})

    def with_system(self, history: list[Any]) -> list[Any]:
        return [*split_system(self.messages, self.api.format)[0], *self.api.format.grouped(history)]


@dataclass(frozen=True)
class _WithTheSameClient(Summarizing[Any]):
    """Summaries take the agent's own route, with its headers, middleware and retries."""

    request: ModelRequest

    def model(self, given: str | None) -> SummaryModel[Any]:
        request, api, options = self.request, self.request.api, self.request.options
        caller = CallerLoop(request.outgoing.mode)

        async def send(options: Mapping[str, Any], messages: list[Any]) -> Reply[Any]:
            outgoing = request.outgoing.as_new_request().unparsed().with_body({**options, api.history: messages})
            if outgoing.mode.is_sync:
                return await detached(lambda: run(read_whole(api, outgoing)))
            return await caller.run(lambda: read_whole(api, outgoing))

        async def ask(messages: list[Any]) -> Reply[Any]:
            if given:
                return await send(
                    {name: options[name] for name in _NEEDED if name in options} | {"model": given}, messages
                )
            inherited = {name: value for name, value in options.items() if name not in _SYSTEM_PARAMETERS}
            return await send(summary_options.for_transcript(inherited), messages)

        async def resume(resumed: Request[Any]) -> Reply[Any]:
            return await send(
                summary_options.for_resuming(options), request.with_system(self._marked(resumed.messages))
            )

        if given:
            return SummaryModel(replace(request.model, id=given, options={}), ask)
        return SummaryModel(request.model, ask, resume, lambda: [options])

    def _marked(self, messages: list[Any]) -> list[Any]:
        """A provider reads its cache only up to a marker, and the message that had one may not be among these."""
        format, (*earlier, question) = self.request.api.format, messages
        marker = next(filter(None, (format.read(each).cache_point for each in self.request.messages[-3:])), "")
        if not marker or any(format.read(each).cache_point for each in earlier[1:]):  # The first may be the digest.
            return messages
        return [*earlier, format.write(replace(format.read(question), cache_point=marker), "")]
