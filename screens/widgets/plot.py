"""The one plot widget. Only numbers and ids go into it: plotext misplaces wide characters."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from math import ceil, floor, log10

from rich.text import Text
from textual.app import RenderResult
from textual_plotext import PlotextPlot

from ktui.display import words

MOST_Y_TICKS = 8
_SMALLEST = (16, 4)


@dataclass(frozen=True)
class Series:
    """Points drawn with `marker`, which is one character or `braille`, and perhaps joined."""

    x: Sequence[float]
    y: Sequence[float]
    colour: str
    marker: str = "braille"
    joined: bool = True


@dataclass(frozen=True)
class Chart:
    """All that a plot draws. Equal charts are not drawn twice."""

    series: Sequence[Series]
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    y_format: str
    x_format: str = "{:g}"
    x_labels: Sequence[str] = ()
    """Labels for x = 0, 1, 2 and so on, in place of numbers."""
    logarithmic: bool = False
    """Whether x and y are powers of ten."""
    y_marks: Sequence[float] = ()
    """Values that have a line of their own, and so a label in place of any tick near them."""


def _round_ticks(low: float, high: float, most: int) -> list[float]:
    """Up to `most` round values in a range. One tick gives no scale, so there are two at least."""
    power = floor(log10((high - low) / most)) - 1
    steps = (factor * 10.0**exponent for exponent in count(power) for factor in (1, 2, 5))
    finer: list[float] = []
    for step in steps:
        ticks = [index * step for index in range(ceil(low / step), floor(high / step) + 1)]
        if len(ticks) <= most:
            break
        finer = ticks
    return ticks if len(ticks) >= 2 else finer


def _y_ticks(chart: Chart, rows: int) -> list[float]:
    low, high = chart.y_range
    ticks = _round_ticks(low, high, most=max(2, min(MOST_Y_TICKS, (rows + 1) // 2)))
    one_row = (high - low) / (rows - 1)
    marks = sorted(chart.y_marks)
    if any(upper - lower < one_row for lower, upper in pairwise(marks)):
        return ticks
    clear = [tick for tick in ticks if all(abs(tick - mark) > 1.5 * one_row for mark in marks)]
    return sorted([*clear, *marks])


def _decades(low: float, high: float, most: int) -> tuple[list[float], list[str]]:
    ticks = range(ceil(low), floor(high) + 1, ceil((high - low + 1) / most))
    return list(ticks), [f"{10.0**tick:g} " for tick in ticks]


class Plot(PlotextPlot):
    """Draws a chart, or a note in its place."""

    _chart: Chart | None = None
    _placeholder = ""

    def on_mount(self) -> None:
        self.theme = "clear"

    def show(self, chart: Chart | None, placeholder: str = "") -> None:
        """A frame costs tens of milliseconds, so nothing is drawn unless the data is new."""
        if (chart, placeholder) != (self._chart, self._placeholder):
            self._chart, self._placeholder = chart, placeholder
            self.refresh()

    def render(self) -> RenderResult:
        chart, plt, (width, height) = self._chart, self.plt, self.size
        if chart is None or width < _SMALLEST[0] or height < _SMALLEST[1]:
            note = words.plain(self._placeholder, words.QUIET)
            note.align("center", width)
            return Text("\n" * ((height - 1) // 2)) + note
        plt.clear_figure()
        plt.frame(False)
        plt.xlim(*chart.x_range)
        plt.ylim(*chart.y_range)
        ticks = _y_ticks(chart, rows=height - 1)
        plt.yticks(ticks, [chart.y_format.format(tick) + " " for tick in ticks])
        if chart.x_labels:
            shown = range(0, len(chart.x_labels), ceil(len(chart.x_labels) * 8 / width))
            plt.xticks(list(shown), [chart.x_labels[index] for index in shown])
        else:
            ticks = _round_ticks(*chart.x_range, most=max(3, width // 10))
            plt.xticks(ticks, [chart.x_format.format(tick) for tick in ticks])
        if chart.logarithmic:
            plt.xticks(*_decades(*chart.x_range, most=max(2, width // 8)))
            plt.yticks(*_decades(*chart.y_range, most=max(2, height - 1)))
        for series in chart.series:
            draw = plt.plot if series.joined else plt.scatter
            draw(series.x, series.y, color=series.colour, marker=series.marker)
        return super().render()
