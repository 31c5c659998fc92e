"""Cuts a transcript into pieces that a summarizer can read, keeping related messages together."""

import math
from collections.abc import Callable, Iterator, Sequence

from elbowroom.history import transcript
from elbowroom.history.cut_points import exchanges
from elbowroom.history.entries import Entry
from elbowroom.messages import markup

Count = Callable[[str], int]

MOST_PIECES = 24
"""Beyond this, the largest messages are shortened, so that one enormous result cannot cost hundreds of calls."""


def split(entries: Sequence[Entry], size: int, count: Count) -> tuple[list[str], int]:
    """Pieces of at most `size` tokens, and the number of messages that had to be shortened."""
    cap = _cap([entry.tokens for entry in entries], MOST_PIECES * size * 3 // 4)
    turns: list[list[str]] = []
    for unit in exchanges(entries):
        if not turns or entries[unit.start].is_prompt:
            turns.append([])
        turns[-1].append("\n".join(_written(entries[place], cap) for place in unit))
    blocks = [block for turn in turns for block in _blocks(turn, size, count)]
    return pack(blocks, size, count), sum(entry.tokens > cap for entry in entries)


def pack(blocks: Sequence[str], size: int, count: Count) -> list[str]:
    pieces: list[list[str]] = []
    spare = 0
    for block in blocks:
        tokens = count(block) + 1
        if tokens > spare:
            pieces.append([])
            spare = size
        pieces[-1].append(block)
        spare -= tokens
    return ["\n".join(piece) for piece in pieces]


def _blocks(turn: Sequence[str], size: int, count: Count) -> Iterator[str]:
    """A whole turn if it fits, else its exchanges, else parts of those."""
    if count(whole := "\n".join(turn)) <= size:
        yield whole
    else:
        for exchange in turn:
            yield from _parts(exchange, size, count)


def _parts(text: str, size: int, count: Count) -> Iterator[str]:
    """As few as will fit, of about equal length, cut at line ends where there are any."""
    if len(text) < 2 or (parts := math.ceil(count(text) / size)) <= 1:
        yield text
        return
    aim = len(text) * (parts // 2) // parts or 1
    cut = text.rfind("\n", aim * 9 // 10, aim) + 1 or aim
    yield from _parts(text[:cut], size, count)
    yield from _parts(text[cut:], size, count)


def _written(entry: Entry, cap: int) -> str:
    text = transcript.spell(entry.message)
    short = markup.shorten(text, len(text) * cap // entry.tokens, entry.id) if entry.tokens > cap else text
    return markup.tag(transcript.speaker(entry.message), markup.quote(text) if short is text else short)


def _cap(sizes: list[int], total: int) -> int:
    """The largest size for one message that brings all within `total`. Ordinary messages are never cut."""
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > total:
            return max(total // (len(sizes) - done), 2_000)
        total -= size
    return max(sizes, default=0)
