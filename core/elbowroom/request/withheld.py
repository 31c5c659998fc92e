"""Files that a request leaves out because the provider has refused them. The stored messages keep them."""

from collections.abc import Collection

from elbowroom.history.entries import Entry
from elbowroom.messages.edits import attachment_key
from elbowroom.messages.parts import Media, walk


def files_in(entry: Entry) -> dict[str, Media]:
    """A message's attachments, by the name of the remedy that withholds each.

    The message's id is part of that name, so a file that the user attaches again is tried again.
    """
    media = (part for part in walk(entry.message.parts) if isinstance(part, Media))
    return {f"{entry.id}/{attachment_key(part)}": part for part in media}


def shares(entry: Entry, remedies: Collection[str]) -> dict[str, float]:
    """The shares for an `Edit` that takes out those of a message's files which these remedies withhold."""
    prefix = f"{entry.id}/"
    return {name.removeprefix(prefix): 0.0 for name in remedies if name.startswith(prefix)}


def is_file(remedy: str) -> bool:
    return "/" in remedy
