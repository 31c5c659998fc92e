"""What providers insist on in the shape of a request, and how they word it when they refuse one."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from elbowroom.messages.parts import Message, Other, Text, ToolResult
from elbowroom.providers.models import O_SERIES, Model, plain_name


@dataclass(frozen=True, slots=True)
class Rules:
    """The first two bind what Elbowroom adds or removes. The others say what it may do to the history itself."""

    alternates: bool = False
    """The user and the assistant take turns, and a tool loop ends with the assistant's words."""
    places_system: bool = False
    """A system message follows the user's, and the assistant's follows it."""
    mends: bool = False
    """Every call gets a result and every result has a call, no text is blank, and the user speaks first."""
    orders_history: bool = False
    """The order of roles is put right even where the conversation itself broke it."""


STRICTEST = Rules(alternates=True, places_system=True)
"""The form that every server takes."""


@dataclass(frozen=True, slots=True)
class _Row:
    """It applies where all that it names matches."""

    rules: Rules
    model: str = ""
    client: str = ""
    endpoint: str = ""
    option: str = ""

    def matches(self, model: Model) -> bool:
        return bool(
            re.search(self.model, plain_name(model.id))
            and re.search(self.client, model.client)
            and re.search(self.endpoint, model.endpoint)
            and (not self.option or model.options.get(self.option))
        )


# The first row that matches decides, and a model with none gets the strictest form.
_ROWS = (
    # These guard the last user message that has text. Turns that alternate keep Elbowroom's words out of that one.
    # Sources: strands/models/bedrock.py and langchain_aws/chat_models/bedrock_converse.py.
    _Row(STRICTEST, option="guardrail_latest_message"),
    _Row(STRICTEST, option="guard_last_turn_only"),
    # A local server applies its model's chat template, whatever the model is called. Those of Gemma, Command and many
    # Mistral models raise "roles must alternate". Source: the templates, which tests/real/test_templates.py renders.
    _Row(STRICTEST, client="Ollama|LlamaCpp"),
    # No user message after a tool's: https://github.com/nicholasgriffintn/ai-platform/issues/414
    # No system message after a tool's or the assistant's: mistral_common/protocol/instruct/validator.py
    _Row(STRICTEST, client="Mistral"),
    _Row(STRICTEST, endpoint=r"\bmistral\.ai\b"),
    # Neighbours of one role are joined. Source for system messages: langchain_anthropic/chat_models.py.
    _Row(Rules(places_system=True), model="^claude-"),
    # Other models take no text in a turn of tool results. Source: strands/models/bedrock.py.
    _Row(STRICTEST, client="Bedrock"),
    # A call follows the user or a result: https://github.com/google-gemini/gemini-cli/issues/11814
    _Row(STRICTEST, model="gemini"),
    # Any order. Source: the `messages` and `input` parameters in OpenAI's SDK. gpt-oss is an open model.
    _Row(Rules(), model=rf"(^|/)((chat)?gpt-\d|codex|computer-use)|{O_SERIES}\b"),
)

_REFUSALS = {
    "order": (
        r"must alternate|alternat\w+ (between )?(user|human)|should be interleaved",  # Templates, Bedrock, DeepSeek
        r"(successive|consecutive) (user|assistant|messages)",
        r"unexpected role\W+\w+\W+after role",  # Mistral
        r"blocks cannot be provided in the same turn",  # Bedrock
        r"function call turns? comes? immediately after a user",  # Gemini
        r"non-consecutive system messages|system\W+(messages?|role)[^.\n]{0,30} must (\w+ )?(follow|precede)",  # Claude
    ),
    "form": (
        # A call without its result, or a result without its call.
        r"without .tool_result. blocks|unexpected .tool_use_id|each tool_use must have a single result",  # Anthropic
        r"must be followed by tool messages|must be a response to a prece+ding",  # OpenAI
        r"no tool (output|call) found for|tool_call_id. of .{1,80} not found",
        r"expected toolresult blocks|toolresult blocks at .{1,40} exceeds",  # Bedrock
        r"same number of function calls and responses|unexpected tool call id|more tool responses",  # Mistral
        r"function response (turns? comes? immediately|parts is equal)",  # Gemini
        # Blank text.
        r"non-empty content|content (blocks )?must (be non-empty|contain non-whitespace|not be empty)",
        r"empty text blocks|(text|content) field in the .{1,80} is (blank|empty)|content\W+string too short",
        r"must have either content or tool_calls|contents?\.parts must not be empty|must have a text parameter",
        # The assistant speaks first.
        r"first message must (use|have|be)|must start with a user",
    ),
}

