"""Reading a sentence as techniques, what they are applied to, and which way their knobs move."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ktui.dead_ends.matching.alignment import Piece, find_pieces, senses_of
from ktui.dead_ends.matching.clauses import Clauses, find_clauses
from ktui.dead_ends.matching.cues import CERTAIN, Cues, Mention
from ktui.dead_ends.matching.descriptions import Descriptions
from ktui.dead_ends.matching.knobs import KnobMove, read_move
from ktui.dead_ends.matching.lexicon import Hit, Lexicon, Rank
from ktui.dead_ends.matching.terms import Terms, find_terms, weighted
from ktui.techniques.technique import Catalogue
from ktui.techniques.tokens import is_chinese

_NAMED_STRENGTH = 0.6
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
    uses: Mapping[str, TechniqueMention]
    resembles: Mapping[str, float]
    """The techniques that the sentence may describe without naming them."""
    targets: Mapping[str, frozenset[str]]
    move: KnobMove
    """For a knob that the catalogue does not know."""
    terms: Terms
    pieces: tuple[Piece, ...]
    chinese_share: float

    @cached_property
    def senses(self) -> Terms:
        return senses_of(self.pieces)

    @cached_property
    def clearest(self) -> float:
        return max((use.strength for use in self.uses.values()), default=0)

    @cached_property
    def named(self) -> tuple[str, ...]:
        """The techniques that the sentence is clearly about, the clearest first."""
        ranked = sorted(self.uses, key=lambda each: (-self.uses[each].strength, each))
        floor = max(_NAMED_STRENGTH, 0.8 * self.clearest)
        return tuple(each for each in ranked if self.uses[each].strength >= floor)

    @cached_property
    def sureness(self) -> dict[str, float]:
        """A technique counts for less where the sentence names another more clearly."""
        return {
            each: use.strength**0.5 * (use.strength / self.clearest) ** 0.8
            for each, use in self.uses.items()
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


class Reader:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.lexicon = Lexicon()
        self._facets: dict[str, str] = {}
        self._grammar = {f"@{name}" for name in catalogue.grammar}
        for name, words in (*catalogue.concepts.items(), *catalogue.grammar.items()):
            for word in words:
                self.lexicon.add(word, f"@{name}", Rank.CONCEPT)
        for facet, targets in (*catalogue.targets.items(), *catalogue.choices.items()):
            for target, words in targets.items():
                self._facets[f"@{facet}.{target}"] = facet
                for word in words:
                    self.lexicon.add(word, f"@{facet}.{target}", Rank.CONCEPT)
        for number, words in enumerate(catalogue.synonyms):
            for word in words:
                self.lexicon.add(word, f"~{number}", Rank.SYNONYM)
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
        mentions = self._cues.find(keys, hits, clauses)

        def use(technique_id: str, mention: Mention) -> TechniqueMention:
            technique = self._catalogue.techniques.get(technique_id)
            is_knob = technique and technique.is_knob
            move = read_move(keys, hits, clauses, mention.places) if is_knob else KnobMove()
            return TechniqueMention(mention.strength, mention.is_undone, move)

        around = {term: _CONTEXT * weight for term, weight in (context or {}).items()}
        reading = Meaning(
            uses={each: use(each, mention) for each, mention in mentions.items()},
            resembles=self._descriptions.resembling(weighted(around | terms, rarity)),
            targets=self._targets(hits, clauses) | self._variables(text),
            move=read_move(keys, hits, clauses, ()),
            terms=terms,
            pieces=find_pieces(self.lexicon, sentence, hits, clauses, self._grammar),
            chinese_share=sum(map(is_chinese, keys)) / max(len(keys), 1),
        )
        # Techniques that were stored as recognised correct nothing.
        if techniques is None or set(techniques) == set(reading.named):
            return reading
        uses = {
            each: replace(use(each, mentions.get(each, Mention(CERTAIN))), strength=CERTAIN)
            for each in techniques
        }
        return replace(reading, uses=uses, resembles=dict.fromkeys(uses, _CLEAR_RESEMBLANCE))

    def _targets(self, hits: Sequence[Hit], clauses: Clauses) -> dict[str, frozenset[str]]:
        named: dict[str, set[str]] = defaultdict(set)
        left: dict[str, set[str]] = defaultdict(set)
        for hit in hits:
            facet = self._facets.get(hit.label)
            if facet is None or hit.start in clauses.purpose:
                continue
            if hit.start not in clauses.replaced and hit.start not in clauses.removed:
                named[facet].add(hit.label)
            elif facet in self._catalogue.targets:
                left[facet].add(hit.label)
        return {facet: frozenset(labels) for facet, labels in (left | named).items()}

    def _variables(self, text: str) -> dict[str, frozenset[str]]:
        names = {each for each in _VARIABLE.findall(text) if not self.lexicon.knows(each)}
        return {"variable": frozenset(map(str.lower, names))} if names else {}
