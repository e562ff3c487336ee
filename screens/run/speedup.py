"""The speed-up and its interval over time, on an axis that lets the interval be seen narrowing."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from math import floor, log, log10

from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model.run import Run, Speedup, TracePoint

from ..widgets.plot import MOST_Y_TICKS, Chart, Plot, Series

# An interval that is this many times as wide as the latest is left to run off the plot.
_WIDEST = 4
# The axis grows by this factor at most to take in 1x or the bar.
_MOST_GROWTH = 1.6
_MARGIN, _LEAST_MARGIN = 1 / 16, 0.0005
_PADDING_CELLS = 2

_Range = tuple[float, float]


class SpeedupPlot(Plot):
    """A run's speed-up, over a legend that says where 1x and the bar are if they are not drawn."""

    _run: Run | None = None

    def show_run(self, run: Run, placeholder: str) -> None:
        self._run = run
        self.show(speedup_chart(run), placeholder)
        self._show_legend()

    def on_resize(self) -> None:
        self._show_legend()

    def _show_legend(self) -> None:
        if self._run:
            self.border_subtitle = speedup_legend(self._run, self.size.width - _PADDING_CELLS)


def _bars(run: Run) -> _Range:
    bar = 1 + run.bar_percent / 100
    return 1 / bar, bar


def _width(speedup: Speedup) -> float:
    return log(speedup.high / speedup.low) if speedup.low > 0 else float("inf")


def _y_range(run: Run) -> _Range:
    """All but the widest intervals, and of 1x and the bar whatever lies near them."""
    widest = _WIDEST * _width(run.trace[-1].speedup)
    shown = [point.speedup for point in run.trace if _width(point.speedup) <= widest]
    low, high = min(each.low for each in shown), max(each.high for each in shown)
    longest_span = (high - low) * _MOST_GROWTH
    middle = (low + high) / 2
    lower_bar, upper_bar = _bars(run)
    nearest_first = sorted([lower_bar, 1.0, upper_bar], key=lambda mark: abs(mark - middle))
    for mark in nearest_first:
        if max(high, mark) - min(low, mark) <= longest_span:
            low, high = min(low, mark), max(high, mark)
    margin = max((high - low) * _MARGIN, _LEAST_MARGIN * high)
    return max(0, low - margin), high + margin


def _x_range(trace: Sequence[TracePoint]) -> _Range:
    start, end = trace[0].seconds, trace[-1].seconds
    margin = max(end - start, end / 5, 0.01) / 25
    return max(0, start - margin), end + margin


def _clipped(x: Sequence[float], y: Sequence[float], y_range: _Range, colour: str) -> list[Series]:
    """The pieces of a line that lie in range. Laid along the edge, the rest would be false."""
    low, high = y_range
    pieces: list[list[tuple[float, float]]] = []
    for (x0, y0), (x1, y1) in pairwise(zip(x, y, strict=True)):
        if max(y0, y1) < low or min(y0, y1) > high:
            continue
        ends = []
        for own_x, own_y in ((x0, y0), (x1, y1)):
            inside = min(high, max(low, own_y))
            shift = 0 if inside == own_y else (inside - own_y) * (x1 - x0) / (y1 - y0)
            ends.append((own_x + shift, inside))
        if pieces and pieces[-1][-1] == ends[0]:
            pieces[-1].append(ends[1])
        else:
            pieces.append(ends)
    return [Series([x for x, _ in piece], [y for _, y in piece], colour) for piece in pieces]


def _one_pass(points: Sequence[TracePoint], y_range: _Range) -> Iterator[Series]:
    """The interval's outline, then the estimate."""
    x = [point.seconds for point in points]
    lows = [point.speedup.low for point in points]
    highs = [point.speedup.high for point in points]
    yield from _clipped([*x, *x[::-1]], [*lows, *highs[::-1]], y_range, "blue")
    means = [point.speedup.geomean for point in points]
    colour = "green" if points[0].confirming else "cyan"
    # The last point twice, so that a pass of one point is a line too.
    yield from _clipped([*x, x[-1]], [*means, means[-1]], y_range, colour)


def speedup_chart(run: Run) -> Chart | None:
    """Chart the speed-up and its interval over time, once there is a first interval."""
    if not run.trace:
        return None
    x_range, y_range = _x_range(run.trace), _y_range(run)
    low, high = y_range
    marks = [mark for mark in (1.0, *_bars(run)) if low <= mark <= high]
    series = [
        Series(x_range, [mark, mark], "gray" if mark == 1 else "orange", "╌") for mark in marks
    ]
    for _, points in groupby(run.trace, key=lambda point: point.confirming):
        series += _one_pass(list(points), y_range)
    # The ticks' step is 1, 2 or 5 of some decimal place, and no finer than this.
    finest_step = (high - low) / MOST_Y_TICKS
    decimals = max(2, -floor(log10(2 * finest_step)))
    return Chart(series, x_range, y_range, f"{{:.{decimals}f}}x", "{:g} s", y_marks=marks)


def speedup_legend(run: Run, width: int) -> Text:
    """Name what the chart draws, and say what it leaves out. That comes first, lest it be cut."""
    confirming = None
    if any(point.confirming for point in run.trace):
        confirming = plain(tr("confirming"), words.GOOD)
    marks = plain(_where_the_marks_are(run), words.UNSURE)
    legend = joined(marks, plain(tr("95% interval"), "blue"), confirming, between="  ")
    if legend.cell_len > width:
        return joined(marks, plain("95%", "blue"), confirming, between="  ")
    return legend


def _where_the_marks_are(run: Run) -> str:
    bar = tr("bar ±{bar:g}%", bar=run.bar_percent)
    if not run.trace:
        return bar
    (low, high), (lower_bar, upper_bar) = _y_range(run), _bars(run)
    if upper_bar < low:
        return tr("↓ 1x and {bar} below", bar=bar)
    if lower_bar > high:
        return tr("↑ 1x and {bar} above", bar=bar)
    if lower_bar < low and upper_bar > high:
        bar = tr("{bar} out of range", bar=bar)
    if low > 1:
        return f"{bar}, {tr('↓ 1x below')}"
    if high < 1:
        return f"{bar}, {tr('↑ 1x above')}"
    return bar
