"""Finding the known word behind a typo, an abbreviation or a compound identifier."""

import re
from collections import defaultdict
from collections.abc import Mapping

from rapidfuzz import process
from rapidfuzz.distance import OSA

from ktui.techniques.tokens import stem

_IDENTIFIER_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_VOWELS = str.maketrans("", "", "aeiou")
_ENDINGS = ("", "s", "ed", "ing")
# The fewest letters with which a word may be taken for each of these.
_ABBREVIATION_FROM = 3
_FIRST_HALF_FROM = 3
_WORD_FROM = 4
_PREFIX_FROM = 5
_MISSING_OR_EXTRA_LETTER_FROM = 5
_ANY_TYPO_FROM = 7
_TWO_TYPOS_FROM = 9


class Speller:
    """Mends words by those that are known. `stems` maps each known spelling to its stem."""

    def __init__(self, stems: Mapping[str, str]) -> None:
        self._stems = stems
        self._known = frozenset(stems.values())
        self._by_initial: dict[str, list[str]] = defaultdict(list)
        self._by_consonants: dict[str, list[str]] = defaultdict(list)
        for spelling in stems:
            if len(spelling) >= _WORD_FROM and spelling.isalpha():
                self._by_initial[spelling[0]].append(spelling)
                self._by_consonants[_without_vowels(spelling)].append(spelling)
        self._answers: dict[str, tuple[str, ...]] = {}

    def knows(self, key: str) -> bool:
        """Whether this is the stem of a known word."""
        return key in self._known

    def resolve(self, word: str) -> tuple[str, ...]:
        """The stems that `word` stands for: its own, where nothing known is close."""
        if word not in self._answers:
            self._answers[word] = self._resolve(word)
        return self._answers[word]

    def _resolve(self, word: str) -> tuple[str, ...]:
        key = stem(word)
        if key in self._known or not word.isascii() or not word[0].isalpha():
            return (key,)
        parts = _IDENTIFIER_PART.findall(word)
        if len(parts) > 1:
            return tuple(each for part in parts for each in self.resolve(part))
        word = word.lower()
        if spelling := self._mistyped(word) or self._shortened(word):
            return (self._stems[spelling],)
        for cut in range(_FIRST_HALF_FROM, len(word) - _WORD_FROM + 1):
            halves = stem(word[:cut]), stem(word[cut:])
            if self._known.issuperset(halves):
                return halves
        return (key,)

    def _mistyped(self, word: str) -> str | None:
        for ending in _ENDINGS:
            typed = word.removesuffix(ending)
            if not word.endswith(ending) or len(typed) < _WORD_FROM:
                continue
            near = process.extract(
                typed,
                self._by_initial.get(word[0], ()),
                scorer=OSA.distance,
                score_cutoff=2 if len(typed) >= _TWO_TYPOS_FROM else 1,
            )
            for spelling, _, _ in near:
                if _is_likely_typo(typed, spelling, is_whole_word=not ending):
                    return spelling
        return None

    def _shortened(self, word: str) -> str | None:
        """The shortest known word that gives `word` when it loses its vowels or its end."""
        if len(word) < _ABBREVIATION_FROM:
            return None
        if word == _without_vowels(word):
            meant = self._by_consonants.get(word, [])
        elif len(word) >= _PREFIX_FROM:
            spellings = self._by_initial.get(word[0], ())
            meant = [spelling for spelling in spellings if spelling.startswith(word)]
        else:
            return None
        return min(meant, key=len, default=None)


def _is_likely_typo(typed: str, spelling: str, is_whole_word: bool) -> bool:
    """Whether `typed` means a near spelling. One changed letter makes most short words others."""
    is_swap = sorted(spelling) == sorted(typed)
    if is_swap or len(typed) >= _ANY_TYPO_FROM:
        return True
    if len(spelling) > len(typed):
        return is_whole_word or len(typed) >= _MISSING_OR_EXTRA_LETTER_FROM
    return len(typed) > len(spelling) >= _MISSING_OR_EXTRA_LETTER_FROM


def _without_vowels(word: str) -> str:
    return word[0] + word[1:].translate(_VOWELS)
