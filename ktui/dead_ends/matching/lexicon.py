"""Finding the catalogue's words in a sentence."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from ktui.dead_ends.matching.spelling import Speller
from ktui.techniques.tokens import is_chinese, split, stem

_NUMBER = "#"
_PREFIXES = frozenset({"pre", "re", "un", "de"})
# After a capital that opens a sentence, these show it to be a matrix and not an article.
_ARTICLES = frozenset({"A", "As"})
_AFTER_MATRIX = frozenset(map(stem, ("tile", "matrix", "operand", "fragment", "and", "in", "via")))


class Rank(IntEnum):
    """How a word behaves where it overlaps a longer one."""

    LITERAL = 0
    """Part of a phrase: hidden inside a longer concept, and hides nothing."""
    CONCEPT = 1
    """Hides what it contains, so that "shared memory" is not about sharing."""
    JARGON = 2
    """Never hidden, and leaves the concepts inside it to be seen."""
    SYNONYM = 3
    """Only for comparing sentences: phrases do not see it, and it hides nothing from them."""


class Sentence(NamedTuple):
    keys: list[str]
    """The stems of its words."""
    cased: dict[int, list[str]]
    """Labels that the words at some places have by their case, such as the matrix A."""
    segments: list[tuple[int, int, tuple[str, ...]]]
    """The sentence cut into its longest concepts and single words: start, end and labels."""


class Hit(NamedTuple):
    label: str
    start: int
    end: int


@dataclass(slots=True)
class _Node:
    children: dict[str, "_Node"] = field(default_factory=dict)
    labels: dict[str, Rank] = field(default_factory=dict)
    concepts: tuple[str, ...] = ()


class Lexicon:
    """Labels for runs of words. Add every word before reading any sentence."""

    def __init__(self) -> None:
        self._root = _Node()
        self._cased: dict[str, list[str]] = {}
        self._stems: dict[str, str] = {}
        self._speller: Speller | None = None

    def add(self, text: str, label: str, rank: Rank) -> None:
        """In `text`, `#` is any number. A leading `=` asks for this very word, in this case."""
        if text.startswith("=") and len(text) > 1:
            self._cased.setdefault(text[1:], []).append(label)
            return
        if not (words := split(text.lower())):
            return
        self._insert(words, label, rank)
        joined = "".join(words)
        is_compound = 1 < len(words) < 4 and len(joined) > 4 and joined.isascii()
        # "blockk" would be stemmed to "block".
        if is_compound and joined.isalnum() and stem(joined) != stem(words[0]):
            self._insert([joined], label, rank)

    def spell(self, text: str) -> None:
        """Take the words of `text` as rightly spelt."""
        for word in split(text.lower()):
            if word not in self._stems:
                self._stems[word] = stem(word)

    def knows(self, word: str) -> bool:
        return word.lower() in self._stems

    def _insert(self, words: list[str], label: str, rank: Rank) -> None:
        node = self._root
        for word in words:
            key = self._stems.get(word) or self._stems.setdefault(word, stem(word))
            node = node.children.get(key) or node.children.setdefault(key, _Node())
        if rank in (Rank.CONCEPT, Rank.SYNONYM) and label not in node.concepts:
            node.concepts += (label,)
        if rank is not Rank.SYNONYM:
            node.labels[label] = rank

    def read(self, text: str) -> Sentence:
        speller = self._speller = self._speller or Speller(self._stems)
        keys: list[str] = []
        cased: dict[int, list[str]] = {}
        words = split(text)
        before = ""
        for index, word in enumerate(words):
            if is_chinese(word):
                keys.append(word)
            elif word in self._cased and not _is_article(words, index):
                cased[len(keys)] = self._cased[word]
                keys.append(stem(word))
            elif before in _PREFIXES and speller.knows(joined := stem(before + word)):
                keys[-1] = joined
            else:
                keys += speller.resolve(word)
            before = word.lower()
        return Sentence(keys, cased, self._segments(keys, cased))

    def _segments(
        self, keys: list[str], cased: dict[int, list[str]]
    ) -> list[tuple[int, int, tuple[str, ...]]]:
        found = []
        start = 0
        while start < len(keys):
            end, labels = start + 1, self._root.concepts
            node: _Node | None = self._root
            place = start
            while node and place < len(keys):
                node = node.children.get(keys[place])
                place += 1
                if node and node.concepts:
                    end, labels = place, node.concepts
            if end == start + 1 and keys[start].isdigit():
                labels = ()
            elif end == start + 1 and start in cased:
                labels = tuple(dict.fromkeys((*labels, *cased[start])))
            found.append((start, end, labels))
            start = end
        return found

    def within(self, keys: list[str]) -> set[str]:
        """The concepts of the words inside an expression."""
        return {each for _, _, node in self._runs(keys) for each in node.concepts}

    def _runs(self, keys: list[str]) -> Iterator[tuple[int, int, _Node]]:
        for start in range(len(keys)):
            node = self._root
            for end in range(start, len(keys)):
                if keys[end] not in node.children:
                    break
                node = node.children[keys[end]]
                yield start, end + 1, node

    def hits(self, sentence: Sentence) -> list[Hit]:
        """Every label on the sentence, apart from those hidden in a longer concept."""
        keys, cased, segments = sentence
        found = [(Hit(each, at, at + 1), Rank.CONCEPT) for at in cased for each in cased[at]]
        for start in range(len(keys)):
            nodes = [self._root]
            for end in range(start + 1, len(keys) + 1):
                key = keys[end - 1]
                edges = (key, _NUMBER) if key[0].isdigit() else (key,)
                nodes = [n.children[e] for n in nodes for e in edges if e in n.children]
                if not nodes:
                    break
                for node in nodes:
                    found += [(Hit(label, start, end), rank) for label, rank in node.labels.items()]
        covers = {hit[1:] for hit, rank in found if rank is Rank.CONCEPT}
        hidden = {
            (start, end)
            for first, last in covers
            for start in range(first, last)
            for end in range(start + 1, last + 1)
            if end - start < last - first
        }
        # Chinese has no spaces: "权重算一次" holds "权重", and so not "重算".
        inside = {
            place
            for start, end, labels in segments
            if labels and is_chinese(keys[start])
            for place in range(start + 1, end)
        }
        return [
            hit
            for hit, rank in found
            if (rank is Rank.JARGON or hit[1:] not in hidden)
            and (hit.start not in inside or inside.issuperset(range(hit.start, hit.end)))
        ]

    def strays(self, text: str) -> set[str]:
        """The Chinese characters of `text` that are part of no known word."""
        keys = [stem(word) for word in split(text)]
        known = {
            key
            for start, end, node in self._runs(keys)
            if node.concepts or (node.labels and end - start > 1)
            for key in keys[start:end]
        }
        return set(filter(is_chinese, keys)) - known


def _is_article(words: list[str], index: int) -> bool:
    if index > 0 or words[0] not in _ARTICLES or len(words) < 2:
        return False
    return words[1].isascii() and stem(words[1]) not in _AFTER_MATRIX
