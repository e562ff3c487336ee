"""Reading a sentence as techniques, what they are applied to, and which way their knobs move."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ktui.dead_ends.matching.alignment import WeightedWord, senses_of, weighted_words
from ktui.dead_ends.matching.clauses import Clauses, find_clauses
from ktui.dead_ends.matching.cues import CERTAIN, CueMatch, Cues
from ktui.dead_ends.matching.descriptions import Descriptions
from ktui.dead_ends.matching.knobs import KnobMove, read_move
from ktui.dead_ends.matching.lexicon import LabelHit, Lexicon, WordKind
from ktui.dead_ends.matching.terms import Terms, find_terms, weighted
from ktui.techniques.technique import Catalogue
from ktui.techniques.tokens import is_chinese

_NAMED_STRENGTH = 0.6
_NAMED_SHARE_OF_CLEAREST = 0.8
_RIVALRY = 0.8
_CONTEXT = 0.4
_NAMED_DOUBT = 0.3
_SHARPNESS = 2.0
_NAMED_BELIEF = 0.85
_CLEAR_RESEMBLANCE = 0.4
# A pasted log is no idea, and must not stall the form.
LENGTH_LIMIT = 600
# A variable such as dQ, baseN or w2. Short jargon such as fp8 is told apart by the lexicon.
_VARIABLE = re.compile(r"(?<![A-Za-z0-9_])(?:[a-z]+[A-Z]|[A-Za-z]+\d)(?![A-Za-z0-9_])")


@dataclass(frozen=True)
class TechniqueMention:
    """How surely a sentence speaks of a technique, and whether it takes it up or drops it."""

    strength: float
    is_undone: bool = False
    move: KnobMove = field(default_factory=KnobMove)


@dataclass(frozen=True)
class Meaning:
    """What one sentence says, in the catalogue's terms. Techniques are known by their ids."""

    mentions: Mapping[str, TechniqueMention]
    resembles: Mapping[str, float]
    """The techniques that the sentence may describe without naming them."""
    targets: Mapping[str, frozenset[str]]
    """What they are applied to: labels by their facet, such as the operand."""
    move: KnobMove
    """For a knob that the catalogue does not know."""
    terms: Terms
    words: tuple[WeightedWord, ...]
    chinese_share: float

    @cached_property
    def senses(self) -> Terms:
        """Every term that the sentence's words would account for, and how fully."""
        return senses_of(self.words)

    @cached_property
    def clearest(self) -> float:
        """The strength of the strongest mention."""
        return max((mention.strength for mention in self.mentions.values()), default=0)

    @cached_property
    def named(self) -> tuple[str, ...]:
        """The techniques that the sentence is clearly about, the clearest first."""
        ranked = sorted(self.mentions, key=lambda each: (-self.mentions[each].strength, each))
        floor = max(_NAMED_STRENGTH, _NAMED_SHARE_OF_CLEAREST * self.clearest)
        return tuple(each for each in ranked if self.mentions[each].strength >= floor)

    @cached_property
    def sureness(self) -> dict[str, float]:
        """How surely it names each technique: less so where it names another more clearly."""
        return {
            each: mention.strength**0.5 * (mention.strength / self.clearest) ** _RIVALRY
            for each, mention in self.mentions.items()
        }

    @cached_property
    def beliefs(self) -> dict[str, float]:
        """How far the sentence is about each technique, whether it names or describes it."""
        best = max(self.resembles.values(), default=0)
        trust = min(best / _CLEAR_RESEMBLANCE, 1) * (1 - _NAMED_DOUBT * self.clearest)
        beliefs = {
            each: trust * (cosine / best) ** _SHARPNESS for each, cosine in self.resembles.items()
        }
        for each, sureness in self.sureness.items():
            beliefs[each] = 1 - (1 - beliefs.get(each, 0)) * (1 - _NAMED_BELIEF * sureness)
        return beliefs


