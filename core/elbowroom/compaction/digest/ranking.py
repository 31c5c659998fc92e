"""Which turns stay when there is no room for all: rules, facts about the user, corrections and decisions go last.

A sentence lasts if a summarizer pointed to it. Failing that, its form is the best guess.
"""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from elbowroom.compaction.digest import cues
from elbowroom.compaction.digest.speakers import REJECTED
from elbowroom.compaction.digest.user_words import HINT, OPENING, Claim, Said
from elbowroom.history.compaction_state import DigestTurn

_CHATTER = 1.5
"""A turn that is worth no more than this only fills what room is left."""
_LINE = 40
"""Bytes that are added to each turn's length, for its label."""
_RECENT = (cues.LASTING - _CHATTER) / (_LINE + 60)
"""The last few turns have at least the claim of a short rule."""
_DECISION = 2.75
_LONG = 720
"""Characters."""
_ROUTINE = 5
"""So many sentences that open with the same words follow a routine, whatever those words are."""
_COMMON = 12
"""A word in more messages than this does not show that two of them are about the same thing."""
_FUNCTION_WORDS = frozenset(
    "the and for are was with that this from have has not you your our all any can will but its it's now please "  # noqa: SIM905
    "always never must should use don't can't i'm i'd i've about when what".split()
)

_Sentence = tuple[int, Claim]
"""A sentence with the place of its turn."""


class Ranking:
    def __init__(self, turns: Sequence[DigestTurn], said: Sequence[Said], lasting: Sequence[str]) -> None:
        """`said` has each turn's words, and `lasting` the sentences that summarizers pointed to."""
        self._turns, self._said, self._lasting = turns, said, frozenset(lasting)

    def within(self, place: int, length: int) -> str:
        """A turn's words, cut to about so many characters. A sentence that lasts, or may revise one, stays."""
        said = self._said[place]
        if said.fits(length):
            return said.text
        needed = self._revisions[1].get(place, set()).union(claim.start for claim in self._pointed(place))
        return said.within(length, frozenset(needed))

    def groups(self, places: Sequence[int], recent: int) -> list[set[int]]:
        """These turns, each with the later ones that may take back what it says. Those come first that are worth most
        for the room that they take.

        `recent` is the place of the first of the last few.
        """
        groups = {place: self._with_revisions(place) for place in places}
        lengths = {place: len(self.shortest(place).encode(errors="replace")) for place in set().union(*groups.values())}

        def claim_on_room(place: int) -> tuple[bool, bool, float, int]:
            length = _LINE + sum(lengths[each] for each in groups[place])
            value = max(self._worth(place) - _CHATTER, 0) / length
            sets_the_task = place == 0 and all(claim.weight >= 0 for claim in self._said[0].claims[:1])
            value = max(value, 2 * _RECENT if sets_the_task else _RECENT if place >= recent else 0)
            return place == places[-1], bool(self._pointed(place)), value, place

        return [groups[place] for place in sorted(places, key=claim_on_room, reverse=True)]

    def shortest(self, place: int) -> str:
        """A turn's words where there is no room for every turn's opening."""
        has_rule = any(map(self._is_rule, self._said[place].claims))
        return self.within(place, HINT if has_rule and place else OPENING)

    def _with_revisions(self, place: int) -> set[int]:
        group, unread = {place}, [place]
        while unread:
            unread += (later := self._revisions[0].get(unread.pop(), set()) - group)
            group |= later
        return group

    def lasts(self, place: int) -> bool:
        return bool(self._pointed(place)) or self._worth(place) >= cues.LASTING

    def _is_rule(self, claim: Claim) -> bool:
        return claim.weight >= cues.LASTING or claim.text in self._lasting

    def _pointed(self, place: int) -> list[Claim]:
        return [claim for claim in self._said[place].claims if claim.text in self._lasting] if self._lasting else []

    def _worth(self, place: int) -> float:
        turn, said = self._turns[place], self._said[place]
        if turn.is_harness:
            return 0.5
        # Within a long message, "must" or "I" more often belongs to the one request, or to a pasted text.
        doubt = (_LONG if turn.is_cut else min(len(said.text), _LONG)) / _LONG
        ends = said.claims[:1] + said.claims[-1:]
        worths = [self._lasts(claim) - doubt for claim in ends]
        worths += [self._lasts(claim) - 3 * doubt for claim in said.claims[1:-1] if not said.is_paste]
        is_decision = turn.asked and (cues.is_bare(turn.said) or turn.said.startswith(REJECTED))
        return max([_DECISION if is_decision else 0, *worths]) + 0.25 * place / len(self._turns)

    def _lasts(self, claim: Claim) -> float:
        # Words that fill many messages are routine, whatever they mean. Numbers do not make a sentence new.
        spreads = [self._spread[term] for term in claim.terms if not term.isdigit()]
        novelty = sum(spread**-0.5 for spread in spreads) / max(len(spreads), 1)
        is_routine = self._openings[claim.opening] >= _ROUTINE
        return float(claim.weight * (0.6 + novelty) * (0.6 if is_routine and not claim.corrects else 1))

    @cached_property
    def _spread(self) -> Tally[str]:
        """In how many turns each word stands."""
        return Tally(term for said in self._said for term in {term for claim in said.claims for term in claim.terms})

    @cached_property
    def _openings(self) -> Tally[tuple[str, ...]]:
        return Tally(claim.opening for said in self._said for claim in said.claims)

    @cached_property
    def _revisions(self) -> tuple[dict[int, set[int]], dict[int, set[int]]]:
        """For each turn, the later ones that may take back what it says. And in each of those, where they do."""
        later_turns, starts = defaultdict(set), defaultdict(set)
        about: dict[str, list[_Sentence]] = defaultdict(list)
        previous: list[_Sentence] = []
        for place, said in enumerate(self._said):
            for claim in said.claims:
                earlier = {each for term in claim.terms for each in about.get(term, ())}
                revised = [rule for rule in earlier if self._revises(claim, rule[1])]
                # "Actually, make that 9090" shares no word with what it follows.
                for earlier_place, rule in [*revised, *(previous if claim.corrects else ())]:
                    later_turns[earlier_place].add(place)
                    if self._is_rule(rule):
                        starts[place].add(claim.start)
            # A turn with a rule is kept for that, and not for whatever else it states.
            rules = list(filter(self._is_rule, said.claims)) or [claim for claim in said.claims if claim.weight >= 2]
            previous = [(place, rule) for rule in rules]
            for rule in rules:
                for term in self._topic(rule):
                    about[term].append((place, rule))
        return later_turns, starts

    def _revises(self, later: Claim, rule: Claim) -> bool:
        """One shared word is chance, unless the two say little else."""
        topic, own = self._topic(rule), self._topic(later)
        shared, fewest, most = len(topic & own), *sorted((len(topic), len(own)))
        if later.corrects or later.text in self._lasting:
            return shared > 1 or fewest <= 4
        if later.weight <= 0 or (self._openings[later.opening] >= _ROUTINE and later.weight < cues.LASTING):
            return False
        return shared * 3 >= fewest if shared > 1 else most <= 3 and not later.asks

    def _topic(self, claim: Claim) -> set[str]:
        return {term for term in claim.terms if _has_meaning(term) and self._spread[term] <= _COMMON}


def _has_meaning(term: str) -> bool:
    return (len(term) > 2 or not term.isascii()) and term not in _FUNCTION_WORDS
