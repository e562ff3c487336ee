"""How much of one sentence another accounts for, word by word."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from ktui.dead_ends.matching.clauses import Clauses
from ktui.dead_ends.matching.lexicon import Hit, Lexicon, Sentence
from ktui.dead_ends.matching.terms import Terms
from ktui.techniques.tokens import is_chinese

# How fully a sense stands for its piece.
_SYNONYM = 0.9
_PART = 0.6
_CHARACTER = 0.5
# How much a piece weighs.
_LONE_CHARACTER = 0.4
_ASIDE = 0.3
_SHORT = 0.7
_NUMBER_LABEL = "@number."


class Piece(NamedTuple):
    """A word or a fixed expression."""

    meanings: tuple[str, ...]
    """Its concepts, or else the word itself."""
    senses: Terms
    """The terms that would account for it, and how fully."""
    weight: float


class Account(NamedTuple):
    """Shares of a sentence's weight, by the first thing that accounts for them."""

    said: float
    """The other sentence has these words, or their synonyms."""
    explained: float
    """The reason for dropping the other has them."""
    implied: float
    """They belong to the other's technique."""
    foreign: float
    """They belong to this sentence's own technique, and not to the other's."""
    weight: float

    @property
    def covered(self) -> float:
        return self.said + self.explained + self.implied


def find_pieces(
    lexicon: Lexicon,
    sentence: Sentence,
    hits: Sequence[Hit],
    clauses: Clauses,
    ignored: Collection[str],
) -> tuple[Piece, ...]:
    keys = sentence.keys
    jargon: dict[int, dict[str, float]] = defaultdict(dict)
    for hit in hits:
        if hit.label[0] == "!":
            for place in range(hit.start, hit.end):
                jargon[place][hit.label] = _SYNONYM
    pieces: dict[tuple[str, ...], Piece] = {}
    for start, end, labels in sentence.segments:
        word = " ".join(keys[start:end])
        meanings = tuple(each for each in labels if each not in ignored)
        meanings += tuple(each.removeprefix(_NUMBER_LABEL) for each in labels if _is_number(each))
        if not meanings and (labels or not word[0].isalnum()):
            continue
        weight = _ASIDE if start in clauses.purpose or start in clauses.replaced else 1
        senses: dict[str, float] = {}
        if end - start > 1:
            senses = {key: _CHARACTER if is_chinese(key) else _PART for key in keys[start:end]}
            senses |= dict.fromkeys(lexicon.within(keys[start:end]) - {*ignored}, _PART)
        senses |= jargon[start] | dict.fromkeys(meanings, _SYNONYM) | {word: 1}
        if word[0].isdigit():
            weight *= _SHORT
        elif is_chinese(word) and len(word) == 1:
            weight *= _SHORT if meanings else _LONE_CHARACTER
            pairs = (keys[max(start - 1, 0) : end], keys[start : end + 1])
            senses |= {" ".join(pair): 1 for pair in pairs} | {word: _PART}
        meanings = meanings or (word,)
        if meanings not in pieces or pieces[meanings].weight < weight:
            pieces[meanings] = Piece(meanings, senses, weight)
    return tuple(pieces.values())


def _is_number(label: str) -> bool:
    return label.startswith(_NUMBER_LABEL) and label != f"{_NUMBER_LABEL}1"


def senses_of(pieces: Sequence[Piece]) -> dict[str, float]:
    senses: dict[str, float] = {}
    for piece in pieces:
        for sense, strength in piece.senses.items():
            if strength > senses.get(sense, 0):
                senses[sense] = strength
    return senses


def weight_of(pieces: Sequence[Piece], rarity: Callable[[str], float]) -> float:
    return sum(each.weight * _size(each.meanings, rarity) for each in pieces)


def _size(meanings: Sequence[str], rarity: Callable[[str], float]) -> float:
    return sum(map(rarity, meanings)) / len(meanings)


def account(
    pieces: Sequence[Piece], rarity: Callable[[str], float], sources: Sequence[Terms]
) -> Account:
    """Share each piece's weight out among `sources`, which are in the order of `Account`."""
    shares = [0.0] * len(sources)
    total = 0.0
    for meanings, senses, weight in pieces:
        size = _size(meanings, rarity)
        total += weight * size
        reached = 0.0
        for index, source in enumerate(sources):
            for sense in filter(source.__contains__, senses):
                found = min(senses[sense], source[sense]) * min(rarity(sense), size)
                if found > reached:
                    shares[index] += weight * (found - reached)
                    reached = found
    said, explained, implied, foreign = (each and each / total for each in shares)
    return Account(said, explained, implied, foreign, total)
