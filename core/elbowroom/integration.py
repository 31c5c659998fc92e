"""The one way by which an integration reaches past the public names. It is internal, and may change in any release.

Start at `Room`, which runs calls and gives handles, and `Turn`, which is how an integration describes a conversation.
"""

from elbowroom import tools
from elbowroom.call.engine import CompactionHook, Engine, Listener
from elbowroom.call.model_call import Call
from elbowroom.call.replies import reply_from
from elbowroom.compaction.summary.prompts import SummaryFunction
from elbowroom.conversation import looking_back
from elbowroom.conversation.commands import COMMANDS
from elbowroom.errors import storage_error, watching_error
from elbowroom.history import transcript
from elbowroom.history.compaction_state import CompactionState, Digest, Record
from elbowroom.history.entries import Entry
from elbowroom.history.reader import Format, History, Reader
from elbowroom.history.state import GAUGE, MEMORY, State, StateCopy, changes, decode
from elbowroom.history.usage_state import Filters
from elbowroom.keeping.activity import OpenTurn
from elbowroom.keeping.keys import Key
from elbowroom.keeping.stores import ByteStore, StateStore
from elbowroom.messages.edits import Edit
from elbowroom.messages.formats import authors
from elbowroom.messages.formats.access import as_data, fields, first, string
from elbowroom.messages.formats.blocks import read_call
from elbowroom.messages.formats.detection import format_of
from elbowroom.messages.formats.dialects import AnthropicFormat, ConverseFormat, ResponsesFormat
from elbowroom.messages.formats.json_format import JsonFormat
from elbowroom.messages.formats.langchain import LangChainFormat
from elbowroom.messages.formats.requests import read_request, read_tool
from elbowroom.messages.parts import Message, Text, Tool
from elbowroom.providers import summary_options
from elbowroom.providers.limits import limits_for
from elbowroom.providers.models import Model, reply_cap
from elbowroom.providers.prices import Prices, prices_for
from elbowroom.providers.rules import holds_history
from elbowroom.request.measurement import Measurement
from elbowroom.request.view import DIGEST, REMINDER, digest_id
from elbowroom.request.window import Window
from elbowroom.room import Room
from elbowroom.settings import Overrides
from elbowroom.signals.status_line import SEPARATOR
from elbowroom.turn import Archive, Reply, Request, RetryPolicy, Summarizing, SummaryModel, Turn, split_transient
from elbowroom.util import clock, wording
from elbowroom.util.files import as_text, read_file
from elbowroom.util.lru import LruCache
from elbowroom.util.run_mode import ASYNC, SYNC, CallerLoop, RunMode, detached, run
from elbowroom.visibility.sight import WITHHELD
from elbowroom.visibility.witness import seen_through

__all__ = [
    "ASYNC",
    "COMMANDS",
    "DIGEST",
    "GAUGE",
    "MEMORY",
    "REMINDER",
    "SEPARATOR",
    "SYNC",
    "WITHHELD",
    "AnthropicFormat",
    "Archive",
    "ByteStore",
    "Call",
    "CallerLoop",
    "CompactionHook",
    "CompactionState",
    "ConverseFormat",
    "Digest",
    "Edit",
    "Engine",
    "Entry",
    "Filters",
    "Format",
    "History",
    "JsonFormat",
    "Key",
    "LangChainFormat",
    "Listener",
    "LruCache",
    "Measurement",
    "Message",
    "Model",
    "OpenTurn",
    "Overrides",
    "Prices",
    "Reader",
    "Record",
    "Reply",
    "Request",
    "ResponsesFormat",
    "RetryPolicy",
    "Room",
    "RunMode",
    "State",
    "StateCopy",
    "StateStore",
    "Summarizing",
    "SummaryFunction",
    "SummaryModel",
    "Text",
    "Tool",
    "Turn",
    "Window",
    "as_data",
    "as_text",
    "authors",
    "changes",
    "clock",
    "decode",
    "detached",
    "digest_id",
    "fields",
    "first",
    "format_of",
    "holds_history",
    "limits_for",
    "looking_back",
    "prices_for",
    "read_call",
    "read_file",
    "read_request",
    "read_tool",
    "reply_cap",
    "reply_from",
    "run",
    "seen_through",
    "split_transient",
    "storage_error",
    "string",
    "summary_options",
    "tools",
    "transcript",
    "watching_error",
    "wording",
]
