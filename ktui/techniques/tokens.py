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


class PhrasePart(NamedTuple):
    """One of the things that a phrase needs, with the ways of saying it."""

    options: tuple[str, ...]
    is_gone: bool


def parse_phrase(phrase: str) -> list[PhrasePart]:
    """Read `a|b + -c`: a or b, and c as something that is removed or replaced."""
    parts = [part.strip() for part in phrase.split("+")]
    return [
        PhrasePart(
            tuple(each.strip() for each in part.removeprefix("-").split("|")), part[:1] == "-"
        )
        for part in parts
    ]


def split(text: str) -> list[str]:
    """Latin words in their own case, numbers, single Chinese characters and a few signs."""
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
    return word >= "一"


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """A key that a word shares with its inflections and its British or American spelling."""
    word = word.lower()
    if len(word) < 3 or not word.isalpha() or word in _UNINFLECTED:
        return word
    if word.endswith(("ies", "ied")) and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith("s") and not word.endswith(("ss", "is")):
        word = word[:-1]
    word = _INFLECTION.sub("", _VERB_ENDING.sub("iz", word))
    if (len(word) > 3 or word == "use") and word not in _UNINFLECTED:
        word = word.removesuffix("e")
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word
