"""The form that adds a profiler's file, with a bar for a large one."""

from textual.app import ComposeResult
from textual.widgets import ProgressBar, Static

from ktui.api import Kernel
from ktui.api.profiles import record_profile
from ktui.display import words
from ktui.display.words import plain
from ktui.errors import KtuiError
from ktui.language import tr
from ktui.profiles.ascend.settings import typed_path

from ..forms.form import Form, Operation, field, line_input


class AddProfileForm(Form):
    """Records a profiler's file as evidence."""

    DEFAULT_CSS = """
    AddProfileForm #reading, AddProfileForm #reading Bar { width: 1fr; }
    """

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(tr("Add a profile"), tr("Add"))
        self._kernel = kernel

    def compose_fields(self) -> ComposeResult:
        yield field(tr("File"), line_input("path", "", tr("from ncu, nsys, PyTorch or Ascend")))
        yield Static(plain(tr("It is taken to be of the source as it is now."), words.QUIET))
        yield ProgressBar(1, show_eta=False, show_percentage=False, id="reading")

    def refused(self, error: KtuiError) -> None:
        super().refused(error)
        self.query_one("#path").focus()

    def operation(self) -> Operation:
        typed, bar = self.text("path"), self.query_one(ProgressBar)

        def advance(done: int, size: int) -> None:
            bar.call_later(bar.update, progress=done, total=size)

        return lambda: record_profile(self._kernel, typed_path(typed), advance).id
