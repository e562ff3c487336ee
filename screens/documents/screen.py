"""Documents: each one as it would be written, or its pending diff."""

from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import OptionList, Static

from ktui.display import documents as display
from ktui.display import words
from ktui.display.words import joined, plain
from ktui.documents import publishing, questions
from ktui.documents.file_updates import FileUpdate
from ktui.documents.publishing import Plan
from ktui.language import Language, tr

from ..forms.notes import LinesForm
from ..widgets.basics import Rows, Scroller, titled
from ..widgets.keys import HELP, Guarded, KeyBar, shortcut
from ..workbench import Workbench


class DocumentsScreen(Screen[None], Guarded):
    """Lists the files of a plan, previews each, and writes them on request."""

    CSS_PATH = "documents.tcss"
    AUTO_FOCUS = "Rows"
    BINDINGS = [
        shortcut("w", "write", "write", "write the documents"),
        shortcut("d", "diff", "diff", "show the pending diff, or the document"),
        shortcut("l", "language", "language", "write in the other language"),
        shortcut("a", "ask", "answer", "fill in what ktui could not find"),
        shortcut("o", "edit", "edit", "open the document in $EDITOR"),
        shortcut("tab", "app.focus_next", "go to the next box, to scroll it", in_bar=False),
        shortcut("escape,q", "dismiss", "back"),
        HELP,
    ]

    def __init__(self, workbench: Workbench, planned: Plan) -> None:
        super().__init__()
        self._workbench = workbench
        self._plan = planned
        self._language: Language | None = None
        self._shows_diff = False

    def compose(self) -> ComposeResult:
        yield Static(id="run-title")
        yield Static(id="notices")
        with Container(id="documents"):
            yield titled(Rows(classes="box"), tr("Files"))
            yield Scroller(Static(id="preview"), classes="box")
        yield KeyBar()

    def on_mount(self) -> None:
        self._show_plan()
        is_first_time = self._plan.updates[0].before is None
        if self._plan.questions and is_first_time:
            self.action_ask()

    @property
    def _highlighted(self) -> FileUpdate:
        return self._plan.updates[self.query_one(Rows).highlighted or 0]

    def _show_plan(self) -> None:
        planned = self._plan
        name = plain(f" {planned.kernel.name} ", f"bold reverse {words.ACCENT}")
        count = len(planned.changed)
        state = tr("{count} to write", count=count) if count else tr("up to date")
        title = joined(name, plain(tr("Documents"), "bold"), plain(state), between="  ")
        self.query_one("#run-title", Static).update(title)
        lines = list(planned.notices)
        if planned.questions:
            missing = ", ".join(question.label for question in planned.questions)
            lines.append(tr("Not found: {what}. Press a.", what=missing))
        notices = self.query_one("#notices", Static)
        notices.update(joined(*(plain(line, words.UNSURE) for line in lines), between="\n"))
        notices.display = bool(lines)
        rows = self.query_one(Rows)
        place = min(rows.highlighted or 0, len(planned.updates) - 1)
        rows.set_options(display.row(update) for update in planned.updates)
        rows.highlighted = place
        self.refresh_bindings()

    @on(OptionList.OptionHighlighted)
    def _show_file(self) -> None:
        update, scroller = self._highlighted, self.query_one(Scroller)
        name = self._plan.name(update)
        if self._shows_diff:
            title, shown = tr("{name}: pending diff", name=name), display.pending_diff(update)
        else:
            title, shown = name, display.preview(update)
        self.query_one("#preview", Static).update(shown)
        titled(scroller, title)
        scroller.scroll_home(animate=False)
        self.refresh_bindings()

    def on_option_list_option_selected(self) -> None:
        self.query_one(Scroller).focus()

    async def _replan(self) -> bool:
        plan = partial(publishing.plan, self._plan.kernel, self._language)
        if planned := await self._workbench.attempt(plan):
            self._plan = planned
            self._show_plan()
        return planned is not None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "ask" or bool(self._plan.questions)

    def why_not(self, action: str) -> str | None:
        if action == "edit" and self._highlighted.before is None:
            return tr("It is not written yet. Press w first.")
        return None

    async def action_write(self) -> None:
        shown = self._plan
        if not await self._replan():
            return
        if self._plan.updates != shown.updates:
            self.notify(tr("Something has changed. Look again, then press w."), severity="warning")
        elif not shown.changed:
            self.notify(tr("Nothing is new, so nothing was written."))
        elif await self._workbench.attempt(partial(publishing.write, shown)):
            await self._replan()
            done = tr("Written. Files changed: {count}.", count=len(shown.changed))
            self.notify("\n".join([done, *shown.notices]))

    def action_diff(self) -> None:
        self._shows_diff = not self._shows_diff
        self._show_file()

    async def action_language(self) -> None:
        self._language = next(each for each in Language if each is not self._plan.language)
        await self._replan()

    def action_ask(self) -> None:
        kernel, asked = self._plan.kernel, self._plan.questions

        def save(*answers: str) -> None:
            questions.answer(kernel, dict(zip(asked, answers, strict=True)))

        async def closed(result: str | None) -> None:
            if result is not None:
                await self._replan()

        lines = {question.label: "" for question in asked}
        self.app.push_screen(LinesForm(tr("For the contract (optional)"), lines, save), closed)

    async def action_edit(self) -> None:
        await self._workbench.edit(self._highlighted.path)
        await self._replan()