_HISTORY_OPTIONS = (
    *("use_previous_response_id", "previous_response_id", "conversation"),  # ChatOpenAI, and OpenAI's SDK
    "previous_interaction_id",  # Google's SDK
    "thread",  # Anthropic's SDK, whose tool_runner uses it by default
)
"""With these, a request adds to what the server has stored."""

# Blocks that are answered by a later one with the same id, perhaps several messages on. Sources: the block and item
# types in the SDKs of Anthropic and OpenAI, and langchain_core/messages/content.py.
_OPENERS = {
    *("server_tool_use", "mcp_tool_use"),
    *("program", "tool_search_call", "apply_patch_call", "shell_call", "local_shell_call", "clock_call"),
    "mcp_approval_request",
    "server_tool_call",
}
_ANSWERS = ("_result", "_output", "_response")
_SERVER_TOOL = re.compile("server_tool|mcp_tool_use|_call$|^program$")


def rules_for(model: Model, learnt: Collection[str] = (), may_mend: bool = False) -> Rules:
    """`learnt` holds the names, as `broken_rule` gives them, of the rules that refusals have shown."""
    if "order" in learnt:
        return replace(STRICTEST, mends=True, orders_history=True)
    rules = next((row.rules for row in _ROWS if row.matches(model)), STRICTEST)
    return replace(rules, mends=may_mend or "form" in learnt)


def broken_rule(refusal: str) -> str | None:
    """The name of the rule that a refusal speaks of, or None if it is not about the shape of the messages."""
    text = refusal.lower()
    return next((name for name, wordings in _REFUSALS.items() if re.search("|".join(wordings), text)), None)


def holds_history(model: Model) -> str | None:
    """Why Elbowroom can only watch, if the provider keeps the conversation."""
    extra = model.options.get("extra_body")
    options = {**extra, **model.options} if isinstance(extra, Mapping) else model.options
    name = next((name for name in _HISTORY_OPTIONS if options.get(name)), None)
    return name and f"the provider holds the history. To let Elbowroom compact, turn off {name}."


def still_open(spans: frozenset[str], message: Message) -> frozenset[str]:
    """The ids of calls that are unfinished after this message, such as of the server's code that waits for a tool.

    Until they finish, the messages from the first of them on stay together, and nothing may be put among them.
    """
    newest = ""
    for part in message.parts:
        match part:
            case Other(ref=id, kind=kind) if kind in _OPENERS and id:
                spans, newest = spans | {id}, id
            case Other(ref=id, kind=kind) if kind.endswith(_ANSWERS):
                # What the server ran at once, such as OpenAI's tool search, may share no id with its answer.
                spans -= {id if id in spans else newest}
            case ToolResult(call_id=id):
                spans = spans | {id} if part.is_running else spans - {id}
            case Text() if message.role == "user" and not message.results:
                spans = frozenset()  # The user has moved on, and they never will.
    return spans


def ran_server_tool(message: Message) -> bool:
    parts = (*message.parts, *message.carried)
    return any(isinstance(part, Other) and _SERVER_TOOL.search(part.kind) for part in parts)


def shortens_prompts(model: Model) -> bool:
    """Whether Anthropic or OpenAI is asked to shorten a long prompt itself."""
    return bool(model.options.get("context_management")) or model.options.get("truncation") == "auto"
