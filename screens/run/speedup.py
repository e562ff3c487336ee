"""The speed-up and its interval over time, against the bar."""

from itertools import groupby

from ktui.model.run import Run

from ..widgets.plot import Chart, Series


def _percent(ratio: float) -> float:
    return (ratio - 1) * 100


def speedup_chart(run: Run) -> Chart | None:
    """Chart the gain and its interval over time, once there is a first interval."""
    if not run.trace:
        return None
    bars = [run.bar_percent, _percent(1 / (1 + run.bar_percent / 100))]
    start, end = run.trace[0].seconds, run.trace[-1].seconds
    margin = max(end - start, end / 5, 0.01) / 25
    x_range = max(0, start - margin), end + margin
    # The first intervals are the widest by far, and would flatten the rest.
    settled = [point.speedup for point in run.trace[len(run.trace) // 8 :]]
    low = min(bars[1], *(_percent(each.low) for each in settled))
    high = max(bars[0], *(_percent(each.high) for each in settled))
    low, high = low - (high - low) / 12, high + (high - low) / 12

    def shown(ratio: float) -> float:
        return min(high, max(low, _percent(ratio)))

    series = [Series(x_range, [bar, bar], "orange", "╌") for bar in bars]
    for confirming, group in groupby(run.trace, key=lambda point: point.confirming):
        points = list(group)
        x = [point.seconds for point in points]
        means = [shown(point.speedup.geomean) for point in points]
        lows = [shown(point.speedup.low) for point in points]
        highs = [shown(point.speedup.high) for point in points]
        series += [Series(x, lows, "blue"), Series(x, highs, "blue")]
        for edge in (0, -1):
            series.append(Series([x[edge], x[edge]], [lows[edge], highs[edge]], "blue"))
        series.append(Series(x, means, "green" if confirming else "cyan"))
    return Chart(series, x_range, (low, high), y_format="{:+g}%", x_format="{:g} s")
