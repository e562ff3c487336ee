"""Lessons: one at a time, beside a menu of them all."""

from functools import partial

from rich.console import Group, RenderableType
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import OptionList, Static

from ktui.display import lessons as display
from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.lessons import study as studying
from ktui.lessons.study import Study, Written
from ktui.lessons.study_progress import Approach, Background

from ..widgets.basics import Rows, Scroller, titled
from ..widgets.dialogs import Picker
from ..widgets.keys import HELP, Guarded, KeyBar, shortcut
from ..workbench import Workbench
from .choices import ChoicesDialog
from .exam import ExamScreen

# When a page scrolls on, this much of the last one stays in view.
_OVERLAP_LINES = 2


class StudyScreen(Screen[None], Guarded):
    """Leads a reader through a course, and at its end to the exam and the documents."""

    CSS_PATH = "study.tcss"
    AUTO_FOCUS = "Scroller"
    BINDINGS = [
        shortcut("space", "read_on", "read on", "scroll, then go on"),
        shortcut("n", "next", "next", "open the next lesson"),
        shortcut("p", "previous", "previous", "open the previous lesson"),
        shortcut("m", "menu", "menu", "pick a lesson from the menu"),
        Binding("tab", "menu"),
        shortcut("f", "finish", "finish", "sum up, and write the exam"),
        shortcut("e", "exam", "exam", "take the exam"),
        shortcut("E", "comparison", "family exam"),
        shortcut("D", "documents", "documents", "write the documents"),
        shortcut("c", "choose", "level", "change background and approach"),
        shortcut("escape,q", "back", "back"),
        HELP,
    ]

    def __init__(self, workbench: Workbench, study: Study, *, asks: bool = True) -> None:
        super().__init__()
        self._workbench = workbench
        self._study = study
        self._asks = asks and not study.progress.seen
        self._finished: Written | None = None

    def compose(self) -> ComposeResult:
        yield Static(id="run-title")
        with Horizontal(id="study"):
            yield titled(Rows(classes="box"), tr("Lessons"))
            yield Scroller(Static(id="page"), classes="box")
        yield KeyBar()

    async def on_mount(self) -> None:
        if self._asks:
            self.action_choose()
        else:
            await self._open(self._study.number)

    def _show(self, title: str, page: RenderableType) -> None:
        study, rows, scroller = self._study, self.query_one(Rows), self.query_one(Scroller)
        name = plain(f" {study.subject.name} ", f"bold reverse {words.ACCENT}")
        left = tr("{count} unread", count=len(study.unread))
        state = plain(tr("finished") if self._finished else left)
        choices = plain(display.choices(study), words.QUIET)
        bar = joined(name, plain(tr("Lessons"), "bold"), state, choices, between="  ")
        self.query_one("#run-title", Static).update(bar)
        rows.set_options(display.row(study, number) for number in range(len(study.lessons)))
        rows.highlighted = study.number
        self.query_one("#page", Static).update(page)
        titled(scroller, title).scroll_home(animate=False)
        self._focus_menu(is_menu=False)
        self.refresh_bindings()

    async def _open(self, number: int) -> None:
        if study := await self._workbench.attempt(partial(studying.turn_to, self._study, number)):
            self._study, self._finished = study, None
            lesson = study.lessons[number]
            following = self._following()
            hint = tr("That was the last lesson. Press n for the summary.")
            if following is not None:
                title = display.title(following, study.lessons[following])
                hint = tr("Press n when you are ready for {lesson}", lesson=title)
            page = Group(display.passages(lesson.passages), plain(hint, words.ACCENT))
            self._show(display.title(number, lesson), page)

    def _following(self) -> int | None:
        """The next lesson of the outline. After the last, one that was skipped."""
        study = self._study
        for number in range(study.number + 1, len(study.lessons)):
            if not study.lessons[number].is_optional:
                return number
        return study.unread[0] if study.unread else None

    def _focus_menu(self, is_menu: bool) -> None:
        self.set_class(is_menu, "on-menu")
        self.query_one(Rows if is_menu else Scroller).focus()

    @on(OptionList.OptionSelected)
    async def _picked(self, event: OptionList.OptionSelected) -> None:
        await self._open(event.option_index)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "comparison":
            return bool(self._finished and self._finished.comparison)
        if action == "documents":
            return bool(self._finished and self._study.kernel)
        return not (self._finished and action in ("read_on", "next", "previous", "finish"))

    def why_not(self, action: str) -> str | None:
        if action == "previous" and self._study.number == 0:
            return tr("This is the first lesson.")
        return None

    async def action_read_on(self) -> None:
        scroller = self.query_one(Scroller)
        if scroller.scroll_y < scroller.max_scroll_y:
            scroller.scroll_relative(y=scroller.size.height - _OVERLAP_LINES, animate=False)
        else:
            await self.action_next()

    async def action_next(self) -> None:
        following = self._following()
        if following is None:
            await self._finish(is_sure=True)
        else:
            await self._open(following)

    async def action_previous(self) -> None:
        await self._open(self._study.number - 1)

    def action_menu(self) -> None:
        self._focus_menu(not self.query_one(Rows).has_focus)

    def action_back(self) -> None:
        if self.query_one(Rows).has_focus:
            self._focus_menu(is_menu=False)
        else:
            self.dismiss()

    def action_choose(self) -> None:
        async def chosen(choices: tuple[Background, Approach] | None) -> None:
            if choices:
                self._study = studying.choose(self._study, *choices)
                await self._open(self._study.number)
            elif not self._study.progress.seen:
                self.dismiss()

        self.app.push_screen(ChoicesDialog(self._study.progress), chosen)

    async def action_finish(self) -> None:
        if unread := self._study.unread:
            answers = [(plain(tr("Go on reading")), False), (plain(tr("Finish now")), True)]
            text = tr(
                "Lessons unread: {count}. Finishing removes your progress.", count=len(unread)
            )
            self.app.push_screen(Picker(tr("Finish?"), answers, text=text), self._finish)
        else:
            await self._finish(is_sure=True)

    async def _finish(self, is_sure: bool | None) -> None:
        study = self._study
        if is_sure and (done := await self._workbench.attempt(partial(studying.finish, study))):
            self._finished = done
            offers = [tr("Press e to take the exam.")]
            if done.comparison:
                offers.append(tr("Press E for the family's comparison exam."))
            if study.kernel:
                offers.append(tr("Press D to write its documents."))
            else:
                offers.append(display.docgen_needs_setup())
            offered = joined(*(plain(each, words.ACCENT) for each in offers), between="\n")
            summary = display.passages(study.summary.passages)
            self._show(
                study.summary.title, Group(summary, display.written(study, done), "", offered)
            )

    def action_exam(self) -> None:
        self.app.push_screen(ExamScreen(self._study.subject.name, self._study.exam))

    def action_comparison(self) -> None:
        assert self._finished and self._study.kernel and self._study.kernel.family
        self.app.push_screen(ExamScreen(self._study.kernel.family, self._finished.comparison))

    async def action_documents(self) -> None:
        await self.app.run_action("documents")
