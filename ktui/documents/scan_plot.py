"""The plot of a scan: each implementation's time against the size, on logarithmic axes."""

import itertools
from collections.abc import Sequence

from ktui.documents.drawing import (
    CELL_WIDTH,
    WIDTH,
    Drawing,
    Point,
    Scale,
    clipped,
    log_scale,
    log_ticks,
)
from ktui.documents.wording import say_plain
from ktui.model import figures
from ktui.model.run import Run
from ktui.model.scan import CurveKind, ScanCurve, curves

# The chart's edges and the other lengths are in pixels.
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, WIDTH - 190, 48, 290
_HEIGHT = 336
_LEGEND_LEFT, _LEGEND_ROW = _RIGHT + 20, 22
_NAME_CELLS, _DEVICE_CELLS = 18, 50
_COLOURS = {CurveKind.KERNEL: "blue", CurveKind.BASELINE: "purple", CurveKind.REFERENCE: "quiet"}
_RIVAL_COLOURS = ("orange", "green", "red", "yellow", "ink")
# An axis reaches past its values by this factor. From this spread on, its ticks are decades.
_MARGIN, _DECADES_SPREAD = 1.15, 2000


def scan_plot(run: Run) -> str | None:
    """Draw a scan as an SVG, if it has times."""
    shown = [curve for curve in curves(run) if curve.on_log_axes]
    if run.scan is None or not shown:
        return None
    sizes = sorted({size for curve in shown for size in curve.on_log_axes})
    times_us = [time_us for curve in shown for time_us in curve.on_log_axes.values()]
    ticks_us = _enclosing_ticks(times_us)
    x_of = log_scale(sizes[0] / _MARGIN, sizes[-1] * _MARGIN, _LEFT, _RIGHT)
    y_of = log_scale(ticks_us[0], ticks_us[-1], _BOTTOM, _TOP)

    parameter = clipped(run.scan.parameter, _NAME_CELLS)
    device = clipped(run.environment.device_label if run.environment else "", _DEVICE_CELLS)
    height = max(_HEIGHT, _TOP + _LEGEND_ROW * len(shown))
    drawing = Drawing(height, say_plain("scan-title", parameter=parameter, device=device))
    for tick_us in ticks_us:
        drawing.line([(_LEFT, y_of(tick_us)), (_RIGHT, y_of(tick_us))], "grid")
        drawing.text((_LEFT - 8, y_of(tick_us) + 4), figures.duration(tick_us), "quiet", "end")
    _draw_sizes(drawing, sizes, x_of)
    drawing.text(((_LEFT + _RIGHT) / 2, _BOTTOM + 34), parameter, "quiet", "middle")

    rival_colours = itertools.cycle(_RIVAL_COLOURS)
    colours = [_COLOURS.get(curve.kind) or next(rival_colours) for curve in shown]
    # In reverse, so that the kernel's curve lies on top.
    for row, curve in reversed(list(enumerate(shown))):
        points = [(x_of(size), y_of(time_us)) for size, time_us in curve.on_log_axes.items()]
        _draw_curve(drawing, curve, colours[row], points, marked=points)
        _draw_legend_row(drawing, curve, colours[row], _TOP + _LEGEND_ROW * row)
    return drawing.svg()


def _enclosing_ticks(times_us: Sequence[float]) -> list[float]:
    low, high = min(times_us) / _MARGIN, max(times_us) * _MARGIN
    ticks = log_ticks(low, high, only_decades=high / low >= _DECADES_SPREAD)
    first = max(tick for tick in ticks if tick <= low)
    last = min(tick for tick in ticks if tick >= high)
    return [tick for tick in ticks if first <= tick <= last]


def _draw_sizes(drawing: Drawing, sizes: Sequence[int], x_of: Scale) -> None:
    """Label each size that there is room for."""
    free_from = 0.0
    for size in sizes:
        x, half_width = x_of(size), (len(str(size)) + 1) * CELL_WIDTH / 2
        if x - half_width >= free_from:
            drawing.line([(x, _TOP), (x, _BOTTOM)], "grid")
            drawing.text((x, _BOTTOM + 16), str(size), "quiet", "middle")
            free_from = x + half_width


def _draw_curve(
    drawing: Drawing, curve: ScanCurve, colour: str, line: Sequence[Point], marked: Sequence[Point]
) -> None:
    is_kernel = curve.kind is CurveKind.KERNEL
    is_dashed = curve.kind in (CurveKind.BASELINE, CurveKind.REFERENCE)
    drawing.line(line, colour, 2.5 if is_kernel else 1.5, dashed=is_dashed)
    for point in marked:
        if curve.kind is CurveKind.REFERENCE:
            drawing.cross(point, colour)
        else:
            drawing.dot(point, colour, hollow=not is_kernel)


def _draw_legend_row(drawing: Drawing, curve: ScanCurve, colour: str, y: float) -> None:
    sample = [(_LEGEND_LEFT, y), (_LEGEND_LEFT + 28, y)]
    _draw_curve(drawing, curve, colour, sample, marked=[(_LEGEND_LEFT + 14, y)])
    drawing.text((_LEGEND_LEFT + 36, y + 4), clipped(curve.label, _NAME_CELLS))
