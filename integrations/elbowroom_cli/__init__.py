"""The `elbowroom` command."""

import sys

from elbowroom.extras import require

__all__ = ["main"]


def main() -> None:
    try:
        require("cli", "prompt_toolkit", "rich", "strands", "typer")
    except ModuleNotFoundError as error:
        sys.exit(f"elbowroom: {error}")

    from elbowroom_cli.app import run

    run()
