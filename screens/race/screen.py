"""A race, live or finished: the leaderboard, a heat map, the knobs that matter and the cases."""

import asyncio
from functools import partial

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import ProgressBar, Static

from ktui import api
from ktui.api import Race, RaceHandle
from ktui.api.tuning import neighbouring_race, why_not_applied
from ktui.display import race as display
from ktui.display import words
from ktui.display.heat_map import HeatMap
from ktui.display.leaderboard import short_names
from ktui.display.run import problem_report
from ktui.display.words import joined, plain
from ktui.errors import KtuiError
from ktui.language import tr
from ktui.model import figures
from ktui.model.race import Variant, params_text
from ktui.model.sweep import knob_weights
from ktui.model.text import one_line

from ..widgets.basics import Scroller, titled
from ..widgets.dialogs import Notice, Picker
from ..widgets.keys import HELP, Guarded, KeyBar, shortcut
from ..workbench import Workbench
from .leaderboard import RaceBoard

_POLL_S = 0.2
_DIFF_LINES = 12
_TITLE_MARKS = 8


class RaceScreen(Screen[None], Guarded):
    """Follows one race. Leaving the screen leaves the race going."""

    CSS_PATH = ["race.tcss", "../run/run.tcss", "../widgets/dialogs.tcss"]
    AUTO_FOCUS = "#board"
    BINDINGS = [
        shortcut("a", "apply", "apply", "write the winner into the source, and keep it"),
        shortcut("x", "cancel", "cancel", "cancel the race; it can be resumed"),
        shortcut("R", "resume", "resume", "go on with a race that was stopped"),
        shortcut("enter", "details", "details", "show the variant under the cursor"),
        shortcut("m", "turn_map(0)", "map", "put the next knob across the heat map"),
        shortcut("M", "turn_map(1)", "put the next knob down the heat map", in_bar=False),
        shortcut("r", "run", "run", "open the run that confirms the winner"),
        shortcut("T", "app.tune", "new", "start another race"),
        shortcut("left_square_bracket", "step(-1)", "an earlier race", in_bar=False, shown_as="["),
        shortcut("right_square_bracket", "step(1)", "a later race", in_bar=False, shown_as="]"),
        shortcut("v", "output", "show what the kernels printed", in_bar=False),
        shortcut("tab", "app.focus_next", "go to the next box, to scroll it", in_bar=False),
        shortcut("escape,q", "dismiss", "back", "go back; the race goes on"),
        HELP,
    ]

    def __init__(self, workbench: Workbench, handle: RaceHandle) -> None:
        super().__init__()
        self._workbench = workbench
        self.handle = handle
        self.race: Race | None = None
        self._axes: list[str] = []
        """The heat map's knobs, once the user has chosen them."""
        self._is_asking = False

    def compose(self) -> ComposeResult:
        yield Static(id="run-title")
        with Horizontal(id="run-state"):
            yield Static(id="headline")
            yield ProgressBar(1, show_eta=False, show_percentage=False)
        yield titled(RaceBoard(), tr("Leaderboard"))
        yield Static(id="variant")
        with Horizontal(id="insights"):
            yield titled(Static(id="heat", classes="box"), tr("Heat map"))
            with titled(Scroller(id="knobs", classes="box"), tr("What a wrong value costs")):
                yield Static(id="weights")
        yield KeyBar()

    def on_mount(self) -> None:
        self._timer = self.set_interval(_POLL_S, self._look)
        self._look()

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_map)

    def _look(self) -> None:
        if not self._is_asking:
            self._is_asking = True
            self.run_worker(self._ask())

    async def _ask(self) -> None:
        """Ask in a worker: Slurm or a shared file system may be slow, and keys must not wait."""
        try:
            self.call_later(self._take, await asyncio.to_thread(self.handle.poll))
        except KtuiError as error:
            self.call_later(self._take, error)

    def _take(self, answer: Race | KtuiError) -> None:
        self._is_asking = False
        if isinstance(answer, KtuiError):
            self._timer.pause()
            self.query_one("#headline", Static).update(plain(answer, words.BAD))
            return
        if answer.finished:
            self._timer.pause()
        if answer is not self.race:
            self.race = answer
            self._show(answer)

    def _show(self, race: Race) -> None:
        with self.app.batch_update():
            self.query_one("#run-title", Static).update(_title(race))
            self.query_one("#headline", Static).update(display.headline(race))
            self.query_one(ProgressBar).update(total=race.steps or None, progress=race.done)
            self.set_class(race.finished, "finished")
            self.set_class(not race.finished, "-live")
            board = self.query_one(RaceBoard)
            board.show(race)
            board.border_subtitle = display.counts(race)
            self.on_race_board_moved()
            self.query_one("#weights", Static).update(_insights(race))
            self._show_map()
            self.refresh_bindings()

    def on_race_board_moved(self) -> None:
        variant = self.query_one(RaceBoard).variant
        line = _in_brief(self.race, variant) if self.race and variant else Text()
        self.query_one("#variant", Static).update(line)

    def _knobs(self) -> list[str]:
        return list(knob_weights(self.race)) if self.race and self.race.timed else []

    def _map_axes(self) -> list[str]:
        """By default, the two knobs that matter most."""
        knobs = self._knobs()
        is_chosen = self._axes and set(self._axes) <= set(knobs)
        return self._axes if is_chosen else (2 * knobs)[:2]

    def _show_map(self) -> None:
        if self not in self.app.screen_stack:
            return  # It was closed before that layout.
        box, axes = self.query_one("#heat", Static), self._map_axes()
        if self.race is None or not axes:
            box.update(plain(tr("It comes with the first times."), words.QUIET))
            return
        across, down = axes
        names = {name: name for name in axes}
        if len(across + down) > box.size.width - _TITLE_MARKS:
            names = short_names(self._knobs())
        title = f"{names[down]} ↓"
        titled(box, title if across == down else f"{names[across]} → {title}")
        box.update(HeatMap(self.race, across, down, box.size.height))

    def action_turn_map(self, axis: int) -> None:
        axes, knobs = list(self._map_axes()), self._knobs()
        if len(knobs) <= 2:
            axes.reverse()
        else:
            others = [knob for knob in sorted(knobs) if knob != axes[1 - axis]]
            axes[axis] = others[(others.index(axes[axis]) + 1) % len(others)]
        self._axes = axes
        self._show_map()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        race = self.race
        if action == "cancel":
            return race is not None and not race.finished
        if action == "resume":
            return race is not None and race.problem is not None
        return True

    def why_not(self, action: str) -> str | None:
        race = self.race
        if race is None:
            return tr("No variants yet.") if action in ("apply", "run", "details") else None
        if action == "apply":
            return why_not_applied(race)
        if action == "run" and race.run is None:
            return tr("{id} has no confirmed winner.", id=race.id)
        return None

    async def action_cancel(self) -> None:
        await self._workbench.attempt(self.handle.cancel)

    async def action_resume(self) -> None:
        resume = partial(api.resume_race, self._workbench.kernel, self.handle.id)
        if await self._workbench.attempt(resume):
            self._timer.resume()

    async def action_step(self, steps: int) -> None:
        find = partial(neighbouring_race, self._workbench.kernel, self.handle, steps)
        if other := await self._workbench.attempt(find):
            self.handle, self._axes = other, []
            self._timer.resume()

    def action_run(self) -> None:
        assert self.race
        self.app.call_later(self.app.run_action, f"open_run({self.race.run!r})")

    def action_output(self) -> None:
        output = self.handle.output(20_000) or tr("The kernels printed nothing.")
        self.app.push_screen(Notice(tr("Output"), output, "help"))

    def action_details(self) -> None:
        assert self.race
        variant = self.query_one(RaceBoard).variant
        parts = [problem_report(self.race.problem)] if self.race.problem else []
        if variant:
            parts.append(_in_full(self.race, variant))
        self.app.push_screen(Notice(tr("Details"), words.spaced(*parts), "help"))

    def action_apply(self) -> None:
        assert self.race
        race, workbench = self.race, self._workbench

        async def answered(confirmed: bool | None) -> None:
            apply = partial(api.apply_winner, workbench.kernel, race)
            if confirmed and (applied := await workbench.perform(apply)):
                self.app.notify(display.applied(applied).plain)
                if applied.decision:
                    workbench.recorded.publish(applied.decision)
                self.dismiss()

        lines = words.diff(race.diff).split("\n")
        shown = lines[:_DIFF_LINES]
        if len(lines) > _DIFF_LINES:
            shown.append(plain(tr("{count} more", count=len(lines) - _DIFF_LINES), words.QUIET))
        shown += display.warnings(race)
        write = tr("Write it") if race.caveats else tr("Write it and keep it")
        answers = [(plain(write), True), (plain(tr("Leave it")), False)]
        question = Picker(tr("Apply the winner"), answers, text=Text("\n").join(shown))
        self.app.push_screen(question, answered)


