"""Ids, paths, URLs and symbols that the agent typed in its calls, and that the request would otherwise lack.

A model cannot guess one, but a name without its meaning is worth little, and recall finds any. So there are few.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from elbowroom.compaction.digest import credentials
from elbowroom.compaction.digest.calls import Step, unescaped
from elbowroom.messages import markup
from elbowroom.messages.formats.access import spelled
from elbowroom.util.fitting import most_that_fits

Ledger = dict[str, tuple[float, int]]
"""How often each name was typed, and the position of its last use."""

_LONGEST = 120
_MOST_READ = 20_000
"""Characters read of one argument. No digest could hold the names of more."""
_WORD = re.compile(r"https?://[^\s<>\"'`|\\)\]}，。、）]*[\w/]|(?:[A-Za-z]:\\|~?/\.?)?\w[\w.@/\\-]*\w")
_SIGN_OF_A_NAME = re.compile(
    r"[_@\\]|[a-z][A-Z]|[^\W\d]\.[A-Za-z]|[A-Za-z]-?\d\d|\d[A-Za-z]\w*\d|\d{5}|\d\.\d+\.\d|/.*/.*/|/\."
)
_SLUG = re.compile(r"\w+(?:-\w+)+")


def typed(step: Step) -> Iterator[str]:
    """Not those inside a file's text, which are mostly the words of its language."""
    for name, argument in step.safe_arguments.items():
        value = credentials.without(f"{name}={spelled(argument)[:_MOST_READ]}")[0].partition("=")[2]
        if step.paths and "\n" in value:
            continue
        # Hyphens alone make no name in prose, but a whole argument such as a bucket's name is one.
        if len(value) <= _LONGEST and _SLUG.fullmatch(value):
            yield value
        words = _WORD.findall(unescaped(value))
        yield from (word for word in set(words) if 5 <= len(word) <= _LONGEST and _SIGN_OF_A_NAME.search(word))


def note(ledger: Ledger, names: Iterable[str], position: int) -> None:
    for name in sorted(set(names)):
        ledger[name] = (ledger.get(name, (0, 0))[0] + 1, position)


def ranked(ledger: Ledger, position: int, window: int) -> list[str]:
    """Most useful first, for the room that each takes. One that was used more, and more lately, is more useful."""

    def usefulness(name: str) -> float:
        uses, last = ledger[name]
        return math.log1p(2 * uses) / (1 + (position - last) / (3 * window)) / math.sqrt(len(name) + 8)

    # Earlier releases also noted, with less weight, the names that had only scrolled by.
    return sorted((name for name in ledger if ledger[name][0] >= 1), key=usefulness, reverse=True)


def foremost(ledger: Ledger, position: int, window: int, length: int) -> Ledger:
    """The most useful, up to so many characters."""
    return {name: ledger[name] for name in ranked(ledger, position, window) if (length := length - len(name)) >= 0}


def section(ranking: Sequence[str], visible: str, budget: int, count: Callable[[str], int]) -> str:
    """The first names that fit, but none that is already to be read in the request."""
    missing = [name for name in ranking if not all(step in visible for step in name.rsplit("/", 1))]

    def written(some: int) -> str:
        names = markup.quote(" ".join(sorted(missing[:some])))
        return markup.tag("names", names, note="typed in earlier calls") if some else ""

    return written(most_that_fits(len(missing), lambda some: count(written(some)), budget))


def inherited(digest: str) -> list[str]:
    return [word for word in markup.section(digest, "names").split() if not word.endswith(":")]
