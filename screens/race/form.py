"""The form that starts a race. It offers the knobs that ktui has found, with values for them."""

import math
from collections.abc import Sequence
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Input, Static

from ktui import api
from ktui.api import Kernel
from ktui.api.tuning import most_raced, parse_assignment, parse_values, proposed_knobs
from ktui.display import words
from ktui.display.leaderboard import text_end
from ktui.display.race import today_text, variant_count
from ktui.display.words import plain
from ktui.errors import InputError
from ktui.language import tr
from ktui.model.knobs import Knob, KnobValue

from ..forms.form import Form, Operation, field, line_input

_MOST_KNOBS = 40
_LABEL_CELLS = 16


class TuneForm(Form):
    """Starts a race, and is dismissed with its id."""

    SIZE = "large"

    def __init__(self, kernel: Kernel, knobs: Sequence[Knob]) -> None:
        super().__init__(tr("Tune {kernel}", kernel=kernel.name), tr("Start the race"))
        self._kernel = kernel
        self._knobs = knobs[:_MOST_KNOBS]

    @property
    def basis(self) -> str:
        return " ".join(knob.name for knob in self._knobs)

    def compose_fields(self) -> ComposeResult:
        has_lists = any(knob.tuner for knob in self._knobs)
        offered = [] if has_lists else proposed_knobs(self._knobs)
        yield Static(
            plain(tr("Values are like 4,8 or 2..5 or 32..128+32 or 16..256x2."), words.QUIET)
        )
        with VerticalScroll(id="knob-fields", can_focus=False):
            for place, knob in enumerate(self._knobs):
                values = ",".join(map(str, knob.proposed)) if knob in offered else ""
                is_long = len(knob.name) > _LABEL_CELLS
                label = text_end(
                    knob.name.rpartition(".")[2] if is_long else knob.name, _LABEL_CELLS
                )
                yield field(label, line_input(f"knob-{place}", values, _hint(knob)))
        yield field(tr("Other knobs"), line_input("others", "", "NAME=1,2 OTHER=4..8"))
        yield field(tr("Only where"), line_input("where", "", "BM * BN <= 32768"))
        yield field(tr("Whole files"), line_input("files", "", "candidates/*.py"))
        yield Static(id="space")

    def on_mount(self) -> None:
        self._count()

    def _params(self) -> dict[str, tuple[KnobValue, ...]]:
        typed = {knob.name: self.text(f"knob-{place}") for place, knob in enumerate(self._knobs)}
        params = {name: parse_values(text) for name, text in typed.items() if text.strip()}
        return params | dict(map(parse_assignment, self.text("others").split()))

    def _files(self) -> list[Path]:
        found = []
        for pattern in self.text("files").split():
            path = self._kernel.root / pattern
            matches = sorted(path.parent.glob(path.name))
            if not matches:
                raise InputError(tr("No file matches {pattern}.", pattern=pattern))
            found += matches
        return found

    @on(Input.Changed)
    def _count(self) -> None:
        line = self.query_one("#space", Static)
        try:
            params, files = self._params(), self._files()
        except InputError as error:
            line.update(plain(error, words.UNSURE))
            return
        computed = {knob.name for knob in self._knobs if knob.is_computed}
        count = math.prod(
            (len(values) or 1) + (name in computed) for name, values in params.items()
        )
        count *= len(files) or 1
        of_a_list = any(knob.tuner and knob.name in params for knob in self._knobs)
        if not params and not files:
            text = tr("With nothing given, the autotune list is raced, or the proposed values.")
        elif of_a_list:
            text = tr(
                "{count} variants for each of the list's configs that still differ.", count=count
            )
        elif self.text("where").strip():
            text = tr("{count} variants, less those that the condition drops.", count=count)
        elif (most := most_raced(count)) < count:
            text = tr("{count} variants. A search will try {most}.", count=count, most=most)
        else:
            text = variant_count(count)
        line.update(plain(text, words.ACCENT))

    def operation(self) -> Operation:
        params, files, where = self._params(), self._files(), self.text("where").strip()
        constraints = [where] if where else []
        return lambda: api.tune(self._kernel, params, variants=files, where=constraints).id


def _hint(knob: Knob) -> str:
    if knob.tuner:
        return plain(tr("as in the list of {kernel}", kernel=knob.tuner)).plain
    place = f"{Path(knob.file).name}:{knob.line}"
    return plain(f"{tr('today {value}', value=today_text(knob))}  {place}").plain
