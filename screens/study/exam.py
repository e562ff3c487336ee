"""Taking an exam. ktui marks the choices; the reader marks an answer in their own words."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from ktui.display import lessons as display
from ktui.display import words
from ktui.display.prose import prose
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.lessons.exam import LETTERS, Question
from ktui.lessons.pages import choice

from ..widgets.basics import Scroller, titled
from ..widgets.keys import HELP, KeyBar, shortcut


class ExamScreen(Screen[None]):
    """Asks one question at a time, and ends with the score and the questions that were missed."""

    CSS_PATH = "study.tcss"
    BINDINGS = [
        *(
            shortcut(f"{key.lower()},{key}", f"pick({index})", "choose", shown_as=key.lower())
            for index, key in enumerate(LETTERS)
        ),
        shortcut("enter", "reveal", "show the answer"),
        shortcut("enter", "go_on", "next question"),
        shortcut("y", "mark(True)", "had it"),
        shortcut("n", "mark(False)", "missed it"),
        shortcut("escape,q", "dismiss", "back"),
        HELP,
    ]

    def __init__(self, name: str, questions: Sequence[Question]) -> None:
        super().__init__()
        self._kernel_name = name
        self._questions = questions
        self._marks: list[bool] = []
        self._picked: int | None = None
        self._is_revealed = False

    def compose(self) -> ComposeResult:
        yield Static(id="run-title")
        yield Scroller(Static(id="page"), classes="box")
        yield KeyBar()

    def on_mount(self) -> None:
        self._show()

    @property
    def _question(self) -> Question | None:
        """The first question without a mark. After the last there is none."""
        index = len(self._marks)
        return self._questions[index] if index < len(self._questions) else None

    def _show(self) -> None:
        name = plain(f" {self._kernel_name} ", f"bold reverse {words.ACCENT}")
        marks = map(_mark, self._marks)
        title = joined(name, plain(tr("Exam"), "bold"), joined(*marks), between="  ")
        self.query_one("#run-title", Static).update(title)
        question, scroller = self._question, self.query_one(Scroller)
        self.query_one("#page", Static).update(self._asked(question) if question else self._score())
        number, count = len(self._marks) + 1, len(self._questions)
        place = tr("Question {number} of {count}", number=number, count=count)
        titled(scroller, place if question else tr("Result"))
        scroller.scroll_home(animate=False)
        self.refresh_bindings()

    def _asked(self, question: Question) -> RenderableType:
        parts = [display.passages(question.prompt)]
        if self._picked is not None:
            parts += [_verdict(question, self._picked), prose(choice(question, question.right)), ""]
        elif question.choices:
            parts += (prose(choice(question, index)) for index in range(len(question.choices)))
        elif not self._is_revealed:
            parts.append(plain(tr("Answer it in your own words, then press Enter."), words.QUIET))
        else:
            parts.append(plain(tr("Answer"), f"bold {words.ACCENT}"))
        if self._is_revealed:
            parts.append(display.passages(question.answer))
        return Group(*parts)

    def _score(self) -> RenderableType:
        right, count = sum(self._marks), len(self._marks)
        score = plain(tr("{right} of {count} right.", right=right, count=count), "bold")
        marked = zip(self._questions, self._marks, strict=True)
        missed = [question.prompt[0] for question, is_right in marked if not is_right]
        if not missed:
            return score
        return Group(score, plain(f"\n{tr('Worth another look:')}\n"), display.passages(missed))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        question = self._question
        choices = range(len(question.choices)) if question else ()
        match action:
            case "pick":
                return parameters[0] in choices and not self._is_revealed
            case "reveal":
                return bool(question) and not choices and not self._is_revealed
            case "go_on":
                return self._picked is not None
            case "mark":
                return self._is_revealed and not choices
        return True

    def action_pick(self, index: int) -> None:
        self._picked = index
        self.action_reveal()

    def action_reveal(self) -> None:
        self._is_revealed = True
        self._show()

    def action_go_on(self) -> None:
        assert self._question
        self.action_mark(self._picked == self._question.right)

    def action_mark(self, is_right: bool) -> None:
        self._marks.append(is_right)
        self._picked, self._is_revealed = None, False
        self._show()


def _mark(is_right: bool) -> Text:
    return plain("✓", words.GOOD) if is_right else plain("✗", words.BAD)


def _verdict(question: Question, picked: int) -> Text:
    if picked == question.right:
        return plain(tr("Right."), f"bold {words.GOOD}")
    return plain(tr("Not {letter}.", letter=LETTERS[picked]), f"bold {words.BAD}")
