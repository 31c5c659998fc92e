"""The public API as data, so that a release can be recorded and later ones compared with it.

python -m tests.support.api > tests/fixtures/api/VERSION.json
"""

import dataclasses
import inspect
import json
from importlib import import_module

PACKAGES = ("elbowroom", "elbowroom_strands", "elbowroom_langchain", "elbowroom_sdk")


def describe():
    """For each public name and member: its parameters if it can be called, or else None."""
    from langchain_core.language_models import FakeListChatModel

    from elbowroom import Settings
    from elbowroom_langchain import ElbowroomCallbackHandler

    modules = map(import_module, PACKAGES)
    found = {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}
    # Users were handed these before they could import them.
    found["elbowroom.Reminders"] = type(Settings(reminders=True).reminders)
    found["elbowroom_langchain.Trimmer"] = type(ElbowroomCallbackHandler().trimmer(FakeListChatModel(responses=[])))

    api = {}
    for name, value in found.items():
        api[name] = _parameters(value)
        if inspect.isclass(value):
            api |= {f"{name}.{member}": _parameters(getattr(value, member, None)) for member in _members(value)}
    return dict(sorted(api.items()))


def _members(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("elbowroom")]
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    names = {name for base in own for name in vars(base)} | {field.name for field in fields}
    return [name for name in names if not name.startswith("_")]


def _parameters(value):
    function = value.__init__ if inspect.isclass(value) else value
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return None
    written = [_written(parameter) for parameter in inspect.signature(function).parameters.values()]
    return ["async"] * inspect.iscoroutinefunction(function) + written


def _written(parameter):
    default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
    return f"{parameter.kind.name.lower()} {parameter.name}{default}"


if __name__ == "__main__":
    rows = (f"  {json.dumps(name)}: {json.dumps(parameters)}" for name, parameters in describe().items())
    print("{\n" + ",\n".join(rows) + "\n}")
