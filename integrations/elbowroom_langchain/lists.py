"""The conversations of a handler and its trimmers, whose histories the caller holds: in a list, or in a graph."""

from collections.abc import Callable, Mapping, MutableSequence, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages, convert_to_openai_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import RunnableConfig

from elbowroom import Conversation, ElbowroomError
from elbowroom.integration import ByteStore, Filters, Room, RunMode, State, Turn
from elbowroom_langchain.call_setup import CallSetup
from elbowroom_langchain.graph_store import GraphStore
from elbowroom_langchain.identity import Identity
from elbowroom_langchain.messages import split_system
from elbowroom_langchain.node import is_in_node, node_runtime, node_stream
from elbowroom_langchain.turns import bare_turn, with_setup

Change = Callable[[BaseMessage], BaseMessage]
SetupFor = Callable[[Sequence[BaseMessage], Sequence[BaseMessage]], CallSetup]
"""From the system messages and the conversation."""

_NOT_KEPT = (
    "This trimmer's compactions are kept in this process alone, so a restart or another worker would lose its notes "
    "and pay for its summaries again. Compile the graph with a store, or pass ElbowroomCallbackHandler(store=...), and "
    "put a thread_id in the config."
)


class Lists:
    def __init__(self, room: Room) -> None:
        self.room = room
        self._graph_store: ByteStore | None = None
        """That of the last graph in which a trimmer ran. A handle on a plain list has no other way to it."""

    def turn_of_call(
        self, messages: Sequence[BaseMessage], setup: CallSetup, config: RunnableConfig, mode: RunMode
    ) -> Turn[BaseMessage]:
        turn = bare_turn(identity := Identity.of(config), messages)
        if is_in_node(config):
            runtime = node_runtime(config)
            store, writer = GraphStore.of(getattr(runtime, "store", None)), getattr(runtime, "stream_writer", None)
            self._graph_store = store or self._graph_store
            warning = None if identity.in_tool else _NOT_KEPT
            turn = replace(
                turn, byte_store=store, stream=node_stream(config, writer), run=writer, not_kept_warning=warning
            )
        # With no id, a cache may be another conversation's too, so its tools get no messages from it.
        last_messages = () if identity.conversation_id is None else messages
        self.room.keeper.cache(turn.key).last_call = replace(setup, messages=last_messages)
        return with_setup(turn, setup, config, mode)

    def turn_of_tool(self, mode: RunMode, config: RunnableConfig, values: Mapping[str, Any], store: Any) -> Turn[Any]:
        stored = split_system(convert_to_messages(values.get("messages") or ()))[1]
        turn = bare_turn(Identity.of(config), stored, GraphStore.of(store))
        setup = self.room.keeper.cache(turn.key).last_call or CallSetup()
        # What the trimmer was given comes first, since a step before it may have kept some of the state's text back.
        messages = setup.messages or stored
        return with_setup(turn, setup, config, mode, messages=messages, stored=stored, filters=Filters(before=1))

    def conversation(self, given: LanguageModelInput, config: RunnableConfig, setup_for: SetupFor) -> Conversation:
        def read_turn(mode: RunMode) -> Turn[BaseMessage]:
            system, messages = split_system(as_messages(given))
            turn = bare_turn(Identity.of(config), messages)

            async def replace_messages(change: Change, state: State) -> bool:
                return await _replace_in_list(given, len(system), messages, change, mode)

            more = {"filters": Filters(before=None), "replace_messages": replace_messages}
            store = None if self.room.keeper.has_in_process(turn.key) else self._graph_store
            return with_setup(turn, setup_for(system, messages), config, mode, byte_store=store, **more)

        return self.room.conversation(lambda mode: mode.work(read_turn, mode))

    def graph_conversation(self, graph: Any, config: RunnableConfig, setup_for: SetupFor) -> Conversation:
        from elbowroom_langchain.checkpoint import Thread, messages_in, open_turn  # Only a graph needs LangGraph.

        thread = Thread.of(graph, config)

        async def read_turn(mode: RunMode) -> Turn[BaseMessage]:
            snapshot = await thread.snapshot(mode)
            system, messages = split_system(await mode.work(messages_in, snapshot))
            turn = bare_turn(Identity.of_thread(config), messages, GraphStore.of(getattr(graph, "store", None)))
            last_call = self.room.keeper.cache(turn.key).last_call  # The node may add a system prompt, or pick a model.
            return with_setup(
                turn,
                last_call or setup_for(system, messages),
                config,
                mode,
                filters=Filters(before=None),
                replace_messages=lambda change, _: thread.replace_messages(mode, snapshot, change),
                open_turn=open_turn(graph, snapshot),
                not_kept_warning=_NOT_KEPT,
                may_have_other_model=True,
                may_have_other_head=last_call is None,
            )

        return self.room.conversation(read_turn)


def as_messages(input: LanguageModelInput) -> list[BaseMessage]:
    if isinstance(input, PromptValue):
        return input.to_messages()
    if isinstance(input, str):
        return [HumanMessage(input)]
    if isinstance(input, Mapping) or not isinstance(input, Sequence):
        raise TypeError(
            f"A trimmer takes what a chat model does, such as a list of messages, not a {type(input).__name__}."
        )
    return convert_to_messages(input)


async def _replace_in_list(
    given: LanguageModelInput, start: int, messages: Sequence[BaseMessage], change: Change, mode: RunMode
) -> bool:
    """`messages` are those of the caller's list from `start` on. False if the list has changed since they were read."""
    if not isinstance(given, MutableSequence):
        raise ElbowroomError(f"A {type(given).__name__} cannot be changed. Give the handle the list of messages.")
    changed = await mode.work(lambda: list(map(change, messages)))
    if len(given) != start + len(changed):
        return False
    pairs = enumerate(zip(messages, changed, strict=True), start)
    items = {place: _written_like(given[place], new) for place, (old, new) in pairs if new is not old}
    for place, item in items.items():
        given[place] = item
    return True


def _written_like(given: Any, message: BaseMessage) -> Any:
    """A message in the form in which the caller keeps it, who may go on to save it as JSON."""
    if isinstance(given, BaseMessage):
        return message
    if isinstance(given, str):
        return message.content
    if not isinstance(given, Mapping):
        return type(given)((given[0], message.content))
    fields = {**message.additional_kwargs, **message.model_dump()}
    if any("function" in call for call in given.get("tool_calls") or ()):
        fields["tool_calls"] = convert_to_openai_messages(message)["tool_calls"]
    return {name: value and fields.get(name, value) for name, value in given.items()}
