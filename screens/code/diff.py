"""What an edit did to the machine code: the summary, and every changed row."""

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from ktui.code.view import CodeView
from ktui.display import code as display
from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model.code import CodeStage

from ..widgets.basics import titled
from ..widgets.keys import HELP, KeyBar, shortcut
from .lines import Lines


class CodeDiffScreen(Screen[None]):
    """The baseline's code against the candidate's, at one stage at a time."""

    CSS_PATH = "code.tcss"
    AUTO_FOCUS = "#changes"
    BINDINGS = [
        shortcut("n", "walk(1)", "next change"),
        shortcut("N", "walk(-1)", "previous change"),
        shortcut("s", "stage", "stage", "switch between SASS, PTX and TTGIR"),
        shortcut("escape,q", "dismiss", "back"),
        HELP,
    ]

    def __init__(self, kernel_name: str, view: CodeView) -> None:
        super().__init__()
        self._kernel_name = kernel_name
        self._view = view
        self._stage = CodeStage.SASS
        self._lines: list[display.DiffLine] = []
        self._box = Lines("changes")

    def compose(self) -> ComposeResult:
        view = self._view
        title = joined(
            plain(f" {self._kernel_name} ", f"bold reverse {words.ACCENT}"),
            plain(tr("What the edit did"), "bold"),
            plain(" ".join(filter(None, (view.case, view.run))), words.QUIET),
            between="  ",
        )
        yield Static(title, id="run-title")
        yield Static(display.summary(view), id="code-summary")
        yield self._box
        yield Static(id="line-detail")
        yield KeyBar()

    def on_mount(self) -> None:
        self._show()

    def _show(self) -> None:
        self._lines = lines = list(display.diff_lines(self._view, self._stage))
        cells = display.place_cells(lines)
        if self._view.pairs:
            nothing = tr("No row differs, but for the names of registers and labels.")
        else:
            nothing = tr("No kernel has machine code on both sides.")

        def parts(index: int) -> tuple[Text, Text]:
            return Text(), display.diff_line(lines[index], cells)

        self._box.show(len(lines), parts, when_empty=plain(nothing, words.QUIET))
        titled(self._box, self._stage.name).border_subtitle = joined(
            plain(f"- {tr('baseline')}", words.BAD),
            plain(f"+ {tr('candidate')}", words.GOOD),
            between="  ",
        )
        self._explain()

    @on(Lines.Moved)
    def _explain(self) -> None:
        line = self._lines[self._box.cursor] if self._lines else None
        detail = display.mnemonic_detail(line.text, self._stage) if line and line.row else Text()
        self.query_one("#line-detail", Static).update(detail, layout=False)

    def action_walk(self, step: int) -> None:
        end = len(self._lines) if step > 0 else -1
        further = range(self._box.cursor + step, end, step)
        heading = next((index for index in further if self._lines[index].row is None), None)
        if heading is not None:
            self._box.jump(heading)
            self._explain()

    def action_stage(self) -> None:
        stages = [stage for stage in CodeStage if self._view.is_compared_at(stage)]
        if stages:
            self._stage = stages[(stages.index(self._stage) + 1) % len(stages)]
            self._show()
