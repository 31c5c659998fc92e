"""Where chats are kept."""

import os
import re
import secrets
import time
from pathlib import Path

from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage

from elbowroom import ElbowroomError

_NAME = re.compile(r"\w[\w.-]{0,59}")


def folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share", "elbowroom")


def open_session(name: str | None) -> SnapshotSessionManager:
    """A chat with no name is given one, so that it can be resumed all the same."""
    if name is None:
        name = f"{time.strftime('%Y-%m-%d')}-{secrets.token_hex(3)}"
    if not _NAME.fullmatch(name):
        raise ElbowroomError(f"{name!r} cannot name a session. Use up to 60 letters, digits, dots and dashes.")
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ElbowroomError(
            f"Cannot keep sessions in {folder()}: {error.strerror}. Set XDG_DATA_HOME to a folder that you can write."
        ) from error
    # At each message, so that a prompt is safe before its reply begins.
    return SnapshotSessionManager(name, storage=LocalFileStorage(str(folder())), save_latest_on="message")
