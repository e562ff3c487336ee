"""Which techniques a sentence describes, going by the words that explain them in the catalogue."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import cache

from ktui.dead_ends.matching.terms import TermIndex, Terms, rarities, weighted
from ktui.techniques.technique import Technique
from ktui.techniques.tokens import parse_phrase

_KEPT = 20
_SATURATION = 0.4
_IMPLYING = 5
_USUAL = 1.8
_UNKNOWN_WORD = 0.4
_IN_PHRASE = 0.3


class Descriptions:
    def __init__(self, techniques: Collection[Technique], read: Callable[[str], Terms]) -> None:
        self._ids = [each.id for each in techniques]
        read = cache(read)
        wordings = [_wording(each, read) for each in techniques]
        self.rarity = rarities(wordings, floor=0.4)
        """How well each term tells one technique from the others."""
        self._index = TermIndex(weighted(each, self.rarity) for each in wordings)
        self._wordings = dict(zip(self._ids, wordings, strict=True))

    def implied(self, beliefs: Mapping[str, float]) -> dict[str, float]:
        """How far each term is to be expected of a sentence about these techniques."""
        terms: dict[str, float] = {}
        for technique in heapq.nlargest(_IMPLYING, beliefs, beliefs.__getitem__):
            belief = terms[f"!{technique}"] = beliefs[technique]
            for term, weight in self._wordings.get(technique, {}).items():
                terms[term] = max(terms.get(term, 0), belief * min(weight / _USUAL, 1))
        return terms

    def resembling(self, terms: Terms) -> dict[str, float]:
        """The techniques whose wording is nearest to `terms`, nearest first, with their cosines."""
        cosines = self._index.cosines(weighted(terms, self.rarity, _UNKNOWN_WORD))
        nearest = heapq.nlargest(_KEPT, cosines, cosines.__getitem__)
        return {self._ids[each]: cosines[each] for each in nearest}


def _wording(technique: Technique, read: Callable[[str], Terms]) -> Terms:
    names = ", ".join((technique.names.en, technique.names.zh, *technique.jargon))
    totals: dict[str, float] = defaultdict(float)
    for text in (names, technique.ideas.en, technique.ideas.zh, *technique.examples):
        for term, weight in read(text).items():
            totals[term] += weight
    options = {
        option
        for phrase in technique.phrases
        for part in parse_phrase(phrase)
        for option in part.options
    }
    for option in sorted(options):
        for term, weight in ({option: 1.0} if option[0] == "@" else read(option)).items():
            totals[term] += _IN_PHRASE * weight
    # The fifth sentence with a word adds less than the second. An example's numbers say nothing.
    return {term: total**_SATURATION for term, total in totals.items() if not term.isdigit()}
