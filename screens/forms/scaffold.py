"""Starting a kernel from a scaffold."""

from pathlib import Path

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Input

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import Language, current_language, tr
from ktui.scaffolds.catalogue import SCAFFOLDS, Scaffold
from ktui.scaffolds.creating import start_from
from ktui.source.lint.violations import Target

from ..widgets.basics import Rows
from ..widgets.choice import Choice
from .form import Form, Operation, field, line_input, step


class ScaffoldForm(Form):
    """Writes a scaffold, and sets it up as a kernel."""

    SIZE = "medium"
    AUTO_FOCUS = "#scaffold"

    def __init__(self, root: Path, target: Target) -> None:
        super().__init__(tr("Start from a scaffold"), tr("Set up"))
        self._root = root
        self._target = target

    def compose_fields(self) -> ComposeResult:
        rows = Rows(
            *(
                joined(
                    plain(f"{each.kind:11}", "bold"),
                    plain(f"{each.toolkit:7}", words.ACCENT),
                    plain(tr(each.summary)),
                )
                for each in SCAFFOLDS.values()
            ),
            id="scaffold",
        )
        rows.highlighted = 0
        with VerticalScroll(id="advice", can_focus=False):
            yield step(1, tr("Pick a working kernel. It comes with a spec and a memory file."))
            yield rows
            yield step(2, tr("Its files go into a folder of this name."))
            yield field(tr("Name"), line_input("name"))
            targets = {Target.CUDA: plain("NVIDIA"), Target.ASCEND: plain("Ascend")}
            yield field(tr("Hardware"), Choice(targets, self._target, "target"))
            languages = {Language.EN: plain("English"), Language.ZH: plain("中文")}
            yield field(tr("Language"), Choice(languages, current_language(), "language"))
            answers = {True: plain(tr("yes")), False: plain(tr("no"))}
            yield field(tr("Commit"), Choice(answers, True, "commit"))

    @property
    def _scaffold(self) -> Scaffold:
        return list(SCAFFOLDS.values())[self.query_one("#scaffold", Rows).highlighted or 0]

    def on_option_list_option_highlighted(self) -> None:
        self.query_one("#name", Input).placeholder = self._scaffold.function
        self.say("")

    def on_option_list_option_selected(self) -> None:
        self.focus_next()

    def operation(self) -> Operation:
        scaffold = self._scaffold
        name = self.text("name").strip() or scaffold.function
        target, language, commit = (
            self.query_one(f"#{id}", Choice).value for id in ("target", "language", "commit")
        )
        return lambda: start_from(self._root, scaffold, name, target, language, commit).name
