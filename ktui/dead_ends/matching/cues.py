"""Finding the catalogue's jargon, phrases and hints in a sentence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ktui.dead_ends.matching.clauses import Clauses, length_in_words
from ktui.dead_ends.matching.lexicon import LabelHit, Lexicon, WordKind
from ktui.techniques.technique import Catalogue, Technique
from ktui.techniques.tokens import PhrasePart, parse_phrase

# How strongly each kind of cue speaks of its technique.
CERTAIN = 1.0
_PHRASE = 0.85
_HINT = 0.45
# What is added for a phrase of many parts, and for each further cue of one technique.
_MANY_PARTS = 3
_MANY_PARTS_BONUS = 0.03
_FURTHER_CUE_BONUS = 0.04
_FURTHER_CUES = 2
# What is left of the strength in each case.
_IN_PURPOSE = 0.6
_PART_IN_PURPOSE = 0.92
_BROAD = 0.8
_EXPLAINED_AWAY = 0.55
_LEFT_BEHIND = 0.5
_FAR_APART = 0.7
_CLOSE_WORDS = 7
_LOSS_PER_FURTHER_WORD = 0.03
# The strengths beyond which a technique is clearly taken up, and explains another's words.
_TAKEN_UP = 0.6
_EXPLAINS = 0.7
_ANCHORS_TRIED = 4


class CueMatch(NamedTuple):
    """How surely, and with the words at which places, a sentence speaks of a technique."""

    strength: float
    places: frozenset[int] = frozenset()
    is_undone: bool = False


class _Cue(NamedTuple):
    technique: str
    parts: list[PhrasePart]
    """All must be found. The first is the anchor, which decides the role of the whole."""
    strength: float


class Cues:
    """The wordings that name the catalogue's techniques. Teaches the lexicon their words."""

    def __init__(self, catalogue: Catalogue, lexicon: Lexicon) -> None:
        self._catalogue = catalogue
        self._cues: dict[str, list[_Cue]] = defaultdict(list)
        literals: dict[str, None] = {}
        for technique in catalogue.techniques.values():
            for word in (*technique.jargon, technique.names.en, technique.names.zh):
                lexicon.add(word, f"!{technique.id}", WordKind.JARGON)
            for cue in _cues_of(technique):
                for option in cue.parts[0].options:
                    self._cues[option].append(cue)
                for part in cue.parts:
                    literals |= {each: None for each in part.options if each[0] not in "@!"}
        for word in literals:
            lexicon.add(word, word, WordKind.LITERAL)

    def find(
        self, keys: Sequence[str], hits: Sequence[LabelHit], clauses: Clauses
    ) -> dict[str, CueMatch]:
        """The techniques that a sentence names, by their ids, each with its strongest cue."""
        by_label = _hits_by_label(hits)
        labels = set(by_label)
        anchored = {id(cue): cue for label in by_label for cue in self._cues.get(label, ())}
        matches: dict[str, list[CueMatch]] = defaultdict(list)
        for cue in anchored.values():
            if any(labels.isdisjoint(part.options) for part in cue.parts):
                continue
            if match := self._best_match(cue, keys, by_label, clauses):
                matches[cue.technique].append(match)
        return self._discounted(matches)

    def _best_match(
        self,
        cue: _Cue,
        keys: Sequence[str],
        by_label: Mapping[str, list[LabelHit]],
        clauses: Clauses,
    ) -> CueMatch | None:
        """The best way to find all of a cue's parts. One that takes the technique up wins."""
        gone = clauses.replaced | clauses.removed
        anchors, *other_parts = (_hits_of(part, by_label, gone) for part in cue.parts)
        is_knob = self._catalogue.techniques[cue.technique].is_knob
        matches = []
        for anchor in anchors[:_ANCHORS_TRIED]:
            match = _match_around(anchor, other_parts, cue, keys, clauses)
            if match is None:
                continue
            is_gone = anchor.start in clauses.removed or (not is_knob and match.places <= gone)
            # Some techniques are themselves the removal of something.
            if is_gone and not cue.parts[0].is_gone:
                match = match._replace(is_undone=True)
            matches.append(match)
        return max(matches, key=lambda match: (not match.is_undone, match.strength), default=None)

    def _discounted(self, matches: Mapping[str, list[CueMatch]]) -> dict[str, CueMatch]:
        """Each technique's best match, weaker if it is broad, left behind or part of another."""
        best = {technique_id: _combined(several) for technique_id, several in matches.items()}
        takes_up = any(not each.is_undone and each.strength > _TAKEN_UP for each in best.values())
        discounted = {}
        for technique_id, match in best.items():
            strength = match.strength
            if self._catalogue.techniques[technique_id].is_broad:
                strength *= _BROAD
            if match.is_undone and takes_up:
                strength *= _LEFT_BEHIND
            if self._is_part_of_another(technique_id, match, matches):
                strength *= _EXPLAINED_AWAY
            discounted[technique_id] = match._replace(strength=strength)
        return discounted

    def _is_part_of_another(
        self, technique_id: str, match: CueMatch, matches: Mapping[str, list[CueMatch]]
    ) -> bool:
        for other_id, others in matches.items():
            if other_id == technique_id or self._catalogue.techniques[other_id].is_broad:
                continue
            if any(match.places < other.places and other.strength > _EXPLAINS for other in others):
                return True
        return False


