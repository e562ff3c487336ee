"""How much of one sentence another accounts for, word by word."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from ktui.dead_ends.matching.clauses import Clauses
from ktui.dead_ends.matching.lexicon import NUMBER_LABEL, LabelHit, Lexicon, StemmedSentence
from ktui.dead_ends.matching.terms import Terms
from ktui.techniques.tokens import is_chinese

# How fully a sense stands for its word.
_SYNONYM = 0.9
_PART = 0.6
_CHARACTER = 0.5
# How much a word weighs.
_LONE_CHARACTER = 0.4
_ASIDE = 0.3
_SHORT = 0.7


class WeightedWord(NamedTuple):
    """A word or a fixed expression, with how much of its sentence it is."""

    meanings: tuple[str, ...]
    """Its concepts, or else the word itself."""
    senses: Terms
    """The terms that would account for it, and how fully."""
    weight: float


class Coverage(NamedTuple):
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
    """The whole sentence's."""

    @property
    def covered(self) -> float:
        """The share that the other sentence accounts for in any way."""
        return self.said + self.explained + self.implied


def weighted_words(
    lexicon: Lexicon,
    sentence: StemmedSentence,
    hits: Sequence[LabelHit],
    clauses: Clauses,
    ignored: Collection[str],
) -> tuple[WeightedWord, ...]:
    """The words of a sentence that carry meaning, each once. Those `ignored` are grammar."""
    keys = sentence.keys
    jargon = _jargon_by_place(hits)
    words: dict[tuple[str, ...], WeightedWord] = {}
    for start, end, labels in sentence.segments:
        word = " ".join(keys[start:end])
        meanings = tuple(label for label in labels if label not in ignored)
        meanings += tuple(label.removeprefix(NUMBER_LABEL) for label in labels if _is_number(label))
        is_grammar_or_sign = labels or not word[0].isalnum()
        if not meanings and is_grammar_or_sign:
            continue

        weight = _ASIDE if start in clauses.purpose or start in clauses.replaced else 1
        senses = _senses_of_parts(lexicon, keys[start:end], ignored) if end - start > 1 else {}
        senses |= jargon[start] | dict.fromkeys(meanings, _SYNONYM) | {word: 1}
        if word[0].isdigit():
            weight *= _SHORT
        elif is_chinese(word) and len(word) == 1:
            # One character says little, but with a neighbour it may be a word.
            weight *= _SHORT if meanings else _LONE_CHARACTER
            pairs = (keys[max(start - 1, 0) : end], keys[start : end + 1])
            senses |= {" ".join(pair): 1 for pair in pairs} | {word: _PART}

        meanings = meanings or (word,)
        if meanings not in words or words[meanings].weight < weight:
            words[meanings] = WeightedWord(meanings, senses, weight)
    return tuple(words.values())


def _jargon_by_place(hits: Sequence[LabelHit]) -> dict[int, dict[str, float]]:
    jargon: dict[int, dict[str, float]] = defaultdict(dict)
    for hit in hits:
        if hit.label.startswith("!"):
            for place in range(hit.start, hit.end):
                jargon[place][hit.label] = _SYNONYM
    return jargon


def _senses_of_parts(
    lexicon: Lexicon, keys: list[str], ignored: Collection[str]
) -> dict[str, float]:
    """The words and the concepts inside an expression, each of which partly stands for it."""
    senses = {key: _CHARACTER if is_chinese(key) else _PART for key in keys}
    return senses | dict.fromkeys(lexicon.within(keys).difference(ignored), _PART)


def _is_number(label: str) -> bool:
    return label.startswith(NUMBER_LABEL) and label != f"{NUMBER_LABEL}1"


def senses_of(words: Sequence[WeightedWord]) -> dict[str, float]:
    """Every term that these words would account for, and how fully."""
    senses: dict[str, float] = {}
    for word in words:
        for sense, strength in word.senses.items():
            if strength > senses.get(sense, 0):
                senses[sense] = strength
    return senses


def weight_of(words: Sequence[WeightedWord], rarity: Callable[[str], float]) -> float:
    """How much these words say. A rare word says more."""
    return sum(each.weight * _mean_rarity(each.meanings, rarity) for each in words)


def _mean_rarity(meanings: Sequence[str], rarity: Callable[[str], float]) -> float:
    return sum(map(rarity, meanings)) / len(meanings)


def coverage(
    words: Sequence[WeightedWord], rarity: Callable[[str], float], sources: Sequence[Terms]
) -> Coverage:
    """Share each word's weight out among `sources`, which are in the order of `Coverage`."""
    shares = [0.0] * len(sources)
    total = 0.0
    for meanings, senses, weight in words:
        word_rarity = _mean_rarity(meanings, rarity)
        total += weight * word_rarity
        covered = 0.0
        for index, source in enumerate(sources):
            for sense in senses:
                if sense not in source:
                    continue
                covers = min(senses[sense], source[sense]) * min(rarity(sense), word_rarity)
                if covers > covered:
                    shares[index] += weight * (covers - covered)
                    covered = covers
    said, explained, implied, foreign = (share / total if share else 0.0 for share in shares)
    return Coverage(said, explained, implied, foreign, total)
