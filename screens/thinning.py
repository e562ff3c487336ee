"""Fewer bytes for the same picture. Textual restates every colour for each piece of text."""

import re
from functools import lru_cache
from typing import NamedTuple

_PIECE = re.compile(r"\x1b\[([\d;]+)m([^\x1b]*)\x1b\[0m((?:\x1b\[\d+;\d+H|\n)*)")
_PIECES = re.compile(f"(?:{_PIECE.pattern})+")
_CODE = re.compile(r"[34]8;2;\d+;\d+;\d+|[34]8;5;\d+|\d+")


class _Pen(NamedTuple):
    effects: str = ""
    colour: str = "39"
    background: str = "49"


def thinned(output: str) -> str:
    """Drop the colour codes that only restate what is in force."""
    return _PIECES.sub(_with_changes_only, output)


def _with_changes_only(pieces: re.Match[str]) -> str:
    held, parts = _Pen(), []
    for codes, text, moves in _PIECE.findall(pieces[0]):
        pen = _pen_of(codes)
        changes = []
        if pen.effects != held.effects:
            held, changes = _Pen(), ["0", pen.effects]
        if not pen.effects and not text.strip(" "):
            pen = pen._replace(colour=held.colour)
        changes += [new for new, old in zip(pen[1:], held[1:], strict=True) if new != old]
        parts += [f"\x1b[{';'.join(filter(None, changes))}m" if changes else "", text, moves]
        held = pen
    return "".join(parts) + "\x1b[0m"


@lru_cache(maxsize=1024)
def _pen_of(codes: str) -> _Pen:
    pen = _Pen()
    for code in _CODE.findall(codes):
        tens = int(code.partition(";")[0]) // 10
        if tens in (3, 9):
            pen = pen._replace(colour=code)
        elif tens in (4, 10):
            pen = pen._replace(background=code)
        else:
            pen = pen._replace(effects=f"{pen.effects};{code}".lstrip(";"))
    return pen