def _hits_by_label(hits: Sequence[LabelHit]) -> dict[str, list[LabelHit]]:
    """The hits by their labels. One of `@facet.name` is also one of `@facet`."""
    by_label = defaultdict(list)
    for hit in hits:
        by_label[hit.label].append(hit)
        if hit.label.startswith("@") and "." in hit.label:
            by_label[hit.label.partition(".")[0]].append(hit)
    return by_label


def _hits_of(
    part: PhrasePart, by_label: Mapping[str, list[LabelHit]], gone: frozenset[int]
) -> list[LabelHit]:
    hits = [hit for option in part.options for hit in by_label.get(option, ())]
    if part.is_gone:
        return [hit for hit in hits if hit.end - 1 in gone]
    return hits


def _match_around(
    anchor: LabelHit,
    other_parts: Sequence[list[LabelHit]],
    cue: _Cue,
    keys: Sequence[str],
    clauses: Clauses,
) -> CueMatch | None:
    """Join the anchor with the nearest hit of each other part, if every part has one to spare."""
    places = set(range(anchor.start, anchor.end))
    strength = cue.strength
    if len(cue.parts) >= _MANY_PARTS:
        strength += _MANY_PARTS_BONUS
    for hits in other_parts:
        free = [hit for hit in hits if places.isdisjoint(range(hit.start, hit.end))]
        if not free:
            return None
        nearest = min(free, key=lambda hit: abs(hit.start - anchor.start))
        places.update(range(nearest.start, nearest.end))
        if nearest.start in clauses.purpose and anchor.start not in clauses.purpose:
            strength *= _PART_IN_PURPOSE
    spread_words = sum(map(length_in_words, keys[min(places) : max(places)]))
    further_words = max(0, spread_words - _CLOSE_WORDS)
    strength *= max(_FAR_APART, 1 - _LOSS_PER_FURTHER_WORD * further_words)
    if anchor.start in clauses.purpose:
        strength *= _IN_PURPOSE
    return CueMatch(strength, frozenset(places))


def _combined(matches: Sequence[CueMatch]) -> CueMatch:
    """The strongest of one technique's matches, a little stronger for the others."""
    strongest = max(matches, key=lambda match: match.strength)
    bonus = _FURTHER_CUE_BONUS * min(len(matches) - 1, _FURTHER_CUES)
    return strongest._replace(strength=min(strongest.strength + bonus, CERTAIN))


def _cues_of(technique: Technique) -> list[_Cue]:
    return [
        _Cue(technique.id, [PhrasePart((f"!{technique.id}",), False)], CERTAIN),
        *(_Cue(technique.id, parse_phrase(each), _PHRASE) for each in technique.phrases),
        *(_Cue(technique.id, parse_phrase(each), _HINT) for each in technique.hints),
    ]
