"""Finding the catalogue's jargon, phrases and hints in a sentence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ktui.dead_ends.matching.clauses import Clauses
from ktui.dead_ends.matching.lexicon import Hit, Lexicon, Rank
from ktui.techniques.technique import Catalogue, Technique
from ktui.techniques.tokens import PhrasePart, is_chinese, parse_phrase

CERTAIN = 1.0
_PHRASE, _HINT = 0.85, 0.45
_IN_PURPOSE = 0.6
_BROAD = 0.8
_EXPLAINED_AWAY = 0.55
_LEFT_BEHIND = 0.5
_CLOSE_WORDS = 7


class Mention(NamedTuple):
    """How surely, and with the words at which places, a sentence speaks of a technique."""

    strength: float
    places: frozenset[int] = frozenset()
    is_undone: bool = False


class _Cue(NamedTuple):
    technique: str
    parts: list[PhrasePart]
    strength: float


class Cues:
    def __init__(self, catalogue: Catalogue, lexicon: Lexicon) -> None:
        """Teaches `lexicon` the words that the cues need."""
        self._catalogue = catalogue
        self._cues: dict[str, list[_Cue]] = defaultdict(list)
        literals: dict[str, None] = {}
        for technique in catalogue.techniques.values():
            for word in (*technique.jargon, technique.names.en, technique.names.zh):
                lexicon.add(word, f"!{technique.id}", Rank.JARGON)
            for cue in _cues_of(technique):
                for option in cue.parts[0].options:
                    self._cues[option].append(cue)
                for part in cue.parts:
                    literals |= {each: None for each in part.options if each[0] not in "@!"}
        for word in literals:
            lexicon.add(word, word, Rank.LITERAL)

    def find(
        self, keys: Sequence[str], hits: Sequence[Hit], clauses: Clauses
    ) -> dict[str, Mention]:
        by_label: dict[str, list[Hit]] = defaultdict(list)
        for hit in hits:
            by_label[hit.label].append(hit)
            if hit.label[0] == "@" and "." in hit.label:
                by_label[hit.label.partition(".")[0]].append(hit)
        present = set(by_label)
        cues = {id(cue): cue for label in by_label for cue in self._cues.get(label, ())}
        found: dict[str, list[Mention]] = defaultdict(list)
        for cue in cues.values():
            if any(present.isdisjoint(part.options) for part in cue.parts):
                continue
            if mention := self._weigh(cue, keys, by_label, clauses):
                found[cue.technique].append(mention)
        best = {}
        for technique_id, several in found.items():
            top = max(several, key=lambda each: each.strength)
            strength = top.strength + 0.04 * min(len(several) - 1, 2)
            best[technique_id] = top._replace(strength=min(strength, CERTAIN))
        return self._discount(best, found)

    def _weigh(
        self, cue: _Cue, keys: Sequence[str], by_label: Mapping[str, list[Hit]], clauses: Clauses
    ) -> Mention | None:
        """The best way to find all of a cue's parts. The first part decides its role."""
        gone = clauses.replaced | clauses.removed
        choices = [
            [
                hit
                for option in part.options
                for hit in by_label.get(option, ())
                if not part.is_gone or hit.end - 1 in gone
            ]
            for part in cue.parts
        ]
        is_knob = self._catalogue.techniques[cue.technique].is_knob
        drops = cue.parts[0].is_gone
        best = None
        for anchor in choices[0][:4]:
            places = set(range(anchor.start, anchor.end))
            strength = cue.strength + 0.03 * (len(cue.parts) > 2)
            for others in choices[1:]:
                free = [hit for hit in others if places.isdisjoint(range(hit.start, hit.end))]
                if not free:
                    break
                near = min(free, key=lambda hit: abs(hit.start - anchor.start))
                places.update(range(near.start, near.end))
                if near.start in clauses.purpose and anchor.start not in clauses.purpose:
                    strength *= 0.92
            else:
                spread = keys[min(places) : max(places)]
                words = sum(0.5 if is_chinese(key) else 1 for key in spread)
                strength *= max(0.7, 1 - 0.03 * max(0, words - _CLOSE_WORDS))
                if anchor.start in clauses.purpose:
                    strength *= _IN_PURPOSE
                is_undone = not drops and (
                    anchor.start in clauses.removed or (not is_knob and places <= gone)
                )
                mention = Mention(strength, frozenset(places), is_undone)
                if best is None or (not is_undone, strength) > (not best.is_undone, best.strength):
                    best = mention
        return best

    def _discount(
        self, best: Mapping[str, Mention], found: Mapping[str, list[Mention]]
    ) -> dict[str, Mention]:
        """Weaken techniques that are broad, left behind, or only part of another's wording."""
        takes_up = any(not each.is_undone and each.strength > 0.6 for each in best.values())
        discounted = {}
        for technique_id, mention in best.items():
            strength = mention.strength
            if self._catalogue.techniques[technique_id].is_broad:
                strength *= _BROAD
            if mention.is_undone and takes_up:
                strength *= _LEFT_BEHIND
            if any(
                mention.places < other.places and other.strength > 0.7
                for other_id, several in found.items()
                if other_id != technique_id and not self._catalogue.techniques[other_id].is_broad
                for other in several
            ):
                strength *= _EXPLAINED_AWAY
            discounted[technique_id] = mention._replace(strength=strength)
        return discounted


def _cues_of(technique: Technique) -> list[_Cue]:
    return [
        _Cue(technique.id, [PhrasePart((f"!{technique.id}",), False)], CERTAIN),
        *(_Cue(technique.id, parse_phrase(each), _PHRASE) for each in technique.phrases),
        *(_Cue(technique.id, parse_phrase(each), _HINT) for each in technique.hints),
    ]
