"""Home: the five panes beside the detail of the selected row."""

from typing import Any

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.events import DescendantFocus
from textual.screen import Screen
from textual.widgets import Input, OptionList, Static

from ktui.api.views import View
from ktui.display.words import plain
from ktui.language import tr
from ktui.model.memory import Bottleneck

from ..widgets.basics import Scroller, titled
from ..widgets.keys import HELP, Guarded, KeyBar, shortcut, why_not
from ..workbench import Workbench
from .detail import detail
from .pane import Pane
from .panes import PANES, DecisionsPane
from .status_line import StatusLine


class HomeScreen(Screen[None], Guarded):
    """The five panes beside the detail of the selected row."""

    AUTO_FOCUS = ".pane"
    BINDINGS = [
        shortcut("b", "app.bench", "bench", "benchmark the working tree"),
        shortcut("B", "app.bench(True)", "benchmark all tiers of cases, and profile", in_bar=False),
        shortcut("H", "app.bench(False, 'HEAD')", "benchmark against HEAD", in_bar=False),
        shortcut("h", "propose", "hypothesis", "propose a hypothesis"),
        shortcut("d", "app.decide", "decide", "keep, discard or shelve"),
        shortcut("i", "app.code", "code", "show the source with the cost of each line"),
        shortcut("T", "app.tune", "tune", "race variants of the kernel"),
        shortcut("W", "app.races", "open the latest race", in_bar=False),
        shortcut("S", "app.scan", "scan one size, beside the rivals", in_bar=False),
        shortcut("u", "app.undo", "undo the last decision", in_bar=False),
        shortcut("t", "app.try_edit", "try an edit", "try a ready demo edit"),
        shortcut("o", "app.edit_source", "source", "open the kernel in $EDITOR"),
        shortcut("O", "app.edit_spec", "open the spec in $EDITOR", in_bar=False),
        shortcut("v", "app.evidence", "evidence", "profiles and their findings"),
        shortcut("I", "app.code_diff", "show what the edit did to the machine code", in_bar=False),
        shortcut("P", "app.collect", "collect a profile", in_bar=False),
        shortcut("A", "app.ascend", "check an Ascend profile against its roofline", in_bar=False),
        shortcut("r", "app.history", "history", "history and past runs"),
        shortcut("c", "app.check", "check", "run the gate alone"),
        shortcut("C", "app.check(True)", "run the gate, then compute-sanitizer", in_bar=False),
        shortcut("D", "app.documents", "documents", "preview and write documents"),
        shortcut("L", "app.study", "lessons", "study the kernel in lessons"),
        shortcut("w", "app.watch", "watch", "benchmark on every save, or stop"),
        shortcut("e", "edit_memory", "memory file", "open the memory file in $EDITOR"),
        shortcut("s", "app.switch_kernel", "kernels", "switch to another kernel"),
        shortcut("E", "app.doctor", "doctor: check the driver and the tools", in_bar=False),
        shortcut("g", "app.choose_gpu", "choose a GPU", in_bar=False),
        shortcut("N", "app.set_up", "set up a kernel", in_bar=False),
        shortcut("1,f1", "jump(0)", "jump to a pane (also F1 to F5)", in_bar=False, shown_as="1-5"),
        *(Binding(f"{n + 1},f{n + 1}", f"jump({n})") for n in range(1, 5)),
        shortcut("right,l,0", "focus_detail", "go to the detail", in_bar=False, shown_as="→"),
        shortcut("slash", "filter", "filter", "filter this pane"),
        shortcut("plus", "enlarge", "enlarge", "enlarge, or shrink again"),
        shortcut("escape,left", "back", "back out", in_bar=False),
        shortcut("q", "app.quit", "quit", "quit; a run goes on"),
        HELP,
    ]

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._panes: list[Pane[Any]] = [kind(n, workbench) for n, kind in enumerate(PANES, start=1)]
        self._pane = self._panes[0]

    def compose(self) -> ComposeResult:
        yield StatusLine(self._workbench)
        yield Static(id="banner")
        with Horizontal(id="body"):
            yield Vertical(*self._panes, id="panes")
            yield Scroller(Static(id="detail-text"), id="detail")
        yield Input(id="filter", compact=True, disabled=True)
        yield KeyBar()

    def on_mount(self) -> None:
        self._workbench.changed.subscribe(self, self._show, immediate=True)
        self._workbench.recorded.subscribe(self, self._show_decision)
        self._show(self._workbench.view)

    def _show_decision(self, decision_id: str) -> None:
        self.action_jump(PANES.index(DecisionsPane))
        self._pane.select_entry(decision_id)

    def _show(self, view: View) -> None:
        error = self._workbench.trouble
        with self.app.batch_update():
            banner = self.query_one("#banner", Static)
            banner.update(plain(error))
            banner.display = bool(error)
            for pane in self._panes:
                pane.show(view)
            self.query_one(StatusLine).refresh()
            self._show_detail()

    @on(OptionList.OptionHighlighted)
    def _show_detail(self) -> None:
        text = self.query_one("#detail-text", Static)
        text.update(detail(self._workbench.view, self._pane.SECTION, self._pane.row))
        titled(self.query_one("#detail"), tr("Detail"))
        self.refresh_bindings()

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        if isinstance(event.widget, Pane):
            self._pane = event.widget
            for pane in self._panes:
                pane.set_class(pane is self._pane, "current")
            self.query_one("#detail").scroll_home(animate=False)
            self._show_detail()
        if self.has_class("enlarged") and not isinstance(event.widget, Input):
            self.set_class(event.widget.id == "detail", "on-detail")

    def why_not(self, action: str) -> str | None:
        view = self._workbench.view
        if action == "propose":
            return why_not(self, "app.propose")
        if action == "edit_memory" and not (view.kernel or view.broken_file):
            return tr("No kernel is set up yet.")
        return None

    async def action_propose(self) -> None:
        entry = self._pane.row and self._pane.row.entry
        bottleneck = entry.id if isinstance(entry, Bottleneck) else ""
        await self.app.run_action(f"propose({bottleneck!r})")

    async def action_edit_memory(self) -> None:
        view, row = self._workbench.view, self._pane.row
        if view.broken_file:
            await self._workbench.edit(view.broken_file)
        else:
            heading = self._pane.state.memory.headings[self._pane.SECTION]
            await self._workbench.edit(self._workbench.kernel.memory_path, (row or heading).line)

    def action_jump(self, index: int) -> None:
        self._pane = self._panes[index]
        self._pane.add_class("current")
        self.remove_class("on-detail")
        self._pane.focus()

    def action_focus_detail(self) -> None:
        self.add_class("on-detail")
        self.query_one("#detail").focus()

    def action_enlarge(self) -> None:
        self.set_class(self.focused is self.query_one("#detail"), "on-detail")
        self.toggle_class("enlarged")

    def action_filter(self) -> None:
        line = self.query_one("#filter", Input)
        line.placeholder = tr("Filter. Enter keeps it, Esc clears it.")
        line.value, line.disabled = self._pane.filter, False
        line.focus()

    def on_input_changed(self, event: Input.Changed) -> None:
        if not event.input.disabled:
            self._pane.apply_filter(event.value)

    def on_input_submitted(self) -> None:
        self._pane.focus()

    def on_input_blurred(self, event: Input.Blurred) -> None:
        event.input.disabled = True

    def action_back(self) -> None:
        """Undo the innermost of: the detail's focus, a filter, an enlarged pane."""
        if self.focused is not self.query_one("#detail"):
            if self._pane.filter or isinstance(self.focused, Input):
                self._pane.apply_filter("")
            else:
                self.remove_class("enlarged")
        self.action_jump(self._panes.index(self._pane))
