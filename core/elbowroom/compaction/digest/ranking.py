"""Which turns stay when there is no room for all: rules, facts about the user, corrections and decisions go last."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Sequence

from elbowroom.compaction.digest import cues
from elbowroom.compaction.digest.speakers import REJECTED
from elbowroom.compaction.digest.user_words import OPENING, Claim, Said
from elbowroom.history.compaction_state import DigestTurn

RECENT = cues.LASTING * 0.9
"""The least that one of the last few turns is worth."""

_DECISION = 2.75
_ROUTINE = 5
"""So many sentences that open with the same words follow a routine, whatever those words are."""
_COMMON = 12
"""A word in more messages than this does not show that two of them are about the same thing."""
_FUNCTION_WORDS = frozenset(
    "the and for are was with that this from have has not you your our all any can will but its it's now please "  # noqa: SIM905
    "always never must should use don't can't i'm i'd i've about when what".split()
)


class Ranking:
    def __init__(self, turns: Sequence[DigestTurn], said: Sequence[Said], recent: int) -> None:
        """`said` has each turn's words at their shortest. `recent` is the place of the first of the last few."""
        self._turns, self._said = turns, said
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, each in enumerate(said):
            for term in {term for claim in each.claims for term in claim.terms}:
                self._places[term].append(place)
        self._openings = Tally(claim.opening for each in said for claim in each.claims)
        self.worth = [self._worth(place) for place in range(len(turns))]
        self.worth[recent:] = [max(worth, RECENT) for worth in self.worth[recent:]]
        self.worth[-1] = max(self.worth[-1], 2 * cues.LASTING)
        self.revisions = [self._revisions(place) for place in range(len(turns))]
        """For each turn, the later ones that may take back what it says. It is never shown without them."""
        for place, revisions in enumerate(self.revisions):
            for later in revisions:
                self.worth[later] = max(self.worth[later], self.worth[place])

    def order(self) -> list[int]:
        """Best first. So a turn comes after its revisions."""
        return sorted(range(len(self.worth)), key=lambda place: (self.worth[place], place), reverse=True)

    def _worth(self, place: int) -> float:
        turn, said = self._turns[place], self._said[place]
        if said.is_paste or turn.is_harness:
            return 0.5
        is_decision = turn.asked and (cues.is_bare(turn.said) or turn.said.startswith(REJECTED))
        worth = max([_DECISION if is_decision else 0, *map(self._lasts, said.claims)])
        sets_the_task = place == 0
        return worth + 2 * sets_the_task + 0.25 * place / len(self._turns) - len(said.text) / 400

    def _lasts(self, claim: Claim) -> float:
        # Words that fill many messages are routine, whatever they mean. Numbers do not make a sentence new.
        spreads = [len(self._places[term]) for term in claim.terms if not term.isdigit()]
        novelty = sum(spread**-0.5 for spread in spreads) / max(len(spreads), 1)
        is_routine = self._openings[claim.opening] >= _ROUTINE
        return claim.weight * (0.6 + novelty) * (0.6 if is_routine and not claim.corrects else 1)

    def _revisions(self, place: int) -> list[int]:
        found = set()
        for claim in self._said[place].claims:
            if claim.weight >= 2:
                topic = set(filter(self._is_telling, claim.terms))
                related = {later for term in topic for later in self._places[term] if later > place}
                found |= {
                    later for later in related if any(self._revises(each, topic) for each in self._said[later].claims)
                }
                # "Actually, make that 9090" shares no word with what it follows.
                following = self._said[place + 1].claims if place + 1 < len(self._said) else ()
                found |= {place + 1 for each in following if each.corrects}
        return sorted(found)

    def _revises(self, later: Claim, topic: set[str]) -> bool:
        shared = len(topic & later.terms)
        if not shared or later.corrects:
            return shared > 0
        is_routine = self._openings[later.opening] >= _ROUTINE and later.weight < cues.LASTING
        is_much = shared * 3 >= min(len(topic), sum(map(self._is_telling, later.terms)))
        return is_much and not is_routine and (shared > 1 or not later.asks)

    def _is_telling(self, term: str) -> bool:
        return _has_meaning(term) and len(self._places[term]) <= _COMMON


def revising_sentences(messages: Sequence[Said]) -> dict[str, frozenset[int]]:
    """For each long message, where those sentences start that return to the topic of an earlier rule."""
    rules: dict[str, list[frozenset[str]]] = defaultdict(list)
    found = {}
    for said in messages:
        if len(said.text) > OPENING:
            sentences = zip(said.sentences, said.claims, strict=True)
            found[said.text] = frozenset(start for (start, _, _), claim in sentences if _returns_to(rules, claim))
        for claim in said.claims:
            if claim.weight >= cues.LASTING:
                topic = frozenset(filter(_has_meaning, claim.terms))
                for term in topic:
                    rules[term].append(topic)
    return found


def _returns_to(rules: dict[str, list[frozenset[str]]], claim: Claim) -> bool:
    topics = (topic for term in claim.terms if len(rules.get(term, ())) <= _COMMON for topic in rules.get(term, ()))
    return claim.weight > 0 and any(len(topic & claim.terms) * 3 >= len(topic) for topic in topics)


def _has_meaning(term: str) -> bool:
    return (len(term) > 2 or not term.isascii()) and term not in _FUNCTION_WORDS
