"""A clear error where an optional dependency is missing."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ModuleNotFoundError(
            f"This part of Elbowroom needs {', '.join(missing)}. Install the {extra} extra, elbowroom[{extra}]: "
            f'in a clone, pip install ".[{extra}]"',
            name=missing[0],
        )
