"""Makes text from a model, a server or a file safe to show in a terminal."""

import re

# Controls other than tab and newline, overrides of the writing direction, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")


def defused(text: str) -> str:
    """It goes character by character, so an escape that is split between two chunks of a stream is caught too."""
    return _UNSAFE.sub("\ufffd", text.replace("\r", ""))
