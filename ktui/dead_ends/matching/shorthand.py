"""Reading a terse note in the light of the directions that it is looked up among."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

from ktui.dead_ends.matching.lexicon import Lexicon
from ktui.techniques.tokens import is_chinese

_WORD = re.compile(r"[A-Za-z][A-Za-z0-9]*")
_RUN = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[ _.:-]{1,2}[A-Za-z][A-Za-z0-9]*)*")
_VALUE = re.compile(r"\s*[=:]?\s*\d")
_PHRASE_WORDS = 3
_CONTEXT_CHARACTERS = 3
# The fewest letters with which a word may be taken for each of these.
_SETTING_FROM = 2
_INITIALS_FROM = 3
_RUN_TOGETHER_FROM = 4
_TYPO_FROM = 6
_TWO_TYPOS_FROM = 10


class Shorthand:
    """The wording of some titles, by which an idea's unknown words are made out."""

    def __init__(self, titles: Iterable[str], lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._character_in: dict[str, str] = {}
        self._joined: dict[str, str] = {}
        self._initials: dict[str, Counter[str]] = defaultdict(Counter)
        runs = []
        for title in dict.fromkeys(titles):
            self._learn_characters(_squeezed(title))
            runs += _RUN.findall(title)
        for run in dict.fromkeys(runs):
            self._learn_phrases(_WORD.findall(run))
        self._by_initial: dict[str, list[str]] = defaultdict(list)
        for joined in self._joined:
            self._by_initial[joined[0]].append(joined)

    def _learn_characters(self, title: str) -> None:
        for place, character in enumerate(title):
            if is_chinese(character):
                for context in _contexts(title, place):
                    self._character_in[context] = character

    def _learn_phrases(self, words: list[str]) -> None:
        for start in range(len(words)):
            for end in range(start + 1, min(start + _PHRASE_WORDS, len(words)) + 1):
                phrase = words[start:end]
                self._joined.setdefault("".join(phrase).lower(), " ".join(phrase))
                if len(phrase) > 1:
                    initials = "".join(word[0] for word in phrase).lower()
                    self._initials[initials][" ".join(phrase)] += 1

    def expand(self, text: str) -> str:
        """Spell unknown words as the titles do, if they are run together, mistyped or initials."""
        for stray in sorted(self._lexicon.strays(text)):
            text = self._mend(text, stray)
        return _WORD.sub(self._expand, text)

    def _mend(self, text: str, stray: str) -> str:
        """Swap a character that pinyin input got wrong for a title's, if that makes a word."""
        squeezed = _squeezed(text)
        for context in _contexts(squeezed, squeezed.find(stray)):
            meant = self._character_in.get(context, stray)
            if meant != stray:
                mended = text.replace(stray, meant, 1)
                if meant not in self._lexicon.strays(mended):
                    return mended
        return text

    def _expand(self, match: re.Match[str]) -> str:
        typed = match[0]
        word = typed.lower()
        if len(word) < _SETTING_FROM or self._lexicon.knows(word):
            return typed
        if word in self._joined:
            return self._joined[word] if len(word) >= _RUN_TOGETHER_FROM else typed
        is_setting = _VALUE.match(match.string, match.end())
        is_acronym = len(word) >= _INITIALS_FROM and typed.isupper()
        if word in self._initials and (is_setting or is_acronym):
            ((commonest, _),) = self._initials[word].most_common(1)
            return commonest
        if len(word) < _TYPO_FROM or not word.isalpha():
            return typed
        nearest = process.extractOne(
            word,
            self._by_initial.get(word[0], ()),
            scorer=OSA.distance,
            score_cutoff=2 if len(word) >= _TWO_TYPOS_FROM else 1,
        )
        return self._joined[nearest[0]] if nearest else typed


def _squeezed(text: str) -> str:
    return "".join(text.lower().split())


def _contexts(text: str, place: int) -> list[str]:
    """Each short run of characters round `place`, with a blank for the one there."""
    size = _CONTEXT_CHARACTERS
    starts = range(max(place + 1 - size, 0), min(place, len(text) - size) + 1)
    return [f"{text[start:place]} {text[place + 1 : start + size]}" for start in starts]
