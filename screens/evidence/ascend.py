"""The Ascend roofline check: it asks for a file and the peaks, then ranks the launches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import ProgressBar, Static
from textual.worker import get_current_worker

from ktui.display import ascend, words
from ktui.display.tables import TableView
from ktui.display.words import joined, plain
from ktui.errors import KtuiError
from ktui.language import tr
from ktui.profiles.ascend.report import AscendReport
from ktui.profiles.ascend.roofline import check
from ktui.profiles.ascend.settings import (
    AscendSettings,
)

from ..widgets.basics import Scroller
from ..widgets.dialogs import Notice
from ..widgets.keys import HELP, Guarded, KeyBar, shortcut
from ..widgets.table import SortedTable
from .ascend_forms import ExportForm, PeaksForm


class _Abandoned(Exception):
    """The screen was left, or given another file, while this one was being read."""


class AscendScreen(Screen[None], Guarded):
    """An Ascend profile against its roofline, in tables that sort."""

    CSS_PATH = "ascend.tcss"
    AUTO_FOCUS = "SortedTable"
    BINDINGS = [
        shortcut("1,f1", "view(0)", "choose a table", in_bar=False, shown_as="1-5"),
        *(Binding(f"{index + 1},f{index + 1}", f"view({index})") for index in range(1, 5)),
        shortcut("p", "ask", "file and peaks"),
        shortcut("w", "write", "write CSV"),
        shortcut("n", "notes", "notes"),
        shortcut("escape,q", "dismiss", "back"),
        HELP,
    ]

    def __init__(self, path: Path | None = None) -> None:
        super().__init__()
        self.report: AscendReport | None = None
        self._path = path
        self._settings: AscendSettings | None = None
        self._views: Sequence[TableView[Any]] = ()

    def compose(self) -> ComposeResult:
        yield Static(self._title(), id="run-title")
        yield ProgressBar(show_eta=False)
        yield Static(id="conclusion")
        yield Static(id="caveats")
        yield Static(id="views")
        yield SortedTable()
        yield Scroller(Static(id="facts"), classes="box")
        yield KeyBar()

    def on_mount(self) -> None:
        self.action_ask()

    def why_not(self, action: str) -> str | None:
        is_waiting = self.report is None and action in ("view", "write", "notes")
        return tr("No file has been checked yet.") if is_waiting else None

    def action_ask(self, problem: str = "") -> None:
        form = PeaksForm(self._path, self._settings, problem)

        def answered(result: str | None) -> None:
            if result is not None and form.path and form.settings:
                self._path, self._settings = form.path, form.settings
                self.query_one(ProgressBar).update(total=None, progress=0)
                self.add_class("reading")
                self._read(form.path, form.settings, self.query_one(ProgressBar))
            elif self.report is None and not self.has_class("reading"):
                self.call_later(self.action_dismiss)

        self.app.push_screen(form, answered)

    @work(thread=True, exclusive=True)
    def _read(self, path: Path, settings: AscendSettings, bar: ProgressBar) -> None:
        worker = get_current_worker()

        def progress(done: int, size: int) -> None:
            if worker.is_cancelled:
                raise _Abandoned
            bar.call_later(bar.update, total=size, progress=done)

        try:
            report = check(path, settings, progress)
        except KtuiError as error:
            self.call_later(self._refused, str(error))
        except _Abandoned:
            return
        else:
            if not worker.is_cancelled:
                self.call_later(self._show, report, ascend.views(report))

    def _refused(self, problem: str) -> None:
        self.remove_class("reading")
        if self.app.screen is self:
            self.action_ask(problem)
        else:
            self.notify(problem, severity="error")

    def _show(self, report: AscendReport, views: Sequence[TableView[Any]]) -> None:
        self.report, self._views = report, views
        self.remove_class("reading").add_class("checked")
        warnings = (plain(text, words.UNSURE) for text in report.settings.warnings)
        conclusion = joined(*warnings, ascend.conclusion(report), between="\n")
        self.query_one("#run-title", Static).update(self._title())
        self.query_one("#conclusion", Static).update(conclusion)
        self.query_one("#caveats", Static).update(ascend.caveats(report))
        self.action_view(next(index for index, view in enumerate(self._views) if view.items))
        self.refresh_bindings()

    def _title(self) -> Text:
        parts = [plain(f" {tr('Ascend roofline check')} ", f"bold reverse {words.ACCENT}")]
        if self.report:
            parts += [ascend.peaks(self.report.settings), plain(self.report.path.name)]
        return joined(*parts, between="  ")

    def action_view(self, index: int) -> None:
        tabs = []
        for place, view in enumerate(self._views):
            style = (
                f"bold reverse {words.ACCENT}" if place == index else "" if view.items else "dim"
            )
            tabs.append(plain(f" {place + 1} {view.title} ", style))
            tabs[-1].apply_meta({"@mouse.down": f"screen.view({place})"})
        self.query_one("#views", Static).update(joined(*tabs))
        self.query_one("#facts", Static).update(plain(tr("This table has no rows."), words.QUIET))
        table = self.query_one(SortedTable)
        table.show(self._views[index])
        table.focus()

    def on_data_table_row_highlighted(self) -> None:
        if item := self.query_one(SortedTable).item:
            self.query_one("#facts", Static).update(ascend.detail(item))

    def on_data_table_row_selected(self) -> None:
        if item := self.query_one(SortedTable).item:
            self.app.push_screen(Notice(tr("Details"), ascend.detail(item), "help"))

    def action_notes(self) -> None:
        assert self.report
        notes = joined(ascend.conclusion(self.report), ascend.caveats(self.report), between="\n\n")
        self.app.push_screen(Notice(tr("Notes"), notes, "help"))

    def action_write(self) -> None:
        def written(path: str | None) -> None:
            if path:
                self.notify(tr("Wrote {path}.", path=path))

        assert self.report
        self.app.push_screen(ExportForm(self.report), written)
