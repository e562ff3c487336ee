"""The app as `ktui study` opens it: on the lessons, and ending with them."""

from textual.events import Ready
from textual.screen import Screen

from ktui.lessons.study import Study

from ..app import KtuiApp
from ..terminal import exit_with_terminal
from .screen import StudyScreen


class StudyApp(KtuiApp):
    """Shows one course, without the home screen under it."""

    CSS_PATH = "../app.tcss"

    def __init__(self, study: Study, asks: bool) -> None:
        super().__init__(study.subject.root, study.kernel.name if study.kernel else None)
        self._lessons = StudyScreen(self.workbench, study, asks=asks)

    def get_default_screen(self) -> Screen[None]:
        return Screen()

    async def on_ready(self, event: Ready) -> None:  # type: ignore[override]
        event.prevent_default()  # No set-up form: a function outside any project needs none.
        if not self.is_headless:
            exit_with_terminal()
        self.push_screen(self._lessons, lambda _: self.exit())
