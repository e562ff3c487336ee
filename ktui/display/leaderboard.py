"""A race's variants as lines of one width: their values, times and intervals."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model import figures
from ktui.model.race import Race, Variant, VariantStatus
from ktui.model.sweep import knob_values, knob_weights, loss_of

STATUS_STYLES = {
    VariantStatus.WINNER: f"bold {words.GOOD}",
    VariantStatus.TIED: words.GOOD,
    VariantStatus.RACING: words.ACCENT,
    VariantStatus.BEHIND: words.QUIET,
    VariantStatus.SAME_CODE: words.QUIET,
    VariantStatus.WAITING: words.QUIET,
}

_TIME_CELLS, _LOSS_CELLS = 7, 6
_SHORTEST_TRACK, _LONGEST_TRACK = 10, 40
_SHORTEST_HEADING, _CUT_HEADING = 3, 5
# The track shows this many variants apart, unless they are closer or further than these ratios.
_VARIANTS_APART, _LEAST_SPAN, _MOST_SPAN = 10, 1.03, 2.0


def _cell(text: Text, width: int, right: bool = False) -> Text:
    text.truncate(width, overflow="ellipsis")
    text.align("right" if right else "left", width)
    return text


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Return each knob's name without what says least, as long as that tells them apart."""
    ends = [name.rpartition(".")[2] for name in names]
    owners = [set(_words(name.rpartition(".")[0])) for name in names if "." in name]
    common = set.intersection(*owners) if owners else set()
    short = {}
    for name, end in zip(names, ends, strict=True):
        own = [word for word in _words(name.rpartition(".")[0]) if word not in common]
        is_clear = ends.count(end) == 1 or not own
        short[name] = _abridged(end) if is_clear else f"{'_'.join(own)}.{_abridged(end)}"
    return short if len(set(short.values())) == len(short) else {name: name for name in names}


def _words(dotted: str) -> list[str]:
    return re.findall("[^._]+", dotted)


def _abridged(name: str) -> str:
    short = name.removeprefix("num_").replace("BLOCK_SIZE_", "B").replace("BLOCK_", "B_")
    return name if short == "B_SIZE" else short


class VariantLines:
    """Lays a race's variants out in `width` cells, each with its interval on a common track."""

    def __init__(self, race: Race, width: int) -> None:
        self._race = race
        names = list(knob_values(race)) or [
            name for each in race.variants[:1] for name in each.params
        ]
        self._headings = short_names(names)
        self._status_cells = max((cell_len(_status(each)) for each in race.variants), default=0)
        self._status_cells = max(self._status_cells, cell_len(VariantStatus.SAME_CODE.word))
        room = width - _TIME_CELLS - _LOSS_CELLS - self._status_cells - 3
        self._widths = self._knob_widths(room - _SHORTEST_TRACK)
        room -= _cells_of(self._widths)
        self._track_cells = max(0, min(_LONGEST_TRACK, room))
        times = [each.time for each in race.timed[:_VARIANTS_APART] if each.time]
        fastest = min((each.time_us for each in times), default=1)
        span = max((each.time_us for each in times), default=1) / fastest
        self._span = math.log(min(max(span, _LEAST_SPAN), _MOST_SPAN))
        # A little room before the leader, for the lower end of its interval.
        self._start = math.log(fastest) - self._span / 6

    def _knob_widths(self, room: int) -> dict[str, int]:
        """Long headings are cut if all knobs then fit. If not, those that matter least give way."""
        variants, widths, least = self._race.variants, {}, {}
        for name, heading in self._headings.items():
            value_cells = max(cell_len(_value(each, name)) for each in variants)
            widths[name] = max(value_cells, cell_len(heading), _SHORTEST_HEADING)
            least[name] = max(value_cells, min(widths[name], _CUT_HEADING))
        if _cells_of(least) > room:
            while len(widths) > 1 and _cells_of(widths) > room:
                del widths[min(reversed(widths), key=lambda name: self._weights.get(name, 0))]
        while _cells_of(widths) > max(room, 2 * len(widths)):
            widths[max(widths, key=lambda name: widths[name] - least[name])] -= 1
        return widths

    @cached_property
    def _weights(self) -> dict[str, float]:
        return knob_weights(self._race)

    @property
    def _left_out(self) -> int:
        """How many knobs there is no room for."""
        return len(self._headings) - len(self._widths)

    def heading(self) -> Text:
        """Return the line above the variants."""
        names = [
            _cell(plain(text_end(self._headings[name], cells)), cells, True)
            for name, cells in self._widths.items()
        ]
        scale = tr("95% interval") if self._track_cells >= len("95% interval") else "95%"
        line = joined(
            *names,
            _cell(plain(tr("time")), _TIME_CELLS, True),
            _cell(plain(tr("loss")), _LOSS_CELLS, True),
            _cell(plain(scale), self._track_cells),
            plain(tr("+{count} knobs", count=self._left_out)) if self._left_out else None,
        )
        line.stylize(words.QUIET)
        return line

    def line(self, variant: Variant) -> Text:
        """Return one variant's line."""
        style = STATUS_STYLES.get(variant.status, words.BAD)
        is_in = variant.status in (VariantStatus.WINNER, VariantStatus.TIED, VariantStatus.RACING)
        text_style = "bold" if variant.status is VariantStatus.WINNER else ""
        if not is_in and not variant.time:
            text_style = words.QUIET
        loss = loss_of(variant, self._race.variants[0])
        shown = variant.sustained or variant.time
        cells = [
            _cell(plain(text_end(_value(variant, name), width), text_style), width, True)
            for name, width in self._widths.items()
        ]
        time = figures.duration(shown.time_us) if shown else ""
        return joined(
            *cells,
            _cell(plain(time, text_style), _TIME_CELLS, True),
            _cell(plain(figures.loss(loss) if loss else "", text_style), _LOSS_CELLS, True),
            plain(self._track(variant, loss), style),
            plain(_status(variant), style),
        )

    def _track(self, variant: Variant, loss: float | None) -> str:
        cells = [" "] * self._track_cells
        shown, first = variant.sustained or variant.time, self._race.variants[0].time
        if shown and first and loss is not None and cells:
            # By its loss, so that finalists' long turns and the others' short ones share the track.
            centre = math.log(first.time_us * (1 + loss))
            ends = (shown.low_us or shown.time_us, shown.high_us or shown.time_us)
            low, high = (self._place(centre + math.log(end / shown.time_us)) for end in ends)
            for place in range(max(low, 0), min(high + 1, len(cells))):
                cells[place] = "─"
            place = self._place(centre)
            cells[min(max(place, 0), len(cells) - 1)] = "●" if place < len(cells) else "›"
        return "".join(cells)

    def _place(self, log_us: float) -> int:
        return math.floor((log_us - self._start) / (self._span * 4 / 3) * self._track_cells)


def _cells_of(widths: dict[str, int]) -> int:
    return sum(widths.values()) + len(widths)


def _value(variant: Variant, name: str) -> str:
    return str(variant.params.get(name, "–"))


def text_end(text: str, cells: int) -> str:
    """Cut a text's start, as files' and knobs' names differ at their ends."""
    while cell_len(text) > cells > 1:
        text = "…" + text[2:]
    return text


def _status(variant: Variant) -> str:
    return f"{variant.status.word} ({tr('today')})" if variant.is_today else variant.status.word


@dataclass(frozen=True)
class Leaderboard:
    """Some of a race's variants, under their heading."""

    race: Race
    variants: Sequence[Variant]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if self.variants:
            lines = VariantLines(self.race, options.max_width)
            yield lines.heading()
            yield from map(lines.line, self.variants)
