"""How Anthropic's Messages, Bedrock's Converse and OpenAI's Responses differ from Chat Completions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from elbowroom.messages.edits import SCREENSHOT_RESULT, Edit
from elbowroom.messages.formats.access import Json, as_data, at, fields, items, string
from elbowroom.messages.formats.json_format import JsonFormat, with_text_as
from elbowroom.messages.formats.rewriting import BLANK_SCREEN_URL, rewrite
from elbowroom.messages.parts import Message, ProviderSummary, ToolResult


class AnthropicFormat(JsonFormat):
    def grouped(self, messages: list[Any]) -> list[Any]:
        """All of a step's results go in one message, those that Elbowroom supplied for unanswered calls too."""
        grouped: list[Any] = []
        for message in messages:
            if grouped and self.read(message).results and self.read(grouped[-1]).results:
                grouped[-1] = grouped[-1] | {"content": [*grouped[-1]["content"], *message["content"]]}
            else:
                grouped.append(message)
        return grouped

    def _result(self, result: ToolResult, text: str) -> Json:
        block = {"type": "tool_result", "tool_use_id": result.call_id, "content": text, "is_error": True}
        return self._message("user", [block])


@dataclass(frozen=True)
class ConverseFormat(AnthropicFormat):
    """Bedrock's Converse. Strands uses it too, and adds an id and metadata to each message."""

    summary_id: str | None = None
    """The id of the message in which Strands' own summarizing manager left its summary."""

    def name(self, native: Any) -> str | None:
        name: str | None = native.get("tracking_id")
        return name

    def read(self, native: Any) -> Message:
        message = super().read(native)
        if self.summary_id and self.name(native) == self.summary_id:
            message = with_text_as("summary", message)
        # Only a provider's own summary hides what precedes it. Strands writes the same block for its own.
        has_summary = any(isinstance(part, ProviderSummary) for part in message.parts)
        if has_summary and not any(at(block, "summary", "provider") for block in items(native["content"])):
            message = with_text_as("summary", message, ProviderSummary)
        return message

    def is_pinned(self, native: Any) -> bool:
        return at(native, "metadata", "custom", "pinned") is True or super().is_pinned(native)

    def edit(self, native: Any, edit: Edit) -> Any:
        """Converse has no SDK objects to look for, which would be costly on every call."""
        return self._edited(native, native, edit)

    def write(self, message: Message, id: str) -> Any:
        written = super().write(message, id)
        return written | {"tracking_id": id} if self.keeps_names else written

    def _message(self, role: str, content: str | list[Any]) -> Json:
        return {"role": role, "content": [{"text": content}] if isinstance(content, str) else content}

    def _result(self, result: ToolResult, text: str) -> Json:
        block = {"toolUseId": result.call_id, "status": "error", "content": [{"text": text}]}
        return self._message("user", [{"toolResult": block}])

    def _text_block(self, role: str, text: str) -> Json:
        return {"text": text}


class ResponsesFormat(JsonFormat):
    """OpenAI's Responses, where a call, its output and reasoning are each an item of the list."""

    def edit(self, native: Any, edit: Edit) -> Any:
        if string(fields(native), "type") in ("", "message"):
            return super().edit(native, edit)
        item, *_ = rewrite([as_data(native)], edit, partial(self._text_block, "user")) or [native]
        # Where nothing is left of an item, its stand-in is text, which needs a message around it.
        return self._message("assistant", item["text"]) if at(item, "type") == "input_text" else item

    def _result(self, result: ToolResult, text: str) -> Json:
        """The API wants each kind of call answered in kind, and a computer's with an image."""
        screenshot = {"type": "computer_screenshot", "image_url": BLANK_SCREEN_URL}
        output = screenshot if result.kind == SCREENSHOT_RESULT else text
        return {"type": result.kind, "call_id": result.call_id, "output": output}

    def _text_block(self, role: str, text: str) -> Json:
        return {"type": "output_text" if role == "assistant" else "input_text", "text": text}
