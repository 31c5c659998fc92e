"""Tools and their calls, as each provider writes them into the prompt."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from elbowroom.formats.values import Fields, fields, items, spelled, string
from elbowroom.messages import Tool


@dataclass(frozen=True, slots=True)
class Style:
    tool: Callable[[Tool], str]
    arguments: Callable[[object], str]


def _as_json(tool: Tool) -> str:
    return spelled({"description": tool.description, "name": tool.name, "parameters": tool.schema})


def _as_parameters(arguments: object) -> str:
    """Claude writes each argument in a tag of its own, so strings are neither quoted nor escaped."""
    if not isinstance(arguments, Mapping):
        return spelled(arguments)
    return "\n".join(f"{name} {spelled(value)}" for name, value in arguments.items())


def _as_compact_json(arguments: object) -> str:
    if isinstance(arguments, str):
        return arguments
    try:
        return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, ValueError):
        return spelled(arguments)


def _as_typescript(tool: Tool) -> str:
    if tool.schema and tool.schema.get("type", "object") != "object":
        return _as_json(tool)
    parameters = f"_: {_type(tool.schema, tool.schema)}" if tool.schema.get("properties") else ""
    return f"{_comment(tool.description)}type {tool.name} = ({parameters}) => any;\n\n"


def _comment(text: str) -> str:
    return "".join(f"// {line}\n" for line in text.splitlines())


def _type(schema: Fields, root: Fields) -> str:
    if reference := string(schema, "$ref"):
        name = reference.rpartition("/")[2]
        definitions = dict(fields(root.get("$defs")))
        # Without its own definition, a type that refers to itself ends.
        target = fields(definitions.pop(name, None))
        return _type(target, {"$defs": definitions}) if len(definitions) < _MOST_DEFINITIONS else name
    if choices := items(schema.get("enum")):
        return " | ".join(f'"{choice}"' for choice in choices)
    if variants := items(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
        return " | ".join(_type(fields(variant), root) for variant in variants)
    if schema.get("properties"):
        return "{\n" + "".join(_properties(schema, root)) + "}"
    if schema.get("type") == "array":
        return _type(fields(schema.get("items")), root) + "[]"
    return " | ".join(map(str, items(schema.get("type")))).replace("integer", "number") or "any"


def _properties(schema: Fields, root: Fields) -> Iterator[str]:
    required = items(schema.get("required"))
    for name, value in fields(schema["properties"]).items():
        inner = fields(value)
        default = f" // default: {spelled(inner['default'])}" if inner.get("default") is not None else ""
        mark = "" if name in required else "?"
        yield f"{_comment(string(inner, 'description'))}{name}{mark}: {_type(inner, root)},{default}\n"


_MOST_DEFINITIONS = 6

CLAUDE = Style(_as_json, _as_parameters)
GPT = Style(_as_typescript, _as_compact_json)
GENERIC = Style(_as_json, spelled)
