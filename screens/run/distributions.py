"""Both sides' latencies for each case, as histograms on one axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, log

from rich.console import Console, ConsoleOptions
from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.model import figures
from ktui.model.run import CaseResult

_EIGHTHS = " ▁▂▃▄▅▆▇█"
# The slowest few calls are interrupts, and would squeeze the rest into one column.
_SHOWN_SHARE = 0.97


@dataclass(frozen=True)
class Distributions:
    """Two histograms for each case, each `rows` high."""

    cases: Sequence[CaseResult]
    rows: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width = max(2, options.max_width)
        for case in self.cases:
            sides = [sorted(side.samples_us) for side in (case.baseline, case.candidate) if side]
            low = min(side[0] for side in sides) * 0.99
            high = max(side[int(_SHOWN_SHARE * (len(side) - 1))] for side in sides) * 1.01
            for samples, style in zip(sides, (words.BASELINE, words.CANDIDATE), strict=True):
                yield from _histogram(_counts(samples, low, high, width), self.rows, style)
            left, right = (plain(figures.duration(end), words.QUIET) for end in (low, high))
            name = plain(case.name, "bold")
            name.align("center", max(0, width - left.cell_len - right.cell_len))
            yield joined(left, name, right, between="")


def _counts(samples: Sequence[float], low: float, high: float, width: int) -> list[int]:
    """Bins of equal ratio, so that a side that is ten times faster still has a shape."""
    counts = [0] * width
    for sample in samples:
        if sample < high:
            counts[int(width * log(sample / low) / log(high / low))] += 1
    return counts


def _histogram(counts: list[int], rows: int, style: str) -> Iterator[Text]:
    heights = [ceil(8 * rows * count / max(counts)) for count in counts]
    for row in reversed(range(rows)):
        yield Text("".join(_EIGHTHS[min(8, max(0, each - 8 * row))] for each in heights), style)
