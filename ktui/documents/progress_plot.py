"""The plot of progress: each measured decision's paired ratio, on top of the keeps before it."""

import itertools
import math
from collections.abc import Sequence

from rich.cells import cell_len

from ktui.documents.drawing import CELL_WIDTH, WIDTH, Drawing, Point, clipped, log_scale
from ktui.documents.wording import Words
from ktui.loop.lineage import MeasuredDecision
from ktui.model import ids
from ktui.model.job import Regime
from ktui.model.memory import Outcome

_LEFT, _RIGHT, _TOP, _BOTTOM, _HEIGHT = 60, WIDTH - 20, 62, 250, 304
_LABEL_ROOM, _LEGEND_GAP = 44, 28
_COLOURS = {Outcome.KEEP: "green", Outcome.DISCARD: "red", Outcome.SHELVE: "yellow"}


def _ticks(low: float, high: float) -> list[float]:
    if high / low > 4:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        steps = (1, 2, 5) if high / low < 500 else (1,)
        ticks = [step * 10.0**power for power, step in itertools.product(powers, steps)]
    else:
        size = next(
            each for each in (0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1) if (high - low) / each < 7
        )
        ticks = [size * count for count in range(math.ceil(high / size) + 1)]
    return [tick for tick in ticks if low <= tick <= high]


def _marker(drawing: Drawing, at: Point, outcome: Outcome) -> None:
    if outcome is Outcome.DISCARD:
        drawing.cross(at, _COLOURS[outcome])
    else:
        drawing.dot(at, _COLOURS[outcome], hollow=outcome is Outcome.SHELVE)


def progress_plot(points: Sequence[MeasuredDecision], words: Words) -> str | None:
    """Draw the lineage as an SVG. There is none until it shows something."""
    if len(points) < 2 and not any(each.outcome is Outcome.KEEP for each in points):
        return None
    values = [1.0, *(each.level * each.speedup.geomean for each in points)]
    margin = max(1.05, (max(values) / min(values)) ** 0.15)
    low, high = min(values) / margin, max(values) * margin
    y = log_scale(low, high, _BOTTOM, _TOP)
    drawing = Drawing(_HEIGHT, words.plain("progress-title"))
    for tick in _ticks(low, high):
        drawing.line([(_LEFT, y(tick)), (_RIGHT, y(tick))], "grid")
        drawing.text((_LEFT - 8, y(tick) + 4), f"{tick:g}x", "quiet", "end")
    slot = (_RIGHT - _LEFT) / len(points)
    for index, mark in enumerate(points):
        start = _LEFT + slot * index
        x, before, after = start + slot / 2, y(mark.level), y(mark.standing)
        drawing.line([(start, before), (x, before), (x, after), (start + slot, after)], "blue", 2)
        ends = (mark.level * each for each in (mark.speedup.low, mark.speedup.high))
        top, bottom = sorted(y(min(max(each, low), high)) for each in ends)
        drawing.line([(x, top), (x, bottom)], _COLOURS[mark.outcome])
        _marker(drawing, (x, y(mark.level * mark.speedup.geomean)), mark.outcome)
        if index % math.ceil(_LABEL_ROOM / slot) == 0:
            drawing.text((x, _BOTTOM + 16), ids.short(mark.decision.id), anchor="middle")
            ratio = f"{mark.speedup.geomean:.2f}x"
            drawing.text((x, _BOTTOM + 31), ratio, _COLOURS[mark.outcome], "middle")
    _name_stretches(drawing, points, slot, words)
    left = _RIGHT + _LEGEND_GAP
    for outcome in reversed([each for each in _COLOURS if each in {m.outcome for m in points}]):
        left -= cell_len(words.plain(outcome)) * CELL_WIDTH + _LEGEND_GAP
        _marker(drawing, (left - 9, 20), outcome)
        drawing.text((left, 24), words.plain(outcome), "quiet")
    return drawing.svg()


def _name_stretches(
    drawing: Drawing, points: Sequence[MeasuredDecision], slot: float, words: Words
) -> None:
    starts = [index for index, mark in enumerate(points) if index == 0 or mark.restart]
    for start, end in itertools.pairwise([*starts, len(points)]):
        mark, x = points[start], _LEFT + slot * start
        place = mark.run.environment
        regime = Regime.SUSTAINED if place and place.regime is Regime.SUSTAINED else None
        device = place and ", ".join(filter(None, (place.device_label, place.timer, regime)))
        name = words.plain(mark.restart, device=device) if mark.restart else device
        if mark.restart:
            drawing.line([(x, _TOP - 20), (x, _BOTTOM)], "quiet", dashed=True)
        if (room := int(slot * (end - start) / CELL_WIDTH) - 1) > 5:
            drawing.text((x + 4, _TOP - 9), clipped(name or "", room), "quiet")
