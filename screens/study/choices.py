"""The two questions before the first lesson."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Static

from ktui.display import words
from ktui.display.words import plain
from ktui.language import tr, translatable
from ktui.lessons.study_progress import Approach, Background, StudyProgress
from ktui.lessons.wording import say

from ..widgets.basics import titled
from ..widgets.choice import Choice
from ..widgets.dialogs import Dialog
from ..widgets.keys import KeyBar, shortcut

_PROMISES: dict[Background | Approach, str] = {
    Background.EXPERT: translatable(
        "What was measured and what is advanced come first. No basics."
    ),
    Background.CUDA: translatable("Triton, CuTe and newer hardware are explained in CUDA's terms."),
    Background.BEGINNER: translatable(
        "Every term is explained, and the code is read line by line."
    ),
    Approach.TOP_DOWN: translatable("From the launch inwards, to the innermost loop."),
    Approach.SKELETON: translatable("The bare loop first, then what surrounds it."),
    Approach.TECHNIQUE: translatable("One optimisation in each lesson, wherever its lines are."),
}


class ChoicesDialog(Dialog[tuple[Background, Approach] | None]):
    """Asks for the reader's background and approach, and says what each choice brings."""

    BINDINGS = [
        shortcut("enter,ctrl+s", "begin", "begin"),
        shortcut("down,j,tab", "app.focus_next", "next field", shown_as="↓"),
        Binding("up,k", "app.focus_previous"),
        shortcut("escape,q", "dismiss", "cancel"),
    ]

    def __init__(self, progress: StudyProgress) -> None:
        super().__init__()
        backgrounds = {each: Text(say(f"background.{each}")) for each in Background}
        approaches = {each: Text(say(f"approach.{each}")) for each in Approach}
        self._background = Choice(backgrounds, progress.background, "background")
        self._approach = Choice(approaches, progress.approach, "approach")

    def compose(self) -> ComposeResult:
        with titled(Vertical(classes="dialog"), tr("Lessons")):
            yield Static(plain(tr("What is your background?"), "bold"))
            yield self._background
            yield Static(id="background-promise")
            yield Static(plain(f"\n{tr('How do you want to go through it?')}", "bold"))
            yield self._approach
            yield Static(id="approach-promise")
        yield KeyBar()

    def on_mount(self) -> None:
        self.on_choice_changed()

    def on_choice_changed(self) -> None:
        for choice in (self._background, self._approach):
            promise = plain(f" {tr(_PROMISES[choice.value])}", words.QUIET)
            self.query_one(f"#{choice.id}-promise", Static).update(promise)

    def action_begin(self) -> None:
        self.dismiss((self._background.value, self._approach.value))
