"""Which way a sentence moves a setting, and whether two sentences move it alike."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations, product

from ktui.dead_ends.matching.clauses import Clauses
from ktui.dead_ends.matching.lexicon import NUMBER_LABEL, LabelHit

_SIGNS = {"@up": 1, "@down": -1}
_EFFECTS = {"@occupancy", "@latency", "@bandwidth", "@overhead", "@spill", "@conflict"}
_ARROWS = ("@into", "@becomes")
_ARROW_REACH_WORDS = 6
# A value tends to follow its knob, so of two that are equally near, the later wins.
_AFTER_KNOB = 0.25
_TIE_BREAK = 1e-6


class Agreement(Enum):
    """How two moves of one knob compare."""

    SAME = auto()
    UNKNOWN = auto()
    OPPOSITE = auto()
    OTHER_VALUE = auto()


@dataclass(frozen=True)
class KnobMove:
    """A change of a setting from `origin` to `value`. `sign` is 1 for up, -1 for down, or 0."""

    sign: int = 0
    origin: float | None = None
    value: float | None = None


def read_move(
    keys: Sequence[str], hits: Sequence[LabelHit], clauses: Clauses, knob: Collection[int]
) -> KnobMove:
    """The move of the knob that the words at the places `knob` name."""

    def distance(place: int) -> float:
        return min((abs(place - each - _AFTER_KNOB) for each in knob), default=0)

    def remoteness(pair: tuple[int, int]) -> float:
        before, after = pair
        return 2 * abs(before - after) + (distance(before) + distance(after))

    numbers = {place: _number(key) for place, key in enumerate(keys) if key[0].isdigit()}
    spelt_out = {
        hit.start: _number(hit.label.removeprefix(NUMBER_LABEL))
        for hit in hits
        if hit.label.startswith(NUMBER_LABEL)
    }
    if len(numbers) < 2:
        numbers = dict(sorted((spelt_out | numbers).items()))
    places = [place for place in numbers if place not in clauses.purpose]
    old = [place for place in places if place in clauses.replaced or place in clauses.removed]
    new = [place for place in places if place not in old]

    pairs = list(product(old, new)) or _pairs_around_arrows(places, hits)
    changes = [(before, after) for before, after in pairs if numbers[before] != numbers[after]]
    if changes:
        before, after = min(changes, key=remoteness)
        origin, value = numbers[before], numbers[after]
        return KnobMove(1 if value > origin else -1, origin, value)

    sign = 0
    if words := _up_and_down_words(hits, clauses):
        sign = _SIGNS[min(words, key=lambda hit: distance(hit.start)).label]
    if not new:
        return KnobMove(sign)
    # "One" is more often an article than a value.
    nearest = min(new, key=lambda place: (spelt_out.get(place) == 1, distance(place)))
    return KnobMove(sign, value=numbers[nearest])


def _pairs_around_arrows(places: Sequence[int], hits: Sequence[LabelHit]) -> list[tuple[int, int]]:
    """The places of numbers that stand as in "16 to 32"."""
    arrows = [hit.start for hit in hits if hit.label in _ARROWS]
    return [
        (before, after)
        for before, after in combinations(places, 2)
        if after - before <= _ARROW_REACH_WORDS and any(before < arrow < after for arrow in arrows)
    ]


def _up_and_down_words(hits: Sequence[LabelHit], clauses: Clauses) -> list[LabelHit]:
    # In "more registers and lower occupancy", what falls is an effect and not the knob.
    effects = {hit.start for hit in hits if hit.label in _EFFECTS}
    return [
        hit
        for hit in hits
        if hit.label in _SIGNS and hit.start not in clauses.purpose and hit.end not in effects
    ]


def compare_moves(one: KnobMove, other: KnobMove) -> Agreement:
    """Whether two moves go the same way. A bare value is judged by where the other started."""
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
    """The value of a number, or the area of a shape such as 128x64."""
    try:
        width, *others = map(float, word.split("x"))
    except ValueError:
        return 0.0
    if not others:
        return width
    # Of equal areas, the wider counts as a little larger.
    return width * math.prod(others) + width * _TIE_BREAK
