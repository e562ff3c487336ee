"""Setting up a kernel, with what the repository seems to hold filled in."""

from collections.abc import Sequence
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Input, Static

from ktui.api.setup import set_up
from ktui.display import words
from ktui.display.words import plain
from ktui.language import Language, current_language, tr
from ktui.source.lint.violations import Target

from ..widgets.choice import Choice
from ..widgets.keys import shortcut
from .form import Form, Operation, field, line_input, step
from .scaffold import ScaffoldForm


class _Suggested(Input):
    """A line to type in, which the arrows also fill from what was found."""

    BINDINGS = [
        shortcut("down", "suggest(1)", "others found", shown_as="↑ ↓"),
        Binding("up", "suggest(-1)"),
    ]

    def __init__(self, id: str, found: Sequence[str], placeholder: str) -> None:
        super().__init__(found[0] if found else "", placeholder, id=id, compact=True)
        self._found = found

    def action_suggest(self, places: int) -> None:
        if self._found:
            index = self._found.index(self.value) + places if self.value in self._found else 0
            self.value = self._found[index % len(self._found)]
            self.action_end()


class SetupForm(Form):
    """Sets up a kernel that the repository already has."""

    SIZE = "medium"
    BINDINGS = [shortcut("ctrl+n", "scaffold", "scaffolds", priority=True)]

    def __init__(
        self, root: Path, entries: Sequence[str], specs: Sequence[str], target: Target
    ) -> None:
        super().__init__(tr("Set up a kernel"), tr("Set up"))
        self._root = root
        self._entries = entries
        self._specs = specs or ["spec.py"]
        self._target = target

    def compose_fields(self) -> ComposeResult:
        with VerticalScroll(id="advice", can_focus=False):
            yield step(1, tr("Which function launches the kernel? It is called with the inputs."))
            yield field(tr("Kernel"), _Suggested("entry", self._entries, "FILE:FUNCTION"))
            yield step(
                2, tr("Which file has its cases and reference? A new one is started for you.")
            )
            yield field(tr("Spec"), _Suggested("spec", self._specs, "spec.py"))
            yield step(3, tr("Name it, and choose the language of its memory file."))
            yield field(tr("Name"), line_input("name"))
            languages = {Language.EN: plain("English"), Language.ZH: plain("中文")}
            yield field(tr("Language"), Choice(languages, current_language(), "language"))
            yield step(4, tr("The baseline comes from git. Commit the kernel if git lacks it?"))
            answers = {True: plain(tr("yes")), False: plain(tr("no"))}
            yield field(tr("Commit"), Choice(answers, True, "commit"))
            offer = plain(tr("No kernel yet? Start from a scaffold with ctrl+n."), words.ACCENT)
            offer.apply_meta({"@click": "screen.scaffold"})
            yield Static(offer, classes="step")

    def action_scaffold(self) -> None:
        def close_if_made(name: str | None) -> None:
            if name:
                self.dismiss(name)

        self.app.push_screen(ScaffoldForm(self._root, self._target), close_if_made)

    def on_input_changed(self) -> None:
        self.query_one("#name", Input).placeholder = self.text("entry").rpartition(":")[2].strip()

    def operation(self) -> Operation:
        entry, spec = self.text("entry").strip(), self.text("spec").strip()
        name = self.text("name").strip() or entry.rpartition(":")[2]
        language, commit = (self.query_one(f"#{id}", Choice).value for id in ("language", "commit"))
        return lambda: set_up(self._root, name, entry, spec, language, commit).name
