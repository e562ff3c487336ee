"""Which techniques a sentence describes, going by the words that explain them in the catalogue."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import cache

from ktui.dead_ends.matching.terms import TermIndex, Terms, rarities, weighted
from ktui.techniques.technique import Technique
from ktui.techniques.tokens import parse_phrase

_NEAREST_TECHNIQUES = 20
_IMPLYING_TECHNIQUES = 5
_SATURATION = 0.4
# The weight from which a term is fully expected of its technique.
_USUAL_WEIGHT = 1.8
_LEAST_RARITY = 0.4
_UNKNOWN_WORD = 0.4
_IN_PHRASE = 0.3


class Descriptions:
    """The terms with which the catalogue explains each technique."""

    def __init__(self, techniques: Collection[Technique], terms_of: Callable[[str], Terms]) -> None:
        self._ids = [each.id for each in techniques]
        terms_of = cache(terms_of)
        wordings = [_wording(each, terms_of) for each in techniques]
        self.rarity = rarities(wordings, floor=_LEAST_RARITY)
        """How well each term tells one technique from the others."""
        self._index = TermIndex(weighted(each, self.rarity) for each in wordings)
        self._wordings = dict(zip(self._ids, wordings, strict=True))
        self._expected: dict[str, Terms] = {}

    def implied(self, beliefs: Mapping[str, float]) -> dict[str, float]:
        """How far each term is to be expected of a sentence about these techniques."""
        terms: dict[str, float] = {}
        for technique in heapq.nlargest(_IMPLYING_TECHNIQUES, beliefs, beliefs.__getitem__):
            belief = beliefs[technique]
            terms[f"!{technique}"] = belief
            for term, expected in self._expected_terms(technique).items():
                implied = belief * expected
                if term not in terms or implied > terms[term]:
                    terms[term] = implied
        return terms

    def _expected_terms(self, technique: str) -> Terms:
        """How far each term is to be expected of a sentence that is surely about this technique."""
        if technique not in self._expected:
            wording = self._wordings.get(technique, {})
            self._expected[technique] = {
                term: min(weight / _USUAL_WEIGHT, 1) for term, weight in wording.items()
            }
        return self._expected[technique]

    def resembling(self, terms: Terms) -> dict[str, float]:
        """The techniques whose wording is nearest to `terms`, nearest first, with their cosines."""
        cosines = self._index.cosines(weighted(terms, self.rarity, _UNKNOWN_WORD))
        nearest = heapq.nlargest(_NEAREST_TECHNIQUES, cosines, cosines.__getitem__)
        return {self._ids[each]: cosines[each] for each in nearest}


def _wording(technique: Technique, terms_of: Callable[[str], Terms]) -> Terms:
    names = ", ".join((technique.names.en, technique.names.zh, *technique.jargon))
    totals: dict[str, float] = defaultdict(float)
    for text in (names, technique.ideas.en, technique.ideas.zh, *technique.examples):
        for term, weight in terms_of(text).items():
            totals[term] += weight
    options: set[str] = set()
    for phrase in technique.phrases:
        for part in parse_phrase(phrase):
            options.update(part.options)
    for option in sorted(options):
        is_concept = option.startswith("@")
        terms = {option: 1.0} if is_concept else terms_of(option)
        for term, weight in terms.items():
            totals[term] += _IN_PHRASE * weight
    # The fifth sentence with a word adds less than the second. An example's numbers say nothing.
    return {term: total**_SATURATION for term, total in totals.items() if not term.isdigit()}