def _title(race: Race) -> Text:
    return joined(
        plain(f" {race.kernel} ", f"bold reverse {words.ACCENT}"),
        plain(race.id, "bold"),
        plain(race.environment.device_label if race.environment else ""),
        plain(figures.moment(race.started), words.QUIET),
        between="  ",
    )


def _insights(race: Race) -> RenderableType:
    notes = [plain(f"· {note}", words.QUIET) for note in race.notes]
    return Group(
        *display.warnings(race), display.KnobWeights(race), display.CaseBests(race), *notes
    )


def _standing(race: Race, variant: Variant) -> str:
    if variant.problem:
        return display.cause(variant)
    if variant.same_as:
        twin = race.variant(variant.same_as)
        return tr("The same code as {params}.", params=params_text(twin.params))
    if race.problem and not variant.time:
        return one_line(race.problem.message)  # The headline may have no room for it.
    if variant.is_gated:
        return tr("It has passed the whole gate.")
    return tr("It is right on one draw of each case.") if variant.time else ""


def _in_brief(race: Race, variant: Variant) -> Text:
    return plain(_standing(race, variant), words.BAD if variant.problem else words.QUIET)


def _in_full(race: Race, variant: Variant) -> RenderableType:
    table = words.table(tr("case"), tr("time"), tr("95% interval"), numeric=range(1, 2))
    for case, time in variant.cases.items():
        ends = [figures.duration(end) for end in (time.low_us, time.high_us) if end]
        table.add_row(plain(case), plain(figures.duration(time.time_us)), plain(" – ".join(ends)))
    is_winner = race.winner is not None and race.winner.number == variant.number
    return words.spaced(
        joined(
            plain(variant.status.word, "bold"), plain(params_text(variant.params)), between="  "
        ),
        problem_report(variant.problem) if variant.problem else plain(_standing(race, variant)),
        table if variant.cases else None,
        words.diff(race.diff) if is_winner else None,
    )
