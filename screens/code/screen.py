"""A kernel's source with the cost of each line, beside the machine code of the line in view."""

from collections.abc import Sequence
from functools import partial

from rich.console import RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Static

from ktui.api.code import code_of, make_line_bottleneck
from ktui.code.costs import LineCost
from ktui.code.diff import line_in_edited
from ktui.code.view import CodeView, KernelCode
from ktui.display import code as display
from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model.code import CodeStage, SourceLine

from ..widgets.basics import titled
from ..widgets.dialogs import Picker
from ..widgets.keys import HELP, Guarded, KeyBar, shortcut, why_not
from ..workbench import Workbench
from .lines import Lines
from .source import SourceRows

_ROOMY_FROM_CELLS, _TALL_FROM_ROWS = 140, 36


class CodeScreen(Screen[None], Guarded):
    """One kernel of a view at a time. `rows` are the source of the one that it opens on."""

    CSS_PATH = "code.tcss"
    AUTO_FOCUS = "#source"
    BINDINGS = [
        shortcut("n", "walk(1)", "hottest", "go to the next hottest line"),
        shortcut("N", "walk(-1)", "go back to the hotter line", in_bar=False),
        shortcut("w", "awaited", "go to the line that this one waits for", in_bar=False),
        shortcut("s", "stage", "stage", "switch between SASS, PTX and TTGIR"),
        shortcut("tab", "app.focus_next", "explain", "go to the machine code, or back"),
        shortcut("o", "edit", "edit", "open $EDITOR at this line"),
        shortcut("m", "bottleneck", "bottleneck", "make this line a bottleneck"),
        shortcut("h", "propose", "hypothesis", "propose one for this line"),
        shortcut("I", "diff", "diff", "show what the edit did to the machine code"),
        shortcut("K", "pick_kernel", "kernel list", "choose another launched kernel"),
        shortcut("c", "pick_case", "cases", "choose another case"),
        shortcut("a", "whole", "all code", "show all the machine code, or only this line's"),
        shortcut("P", "app.collect", "collect", "collect a profile"),
        shortcut("plus", "enlarge", "enlarge, or shrink again", in_bar=False),
        shortcut("escape,q", "dismiss", "back"),
        HELP,
    ]

    def __init__(
        self, workbench: Workbench, view: CodeView, rows: SourceRows, start: SourceLine | None
    ) -> None:
        super().__init__()
        self._workbench = workbench
        self.view = view
        self._rows = rows
        self._start = start
        self._stage = CodeStage.SASS
        self._shows_all = False
        self._shown: Sequence[int] = ()
        self._source, self._machine = Lines("source"), Lines("machine")

    @property
    def code(self) -> KernelCode:
        return self._rows.code

    @property
    def place(self) -> SourceLine | None:
        """The source line under the cursor."""
        return self._rows.places[self._source.cursor] if self._rows.places else None

    @property
    def _line(self) -> LineCost | None:
        return self.code.costs.lines.get(self.place) if self.place else None

    def compose(self) -> ComposeResult:
        yield Static(id="run-title")
        yield Static(id="resources")
        with Container(id="code"):
            yield self._source
            yield self._machine
        yield Static(id="line-detail")
        yield KeyBar()

    def on_mount(self) -> None:
        self._workbench.changed.subscribe(self, lambda _: self._show_title())
        self._show_kernel(self._rows, self._start)

    def on_resize(self) -> None:
        width_cells, height_rows = self.app.size
        self._rows.is_roomy = width_cells >= _ROOMY_FROM_CELLS
        caveats = [plain(f"! {each}", words.UNSURE) for each in display.caveats(self.code)]
        resources = display.resources(self.code).wrap(self.app.console, max(width_cells - 2, 1))
        room = 1 if caveats and height_rows < _TALL_FROM_ROWS else 2
        shown = resources[:room]
        if len(resources) > room:
            shown[-1].truncate(width_cells - 3)
            shown[-1].append("…")
        self.query_one("#resources", Static).update(joined(*caveats, *shown, between="\n"))

    def _show_kernel(self, rows: SourceRows, start: SourceLine | None = None) -> None:
        self._rows = rows
        self.on_resize()
        code, ranking = self.code, self.code.costs.ranking
        if not code.listing.rows(self._stage):
            self._stage = CodeStage.SASS
        self._shows_all = not rows.places
        start = start or (ranking[0].place if ranking else None)
        self._source.show(len(rows.places), rows.parts, rows.index_of(start))
        if code.costs.samples:
            legend = tr("share of {count} samples", count=code.costs.samples)
        else:
            legend = tr("instructions; P collects samples")
        self._source.border_subtitle = plain(legend, words.QUIET)
        self._show_title()
        self._show_machine_code()

    def _show_title(self) -> None:
        overview, view = self._workbench.view.overview, self.view
        today = overview.source_hash if overview else None
        is_outdated = today and not today.startswith(view.source_hash)
        position = f"{view.kernels.index(self.code) + 1}/{len(view.kernels)}"
        title = joined(
            plain(f" {self._workbench.kernel.name} ", f"bold reverse {words.ACCENT}"),
            plain(tr("outdated"), words.UNSURE) if is_outdated else None,
            plain(view.names[self.code.listing.name], "bold"),
            plain(position, words.QUIET) if len(view.kernels) > 1 else None,
            plain(display.origin(view, self.code), words.QUIET),
            between="  ",
        )
        self.query_one("#run-title", Static).update(title)

    @on(Lines.Moved, "#source")
    def _show_machine_code(self) -> None:
        code, stage, place = self.code, self._stage, self.place
        own = code.costs.rows_of(place, stage) if place else []
        self._shown = shown = range(len(code.listing.rows(stage))) if self._shows_all else own

        def parts(index: int) -> tuple[Text, Text]:
            return self._line_number(shown[index]), display.code_row(code, stage, shown[index])

        caused = code.costs.caused
        hottest = max(own, key=caused.__getitem__) if own and stage is CodeStage.SASS else None
        first = own[0] if own else None
        wanted = first if hottest is None else hottest
        cursor = self._machine.cursor if wanted is None else shown.index(wanted)
        nothing = plain(tr("This line has no {stage}.", stage=stage.name), words.QUIET)
        self._machine.show(len(shown), parts, cursor, nothing)
        if self._shows_all or place is None:
            titled(self._machine, tr("All {stage}", stage=stage.name))
        else:
            titled(self._machine, tr("{stage} of line {line}", stage=stage.name, line=place.line))
        self._machine.border_subtitle = plain(len(shown), words.QUIET)
        self._show_detail()

    def _line_number(self, row: int) -> Text:
        """Among all the machine code, each row's source line. Those of the cursor's stand out."""
        if not self._shows_all:
            return Text()
        chain = self.code.listing.rows(self._stage)[row].chain
        style = f"bold {words.UNSURE}" if self.place in chain else words.QUIET
        return plain(f"{chain[0].line if chain else '':>4} ", style)

    @on(Lines.Moved, "#machine")
    def _follow_machine_code(self) -> None:
        if self._shows_all and self._shown:
            row = self.code.listing.rows(self._stage)[self._shown[self._machine.cursor]]
            if row.chain and row.chain[0] != self.place:
                self._source.jump(self._rows.index_of(row.chain[0]))
        self._show_detail()

    def on_descendant_focus(self) -> None:
        self._show_detail()

    def _show_detail(self) -> None:
        detail: RenderableType = Text()
        line = self._line
        if self.focused is self._machine and self._shown:
            row = self.code.listing.rows(self._stage)[self._shown[self._machine.cursor]]
            detail = display.mnemonic_detail(row.text, self._stage)
        elif line:
            detail = display.line_detail(self.code.costs, line)
        self.query_one("#line-detail", Static).update(detail, layout=False)
        titled(self._source, self.place.file if self.place else tr("Source"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "pick_kernel":
            return len(self.view.kernels) > 1
        return action != "pick_case" or len(self.view.cases) > 1

    def why_not(self, action: str) -> str | None:
        if action in ("walk", "edit") and self.place is None:
            return tr("This binary has no source lines. Build it with -lineinfo.")
        return why_not(self, "app.propose") if action in ("propose", "bottleneck") else None

    def _go_to(self, place: SourceLine) -> None:
        self._source.jump(self._rows.index_of(place))
        self._show_machine_code()

    def action_walk(self, step: int) -> None:
        """From a line outside the ranking, start at the hottest."""
        ranking = [line.place for line in self.code.costs.ranking]
        if not ranking:
            return
        rank = ranking.index(self.place) + step if self.place in ranking else 0
        self._go_to(ranking[rank % len(ranking)])

    def action_awaited(self) -> None:
        if self._line and self._line.awaited:
            self._go_to(self._line.awaited)
        else:
            self.notify(tr("This line waits for no other."))

    def action_stage(self) -> None:
        stages = [stage for stage in CodeStage if self.code.listing.rows(stage)]
        if len(stages) == 1:
            self.notify(tr("This binary came without {stage}.", stage=CodeStage.PTX.name))
        self._stage = stages[(stages.index(self._stage) + 1) % len(stages)]
        self._show_machine_code()

    def action_whole(self) -> None:
        self._shows_all = not self._shows_all
        self._show_machine_code()

    def action_enlarge(self) -> None:
        self.toggle_class("enlarged-code")

    async def action_edit(self) -> None:
        """The file may have been edited since this code was made from it."""
        assert self.place
        path, then = (
            self._workbench.root / self.place.file,
            self.code.listing.sources[self.place.file],
        )
        now = path.read_text(errors="replace") if path.is_file() else then
        await self._workbench.edit(path, line_in_edited(then, now, self.place.line))

    async def _make_bottleneck(self) -> str | None:
        if self.place is None or self._line is None:
            self.notify(
                tr("This line has no {stage}.", stage=CodeStage.SASS.name), severity="warning"
            )
            return None
        make = partial(
            make_line_bottleneck, self._workbench.kernel, self.view, self.code, self.place
        )
        return await self._workbench.perform(make)

    async def action_bottleneck(self) -> None:
        if made := await self._make_bottleneck():
            self.notify(tr("It is bottleneck {id}. Press h for a hypothesis.", id=made))

    async def action_propose(self) -> None:
        if made := await self._make_bottleneck():
            await self.app.run_action(f"propose({made!r})")

    async def action_diff(self) -> None:
        """A profile's own run has no baseline, but today's source may have one that does."""
        view = self.view
        of = view.run if view.has_baseline else None
        await self.app.run_action(f"code_diff({of or ''!r}, {(view.case if of else None) or ''!r})")

    def action_pick_kernel(self) -> None:
        async def picked(code: KernelCode | None) -> None:
            if code and (rows := await self._workbench.attempt(partial(SourceRows, code))):
                self._show_kernel(rows)

        kernels, names = self.view.kernels, self.view.names
        choices = [(plain(names[each.listing.name]), each) for each in kernels]
        self.app.push_screen(
            Picker(self._workbench.kernel.name, choices, kernels.index(self.code)), picked
        )

    def action_pick_case(self) -> None:
        def load(case: str) -> tuple[CodeView, SourceRows]:
            view = code_of(self._workbench.kernel, self.view.run, case=case)
            return view, SourceRows(view.kernels[0])

        async def picked(case: str | None) -> None:
            if case and (loaded := await self._workbench.attempt(partial(load, case))):
                self.view, rows = loaded
                self._show_kernel(rows)
                self.refresh_bindings()

        cases = self.view.cases
        choices = [(plain(case), case) for case in cases]
        self.app.push_screen(Picker(tr("Cases"), choices, cases.index(self.view.case)), picked)
