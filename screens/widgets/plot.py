"""The one plot widget. Only numbers and ids go into it: plotext misplaces wide characters."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil, floor, log10

from rich.text import Text
from textual.app import RenderResult
from textual_plotext import PlotextPlot

from ktui.display import words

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


def _round_ticks(low: float, high: float, most: int) -> list[float]:
    power = floor(log10((high - low) / most))
    steps = (factor * 10.0**exponent for exponent in count(power) for factor in (1, 2, 5))
    step = next(step for step in steps if (high - low) / step <= most)
    return [index * step for index in range(ceil(low / step), floor(high / step) + 1)]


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
        ticks = _round_ticks(*chart.y_range, most=max(2, min(8, height // 2 + 1)))
        plt.yticks(ticks, [chart.y_format.format(tick) + " " for tick in ticks])
        if chart.x_labels:
            shown = range(0, len(chart.x_labels), ceil(len(chart.x_labels) * 8 / width))
            plt.xticks(list(shown), [chart.x_labels[index] for index in shown])
        else:
            ticks = _round_ticks(*chart.x_range, most=max(2, width // 14))
            plt.xticks(ticks, [chart.x_format.format(tick) for tick in ticks])
        if chart.logarithmic:
            plt.xticks(*_decades(*chart.x_range, most=max(2, width // 8)))
            plt.yticks(*_decades(*chart.y_range, most=max(2, height - 1)))
        for series in chart.series:
            draw = plt.plot if series.joined else plt.scatter
            draw(series.x, series.y, color=series.colour, marker=series.marker)
        return super().render()
