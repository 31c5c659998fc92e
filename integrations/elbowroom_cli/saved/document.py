"""Finds the conversation in a file, and puts another in its place."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

from elbowroom import ElbowroomError, Settings
from elbowroom.integration import (
    JsonFormat,
    Key,
    Model,
    Turn,
    decode,
    fields,
    first,
    format_of,
    read_request,
    reply_cap,
    string,
)
from elbowroom_cli.saved import files, kinds
from elbowroom_cli.saved.choice import Choice
from elbowroom_cli.saved.conversation import Saved, reports_in
from elbowroom_cli.saved.export import ExportFormat
from elbowroom_cli.saved.langgraph.states import STATE_KEYS, Place, threads_in

Json = dict[str, Any]

# In a request body or an export, in a Responses body, and in a Strands snapshot.
_PLACES = (("messages",), ("input",), ("data", "messages"))
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_CONTENTS = ("content", "tool_calls", "function_call", "refusal")
_FORMATS = "Give OpenAI, Anthropic, Bedrock, Strands or LangChain messages, as a list or under the key 'messages'."
_PRINTED = "It was saved as Python prints it. Save the messages with langchain_core.load.dumps."


@dataclass(frozen=True)
class Document:
    file: files.JsonFile
    place: Place
    """The way from the file's values to the list of messages."""
    format: JsonFormat
    opening: list[Json]
    """The system messages that the list begins with."""
    saved: Saved
    """The rest, with no regard to any state of Elbowroom's."""
    body: Json
    """The fields beside the list."""

    @property
    def is_live_session(self) -> bool:
        """Whether it is a Strands snapshot with Elbowroom's own state, which refers to these very messages."""
        return "elbowroom" in fields(self.body.get("conversation_manager_state"))

    def with_state(self, from_store: Mapping[str, str] | None = None) -> Saved:
        """With what a trimmer or a node left in a store, or else with what the middleware left in the thread."""
        if not from_store and self.body.keys().isdisjoint(STATE_KEYS):
            return self.saved
        compaction, usage = map((from_store or self.body).get, STATE_KEYS)
        try:
            state = decode(compaction, usage, "the store" if from_store else "the thread")
        except ElbowroomError as error:
            return self.saved.despite(error)
        # State in a thread knows messages by their ids, and that in a store by their content. Tools that copy JSON may
        # reorder its keys, which would look like an edit to the history.
        turn = replace(self.saved.turn, format=replace(self.format, keeps_names=not from_store))
        return Saved(turn, self.saved.reports, state, turn.messages)

    def holding(self, messages: list[Json]) -> files.JsonFile:
        """The file with these messages in place of its own, and all else as it was."""
        listed = self.format.grouped([*self.opening, *messages])
        return replace(self.file, values=_put(self.file.values, self.place, listed))


def document_in(file: files.JsonFile, choice: Choice) -> Document:
    threads = threads_in(file.values)
    places = threads or {Choice(): _place(file.values)}
    choice = choice.among(places)
    return _document_at(file, places[choice], choice, is_thread=bool(threads))


def documents_in(file: files.JsonFile) -> dict[str, Callable[[], Document]]:
    """A way to read each conversation, by a name that is empty if there is only one."""
    threads = threads_in(file.values)
    if any(choice.thread for choice in threads):
        return {str(choice): partial(_document_at, file, at, choice, True) for choice, at in threads.items()}
    [records, *rest] = file.values
    if rest or threads or not isinstance(records, list):  # One on each line, and not a list of them.
        records = file.values
    if len(records) < 2 or not any(_lists_in(record) or threads_in([record]) for record in records):
        return {"": partial(document_in, file, Choice())}
    numbered = enumerate(records, 1)
    return {f"record {number}": partial(document_in, files.JsonFile([each]), Choice()) for number, each in numbered}


