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
from ktui.language import tr, translatable
from ktui.model.memory import Bottleneck

from ..widgets.basics import Scroller, titled
from ..widgets.keys import HELP, Guarded, KeyBar, why_not
from ..workbench import Workbench
from .detail import detail
from .pane import Pane
from .panes import PANES, DecisionsPane
from .status_line import StatusLine


class HomeScreen(Screen[None], Guarded):
    """The five panes beside the detail of the selected row."""

    AUTO_FOCUS = ".pane"
    BINDINGS = [
        Binding(
            "b",
            "app.bench",
            translatable("bench"),
            tooltip=translatable("benchmark the working tree"),
        ),
        Binding(
            "B",
            "app.bench(True)",
            translatable("benchmark all tiers of cases, and profile"),
            show=False,
        ),
        Binding(
            "H", "app.bench(False, 'HEAD')", translatable("benchmark against HEAD"), show=False
        ),
        Binding(
            "h", "propose", translatable("hypothesis"), tooltip=translatable("propose a hypothesis")
        ),
        Binding(
            "d",
            "app.decide",
            translatable("decide"),
            tooltip=translatable("keep, discard or shelve"),
        ),
        Binding(
            "t",
            "app.try_edit",
            translatable("try an edit"),
            tooltip=translatable("try a ready demo edit"),
        ),
        Binding(
            "o",
            "app.edit_source",
            translatable("source"),
            tooltip=translatable("open the kernel in $EDITOR"),
        ),
        Binding("O", "app.edit_spec", translatable("open the spec in $EDITOR"), show=False),
        Binding(
            "v",
            "app.evidence",
            translatable("evidence"),
            tooltip=translatable("profiles and their findings"),
        ),
        Binding("P", "app.collect", translatable("collect a profile"), show=False),
        Binding(
            "A",
            "app.ascend",
            translatable("check an Ascend profile against its roofline"),
            show=False,
        ),
        Binding(
            "r",
            "app.history",
            translatable("history"),
            tooltip=translatable("history and past runs"),
        ),
        Binding(
            "c", "app.check", translatable("check"), tooltip=translatable("run the gate alone")
        ),
        Binding(
            "D",
            "app.documents",
            translatable("documents"),
            tooltip=translatable("preview and write documents"),
        ),
        Binding(
            "L",
            "app.study",
            translatable("lessons"),
            tooltip=translatable("study the kernel in lessons"),
        ),
        Binding(
            "w",
            "app.watch",
            translatable("watch"),
            tooltip=translatable("benchmark on every save, or stop"),
        ),
        Binding(
            "e",
            "edit_memory",
            translatable("memory file"),
            tooltip=translatable("open the memory file in $EDITOR"),
        ),
        Binding(
            "s",
            "app.switch_kernel",
            translatable("kernels"),
            tooltip=translatable("switch to another kernel"),
        ),
        Binding(
            "E", "app.doctor", translatable("doctor: check the driver and the tools"), show=False
        ),
        Binding("g", "app.choose_gpu", translatable("choose a GPU"), show=False),
        Binding("N", "app.set_up", translatable("set up a kernel"), show=False),
        Binding(
            "1,f1",
            "jump(0)",
            translatable("jump to a pane (also F1 to F5)"),
            show=False,
            key_display="1-5",
        ),
        *(Binding(f"{n + 1},f{n + 1}", f"jump({n})") for n in range(1, 5)),
        Binding(
            "right,l,0",
            "focus_detail",
            translatable("go to the detail"),
            show=False,
            key_display="→",
        ),
        Binding(
            "slash", "filter", translatable("filter"), tooltip=translatable("filter this pane")
        ),
        Binding(
            "plus",
            "enlarge",
            translatable("enlarge"),
            tooltip=translatable("enlarge, or shrink again"),
        ),
        Binding("escape,left", "back", translatable("back out"), show=False),
        Binding("q", "app.quit", translatable("quit"), tooltip=translatable("quit; a run goes on")),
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