class MeaningReader:
    """Reads sentences with one catalogue's words. It is slow to make, and so is shared."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.lexicon = Lexicon()
        self._facets: dict[str, str] = {}
        self._grammar = {f"@{name}" for name in catalogue.grammar}
        for name, words in (*catalogue.concepts.items(), *catalogue.grammar.items()):
            for word in words:
                self.lexicon.add(word, f"@{name}", WordKind.CONCEPT)
        for facet, targets in (*catalogue.targets.items(), *catalogue.choices.items()):
            for target, words in targets.items():
                self._facets[f"@{facet}.{target}"] = facet
                for word in words:
                    self.lexicon.add(word, f"@{facet}.{target}", WordKind.CONCEPT)
        for number, words in enumerate(catalogue.synonyms):
            for word in words:
                self.lexicon.add(word, f"~{number}", WordKind.SYNONYM)
        self._cues = Cues(catalogue, self.lexicon)
        for technique in catalogue.techniques.values():
            self.lexicon.spell(
                " ".join(filter(str.isascii, (technique.ideas.en, *technique.examples)))
            )
        self._descriptions = Descriptions(catalogue.techniques.values(), self.terms)
        self.rarity = self._descriptions.rarity
        self.implied = self._descriptions.implied

    def terms(self, text: str) -> Terms:
        """Only the terms of `text`, which is much quicker than reading it."""
        return find_terms(self.lexicon.read(text[:LENGTH_LIMIT]), self._grammar)

    def read(
        self,
        text: str,
        techniques: Sequence[str] | None,
        rarity: Terms,
        context: Terms | None = None,
    ) -> Meaning:
        """Read `text`. `techniques`, where given, replaces those that would be recognised.

        The terms of `context` help to tell which technique a vague sentence describes. Those of
        low `rarity` are the kernel's topic, and tell little.
        """
        text = unicodedata.normalize("NFKC", text[:LENGTH_LIMIT])
        sentence = self.lexicon.read(text)
        keys, hits = sentence.keys, self.lexicon.hits(sentence)
        clauses = find_clauses(keys, hits)
        terms = find_terms(sentence, self._grammar, clauses.purpose)
        matches = self._cues.find(keys, hits, clauses)

        def mention_of(technique_id: str) -> TechniqueMention:
            match = matches.get(technique_id, CueMatch(CERTAIN))
            technique = self._catalogue.techniques.get(technique_id)
            is_knob = technique and technique.is_knob
            move = read_move(keys, hits, clauses, match.places) if is_knob else KnobMove()
            return TechniqueMention(match.strength, match.is_undone, move)

        around = {term: _CONTEXT * weight for term, weight in (context or {}).items()}
        meaning = Meaning(
            mentions={each: mention_of(each) for each in matches},
            resembles=self._descriptions.resembling(weighted(around | terms, rarity)),
            targets=self._targets(hits, clauses) | self._variables(text),
            move=read_move(keys, hits, clauses, ()),
            terms=terms,
            words=weighted_words(self.lexicon, sentence, hits, clauses, self._grammar),
            chinese_share=sum(map(is_chinese, keys)) / max(len(keys), 1),
        )
        # Techniques that were stored as recognised correct nothing.
        if techniques is None or set(techniques) == set(meaning.named):
            return meaning
        chosen = {each: replace(mention_of(each), strength=CERTAIN) for each in techniques}
        return replace(
            meaning, mentions=chosen, resembles=dict.fromkeys(chosen, _CLEAR_RESEMBLANCE)
        )

    def _targets(self, hits: Sequence[LabelHit], clauses: Clauses) -> dict[str, frozenset[str]]:
        """The targets of each facet: those taken up, or else those left behind."""
        named: dict[str, set[str]] = defaultdict(set)
        left_behind: dict[str, set[str]] = defaultdict(set)
        for hit in hits:
            facet = self._facets.get(hit.label)
            if facet is None or hit.start in clauses.purpose:
                continue
            if hit.start not in clauses.replaced and hit.start not in clauses.removed:
                named[facet].add(hit.label)
            elif facet in self._catalogue.targets:
                left_behind[facet].add(hit.label)
        return {facet: frozenset(labels) for facet, labels in (left_behind | named).items()}

    def _variables(self, text: str) -> dict[str, frozenset[str]]:
        names = {each for each in _VARIABLE.findall(text) if not self.lexicon.knows(each)}
        return {"variable": frozenset(map(str.lower, names))} if names else {}
