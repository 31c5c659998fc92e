"""Applies an edit to native content blocks, of any API.

Blocks that it leaves alone are handed on as they came. One that it changes keeps its type, and those of its fields.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from elbowroom.messages import cache_points
from elbowroom.messages.edits import BLANK_SCREEN, PLACEHOLDER, SCREENSHOT_RESULT, TEXT, Edit, is_blank
from elbowroom.messages.formats.blocks import read_block
from elbowroom.messages.parts import Media, Part, ProviderSummary, Text, Thinking, ToolCall, ToolResult, to_json

TextBlock = Callable[[str], Any]

BLANK_SCREEN_URL = f"data:image/png;base64,{BLANK_SCREEN.data!s}"

_WRAPPERS = ("toolUse", "toolResult", "function", "custom", "value", "guardContent", "guard_content", "text")
_ABOUT_THE_TEXT = ("citations", "annotations")


def rewrite(content: str | Sequence[Any], edit: Edit, text_block: TextBlock, *, may_be_empty: bool = False) -> Any:
    """The edited content: a string if it was one, else a list. `text_block` writes a text block of this API."""
    if isinstance(content, str):
        return _rewrite_string(content, edit) or ("" if may_be_empty or not edit.drops_blanks else PLACEHOLDER.text)
    parts = [read_block(block) for block in content]
    if edit.keeps_only_summary:  # Ids and cache points stay with the rest of the message.
        return [block for block, part in zip(content, parts, strict=True) if isinstance(part, ProviderSummary)]
    known = [part for part in parts if part is not None]
    edited = iter(edit.apply(known))
    blocks: list[Any] = []
    for block, part in zip(content, parts, strict=True):
        new = part and next(edited)
        if part is None or new is part:
            blocks.append(block)
            continue
        if new:
            blocks.append(_write(block, part, new, edit, text_block))
        elif isinstance(part, Text) and _is_message_item(block):
            blocks.append(block if is_blank(part) else _with_text(block, PLACEHOLDER.text, text_block))
        if blocks and (point := cache_points.fields_of(block)) and _takes_cache_point(blocks[-1]):
            blocks[-1] = {**blocks[-1], **point}
    if ending := edit.ending(known):
        blocks.append(text_block(ending))
    if not may_be_empty and (known or edit.drops_blanks) and not any(map(read_block, blocks)):
        blocks.insert(0, text_block(PLACEHOLDER.text))
    return blocks


def _rewrite_string(content: str, edit: Edit) -> str:
    if edit.within == SCREENSHOT_RESULT:  # The string is the image's URL.
        return BLANK_SCREEN_URL if any(share < 1 for name, share in edit.shares if name != TEXT) else content
    part = edit.apply([Text(content)])[0]
    return "\n\n".join(filter(None, (part.text if isinstance(part, Text) else "", edit.ending(()))))


def _write(block: Any, old: Part, new: Part, edit: Edit, text_block: TextBlock) -> Any:
    if isinstance(new, Text):
        return _with_text(block, new.text, text_block) if isinstance(old, Text) else text_block(new.text)
    if wrapper := _wrapper(block):
        return {**block, wrapper: _write(block[wrapper], old, new, edit, text_block)}
    if isinstance(new, Media):
        return {"type": block["type"], "image_url": BLANK_SCREEN_URL}
    if isinstance(new, ToolCall):
        key = next((key for key in ("input", "args", "arguments") if key in block), "input")
        is_json = isinstance(block.get(key), str) and not isinstance(new.arguments, str)
        changed = {**block, key: to_json(new.arguments) if is_json else new.arguments}
        changed.pop("partial_json", None)  # Left by streaming, and it holds the arguments whole.
        return changed
    assert isinstance(old, ToolResult)
    key = "output" if "output" in block else "content"
    inner = block.get(key) if block.get(key) is not None else ""
    if isinstance(inner, Mapping):
        return {**block, key: rewrite([inner], edit.inside(old), text_block)[0]}
    return {**block, key: rewrite(inner, edit.inside(old), text_block)}


def _with_text(block: Any, text: str, text_block: TextBlock) -> Any:
    """So that its id, and a guardrail's hold on it, stay."""
    if isinstance(block, str):
        return text
    if wrapper := _wrapper(block):
        return {**block, wrapper: _with_text(block[wrapper], text, text_block)}
    if not isinstance(block.get("text"), str):
        return text_block(text)
    return {key: value for key, value in block.items() if key not in _ABOUT_THE_TEXT} | {"text": text}


def _wrapper(block: Mapping[str, Any]) -> str | None:
    return next((key for key in _WRAPPERS if isinstance(block.get(key), Mapping)), None)


def _is_message_item(block: Any) -> bool:
    """The Responses API refuses a reasoning item once the message that followed it is gone."""
    return isinstance(block, Mapping) and str(block.get("id")).startswith("msg_")


def _takes_cache_point(block: Any) -> bool:
    return isinstance(block, Mapping) and not isinstance(read_block(block), Thinking | None)
