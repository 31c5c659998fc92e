"""Generated conversations with facts planted in them.

Each fact hangs on an invented name or a number, which a paraphrase keeps and no model can guess.
"""

import random
import re
from dataclasses import dataclass

from tests.benchmarks.turns import Step, Turn
from tests.benchmarks.workload import Workload, rough_tokens

KINDS = ("constraints", "decisions", "values", "errors", "open tasks", "paths")

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")
_WORDINGS = {
    "constraints": (
        "Never restart the {name} cluster, whatever else you do.",
        "One more thing: the {name} database is off limits for us.",
        "From now on, get approval from {name} before each release.",
    ),
    "decisions": (
        "I chose the {name} queue, because it is the one that takes {number} writes a second.",
        "We will use the {name} library, since the other one leaks {number} handles an hour.",
    ),
    "values": ("Rows waiting to be billed: {number}", "The staging server listens on port {number}."),
    "errors": (
        "Error: the {name} gateway refused the connection.",
        "FAILED: the certificate of the {name} service has expired.",
    ),
    "open tasks": (
        "I have not migrated the {name} reports yet. That is still to do.",
        "What remains is to write tests for the {name} importer.",
    ),
    "paths": ("services/{lower}/settings.py", "deploy/{lower}.yaml"),
}


@dataclass(frozen=True)
class Fact:
    kind: str
    marks: tuple[str, ...]
    """A text keeps the fact if it has all of these. For a decision, they are the choice and its reason."""

    def is_in(self, text):
        text = _THOUSANDS.sub("", text).lower()
        return all(re.search(rf"(?<![a-z0-9]){re.escape(mark.lower())}(?![a-z0-9])", text) for mark in self.marks)


def conversation(seed, tokens, each):
    """About `tokens` of turns, and the facts in them: `each` of every kind, in random places among routine work."""
    chance, work = random.Random(seed), Workload(seed)
    facts, turns = zip(*(_plant(kind, chance, work) for kind in KINDS * each), strict=True)
    taken = sum(rough_tokens(turn.texts) for turn in turns)
    turns = [*turns, *work.turns_of_size(tokens - taken, lines=min(tokens // 400, 30))]
    chance.shuffle(turns)
    return turns, facts


def _plant(kind, chance, work):
    name = "".join(chance.sample(_SYLLABLES, 3))
    wording = chance.choice(_WORDINGS[kind])
    fields = {"name": name.title(), "lower": name, "number": str(chance.randrange(10_000, 65_000))}
    text = wording.format(**fields)
    marks = (text,) if kind == "paths" else tuple(value for key, value in fields.items() if f"{{{key}}}" in wording)

    def using(tool, arguments, result):
        # The closing reply repeats nothing, so that the fact is in the tool exchange alone.
        return [Step("", [work.call(tool, arguments, result)]), Step("That has run.")]

    turn = {
        "constraints": Turn(text, [Step("Understood.")]),
        "decisions": Turn("Which one should we use?", [Step(text)]),
        "values": Turn("Look up the figure that we need.", using("run", {"command": "make status"}, text)),
        "errors": Turn("Try the deployment.", using("run", {"command": "make deploy"}, text)),
        "open tasks": Turn("Where are we?", [Step(text)]),
        "paths": Turn("Raise the timeout.", using("edit_file", {"path": text, "timeout": 60}, "Saved.")),
    }[kind]
    return Fact(kind, marks), turn
