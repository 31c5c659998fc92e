"""Measures what is held by walking the objects, since a process's resident size seldom falls."""

import gc
import sys
from types import FunctionType, ModuleType


def reachable(roots, stop_at=()):
    seen, pending = {}, list(roots)
    while pending:
        each = pending.pop()
        if id(each) not in seen and not issubclass(type(each), stop_at):
            seen[id(each)] = each
            pending += gc.get_referents(each)
    return seen.values()


def bytes_held_by(owner):
    """Code leads to every module's globals, which are not the owner's."""
    return sum(map(sys.getsizeof, reachable([owner], stop_at=(type, ModuleType, FunctionType))))


def matches_in_process(pattern):
    """What the pattern finds in all the text that this process still holds."""
    gc.collect()
    texts = (each for each in reachable(gc.get_objects()) if type(each) is str)
    return {match for text in texts for match in pattern.findall(text)}
