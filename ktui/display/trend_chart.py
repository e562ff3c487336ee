"""Latency across decisions, as a staircase and as one line.

Drawn with box characters, as the home screen must not wait for a plotting library.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import log

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from ktui.api.views import LatencyTrend, Milestone
from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model import figures, ids
from ktui.model.memory import Outcome

MARKS = {Outcome.KEEP: "●", Outcome.DISCARD: "×", Outcome.SHELVE: "○"}
_GAP = "┆"
_BLOCKS = "▁▂▃▄▅▆▇"
# The axis spans this factor at least, so that noise does not look like a change.
_LEAST_SPREAD = 1.1
# It reaches this factor above the staircase at most, so that a bad try does not flatten it.
_MOST_ABOVE = 1.5
_WIDEST_SLOT_CELLS = 12
_FEWEST_PLOT_CELLS = 8
_FEWEST_SPARK_CELLS = 8
_ROOMY_CELLS = 60
_ROWS, _ROOMY_ROWS = 5, 9

_Slot = Sequence[Milestone]
"""The decisions that share one place along the axis."""
_Grid = dict[tuple[int, int], Text]
"""Characters by level and column."""


def _slots(milestones: Sequence[Milestone], most: int) -> list[_Slot]:
    count = min(most, len(milestones))
    edges = [len(milestones) * index // count for index in range(count + 1)]
    return [milestones[start:end] for start, end in pairwise(edges)]


def _mark(outcome: Outcome) -> Text:
    return plain(MARKS[outcome], f"bold {words.OUTCOME_STYLES[outcome]}")


@dataclass(frozen=True)
class _Axis:
    """Latency on a logarithmic axis of whole levels, of which 0 is the fastest."""

    low_us: float
    high_us: float
    levels: int

    @classmethod
    def over(cls, times_us: Sequence[float], levels: int) -> "_Axis":
        low_us, high_us = min(times_us), max(times_us)
        padding = max(1, _LEAST_SPREAD * low_us / high_us) ** 0.5
        return cls(low_us / padding, high_us * padding, levels)

    def level(self, time_us: float) -> int:
        """A time that is off the top has the level above the highest."""
        share = log(time_us / self.low_us) / log(self.high_us / self.low_us)
        if time_us > self.high_us:
            return self.levels
        return round(share * (self.levels - 1))

    def time_us(self, level: int) -> float:
        return float(self.low_us * (self.high_us / self.low_us) ** (level / (self.levels - 1)))


def _stair_times_us(milestones: Sequence[Milestone]) -> list[float]:
    return [us for step in milestones for us in (step.baseline_us, step.standing_us)]


def _span(trend: LatencyTrend) -> Text:
    before = plain(f"{figures.duration(trend.first_us)} →", words.QUIET)
    return joined(before, plain(figures.duration(trend.last_us), "bold"))


def _gain(trend: LatencyTrend) -> Text:
    ratio = round(trend.speedup, 2)
    if ratio == 1:
        return plain("1.00x", "bold")
    return plain(f"{ratio:.2f}x", f"bold {words.GOOD if ratio > 1 else words.BAD}")


def _as_of(trend: LatencyTrend) -> Text:
    last_id = ids.short(trend.milestones[-1].decision.id)
    return plain(tr("as of {id}", id=last_id) if last_id else tr("earlier"), words.UNSURE)


def trend_line(trend: LatencyTrend, width: int) -> Text:
    """The trend on one line. A keep is a block as high as the latency that it left."""
    if trend.reaches_today:
        ending = joined(_span(trend), _gain(trend))
    else:
        ending = joined(_gain(trend), _as_of(trend))
    label = plain(tr("Latency"), words.QUIET)
    wanted_cells = len(trend.milestones) + 1
    room_cells = width - ending.cell_len - 1
    has_label = room_cells - label.cell_len - 1 >= min(wanted_cells, 2 * _FEWEST_SPARK_CELLS)
    if has_label:
        room_cells -= label.cell_len + 1
    if room_cells < min(wanted_cells, _FEWEST_SPARK_CELLS):
        return ending
    return joined(label if has_label else None, _spark(trend, room_cells), ending)


def _spark(trend: LatencyTrend, cells: int) -> Text:
    axis = _Axis.over(_stair_times_us(trend.milestones), len(_BLOCKS))

    def block(time_us: float, style: str) -> Text:
        return plain(_BLOCKS[axis.level(time_us)], style)

    gaps = sum(step.follows_a_gap for step in trend.milestones)
    has_room_for_gaps = 1 + len(trend.milestones) + gaps <= cells
    parts = [block(trend.first_us, words.ACCENT)]
    for slot in _slots(trend.milestones, cells - 1):
        if has_room_for_gaps and slot[0].follows_a_gap:
            parts.append(plain(_GAP, words.QUIET))
        if any(step.outcome is Outcome.KEEP for step in slot):
            parts.append(block(slot[-1].standing_us, words.GOOD))
        else:
            parts.append(_mark(slot[-1].outcome))
    return joined(*parts, between=" " if 2 * len(parts) - 1 <= cells else "")


@dataclass(frozen=True)
class TrendChart:
    """The trend in full: a step for each keep, and a mark at the latency of each try."""

    trend: LatencyTrend

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        trend, width = self.trend, options.max_width
        as_of = None if trend.reaches_today else _as_of(trend)
        yield joined(_span(trend), _gain(trend), as_of, between="  ")
        stairs = _Stairs(trend, width)
        if stairs.fits:
            yield Text()
            yield from stairs.lines()
        yield _legend(trend)
        yield from (plain(line, words.QUIET) for line in _caption(trend))


def _legend(trend: LatencyTrend) -> Text:
    outcomes = [step.outcome for step in trend.milestones]
    entries = [
        joined(_mark(outcome), words.outcome_word(outcome), plain(outcomes.count(outcome)))
        for outcome in MARKS
        if outcome in outcomes
    ]
    return joined(*entries, between="  ")


def _caption(trend: LatencyTrend) -> Iterator[str]:
    device = trend.environment.device_label if trend.environment else None
    yield " · ".join(filter(None, [tr("Geometric mean of the cases"), device]))
    if any(step.follows_a_gap for step in trend.milestones):
        yield f"{_GAP} {tr('the next run had another baseline')}"
    if trend.untimed:
        yield tr("Not plotted, as not timed: {count}", count=trend.untimed)
    if trend.incomparable:
        yield tr("Not plotted, as set-up or spec differ: {count}", count=trend.incomparable)


class _Stairs:
    """The plot and its axes. Decisions share a column where there are more than columns."""

    def __init__(self, trend: LatencyTrend, width: int) -> None:
        milestones = trend.milestones
        stairs_us = _stair_times_us(milestones)
        limit_us = max(stairs_us) * _MOST_ABOVE
        tries_us = [step.candidate_us for step in milestones if step.candidate_us <= limit_us]
        rows = _ROOMY_ROWS if width >= _ROOMY_CELLS and len(milestones) > _ROWS else _ROWS
        self._axis = _Axis.over(stairs_us + tries_us, rows)
        self._labels = self._latency_labels(trend, has_overflow=len(tries_us) < len(milestones))
        self._label_cells = max(label.cell_len for label in self._labels.values())
        room_cells = width - self._label_cells - len(" ┤")
        self.fits = room_cells >= _FEWEST_PLOT_CELLS
        self._slots = _slots(milestones, max(1, room_cells))
        self._cells = min(room_cells, _WIDEST_SLOT_CELLS * len(self._slots))

    def _latency_labels(self, trend: LatencyTrend, has_overflow: bool) -> dict[int, Text]:
        axis = self._axis
        top = axis.levels - 1
        labels = {axis.level(trend.first_us): plain(figures.duration(trend.first_us), words.QUIET)}
        labels[axis.level(trend.last_us)] = plain(figures.duration(trend.last_us), "bold")
        for level in (0, top, top // 2):
            if labels.keys().isdisjoint((level - 1, level, level + 1)):
                labels[level] = plain(figures.duration(axis.time_us(level)), words.QUIET)
        if has_overflow:
            labels[axis.levels] = plain(tr("slower"), words.QUIET)
        return labels

    def _places(self) -> Iterator[tuple[_Slot, int, int, int]]:
        """Each slot with its first column, that of its marks, and the one after its last."""
        count = len(self._slots)
        for index, slot in enumerate(self._slots):
            left, right = self._cells * index // count, self._cells * (index + 1) // count
            yield slot, left, (left + right) // 2, right

    def lines(self) -> Iterator[Text]:
        grid: _Grid = {}
        for slot, left, middle, right in self._places():
            stair = self._stair(slot, left, middle, right)
            tries = self._marks([each for each in slot if each.outcome is not Outcome.KEEP], middle)
            keeps = self._marks([each for each in slot if each.outcome is Outcome.KEEP], middle)
            # Where decisions share a column, their marks would leave nothing of the line.
            grid |= stair | tries if len(slot) == 1 else tries | stair
            grid |= keeps
        for level in range(max(self._axis.levels - 1, *self._labels), -1, -1):
            label = self._labels.get(level, Text()).copy()
            label.align("right", self._label_cells)
            tick = " ┤" if level in self._labels else " │"
            cells = [grid.get((level, column), Text(" ")) for column in range(self._cells)]
            yield joined(label, plain(tick, words.QUIET), *cells, between="")
        yield from self._decision_axis()

    def _stair(self, slot: _Slot, left: int, middle: int, right: int) -> _Grid:
        """The line through one slot."""
        before = self._axis.level(slot[0].baseline_us)
        after = self._axis.level(slot[-1].standing_us)
        line = {(before, column): "─" for column in range(left, middle)}
        line |= {(after, column): "─" for column in range(middle, right)}
        if before != after:
            line |= {(level, middle): "│" for level in range(*sorted((before, after)))}
            line[before, middle] = "╮" if after < before else "╯"
            line[after, middle] = "╰" if after < before else "╭"
        drawn = {place: plain(piece, words.ACCENT) for place, piece in line.items()}
        if any(step.follows_a_gap for step in slot):
            gap = plain(_GAP, words.QUIET)
            drawn |= {(level, left): gap for level in range(self._axis.levels)}
        return drawn

    def _marks(self, steps: Sequence[Milestone], column: int) -> _Grid:
        outcomes = {self._axis.level(step.candidate_us): step.outcome for step in steps}
        return {(level, column): _mark(outcome) for level, outcome in outcomes.items()}

    def _decision_axis(self) -> Iterator[Text]:
        """The axis, and under it the ids that have room, from the latest back."""
        rule, names = ["─"] * self._cells, [" "] * self._cells
        free_until = self._cells
        gap_cells = 1 if len(self._slots) * 4 <= self._cells else 4
        for slot, _, middle, _ in reversed(list(self._places())):
            name = ids.short(slot[-1].decision.id)
            start = max(0, min(middle - (len(name) - 1) // 2, self._cells - len(name)))
            if name and start + len(name) <= free_until:
                rule[middle], names[start : start + len(name)] = "┬", name
                free_until = start - gap_cells
        margin = " " * self._label_cells
        yield plain(f"{margin} ╰{''.join(rule)}", words.QUIET)
        yield plain(f"{margin}  {''.join(names)}", words.QUIET)
