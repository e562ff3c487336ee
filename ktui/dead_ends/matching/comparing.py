"""Whether two sentences are the same idea, and how to say why."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from ktui.dead_ends.matching.alignment import Coverage, coverage, weight_of
from ktui.dead_ends.matching.knobs import Agreement, compare_moves
from ktui.dead_ends.matching.log_odds import PRIOR, WEIGHTS
from ktui.dead_ends.matching.meaning import Meaning, MeaningReader, TechniqueMention
from ktui.dead_ends.matching.terms import Terms, rarities
from ktui.language import translatable
from ktui.techniques.technique import Catalogue, Technique

_OPERAND_FACETS = frozenset({"operand", "variable", "pass", "phase"})
_NOTICEABLE = 0.25
_CLEAR = 0.5
_TOPIC = 0.3
_LITERAL = 0.6
_ONE_RARE_WORD = 0.95
_RULED_OUT_ODDS = -1.0
_OTHER_LANGUAGE = 0.3
_BROAD_RIVAL = 0.5


class MatchReason(Enum):
    """How an idea and an entry are alike, or how they differ, in words for the user."""

    TECHNIQUE = translatable("same technique: {technique}")
    TARGET = translatable("same technique and target: {technique}")
    DIRECTION = translatable("same setting, moved the same way: {technique}")
    OPPOSITE = translatable("same technique but the opposite direction: {technique}")
    OTHER_VALUE = translatable("same setting but another value: {technique}")
    OTHER_TARGET = translatable("same technique but another target: {technique}")
    DESCRIBED = translatable("seems to describe the same technique: {technique}")
    RELATED = translatable("a related technique: {technique}")
    WORDS = translatable("similar wording")
    WORDS_OTHER_TARGET = translatable("similar wording but another target")
    WORDS_OPPOSITE = translatable("similar wording but the opposite direction")


class Signals(NamedTuple):
    """What speaks for and against a repeat, each from 0 to about 1."""

    named: float
    """Both name one technique."""
    described: float
    """Each names or describes one technique."""
    related: float
    """They name neighbouring techniques."""
    alike: float
    """Both resemble the same techniques."""
    topical: float
    """What both seem to describe is common among the directions, so it is only the topic."""
    rivals: float
    """Each names a technique that the other does not speak of."""
    idea_elsewhere: float
    """The idea resembles a technique that the entry does not speak of."""
    entry_elsewhere: float
    idea_foreign: float
    """This and the next three are shares of a `Coverage`."""
    entry_foreign: float
    explained: float
    implied: float
    covered: float
    """Each accounts for the other's words."""
    contained: float
    """The idea says next to nothing that the entry does not."""
    shared: float
    """The weight of the words that both have."""
    literal: float
    """The cosine of their wording. Beyond what is covered, it marks a variation on the entry."""
    unmatched: float
    """The weight of the idea's other words. A paraphrase has many, and a variation few."""
    translated: float
    """They are in different languages."""
    translated_said: float
    """How much of the entry the idea says, in the other language."""
    same_way: float
    undone: float
    """One takes up what the other drops."""
    other_value: float
    other_target: float
    """Each has a target that the other lacks, in a facet that the technique `differs_by`."""
    other_operand: float
    one_word_changed: float
    """They are worded alike, apart from a target."""


@dataclass(frozen=True)
class Likeness:
    """The result of comparing an idea with one entry, an abandoned direction."""

    signals: Signals
    is_ruled_out: bool
    """Another knob or direction, another target in the same words, or too few words to tell."""
    reason: MatchReason
    technique: str | None = None

    @cached_property
    def odds(self) -> float:
        """The log-odds of a repeat, shifted so that a warning starts at 0."""
        pairs = zip(Signals._fields, self.signals, strict=True)
        odds = PRIOR + sum(WEIGHTS[name] * signal for name, signal in pairs)
        # A near miss stays near the top, where the user can see how it differs.
        return min(odds, _RULED_OUT_ODDS) if self.is_ruled_out else odds


@dataclass(frozen=True)
class ComparedSentence:
    """One of the two sentences, with what else may account for the other's words."""

    meaning: Meaning
    reason: Terms
    reader: MeaningReader

    @cached_property
    def implied(self) -> Terms:
        """The terms that are to be expected of the sentence's techniques."""
        return self.reader.implied(self.meaning.beliefs)

    @cached_property
    def is_vague(self) -> bool:
        """Whether it names no technique, and says less than one rare word does."""
        weight = weight_of(self.meaning.words, lambda term: self.reader.rarity.get(term, 1))
        return weight < _ONE_RARE_WORD and not self.meaning.named


