"""Reading the values that a user types for a knob: lists, ranges and powers of two."""

import math
import re
import unicodedata

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.knobs import KnobValue

MOST_VALUES = 1024

_INTEGER = r"[+-]?\d{1,18}"
_RANGE = re.compile(rf"({_INTEGER})\s*\.\.\s*({_INTEGER})\s*(?:([+x*])\s*(\d{{1,18}}))?")
_DECIMAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_TRUTHS = {"true": True, "false": False}


def parse_assignment(text: str) -> tuple[str, tuple[KnobValue, ...]]:
    """Read `NAME=VALUES`. A name alone has no values."""
    name, equals, values = unicodedata.normalize("NFKC", text).partition("=")
    if not name.strip() or (equals and not parse_values(values)):
        raise InputError(tr("{text!r} is not NAME=VALUES, such as BLOCK=64,128.", text=text))
    return name.strip(), parse_values(values)


def parse_values(text: str) -> tuple[KnobValue, ...]:
    """Read `1,2,4`, `2..5`, `32..128+32` or `16..256x2`, or several such, each value once."""
    values: list[KnobValue] = []
    for part in re.split("[,、]", unicodedata.normalize("NFKC", text)):
        if ".." in part:
            values += _range(part.strip())
        elif part.strip():
            values.append(_value(part.strip()))
        if len(values) > MOST_VALUES:
            raise InputError(tr("A knob takes at most {count} values.", count=MOST_VALUES))
    return tuple(dict.fromkeys(values))


def _value(text: str) -> KnobValue:
    if re.fullmatch(_INTEGER, text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return _TRUTHS.get(text.lower(), text.strip("'\""))


def _range(text: str) -> list[int]:
    found = _RANGE.fullmatch(text)
    if found:
        first, last, step = int(found[1]), int(found[2]), int(found[4] or 1)
        multiplies = found[3] in ("x", "*")
        advances = first > 0 and step > 1 if multiplies else step > 0
    if not found or first > last or not advances:
        message = tr("{text!r} is not a range, such as 2..5, 32..128+32 or 16..256x2.", text=text)
        raise InputError(message)
    values: list[int] = []
    while first <= last and len(values) <= MOST_VALUES:
        values.append(first)
        first = first * step if multiplies else first + step
    return values
