"""The one way by which an integration reaches past the public names. It is internal, and may change in any release.

Start at `Host`, which is all that the core asks of an integration, and `Call`, which is what an integration runs.
"""

from elbowroom import tools
from elbowroom.call.engine import CompactionHook, Engine, Listener
from elbowroom.call.model_call import Call
from elbowroom.call.reconcile import is_aside
from elbowroom.compaction.summary.prompts import SummaryFunction
from elbowroom.conversation.commands import COMMANDS
from elbowroom.conversation.own_tools import use_tool
from elbowroom.errors import storage_error, watching_error
from elbowroom.history import transcript
from elbowroom.history.cache import ConversationCache
from elbowroom.history.compaction_state import CompactionState, Digest, Record
from elbowroom.history.entries import Entry, fingerprint, short_id
from elbowroom.history.reader import MessageAdapter
from elbowroom.history.state import State, decode
from elbowroom.host import ConversationData, Host, Reply, Request, RetryPolicy, SummaryModel, split_transient
from elbowroom.messages import cache_points, markup
from elbowroom.messages.edits import SCREENSHOT_RESULT, Edit
from elbowroom.messages.formats.access import fields, first, items, string
from elbowroom.messages.formats.blocks import read_content
from elbowroom.messages.formats.carried import in_extra_fields, signatures_in
from elbowroom.messages.formats.requests import read_request
from elbowroom.messages.formats.tools import read_tool
from elbowroom.messages.formats.turns import read_message
from elbowroom.messages.parts import INHERITED, Message, Other, ProviderSummary, Text, Tool, ToolResult, to_json, walk
from elbowroom.messages.rewriting import BLANK_SCREEN_URL, rewrite, typed_text
from elbowroom.providers import summary_options
from elbowroom.providers.limits import limits_for
from elbowroom.providers.models import Model, reply_cap
from elbowroom.providers.rules import holds_history
from elbowroom.request.measurement import Measurement
from elbowroom.request.view import DIGEST, REMINDER, digest_id
from elbowroom.settings import Overrides
from elbowroom.signals.status_line import SEPARATOR
from elbowroom.util import wording
from elbowroom.util.files import as_text, read_file
from elbowroom.util.lru import LruCache
from elbowroom.util.run_mode import ASYNC, SYNC, CallerLoop, RunMode, detached, run

__all__ = [
    "ASYNC",
    "BLANK_SCREEN_URL",
    "COMMANDS",
    "DIGEST",
    "INHERITED",
    "REMINDER",
    "SCREENSHOT_RESULT",
    "SEPARATOR",
    "SYNC",
    "Call",
    "CallerLoop",
    "CompactionHook",
    "CompactionState",
    "ConversationCache",
    "ConversationData",
    "Digest",
    "Edit",
    "Engine",
    "Entry",
    "Host",
    "Listener",
    "LruCache",
    "Measurement",
    "Message",
    "MessageAdapter",
    "Model",
    "Other",
    "Overrides",
    "ProviderSummary",
    "Record",
    "Reply",
    "Request",
    "RetryPolicy",
    "RunMode",
    "State",
    "SummaryFunction",
    "SummaryModel",
    "Text",
    "Tool",
    "ToolResult",
    "as_text",
    "cache_points",
    "decode",
    "detached",
    "digest_id",
    "fields",
    "fingerprint",
    "first",
    "holds_history",
    "in_extra_fields",
    "is_aside",
    "items",
    "limits_for",
    "markup",
    "read_content",
    "read_file",
    "read_message",
    "read_request",
    "read_tool",
    "reply_cap",
    "rewrite",
    "run",
    "short_id",
    "signatures_in",
    "split_transient",
    "storage_error",
    "string",
    "summary_options",
    "to_json",
    "tools",
    "transcript",
    "typed_text",
    "use_tool",
    "walk",
    "watching_error",
    "wording",
]