class _SharedTechnique(NamedTuple):
    sureness: float = 0
    technique: str = ""


class _TargetFacets(NamedTuple):
    """Facets, such as the operand, by how two sentences' targets in them compare."""

    common: set[str]
    """Both have a target."""
    differing: set[str]
    """Each has a target that the other lacks."""
    disjoint: set[str]
    """They share no target."""


class Comparer:
    """Compares ideas with the entries of one index."""

    def __init__(
        self,
        catalogue: Catalogue,
        entries: Iterable[ComparedSentence],
        rarity: Callable[[str], float],
    ) -> None:
        self._techniques = catalogue.techniques
        self._rarity = rarity
        topics = [_topics(entry.meaning) for entry in entries]
        self._technique_rarity = rarities(topics, floor=0)

    def compare(self, ours: ComparedSentence, theirs: ComparedSentence, wording: float) -> Likeness:
        """How alike an idea and an entry are, given the cosine of their `wording`."""
        idea, entry = ours.meaning, theirs.meaning

        # Which technique, if any, both are about.
        named = _shared(idea.sureness, entry.sureness)
        exact = _surest(each for each in named if not self._technique(each.technique).is_broad)
        described = _surest(_shared(idea.beliefs, entry.beliefs))
        related = self._related(idea, entry)
        main = exact if exact.sureness > _CLEAR else _surest([*named, described])
        technique = self._technique(main.technique if main.sureness > _NOTICEABLE else "")
        named_sureness = _surest(named).sureness

        # What they do with it, and in which words.
        agreement = _agreement(technique, idea, entry)
        is_opposite = agreement is Agreement.OPPOSITE
        facets = _compare_targets(idea, entry)
        # A paraphrase speaks loosely of inputs and results, so only plain naming counts.
        other_operand = min(2 * named_sureness, 1) if facets.disjoint & _OPERAND_FACETS else 0
        of_idea, of_entry = self._coverage(ours, theirs), self._coverage(theirs, ours)
        is_translated = abs(idea.chinese_share - entry.chinese_share) > _OTHER_LANGUAGE
        commonness = 1 - self._technique_rarity.get(described.technique, 1)
        signals = Signals(
            named=exact.sureness,
            described=described.sureness,
            related=related.sureness * (1 - exact.sureness),
            alike=_cosine(idea.resembles, entry.resembles),
            topical=described.sureness * commonness * (1 - exact.sureness),
            rivals=self._unshared(idea, entry) * self._unshared(entry, idea),
            idea_elsewhere=_elsewhere(idea, entry),
            entry_elsewhere=_elsewhere(entry, idea),
            idea_foreign=of_idea.foreign,
            entry_foreign=of_entry.foreign,
            explained=of_idea.explained,
            implied=of_idea.implied,
            covered=of_idea.covered * of_entry.covered,
            contained=of_idea.said**3,
            shared=math.log1p(min(each.said * each.weight for each in (of_idea, of_entry))),
            literal=wording,
            unmatched=math.log1p((1 - of_idea.covered) * of_idea.weight) / 2,
            translated=is_translated,
            translated_said=of_entry.said if is_translated else 0,
            same_way=max(main.sureness, wording) if agreement is Agreement.SAME else 0,
            undone=is_opposite and not technique.is_knob,
            other_value=agreement is Agreement.OTHER_VALUE,
            other_target=not facets.differing.isdisjoint(technique.differs_by),
            other_operand=other_operand,
            one_word_changed=wording if facets.disjoint else 0,
        )

        # What no score outweighs.
        deciding_facets = {*_OPERAND_FACETS, *technique.differs_by}
        is_worded_alike = min(of_idea.said, of_entry.said) > _LITERAL
        is_retargeted = is_worded_alike and not facets.disjoint.isdisjoint(deciding_facets)
        has_other_target = not facets.disjoint.isdisjoint(technique.differs_by)
        is_other_knob = exact.sureness > _CLEAR and has_other_target
        is_other_setting = technique.is_knob and (is_opposite or is_other_knob)
        is_ruled_out = is_retargeted or is_other_setting or ours.is_vague

        if not technique.id:
            reason = _reason_without_technique(signals)
            relative = related.technique if reason is MatchReason.RELATED else None
            return Likeness(signals, is_ruled_out, reason, relative)
        if is_opposite:
            reason = MatchReason.OPPOSITE
        elif is_retargeted or signals.other_target or other_operand > _CLEAR:
            reason = MatchReason.OTHER_TARGET
        elif signals.other_value:
            reason = MatchReason.OTHER_VALUE
        elif named_sureness <= _NOTICEABLE:
            reason = MatchReason.DESCRIBED
        elif signals.same_way:
            reason = MatchReason.DIRECTION
        elif (facets.common - facets.differing) & deciding_facets:
            reason = MatchReason.TARGET
        else:
            reason = MatchReason.TECHNIQUE
        return Likeness(signals, is_ruled_out, reason, technique.id)

    def _coverage(self, one: ComparedSentence, other: ComparedSentence) -> Coverage:
        sources = (other.meaning.senses, other.reason, other.implied, one.implied)
        return coverage(one.meaning.words, self._rarity, sources)

    def _technique(self, technique_id: str) -> Technique:
        """The technique, or a blank one: a stored id may have left the catalogue."""
        return self._techniques.get(technique_id) or Technique(technique_id)

    def _unshared(self, one: Meaning, other: Meaning) -> float:
        """How surely `one` names a technique that `other` does not speak of."""
        surest = 0.0
        for technique_id, sureness in one.sureness.items():
            unshared = sureness * (1 - other.beliefs.get(technique_id, 0))
            if self._technique(technique_id).is_broad:
                unshared *= _BROAD_RIVAL
            surest = max(surest, unshared)
        return surest

    def _related(self, idea: Meaning, entry: Meaning) -> _SharedTechnique:
        """The entry's technique that most surely neighbours one of the idea's."""
        return _surest(
            _SharedTechnique(idea.sureness[ours] * entry.sureness[theirs], theirs)
            for ours, theirs in itertools.product(idea.sureness, entry.sureness)
            if ours in self._technique(theirs).related or theirs in self._technique(ours).related
        )


