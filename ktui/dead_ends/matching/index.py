"""Finding the abandoned directions that an idea repeats, however it is worded."""

import heapq
import math
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from ktui.dead_ends.matching.comparing import ComparedSentence, Comparer, Likeness
from ktui.dead_ends.matching.meaning import LENGTH_LIMIT, Meaning, MeaningReader
from ktui.dead_ends.matching.shorthand import Shorthand
from ktui.dead_ends.matching.terms import TermIndex, Terms, rarities, weighted
from ktui.language import tr
from ktui.model.memory import Direction
from ktui.techniques.technique import Catalogue

_MATCHES_SHOWN = 5
_LEAST_SHOWN_SCORE = 0.002
_DIRECTIONS_COMPARED = 30
_REASON_WEIGHT = 0.25
_RESEMBLED_TECHNIQUES = 2


@dataclass(frozen=True)
class Match:
    """An abandoned direction that an idea resembles."""

    direction: Direction
    score: float
    """From 0 to 1. From 0.5 on, the idea is taken for a repeat."""
    is_repeat: bool
    why: str
    """How the two are alike or differ, in words for the user."""


@dataclass(frozen=True)
class Lookup:
    """The nearest directions, best first, and the ids of the techniques that the idea names."""

    warn: bool
    matches: tuple[Match, ...]
    techniques: tuple[str, ...]


class Recall:
    """An index of abandoned directions. Build it once and look up as often as the user types."""

    def __init__(self, catalogue: Catalogue, directions: Sequence[Direction]) -> None:
        self._catalogue = catalogue
        self._reader = _reader(catalogue)
        self._directions = tuple(directions)
        self._shorthand = Shorthand((each.title for each in directions), self._reader.lexicon)
        reasons = [self._reader.terms(each.reason) for each in self._directions]
        wordings = [
            weighted(reason, {}, _REASON_WEIGHT) | dict(self._reader.terms(each.title))
            for each, reason in zip(self._directions, reasons, strict=True)
        ]
        self._rarity = rarities(wordings, floor=0)
        self._wordings = TermIndex(map(self._weighted, wordings))
        self._entries = [
            self._sentence(each.title, each.techniques or None, reason)
            for each, reason in zip(self._directions, reasons, strict=True)
        ]
        self._comparer = Comparer(catalogue, self._entries, cache(self._term_rarity))
        self._by_technique: dict[str, list[int]] = defaultdict(list)
        for position, entry in enumerate(self._entries):
            resembled = list(entry.meaning.resembles)[:_RESEMBLED_TECHNIQUES]
            for technique in {*entry.meaning.mentions, *resembled}:
                self._by_technique[technique].append(position)

    def lookup(self, text: str, techniques: Sequence[str] | None = None) -> Lookup:
        """Look `text` up. `techniques` is the user's correction of those recognised in it."""
        idea, likenesses = self.compare(text, techniques)
        nearest = heapq.nlargest(
            _MATCHES_SHOWN, likenesses, lambda each: (likenesses[each].odds, each)
        )
        matches = [self._match(each, likenesses[each]) for each in nearest]
        shown = tuple(each for each in matches if each.score >= _LEAST_SHOWN_SCORE)
        return Lookup(any(match.is_repeat for match in shown), shown, idea.named)

    def compare(
        self, text: str, techniques: Sequence[str] | None = None
    ) -> tuple[Meaning, dict[int, Likeness]]:
        """How `text` is read, and how like it the promising directions are, by their positions."""
        plain = unicodedata.normalize("NFKC", text[:LENGTH_LIMIT])
        idea = self._sentence(self._shorthand.expand(plain), techniques, {})
        cosines = self._wordings.cosines(self._weighted(idea.meaning.terms))
        promise = defaultdict(float, cosines)
        for technique, belief in idea.meaning.beliefs.items():
            for position in self._by_technique.get(technique, ()):
                promise[position] += belief * self._entries[position].meaning.beliefs[technique]
        promising = heapq.nlargest(_DIRECTIONS_COMPARED, promise, promise.__getitem__)
        return idea.meaning, {
            each: self._comparer.compare(idea, self._entries[each], cosines.get(each, 0))
            for each in promising
        }

    def _sentence(
        self, text: str, techniques: Sequence[str] | None, reason: Terms
    ) -> ComparedSentence:
        meaning = self._reader.read(text, techniques, self._rarity, reason)
        return ComparedSentence(meaning, reason, self._reader)

    def _term_rarity(self, term: str) -> float:
        """How rare a term is, both in the field and among these directions."""
        return self._reader.rarity.get(term, 1) * self._rarity.get(term, 1)

    def _weighted(self, terms: Terms) -> Terms:
        return {term: weight * self._term_rarity(term) for term, weight in terms.items()}

    def _match(self, position: int, likeness: Likeness) -> Match:
        technique = self._catalogue.techniques.get(likeness.technique or "")
        why = tr(
            likeness.reason.value, technique=technique.name if technique else likeness.technique
        )
        score = 1 / (1 + math.exp(-likeness.odds))
        return Match(self._directions[position], score, likeness.odds >= 0, why)


@lru_cache(maxsize=2)
def _reader(catalogue: Catalogue) -> MeaningReader:
    """One reader for a catalogue, which the indexes of a repository's kernels share."""
    return MeaningReader(catalogue)
