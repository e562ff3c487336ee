"""Doctor: the checks as they come in, each with its remedy."""

from dataclasses import replace

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import OptionList, Static, TextArea

from ktui.cuda.advice import advice_for
from ktui.display import doctor as display
from ktui.display import words
from ktui.display.words import joined, plain
from ktui.doctor.check import Check, Component, Health
from ktui.doctor.editors import Aid, write_aids
from ktui.doctor.examination import examine
from ktui.doctor.installation import Installation, find_installation
from ktui.errors import KtuiError, Refusal
from ktui.language import tr
from ktui.model.text import one_line

from .forms.form import Form, Operation
from .widgets.basics import Rows, Scroller, titled
from .widgets.dialogs import Notice, Picker
from .widgets.keys import HELP, Guarded, KeyBar, shortcut
from .workbench import Workbench, in_daemon_thread

_COMPONENTS = list(Component)


class _Checks(Rows):
    BINDINGS = [Binding("enter", "app.focus_next", show=False)]


class DoctorScreen(Screen[None], Guarded):
    """The doctor's checks, with the selected one's remedy."""

    DEFAULT_CSS = """
    DoctorScreen #checks { height: 1fr; max-height: 18; }
    DoctorScreen #finding { height: 7; }
    DoctorScreen.-tall #checks { height: 18; }
    DoctorScreen.-tall #finding { height: 1fr; }
    """
    AUTO_FOCUS = "#checks"
    BINDINGS = [
        shortcut("r", "examine", "check again"),
        shortcut(
            "w", "write", "editor settings", "write settings for an editor, or a compile script"
        ),
        shortcut("x", "explain", "explain an error"),
        shortcut("escape,q", "dismiss", "back"),
        HELP,
    ]

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._is_busy = False
        self.checks: list[Check] = []

    def compose(self) -> ComposeResult:
        yield Static(id="run-title")
        yield titled(_Checks(id="checks", classes="box"), tr("Checks"))
        yield Scroller(Static(id="remedy"), id="finding", classes="box")
        yield KeyBar()

    def on_mount(self) -> None:
        self.action_examine()

    def why_not(self, action: str) -> str | None:
        return tr("The checks are still going.") if action == "examine" and self._is_busy else None

    def _installation(self) -> Installation:
        kernel = self._workbench.view.kernel
        return find_installation(self._workbench.folder, kernel.name if kernel else None)

    def action_examine(self) -> None:
        self._is_busy, self.checks = True, []
        self._show()
        self.run_worker(self._examine())

    async def _examine(self) -> None:
        try:
            coming = examine(self._installation())
            while check := await in_daemon_thread(lambda: next(coming, None)):
                self.call_later(self._add, check)
        except (KtuiError, OSError) as error:
            self.app.push_screen(Notice(tr("Error"), str(error)))
        self.call_later(self._finish)

    def _add(self, check: Check) -> None:
        self.checks.append(check)
        self._show()

    def _finish(self) -> None:
        self._is_busy = False
        self._show()
        self._point_at_the_worst()

    def _point_at_the_worst(self) -> None:
        rows, states = self.query_one(_Checks), [check.state for check in self.checks]
        worst = next((each for each in (Health.FAILED, Health.WARNING) if each in states), None)
        if worst and not rows.highlighted:
            rows.highlighted = states.index(worst)

    def _row(self, index: int) -> Text:
        if index >= len(self.checks):
            is_next = self._is_busy and index == len(self.checks)
            status = plain(tr("checking…"), words.ACCENT) if is_next else None
            return joined(display.label(_COMPONENTS[index], None), status, between="  ")
        check = self.checks[index]
        found = display.found(replace(check, found=one_line(check.found)))
        return joined(display.label(check.name, check.state), found, between="  ")

    def _show(self) -> None:
        name = plain(f" {tr('Doctor')} ", f"bold reverse {words.ACCENT}")
        title = joined(name, display.summary(self.checks), between="  ")
        self.query_one("#run-title", Static).update(title)
        rows = self.query_one(_Checks)
        place = rows.highlighted or 0
        rows.set_options(map(self._row, range(len(_COMPONENTS))))
        rows.highlighted = place
        self._show_detail()
        self.refresh_bindings()

    @on(OptionList.OptionHighlighted)
    def _show_detail(self) -> None:
        index = self.query_one(_Checks).highlighted or 0
        titled(self.query_one("#finding"), _COMPONENTS[index].title)
        text = Text()
        if index < len(self.checks):
            check = self.checks[index]
            text = joined(display.found(check), plain(check.remedy or ""), between="\n")
        self.query_one("#remedy", Static).update(text)

    def action_write(self) -> None:
        async def picked(aids: list[Aid] | None) -> None:
            if not aids:
                return
            if await self._workbench.attempt(lambda: write_aids(self._installation(), aids)):
                self.app.notify(tr("Wrote {path}", path=", ".join(aid.file for aid in aids)))

        choices = [(plain(aid.file), [aid]) for aid in Aid] + [(plain(tr("All three")), list(Aid))]
        note = tr("Your own settings in these files are kept.")
        self.app.push_screen(Picker(tr("Write"), choices, text=note), picked)

    def action_explain(self) -> None:
        def explained(advice: str | None) -> None:
            if advice:
                self.app.push_screen(Notice(tr("Advice"), advice, "help"))

        self.app.push_screen(ErrorForm(), explained)


class ErrorForm(Form):
    """Asks for a compiler's error, to give advice on it."""

    SIZE = "large"

    def __init__(self) -> None:
        super().__init__(tr("Paste a compiler's or an editor's error"), tr("Explain"))

    def compose_fields(self) -> ComposeResult:
        yield TextArea(compact=True)

    def operation(self) -> Operation:
        text = self.query_one(TextArea).text

        def explain() -> str:
            if advice := advice_for(text):
                return advice
            raise Refusal(tr("ktui knows no remedy for this error."))

        return explain