def _topics(meaning: Meaning) -> Terms:
    return {technique: 1.0 for technique, belief in meaning.beliefs.items() if belief > _TOPIC}


def _compare_targets(idea: Meaning, entry: Meaning) -> _TargetFacets:
    facets = _TargetFacets(idea.targets.keys() & entry.targets.keys(), set(), set())
    for facet in facets.common:
        ours, theirs = idea.targets[facet], entry.targets[facet]
        if ours - theirs and theirs - ours:
            facets.differing.add(facet)
        if ours.isdisjoint(theirs):
            facets.disjoint.add(facet)
    return facets


def _elsewhere(one: Meaning, other: Meaning) -> float:
    """How much `one` resembles a technique that `other` does not speak of."""
    return max(
        (cosine * (1 - other.beliefs.get(each, 0)) for each, cosine in one.resembles.items()),
        default=0,
    )


def _shared(one: Mapping[str, float], other: Mapping[str, float]) -> list[_SharedTechnique]:
    return [_SharedTechnique(one[each] * other[each], each) for each in one if each in other]


def _surest(found: Iterable[_SharedTechnique]) -> _SharedTechnique:
    return max(found, default=_SharedTechnique())


def _cosine(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    product = sum(each.sureness for each in _shared(one, other))
    if not product:
        return 0
    return product / (math.hypot(*one.values()) * math.hypot(*other.values()))


def _agreement(technique: Technique, idea: Meaning, entry: Meaning) -> Agreement:
    """Whether both take the technique up, and move its knob alike."""
    ours = idea.mentions.get(technique.id, TechniqueMention(0, move=idea.move))
    theirs = entry.mentions.get(technique.id, TechniqueMention(0, move=entry.move))
    both_name_it = ours.strength > 0 and theirs.strength > 0
    # To drop a thing and to turn it down are no opposites.
    one_turns_down = ours.move.sign < 0 or theirs.move.sign < 0
    if both_name_it and ours.is_undone != theirs.is_undone and not one_turns_down:
        return Agreement.OPPOSITE
    if technique.is_knob:
        return compare_moves(ours.move, theirs.move)
    # An entry that goes from one number to another has a knob, whatever it is called.
    if entry.move.origin is not None and idea.move.value is not None:
        return compare_moves(idea.move, entry.move)
    return Agreement.UNKNOWN


def _reason_without_technique(signals: Signals) -> MatchReason:
    if signals.undone:
        return MatchReason.WORDS_OPPOSITE
    if signals.one_word_changed > _NOTICEABLE:
        return MatchReason.WORDS_OTHER_TARGET
    if signals.related > _NOTICEABLE:
        return MatchReason.RELATED
    return MatchReason.WORDS
