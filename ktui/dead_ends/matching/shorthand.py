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
_LONGEST_RUN = 3
_SHORTEST_TYPO = 6


class Shorthand:
    def __init__(self, titles: Iterable[str], lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        titles = list(dict.fromkeys(titles))
        self._characters = {
            context: title[place]
            for title in map(_squeezed, titles)
            for place in range(len(title))
            if is_chinese(title[place])
            for context in _contexts(title, place)
        }
        self._joined: dict[str, str] = {}
        self._initials: dict[str, Counter[str]] = defaultdict(Counter)
        for run in dict.fromkeys(run for title in titles for run in _RUN.findall(title)):
            words = _WORD.findall(run)
            for start in range(len(words)):
                for end in range(start + 1, min(start + _LONGEST_RUN, len(words)) + 1):
                    phrase = words[start:end]
                    self._joined.setdefault("".join(phrase).lower(), " ".join(phrase))
                    if len(phrase) > 1:
                        initials = "".join(word[0] for word in phrase).lower()
                        self._initials[initials][" ".join(phrase)] += 1
        self._by_initial: dict[str, list[str]] = defaultdict(list)
        for joined in self._joined:
            self._by_initial[joined[0]].append(joined)

    def expand(self, text: str) -> str:
        """Spell unknown words as the titles do, if they are run together, mistyped or initials."""
        for stray in sorted(self._lexicon.strays(text)):
            text = self._mend(text, stray)
        return _WORD.sub(self._expand, text)

    def _mend(self, text: str, stray: str) -> str:
        """Pinyin input picks wrong characters. Take a title's, where that makes a known word."""
        squeezed = _squeezed(text)
        for context in _contexts(squeezed, squeezed.find(stray)):
            if (meant := self._characters.get(context, stray)) != stray:
                mended = text.replace(stray, meant, 1)
                if meant not in self._lexicon.strays(mended):
                    return mended
        return text

    def _expand(self, found: re.Match[str]) -> str:
        word = found[0].lower()
        if len(word) < 2 or self._lexicon.knows(word):
            return found[0]
        if word in self._joined:
            return self._joined[word] if len(word) > 3 else found[0]
        is_setting = _VALUE.match(found.string, found.end())
        if word in self._initials and (is_setting or (len(word) > 2 and found[0].isupper())):
            return self._initials[word].most_common(1)[0][0]
        if len(word) >= _SHORTEST_TYPO and word.isalpha():
            near = process.extractOne(
                word,
                self._by_initial.get(word[0], ()),
                scorer=OSA.distance,
                score_cutoff=2 if len(word) > 9 else 1,
            )
            if near:
                return self._joined[near[0]]
        return found[0]


def _squeezed(text: str) -> str:
    return "".join(text.lower().split())


def _contexts(text: str, place: int) -> list[str]:
    """Each run of three characters round `place`, with a blank for the one there."""
    starts = range(max(place - 2, 0), min(place, len(text) - 3) + 1)
    return [f"{text[start:place]} {text[place + 1 : start + 3]}" for start in starts]
