"""The roofline plot: each case's share of its roof and, given both formulas, its place under it."""

import itertools
import math
from collections.abc import Sequence

from ktui.documents.drawing import CASE_COLOURS, WIDTH, Drawing, clipped, log_scale
from ktui.documents.results import CaseProgress, Results
from ktui.documents.wording import Words

_TOP, _CHART_HEIGHT, _ROW_HEIGHT = 62, 210, 34
_CHART_LEFT, _CHART_RIGHT = 60, 400


def roofline_plot(results: Results, words: Words) -> str | None:
    rows = results.modelled
    if not rows:
        return None
    coloured = list(zip(rows, itertools.cycle(CASE_COLOURS)))
    placed = [(row, colour) for row, colour in coloured if _place(row)]
    bottom = _TOP + max(_CHART_HEIGHT if placed else 0, _ROW_HEIGHT * len(rows))
    device = clipped(results.environment.device_label, 50)
    drawing = Drawing(bottom + 44, words.plain("roofline-title", device=device))
    if results.compared:
        last = "current" if results.ends_at_current else "last-measured"
        first = "first" if results.starts_at_first else "earliest"
        for x, key in ((WIDTH - 200, first), (WIDTH - 110, last)):
            drawing.dot((x, 20), "quiet", hollow=key == first)
            drawing.text((x + 9, 24), words.plain(key), "quiet")
    if placed:
        _chart(drawing, placed, bottom, words)
    _shares(drawing, coloured, _CHART_RIGHT + 40 if placed else 24, bottom, words)
    return drawing.svg()


def _place(row: CaseProgress) -> tuple[float, float, float] | None:
    """The case's intensity, its share of peak compute, and the intensity at the roof's ridge."""
    roof = row.roofline
    if not (roof and roof.intensity and roof.mfu and roof.mbu and row.case.candidate):
        return None
    share = roof.mfu * row.case.candidate.median_us / row.last.us
    return roof.intensity, share, roof.intensity * roof.mbu / roof.mfu


def _ticks(values: Sequence[float]) -> list[float]:
    """Round figures that enclose the values: decades, and steps between where there is room."""
    low, high = min(values) / 1.1, max(values) * 1.1
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    steps = (1, 2, 5) if high / low < 50 else (1,)
    ticks = [step * 10.0**power for power in powers for step in steps]
    first, last = max(t for t in ticks if t <= low), min(t for t in ticks if t >= high)
    return [tick for tick in ticks if first <= tick <= last]


def _chart(
    drawing: Drawing, rows: Sequence[tuple[CaseProgress, str]], bottom: float, words: Words
) -> None:
    points = [
        (*place, place[1] * row.last.us / (row.first or row.last).us, colour)
        for row, colour in rows
        if (place := _place(row))
    ]
    across = _ticks([each for intensity, _, ridge, *_ in points for each in (intensity, ridge)])
    shares = [each for _, now, _, before, _ in points for each in (now, before)]
    up = [each for each in _ticks([*shares, 1]) if each <= 1]
    x = log_scale(across[0], across[-1], _CHART_LEFT, _CHART_RIGHT)
    y = log_scale(up[0], 1.3 * max(1, *shares), bottom, _TOP)
    for tick in across:
        drawing.line([(x(tick), _TOP), (x(tick), bottom)], "grid")
        drawing.text((x(tick), bottom + 16), f"{tick:g}", "quiet", "middle")
    for tick in up:
        drawing.line([(_CHART_LEFT, y(tick)), (_CHART_RIGHT, y(tick))], "grid")
        drawing.text((_CHART_LEFT - 8, y(tick) + 4), f"{tick * 100:g}%", "quiet", "end")
    drawing.text((16, _TOP - 12), words.plain("share-of-compute"), "quiet")
    drawing.text(
        ((_CHART_LEFT + _CHART_RIGHT) / 2, bottom + 33), words.plain("intensity"), "quiet", "middle"
    )
    # Cases of one precision share a ridge, apart from rounding.
    for ridge in {f"{each[2]:.2g}": each[2] for each in points}.values():
        foot = max(across[0], ridge * up[0])
        drawing.line([(x(foot), y(foot / ridge)), (x(ridge), y(1)), (_CHART_RIGHT, y(1))], "ink", 2)
    for intensity, now, _, before, colour in points:
        if before != now:
            drawing.line([(x(intensity), y(before)), (x(intensity), y(now))], colour, dashed=True)
            drawing.dot((x(intensity), y(before)), colour, hollow=True)
        drawing.dot((x(intensity), y(now)), colour)


def _shares(
    drawing: Drawing,
    rows: Sequence[tuple[CaseProgress, str]],
    left: float,
    bottom: float,
    words: Words,
) -> None:
    widest = max(1, *(row.share(each) for row, _ in rows for each in (row.first, row.last) if each))

    def x(share: float) -> float:
        return left + (WIDTH - 32 - left) * share / widest

    for share in (0, 0.25, 0.5, 0.75, 1):
        drawing.line([(x(share), _TOP), (x(share), bottom)], "ink" if share == 1 else "grid")
        drawing.text((x(share), bottom + 16), f"{share:.0%}", "quiet", "middle")
    drawing.text((x(widest / 2), bottom + 33), words.plain("share-of-roof"), "quiet", "middle")
    for index, (row, colour) in enumerate(rows):
        y = _TOP + (bottom - _TOP) * (index + 0.5) / len(rows) + 8
        shares = [row.share(each) for each in (row.first, row.last) if each]
        label = " → ".join(map(percent, shares))
        drawing.text((left + 4, y - 11), f"{clipped(row.case.name, 24)}: {label}", colour)
        drawing.line([(left, y), (x(shares[-1]), y)], colour, 2)
        if row.first:
            drawing.dot((x(shares[0]), y), colour, hollow=True)
        drawing.dot((x(shares[-1]), y), colour)


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share * 100:.2g}%"
