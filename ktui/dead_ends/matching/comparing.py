"""Whether two readings are the same idea, and how to say why."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from ktui.dead_ends.matching.alignment import Account, account, weight_of
from ktui.dead_ends.matching.knobs import Agreement, compare_moves
from ktui.dead_ends.matching.log_odds import PRIOR, WEIGHTS
from ktui.dead_ends.matching.meaning import Meaning, Reader, TechniqueMention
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


class Why(Enum):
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
    """This and the next three are shares of an `Account`."""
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
    signals: Signals
    is_ruled_out: bool
    """Another knob or direction, another target in the same words, or too few words to tell."""
    why: Why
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

    reading: Meaning
    reason: Terms
    reader: Reader

    @cached_property
    def implied(self) -> Terms:
        return self.reader.implied(self.reading.beliefs)

    @cached_property
    def is_vague(self) -> bool:
        weight = weight_of(self.reading.pieces, lambda term: self.reader.rarity.get(term, 1))
        return weight < _ONE_RARE_WORD and not self.reading.named


class _Shared(NamedTuple):
    sureness: float = 0
    technique: str = ""


class Judge:
    """Compares ideas with the entries of one index."""

    def __init__(
        self,
        catalogue: Catalogue,
        entries: Iterable[ComparedSentence],
        rarity: Callable[[str], float],
    ) -> None:
        self._techniques = catalogue.techniques
        self._rarity = rarity
        beliefs = (entry.reading.beliefs for entry in entries)
        topics = [{name: 1.0 for name in each if each[name] > _TOPIC} for each in beliefs]
        self._technique_rarity = rarities(topics, floor=0)

    def compare(self, ours: ComparedSentence, theirs: ComparedSentence, wording: float) -> Likeness:
        """How alike an idea and an entry are, given the cosine of their `wording`."""
        idea, entry = ours.reading, theirs.reading
        named = _shared(idea.sureness, entry.sureness)
        exact = _surest(each for each in named if not self._find(each.technique).is_broad)
        described = _surest(_shared(idea.beliefs, entry.beliefs))
        main = exact if exact.sureness > _CLEAR else _surest([*named, described])
        technique = self._find(main.technique if main.sureness > _NOTICEABLE else "")
        related = self._related(idea, entry)
        agreement = _agreement(technique, idea, entry)
        is_opposite = agreement is Agreement.OPPOSITE
        facets = idea.targets.keys() & entry.targets.keys()
        disjoint = {each for each in facets if not idea.targets[each] & entry.targets[each]}
        differing = {
            each
            for each in facets
            if idea.targets[each] - entry.targets[each] and entry.targets[each] - idea.targets[each]
        }
        of_idea, of_entry = self._account(ours, theirs), self._account(theirs, ours)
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
            translated_said=is_translated * of_entry.said,
            same_way=(agreement is Agreement.SAME) * max(main.sureness, wording),
            undone=is_opposite and not technique.is_knob,
            other_value=agreement is Agreement.OTHER_VALUE,
            other_target=not differing.isdisjoint(technique.differs_by),
            # A paraphrase speaks loosely of inputs and results, so only plain naming counts.
            other_operand=bool(disjoint & _OPERAND_FACETS) * min(2 * _surest(named).sureness, 1),
            one_word_changed=bool(disjoint) * wording,
        )
        deciding = {*_OPERAND_FACETS, *technique.differs_by}
        is_retargeted = bool(disjoint & deciding) and min(of_idea.said, of_entry.said) > _LITERAL
        is_other_knob = exact.sureness > _CLEAR and not disjoint.isdisjoint(technique.differs_by)
        is_ruled_out = (
            is_retargeted or (technique.is_knob and (is_opposite or is_other_knob)) or ours.is_vague
        )
        if not technique.id:
            why = _explain_words(signals)
            relative = related.technique if why is Why.RELATED else None
            return Likeness(signals, is_ruled_out, why, relative)
        reasons = (
            (is_opposite, Why.OPPOSITE),
            (is_retargeted or signals.other_target, Why.OTHER_TARGET),
            (signals.other_operand > _CLEAR, Why.OTHER_TARGET),
            (signals.other_value, Why.OTHER_VALUE),
            (_surest(named).sureness <= _NOTICEABLE, Why.DESCRIBED),
            (signals.same_way, Why.DIRECTION),
            ((facets - differing) & deciding, Why.TARGET),
        )
        why = next((why for holds, why in reasons if holds), Why.TECHNIQUE)
        return Likeness(signals, is_ruled_out, why, technique.id)

    def _account(self, one: ComparedSentence, other: ComparedSentence) -> Account:
        sources = (other.reading.senses, other.reason, other.implied, one.implied)
        return account(one.reading.pieces, self._rarity, sources)

    def _find(self, technique_id: str) -> Technique:
        """A stored id may be one that the catalogue no longer has."""
        return self._techniques.get(technique_id) or Technique(technique_id)

    def _unshared(self, one: Meaning, other: Meaning) -> float:
        """How surely `one` names a technique that `other` does not speak of."""
        return max(
            (
                sureness * (1 - other.beliefs.get(each, 0)) / (1 + self._find(each).is_broad)
                for each, sureness in one.sureness.items()
            ),
            default=0,
        )

    def _related(self, idea: Meaning, entry: Meaning) -> _Shared:
        return _surest(
            _Shared(idea.sureness[ours] * entry.sureness[theirs], theirs)
            for ours in idea.sureness
            for theirs in entry.sureness
            if ours in self._find(theirs).related or theirs in self._find(ours).related
        )


def _elsewhere(one: Meaning, other: Meaning) -> float:
    return max(
        (cosine * (1 - other.beliefs.get(each, 0)) for each, cosine in one.resembles.items()),
        default=0,
    )


def _shared(one: Mapping[str, float], other: Mapping[str, float]) -> list[_Shared]:
    return [_Shared(one[each] * other[each], each) for each in one if each in other]


def _surest(found: Iterable[_Shared]) -> _Shared:
    return max(found, default=_Shared())


def _cosine(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    product = sum(each.sureness for each in _shared(one, other))
    return product and product / (math.hypot(*one.values()) * math.hypot(*other.values()))


def _agreement(technique: Technique, idea: Meaning, entry: Meaning) -> Agreement:
    """Whether both take the technique up, and move its knob alike."""
    use = idea.uses.get(technique.id, TechniqueMention(0, move=idea.move))
    other = entry.uses.get(technique.id, TechniqueMention(0, move=entry.move))
    is_named = use.strength and other.strength
    if is_named and use.is_undone != other.is_undone and -1 not in (use.move.sign, other.move.sign):
        return Agreement.OPPOSITE
    if technique.is_knob:
        return compare_moves(use.move, other.move)
    # An entry that goes from one number to another has a knob, whatever it is called.
    if entry.move.origin is not None and idea.move.value is not None:
        return compare_moves(idea.move, entry.move)
    return Agreement.UNKNOWN


def _explain_words(signals: Signals) -> Why:
    reasons = (
        (signals.undone, Why.WORDS_OPPOSITE),
        (signals.one_word_changed > _NOTICEABLE, Why.WORDS_OTHER_TARGET),
        (signals.related > _NOTICEABLE, Why.RELATED),
    )
    return next((why for holds, why in reasons if holds), Why.WORDS)
