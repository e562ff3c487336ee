"""Output for a terminal that is not UTF-8. Every character keeps its width."""

import codecs
import re
import unicodedata
from functools import cache

ERRORS = "ktui-legible"
"""The name of a codec error handler that puts stand-ins for what cannot be encoded."""

_STAND_INS = {
    "-": "─╌┄╴╶╸╺–—▁▔",
    "=": "━═",
    "|": "│┃║▌▐▏▎▍▊▋▉▕",
    "_": "▂▃",
    "#": "▄▅▆▇█▀",
    "*": "●•◆",
    "o": "○",
    ".": "·…",
    "v": "✓▼↓",
    "x": "✗×",
    ">": "→›▶❱",
    "<": "←",
    "^": "↑▲",
    "~": "±",
    " ": "\u2800\xa0",
}
_ASCII = {character: plain for plain, group in _STAND_INS.items() for character in group}
_BOXES_AND_BLOCKS = range(0x2500, 0x25A0)
_BRAILLE = range(0x2800, 0x2900)
_NOT_ASCII = re.compile(r"[^\0-\x7f]")


def is_utf8(encoding: str) -> bool:
    """Whether `encoding` is a name of UTF-8."""
    return codecs.lookup(encoding).name == "utf-8"


def legible(text: str, encoding: str) -> str:
    """The text with a stand-in for each character that `encoding` cannot show.

    Symbols become ASCII even where the encoding has them: in GBK they are twice as wide.
    """
    return _NOT_ASCII.sub(lambda found: _stand_in(found[0], encoding), text)


@cache
def _stand_in(character: str, encoding: str) -> str:
    if character in _ASCII:
        return _ASCII[character]
    if ord(character) in _BOXES_AND_BLOCKS:
        return "+"
    if ord(character) in _BRAILLE:
        return "."
    if character.encode(encoding, "ignore"):
        return character
    is_wide = unicodedata.east_asian_width(character) in ("W", "F")
    return "??" if is_wide else "?"


def _replace(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return legible(error.object[error.start : error.end], "ascii"), error.end


codecs.register_error(ERRORS, _replace)
