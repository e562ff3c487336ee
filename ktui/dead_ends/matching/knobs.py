"""Which way a sentence moves a setting, and whether two sentences move it alike."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ktui.dead_ends.matching.clauses import Clauses
from ktui.dead_ends.matching.lexicon import Hit

_SIGNS = {"@up": 1, "@down": -1}
_EFFECTS = {"@occupancy", "@latency", "@bandwidth", "@overhead", "@spill", "@conflict"}
_HAIR = 1e-6
_NUMBER_LABEL = "@number."


class Agreement(Enum):
    SAME = auto()
    UNKNOWN = auto()
    OPPOSITE = auto()
    OTHER_VALUE = auto()


@dataclass(frozen=True)
class KnobMove:
    sign: int = 0
    origin: float | None = None
    value: float | None = None


def read_move(
    keys: Sequence[str], hits: Sequence[Hit], clauses: Clauses, knob: Collection[int]
) -> KnobMove:
    """The move of the knob that the words at the positions `knob` name."""

    def distance(position: int) -> float:
        # A value tends to follow its knob.
        return min((abs(position - each - 0.25) for each in knob), default=0)

    numbers = {index: _number(key) for index, key in enumerate(keys) if key[0].isdigit()}
    spelled = {
        hit.start: _number(hit.label.removeprefix(_NUMBER_LABEL))
        for hit in hits
        if hit.label.startswith(_NUMBER_LABEL)
    }
    if len(numbers) < 2:
        numbers = dict(sorted((spelled | numbers).items()))
    places = [index for index in numbers if index not in clauses.purpose]
    arrows = [hit.start for hit in hits if hit.label in ("@into", "@becomes")]
    old = [index for index in places if index in clauses.replaced or index in clauses.removed]
    new = [index for index in places if index not in old]
    pairs = [(before, after) for before in old for after in new] or [
        (before, after)
        for before in places
        for after in places
        if any(before < arrow < after for arrow in arrows) and after - before < 7
    ]
    pairs = [(before, after) for before, after in pairs if numbers[before] != numbers[after]]
    if pairs:
        before, after = min(
            pairs, key=lambda pair: 2 * abs(pair[0] - pair[1]) + sum(map(distance, pair))
        )
        origin, value = numbers[before], numbers[after]
        return KnobMove(1 if value > origin else -1, origin, value)
    # In "more registers and lower occupancy", what falls is an effect and not the knob.
    effects = {hit.start for hit in hits if hit.label in _EFFECTS}
    words = [
        hit
        for hit in hits
        if hit.label in _SIGNS and hit.start not in clauses.purpose and hit.end not in effects
    ]
    word = min(words, key=lambda hit: distance(hit.start), default=None)
    # "One" is more often an article than a value.
    place = min(
        new, key=lambda each: (each in spelled and spelled[each] == 1, distance(each)), default=None
    )
    return KnobMove(
        _SIGNS[word.label] if word else 0, None, None if place is None else numbers[place]
    )


def compare_moves(one: KnobMove, other: KnobMove) -> Agreement:
    if one.sign and other.sign:
        return Agreement.SAME if one.sign == other.sign else Agreement.OPPOSITE
    if one.value is None or other.value is None:
        return Agreement.UNKNOWN
    if one.value == other.value:
        return Agreement.SAME
    moved, setting = (one, other.value) if one.sign else (other, one.value)
    pivot = moved.value if moved.origin is None else moved.origin
    if pivot is not None and (setting - pivot) * moved.sign > 0:
        return Agreement.SAME
    return Agreement.OTHER_VALUE if moved.origin is None else Agreement.OPPOSITE


def _number(word: str) -> float:
    """A shape such as 128x64 counts as its area. Of equal areas, the wider is a hair larger."""
    try:
        width, *others = map(float, word.split("x"))
    except ValueError:
        return 0.0
    return width * math.prod(others) + bool(others) * width * _HAIR
