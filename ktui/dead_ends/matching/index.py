"""Finding the abandoned directions that an idea repeats, however it is worded."""

import heapq
import math
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from ktui.dead_ends.matching.comparing import ComparedSentence, Judge, Likeness
from ktui.dead_ends.matching.meaning import LENGTH_LIMIT, Meaning, Reader
from ktui.dead_ends.matching.shorthand import Shorthand
from ktui.dead_ends.matching.terms import TermIndex, Terms, rarities, weighted
from ktui.language import tr
from ktui.model.memory import Direction
from ktui.techniques.technique import Catalogue

_SHOWN = 5
_SHOWN_SCORE = 0.002
_COMPARED = 30
_REASON_WEIGHT = 0.25


@dataclass(frozen=True)
class Match:
    direction: Direction
    score: float
    is_repeat: bool
    why: str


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
            self._side(each.title, each.techniques or None, reason)
            for each, reason in zip(self._directions, reasons, strict=True)
        ]
        self._judge = Judge(catalogue, self._entries, cache(self._telling))
        self._by_technique: dict[str, list[int]] = defaultdict(list)
        for position, entry in enumerate(self._entries):
            for technique in {*entry.reading.uses, *list(entry.reading.resembles)[:2]}:
                self._by_technique[technique].append(position)

    def lookup(self, text: str, techniques: Sequence[str] | None = None) -> Lookup:
        """Look `text` up. `techniques` is the user's correction of those recognised in it."""
        idea, likenesses = self.compare(text, techniques)
        nearest = heapq.nlargest(_SHOWN, likenesses, lambda each: (likenesses[each].odds, each))
        matches = [self._match(each, likenesses[each]) for each in nearest]
        shown = tuple(each for each in matches if each.score >= _SHOWN_SCORE)
        return Lookup(any(match.is_repeat for match in shown), shown, idea.named)

    def compare(
        self, text: str, techniques: Sequence[str] | None = None
    ) -> tuple[Meaning, dict[int, Likeness]]:
        """How `text` is read, and how like it the promising directions are, by their positions."""
        plain = unicodedata.normalize("NFKC", text[:LENGTH_LIMIT])
        idea = self._side(self._shorthand.expand(plain), techniques, {})
        cosines = self._wordings.cosines(self._weighted(idea.reading.terms))
        promise = defaultdict(float, cosines)
        for technique, belief in idea.reading.beliefs.items():
            for position in self._by_technique.get(technique, ()):
                promise[position] += belief * self._entries[position].reading.beliefs[technique]
        return idea.reading, {
            each: self._judge.compare(idea, self._entries[each], cosines.get(each, 0))
            for each in heapq.nlargest(_COMPARED, promise, promise.__getitem__)
        }

    def _side(self, text: str, techniques: Sequence[str] | None, reason: Terms) -> ComparedSentence:
        reading = self._reader.read(text, techniques, self._rarity, reason)
        return ComparedSentence(reading, reason, self._reader)

    def _telling(self, term: str) -> float:
        """A term counts as far as it is rare both in the field and among these directions."""
        return self._reader.rarity.get(term, 1) * self._rarity.get(term, 1)

    def _weighted(self, terms: Terms) -> Terms:
        return {term: weight * self._telling(term) for term, weight in terms.items()}

    def _match(self, position: int, likeness: Likeness) -> Match:
        technique = self._catalogue.techniques.get(likeness.technique or "")
        why = tr(likeness.why.value, technique=technique.name if technique else likeness.technique)
        score = 1 / (1 + math.exp(-likeness.odds))
        return Match(self._directions[position], score, likeness.odds >= 0, why)


@lru_cache(maxsize=2)
def _reader(catalogue: Catalogue) -> Reader:
    """The kernels of a repository each have an index, and share this."""
    return Reader(catalogue)
