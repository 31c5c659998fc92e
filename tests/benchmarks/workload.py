"""Seeded, generated work of a coding agent. Repeated text would flatter every cache and index, so it varies."""

import json
import random
from itertools import accumulate, count

from tests.benchmarks.turns import Call, Step, Turn

SYSTEM = "You are a careful coding assistant."
TOOLS = ("query", "read_file", "run")

_NOUNS = """account address audit balance batch buffer cache carrier cart channel client coupon cursor customer deadline
discount draft event export filter header index invoice label ledger locale manifest message metric order parcel payment
policy price profile quota receipt record refund region report request route schema session shipment signal stock stream
supplier tariff template tenant ticket token upload voucher wallet warehouse worker"""
_VERBS = """apply build check close collect compare convert encode fetch format load merge parse publish queue read
refresh render resolve round save scan send sort split store sync update validate write"""
_ASKS = (
    "Can you {verb} the {noun} in {path}?",
    "Have a look at why {symbol} is slow to {verb} one {noun}.",
    "Next, {verb} the {noun} and tell me what {symbol} does with it.",
    "The {noun} looks wrong since yesterday. Is {path} involved?",
    "Thanks. What happens to the {noun} when we {verb} it twice?",
)
_REMARKS = (
    "{symbol} has to {verb} each {noun} before it returns.",
    "I looked at {path}, and the {noun} is handled as expected.",
    "Nothing there would {verb} the {noun} a second time.",
    "The {noun} comes from {symbol}, which is covered by tests.",
)
_NAMES = 20_000


def rough_tokens(texts):
    """The size of these messages, in no time worth measuring. The rate is o200k_base's on this text."""
    return round(sum(map(len, texts)) / 3.25) + 4 * len(texts)


class Workload:
    def __init__(self, seed=0):
        self._random, self._ids = random.Random(seed), count()
        self._nouns, self._verbs = _NOUNS.split(), _VERBS.split()
        # As in real work, a few names come up all the time and most come up once.
        self._popularity = list(accumulate(1 / rank for rank in range(1, _NAMES + 1)))

    def turn(self, lines=8):
        """Four messages: a request, a tool call, a result of about `lines` lines, and an answer."""
        name, arguments, write = self._random.choice(
            [
                ("read_file", {"path": self.path()}, self._code_line),
                ("run", {"command": f"pytest -k {self.symbol()}"}, self.log_line),
                ("query", {"table": self._noun()}, self._json_line),
            ]
        )
        result = "\n".join(write() for _ in range(self._random.randint(1 + lines // 2, 1 + lines * 3 // 2)))
        steps = [Step("", [self.call(name, arguments, result)]), Step(self._sentence(_REMARKS))]
        return Turn(self.question(), steps)

    def turns(self, messages):
        return [self.turn() for _ in range(messages // 4)]

    def turns_of_size(self, tokens, lines=8):
        turns, missing = [], tokens
        while missing > 0:
            turns.append(self.turn(lines))
            missing -= rough_tokens(turns[-1].texts)
        return turns

    def call(self, name, arguments, result):
        return Call(f"call_{next(self._ids)}", name, arguments, result)

    def question(self):
        return self._sentence(_ASKS)

    def symbol(self):
        return "_".join(self._name_words())

    def path(self):
        verb, first, second = self._name_words()
        return f"src/{first}/{verb}_{second}.py"

    def log_line(self):
        moment = ":".join(f"{self._random.randrange(limit):02}" for limit in (24, 60, 60))
        return f"{moment} INFO {self.symbol()} took {self._random.randrange(900)} ms for {self._key()}"

    def _code_line(self):
        return f"    {self._noun()} = {self.symbol()}({self._noun()}, limit={self._random.randrange(100)})"

    def _json_line(self):
        return json.dumps({"id": self._key(), self._noun(): self._noun(), "total": self._random.randrange(1000)})

    def _sentence(self, templates):
        words = {"verb": self._random.choice(self._verbs), "noun": self._noun()}
        return self._random.choice(templates).format(path=self.path(), symbol=self.symbol(), **words)

    def _name_words(self):
        (rank,) = self._random.choices(range(_NAMES), cum_weights=self._popularity)
        nouns, verbs = self._nouns, self._verbs
        # The multiplier spreads neighbouring ranks over the whole vocabulary.
        rest, verb = divmod(rank * 7919, len(verbs))
        second, first = divmod(rest, len(nouns))
        return verbs[verb], nouns[first], nouns[second % len(nouns)]

    def _noun(self):
        return self._random.choice(self._nouns)

    def _key(self):
        return f"{self._noun()[:3]}_{self._random.getrandbits(32):08x}"
