"""Cutting text into words, the same way for a user's sentence and for the catalogue's phrases."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

BREAK = ","
"""The word that stands for any punctuation between clauses."""

_WORD = re.compile(
    r"\d+(?:x\d+)+|\d:\d|\d+\.\d+|[A-Za-z][A-Za-z0-9]*|\d+|[一-鿿]"
    r"|->|=>|[#,;:!?()。、→]|\.(?=\s|$)| - "
)
_ONLY_LATIN = re.compile(r"[A-Za-z ]*")
_ONLY_CHINESE = re.compile(r"[一-鿿]*")
_SIGNS = {"=>": "->", "→": "->"} | dict.fromkeys([*";:!?()。、.", " - "], BREAK)
_TIMES = re.compile(r"(?<=\d) ?[×*xX] ?(?=\d)")
_THOUSANDS = re.compile(r"(?<![A-Za-z0-9.])(\d{1,3})[kK](?![A-Za-z0-9])")
_VERB_ENDING = re.compile(r"(?<=.{4})i[sz](?:ation|e|ed|ing)$")
_INFLECTION = re.compile(r"(?<=.{3})(?:ing|ed)$|(?<=^us)(?:ing|ed)$")
# These would lose the ending that tells them from another word of the field.
_UNINFLECTED = frozenset(
    {"bias", "alias", "lds", "sts", "cutlass", "cute", "cube", "lane", "note", "pade"}
)
# No ending is taken off where fewer letters than this would be left.
_SHORTEST_STEM = 3


class PhrasePart(NamedTuple):
    """One of the things that a phrase needs, with the ways of saying it."""

    options: tuple[str, ...]
    is_gone: bool


def parse_phrase(phrase: str) -> list[PhrasePart]:
    """Read `a|b + -c`: a or b, and c as something that is removed or replaced."""
    parts = []
    for written in map(str.strip, phrase.split("+")):
        options = tuple(option.strip() for option in written.removeprefix("-").split("|"))
        parts.append(PhrasePart(options, is_gone=written.startswith("-")))
    return parts


def split(text: str) -> list[str]:
    """Cut text into Latin words in their own case, numbers, Chinese characters and a few signs."""
    # Most of the catalogue's ten thousand words are one of these two kinds.
    if _ONLY_LATIN.fullmatch(text):
        return text.split()
    if _ONLY_CHINESE.fullmatch(text):
        return list(text)
    plain = _TIMES.sub("x", unicodedata.normalize("NFKC", text))
    plain = _THOUSANDS.sub(lambda found: str(1024 * int(found[1])), plain)
    plain = plain.replace("n't", " not").replace("'s", "").replace("’s", "")
    return [_SIGNS.get(word, word) for word in _WORD.findall(plain)]


def is_chinese(word: str) -> bool:
    """Whether one of `split`'s words is Chinese. All its other words sort before these."""
    return word >= "一"


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """A key that a word shares with its inflections and its British or American spelling."""
    word = word.lower()
    if len(word) < _SHORTEST_STEM or not word.isalpha() or word in _UNINFLECTED:
        return word
    if word.endswith(("ies", "ied")) and len(word) > _SHORTEST_STEM + 1:
        return word[: -len("ies")] + "y"
    if word.endswith("s") and not word.endswith(("ss", "is")):
        word = word.removesuffix("s")
    word = _INFLECTION.sub("", _VERB_ENDING.sub("iz", word))
    if (len(word) > _SHORTEST_STEM or word == "use") and word not in _UNINFLECTED:
        word = word.removesuffix("e")
    # "Padding" has doubled the last letter of "pad".
    if len(word) > _SHORTEST_STEM and word[-1] == word[-2]:
        return word[:-1]
    return word