def _document_at(file: files.JsonFile, place: Place, choice: Choice, is_thread: bool) -> Document:
    listed, body = _get(file.values, place), dict(fields(_get(file.values, place[:-1])))
    for number, message in enumerate(listed, 1):
        if not isinstance(message, dict):
            fix = _PRINTED if str(message).startswith("content=") else _FORMATS
            raise ElbowroomError(f"Message {number} is {message!r:.40}, not an object. {fix}")
    if not place and (kind := kinds.of_json(listed[0])):
        raise kinds.wrong_kind(kind)
    format = _format_of(listed, body)
    plain = list(map(format.plain, listed))
    for number, message in enumerate(plain, 1):
        if fault := fault_in(message):
            raise ElbowroomError(f"Message {number} {fault}. {_FORMATS}")
    system = [message.said for message in takewhile(lambda each: each.role == "system", map(format.read, listed))]
    start = len(system)
    reports = reports_in(plain[start:])
    if isinstance(format, ExportFormat) or any(map(format.is_digest, listed)):
        # The requests that these were reported for held other messages than the file does.
        reports = [replace(report, tokens=0) for report in reports]
    turn: Turn[Any] = Turn(format=format, messages=listed[start:], model=Model(), key=Key(choice.thread))
    # A graph's other channels mean whatever its author chose.
    request = {} if is_thread or not body.keys().isdisjoint(STATE_KEYS) else body
    window = Settings(context_window=body.get("context_window")) if isinstance(format, ExportFormat) else Settings()
    saved = Saved(_in_request(turn, request, system), reports, context_window=window.context_window)
    return Document(file, place, format, listed[:start], saved, body)


def _format_of(messages: list[Json], body: Json) -> JsonFormat:
    if messages and isinstance(messages[0].get("original"), dict):
        return ExportFormat(format_of([fields(message.get("original")) for message in messages]), is_saved=True)
    summary = fields(fields(body.get("conversation_manager_state")).get("summary_message"))
    return format_of(messages, string(summary, "tracking_id"))


def _in_request(turn: Turn[Any], request: Json, opening: list[str]) -> Turn[Any]:
    """With the request's model, system prompt and tools. `opening` is the text of the list's own system messages."""
    try:
        head = read_request(request | {"messages": [], "system": first(request, "system", "system_prompt")})
    except TypeError as error:
        raise ElbowroomError(str(error)) from None
    model = Model(head.model, None, reply_cap(request, fields(request.get("inferenceConfig"))), "modelId" in request)
    system = "\n".join(filter(None, [head.system, *opening]))
    return replace(turn, model=model, system=system, tools=head.tools)


def _place(values: list[Any]) -> Place:
    """Empty where each of the values is a message."""
    found = [place for value in values for place in _lists_in(value)]
    if found and len(values) > 1:
        raise ElbowroomError(f"It holds {len(values):,} records, not one conversation. Give each a file of its own.")
    return (0, *found[0]) if found else ()


def _lists_in(value: object) -> list[Place]:
    return [place for place in ((), *_PLACES) if isinstance(_get(value, place), list)]


def fault_in(plain: Mapping[str, Any]) -> str | None:
    """What makes this no message, if anything. The core's reader would forgive it, and count an empty message."""
    role, kind = plain.get("role"), string(plain, "type")
    if role is None:
        is_item = kind in ("reasoning", "compaction", "item_reference") or kind.endswith(("_call", "_output"))
        return None if is_item else "has no role"
    if role not in _ROLES:
        return f"has the role {role!r:.40}, which is none of {', '.join(_ROLES)}"
    if not any(name in plain for name in _CONTENTS):
        return "has no content"
    if not isinstance(plain.get("content"), str | list | None):
        return "has content that is neither text nor a list"
    if not all(_is_objects(plain.get(name) or []) for name in ("tool_calls", "invalid_tool_calls")):
        return "has tool_calls that are not a list of objects"
    return None


def _is_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _get(value: Any, place: Sequence[str | int]) -> Any:
    for step in place:
        value = value[step] if isinstance(step, int) else fields(value).get(step)
    return value


def _put(value: Any, place: Sequence[str | int], new: list[Json]) -> Any:
    if not place:
        return new
    copy = value.copy()
    copy[place[0]] = _put(value[place[0]], place[1:], new)
    return copy
