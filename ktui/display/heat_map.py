"""Two knobs of a race as a grid. A cell is the best variant that has both values."""

from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.model import figures
from ktui.model.knobs import KnobValue
from ktui.model.race import Race, Variant
from ktui.model.sweep import best_by_pair, knob_values, loss_of

# Up to which loss each style holds. The figure is in the cell too, for a terminal without colour.
_SHADES = (
    (0.01, f"bold reverse {words.GOOD}"),
    (0.05, f"reverse {words.ACCENT}"),
    (0.25, f"reverse {words.UNSURE}"),
    (1.0, f"reverse {words.BAD}"),
)
_NARROWEST_CELL, _WIDEST_CELL, _WIDEST_LABEL = 5, 9, 12


@dataclass(frozen=True)
class HeatMap:
    """`across` and `down` may be one knob. Where not all fits, the best is in view."""

    race: Race
    across: str
    down: str
    lines: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        values, first = knob_values(self.race), self.race.variants[0]
        best = best_by_pair(self.race, self.across, self.down)
        is_one_knob = self.across == self.down
        rows = _around(values[self.down], first.params.get(self.down), self.lines - 1)
        label_cells = min(_WIDEST_LABEL, max(cell_len(str(each)) for each in rows))
        room = options.max_width - label_cells
        columns = _around(
            values[self.across], first.params.get(self.across), room // (_NARROWEST_CELL + 1)
        )
        if is_one_knob:
            columns = [""]
        width = max(1, min(_WIDEST_CELL, room // len(columns) - 1))
        yield joined(Text(" " * label_cells), *(_label(each, width, "center") for each in columns))
        for row in rows:
            found = (best.get((row if is_one_knob else column, row)) for column in columns)
            yield joined(
                _label(row, label_cells, "right"), *(_cell(e, first, width) for e in found)
            )


def _around(values: list[KnobValue], centre: KnobValue | None, most: int) -> list[KnobValue]:
    most = max(1, most)
    place = values.index(centre) if centre in values else 0
    start = max(0, min(place - most // 2, len(values) - most))
    return values[start : start + most]


def _label(value: KnobValue, width: int, side: str) -> Text:
    text = plain(str(value)[-width:], words.QUIET)
    text.align("right" if side == "right" else "center", width)
    return text


def _cell(variant: Variant | None, first: Variant, width: int) -> Text:
    loss = loss_of(variant, first) if variant else None
    if variant is None:
        text, style = "·", words.QUIET
    elif loss is None:
        text, style = "✗", words.BAD
    else:
        text = "★" if variant == first else figures.loss(loss)
        style = next((style for most, style in _SHADES if loss <= most), words.BAD)
    return plain(text.center(width)[:width], style)
