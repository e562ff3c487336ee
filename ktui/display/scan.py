"""A scan: time against size on logarithmic axes, with a legend and the crossovers in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from math import ceil, floor, log10

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model import figures
from ktui.model.run import Run
from ktui.model.scan import CurveKind, ScanCurve, curves, scan_sentences
from ktui.model.text import one_line


@dataclass(frozen=True)
class _Pen:
    """The marker tells curves apart where there are no colours."""

    marker: str
    ansi_colour: int | None = None

    @property
    def style(self) -> str:
        return "" if self.ansi_colour is None else f"color({self.ansi_colour})"


_RED, _GREEN, _YELLOW, _BLUE, _MAGENTA, _CYAN = 1, 2, 3, 4, 5, 6
_PENS = {
    CurveKind.KERNEL: _Pen("●", _CYAN),
    CurveKind.BASELINE: _Pen("○", _MAGENTA),
    CurveKind.REFERENCE: _Pen("×"),
}
_BOTTOM_TO_TOP = (CurveKind.REFERENCE, CurveKind.BASELINE, CurveKind.RIVAL, CurveKind.KERNEL)
_RIVAL_MARKERS = "▲■◆▼+*#"
_RIVAL_COLOURS = (_YELLOW, _GREEN, _BLUE, _RED)

_PRINTED_ROWS, _WIDEST_PRINTED_CELLS = 16, 100
_FEWEST_CELLS, _FEWEST_ROWS = 24, 4
_AXIS_CELLS = 9
_DOTS_IN_A_ROW = 4
# In decades. A flat curve still needs an axis with some height.
_LEAST_MARGIN = 0.02
_TICK_STEPS = ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


def scan_title(run: Run) -> str:
    """What the plot shows."""
    assert run.scan
    return tr("Time against {parameter}, log-log", parameter=one_line(run.scan.parameter))


def crossover_lines(run: Run) -> Text:
    """The crossovers, a line each."""
    return joined(*map(plain, scan_sentences(run)), between="\n")


def scan_report(run: Run) -> RenderableType | None:
    """The plot and the crossovers for the command line, if the run is a scan that has times."""
    if not curves(run):
        return None
    return words.spaced(_PrintedPlot(run), crossover_lines(run))


@dataclass(frozen=True)
class _PrintedPlot:
    run: Run

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = min(options.max_width, _WIDEST_PRINTED_CELLS)
        yield plain(scan_title(self.run), "bold")
        yield draw_curves(curves(self.run), width, _PRINTED_ROWS)


def draw_curves(shown: Sequence[ScanCurve], width: int, height: int) -> Text:
    """Plot curves above their legend, in this many cells. With too few, only the legend is left."""
    rival_pens = map(_Pen, cycle(_RIVAL_MARKERS), cycle(_RIVAL_COLOURS))
    penned = [(curve, _PENS.get(curve.kind) or next(rival_pens)) for curve in shown]
    legend = _legend(penned, width)
    rows = height - len(legend)
    plot = None
    if width >= _FEWEST_CELLS and rows >= _FEWEST_ROWS:
        plot = _plot(penned, width, rows)
    drawn = joined(plot, *legend, between="\n")
    drawn.no_wrap, drawn.overflow = True, "crop"
    return drawn


def _legend(penned: list[tuple[ScanCurve, _Pen]], width: int) -> list[Text]:
    """Its lines, which break only between two names."""
    lines: list[Text] = []
    for curve, pen in penned:
        entry = joined(plain(pen.marker, pen.style), plain(one_line(curve.label)))
        longer = joined(lines[-1], entry, between="  ") if lines else None
        if longer and longer.cell_len <= width:
            lines[-1] = longer
        else:
            lines.append(entry)
    return lines


def _plot(penned: list[tuple[ScanCurve, _Pen]], width: int, rows: int) -> Text | None:
    """Only numbers go into it, as plotext misplaces wide characters."""
    # Imported here, as few commands draw a plot.
    import plotext  # type: ignore[import-untyped]

    layered = sorted(penned, key=lambda each: _BOTTOM_TO_TOP.index(each[0].kind))
    drawn = [(curve.on_log_axes, pen) for curve, pen in layered if curve.on_log_axes]
    if not drawn:
        return None
    sizes = sorted({size for points, _ in drawn for size in points})
    x_low, x_high = _log_range(sizes)
    y_low, y_high = _log_range([time_us for points, _ in drawn for time_us in points.values()])

    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plot_size(width, rows)
    plotext.theme("clear")
    plotext.frame(False)
    plotext.xlim(x_low, x_high)
    plotext.ylim(y_low, y_high)
    labelled = _labelled_sizes(sizes, cells_per_decade=(width - _AXIS_CELLS) / (x_high - x_low))
    plotext.xticks([log10(size) for size in labelled], [str(size) for size in labelled])
    ticks_us = _round_times(y_low, y_high, most=max(3, rows // 2))
    plotext.yticks([log10(us) for us in ticks_us], [f"{figures.duration(us)} " for us in ticks_us])
    for points, pen in drawn:
        x, y = list(map(log10, points)), list(map(log10, points.values()))
        plotext.plot(x, y, color=pen.ansi_colour or "default", marker="braille")
    for points, pen in drawn:
        x = list(map(log10, points))
        y = [_in_its_lines_row(log10(us), y_low, y_high, rows - 1) for us in points.values()]
        plotext.scatter(x, y, color=pen.ansi_colour or "default", marker=pen.marker)
    return Text.from_ansi(plotext.build().rstrip("\n"))


def _in_its_lines_row(y: float, low: float, high: float, rows: int) -> float:
    """plotext rounds a marker to a row and a line to a dot, which can put them a row apart."""
    dot = round((y - low) / (high - low) * (rows * _DOTS_IN_A_ROW - 1))
    return low + (high - low) * (dot // _DOTS_IN_A_ROW) / (rows - 1)


def _log_range(values: Sequence[float]) -> tuple[float, float]:
    low, high = log10(min(values)), log10(max(values))
    margin = max(_LEAST_MARGIN, (high - low) / 50)
    return low - margin, high + margin


def _labelled_sizes(sizes: list[int], cells_per_decade: float) -> list[int]:
    """The sizes whose labels stay clear of each other. plotext would drop some at random."""
    labelled = sizes[:1]
    for size in sizes[1:]:
        if log10(size / labelled[-1]) * cells_per_decade >= 1.5 * len(str(size)) + 2:
            labelled.append(size)
    return labelled


def _round_times(low: float, high: float, most: int) -> list[float]:
    """Up to `most` round times between two powers of ten, or else the two ends."""
    powers = range(floor(low), ceil(high) + 1)
    for steps in _TICK_STEPS:
        round_us = (step * 10.0**power for power in powers for step in steps)
        ticks_us = [us for us in round_us if low <= log10(us) <= high]
        if len(ticks_us) <= most:
            break
    if len(ticks_us) < 2:
        return [10**low, 10**high]
    return ticks_us[:: ceil(len(ticks_us) / most)]
