"""Finding the known word behind a typo, an abbreviation or a compound identifier."""

import re
from collections import defaultdict
from collections.abc import Mapping

from rapidfuzz import process
from rapidfuzz.distance import OSA

from ktui.techniques.tokens import stem

_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_VOWELS = str.maketrans("", "", "aeiou")
_ENDINGS = ("", "s", "ed", "ing")


class Speller:
    def __init__(self, stems: Mapping[str, str]) -> None:
        """`stems` maps each known spelling to its stem."""
        self._stems = stems
        self._known = frozenset(stems.values())
        self._by_initial: dict[str, list[str]] = defaultdict(list)
        for spelling in stems:
            if len(spelling) > 3 and spelling.isalpha():
                self._by_initial[spelling[0]].append(spelling)
        self._answers: dict[str, tuple[str, ...]] = {}

    def knows(self, key: str) -> bool:
        return key in self._known

    def resolve(self, word: str) -> tuple[str, ...]:
        """The stems that `word` stands for: its own, where nothing known is close."""
        if (answer := self._answers.get(word)) is None:
            answer = self._answers[word] = self._resolve(word)
        return answer

    def _resolve(self, word: str) -> tuple[str, ...]:
        key = stem(word)
        if key in self._known or not word.isascii() or not word[0].isalpha():
            return (key,)
        if len(pieces := _PIECE.findall(word)) > 1:
            return tuple(each for piece in pieces for each in self.resolve(piece))
        word = word.lower()
        if spelling := self._mistyped(word) or self._shortened(word):
            return (self._stems[spelling],)
        for cut in range(3, len(word) - 3):
            halves = stem(word[:cut]), stem(word[cut:])
            if self._known.issuperset(halves):
                return halves
        return (key,)

    def _mistyped(self, word: str) -> str | None:
        if len(word) < 4:
            return None
        for ending in _ENDINGS:
            if not word.endswith(ending) or len(base := word.removesuffix(ending)) < 4:
                continue
            near = process.extract(
                base,
                self._by_initial.get(word[0], ()),
                scorer=OSA.distance,
                score_cutoff=2 if len(base) > 8 else 1,
            )
            for spelling, _, _ in near:
                # One changed letter turns most short words into other real words.
                is_swap = sorted(spelling) == sorted(base)
                if len(base) > 6 or is_swap or len(spelling) > len(base) > 4 - (not ending):
                    return spelling
                if len(base) > len(spelling) > 4:
                    return spelling
        return None

    def _shortened(self, word: str) -> str | None:
        if len(word) < 3:
            return None
        spellings = self._by_initial.get(word[0], ())
        if word[1:] == word[1:].translate(_VOWELS):
            found = [each for each in spellings if each[1:].translate(_VOWELS) == word[1:]]
        else:
            found = [each for each in spellings if len(word) > 4 and each.startswith(word)]
        return min(found, key=len, default=None)
