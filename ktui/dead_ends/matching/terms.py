"""Sentences as weighted terms, and finding the ones that share rare terms."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from ktui.dead_ends.matching.lexicon import StemmedSentence
from ktui.techniques.tokens import is_chinese

Terms = Mapping[str, float]
"""Words, concepts and pairs of Chinese characters, each with a weight."""

_IN_PURPOSE = 0.6
_IN_CONCEPT = 0.6
_CHARACTER_PAIR = 0.6
_NUMBER = 0.6
# As if there were this many more texts, lest a term that two of three have count for nothing.
_UNSEEN_TEXTS = 8


def find_terms(
    sentence: StemmedSentence, ignored: Collection[str], purpose: Collection[int] = ()
) -> dict[str, float]:
    """A sentence's concepts, which both languages share, and its words, less those `ignored`."""
    terms: dict[str, float] = {}
    keys = sentence.keys
    previous_character = ""
    for start, end, labels in sentence.segments:
        key = keys[start]
        weight = _IN_PURPOSE if start in purpose else 1
        if labels:
            previous_character = ""
            if concepts := [each for each in labels if each not in ignored]:
                terms[" ".join(keys[start:end])] = _IN_CONCEPT * weight
                weight /= len(concepts) ** 0.5
                for each in concepts:
                    if weight > terms.get(each, 0):
                        terms[each] = weight
        elif is_chinese(key):
            if previous_character:
                terms[f"{previous_character} {key}"] = _CHARACTER_PAIR * weight
            previous_character = key
        else:
            previous_character = ""
            if key[0].isalnum():
                terms[key] = weight * (_NUMBER if key[0].isdigit() else 1)
    return terms


def rarities(texts: Sequence[Terms], floor: float) -> dict[str, float]:
    """1 for a term that one text has, falling to about `floor` for one that all have."""
    counts = Counter(term for terms in texts for term in terms)
    scale = (1 - floor) / math.log(len(texts) + _UNSEEN_TEXTS)
    return {term: 1 - scale * math.log(count) for term, count in counts.items()}


def weighted(terms: Terms, rarity: Terms, unknown: float = 1) -> dict[str, float]:
    """The terms, each weighing more the rarer it is. `unknown` is the rarity of any other."""
    return {term: weight * rarity.get(term, unknown) for term, weight in terms.items()}


def _length(terms: Terms) -> float:
    # The floor keeps one shared word from making two short notes look alike.
    return max(math.hypot(*terms.values()), 1.0)


class TermIndex:
    """Texts, known by their positions, that can be searched by their terms."""

    def __init__(self, texts: Iterable[Terms]) -> None:
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for position, terms in enumerate(texts):
            size = _length(terms)
            for term, weight in terms.items():
                self._postings[term].append((position, weight / size))

    def cosines(self, terms: Terms) -> dict[int, float]:
        """The cosine with each text that shares a term."""
        sums: dict[int, float] = defaultdict(float)
        size = _length(terms)
        for term, weight in terms.items():
            share = weight / size
            for position, other in self._postings.get(term, ()):
                sums[position] += share * other
        return sums
