"""The two rows of a condition: the user's words, and a test that ktui checks by itself."""

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, Select

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr

from .form import field, line_input


class ConditionFields(Vertical):
    """When to reconsider: in words, and as a test that may be picked from `offers`."""

    def __init__(self, offers: Mapping[str, str], text: str = "", test: str = "") -> None:
        super().__init__(id="condition-fields")
        self._offers = offers
        self._text = text
        self._test = test

    def compose(self) -> ComposeResult:
        text = line_input("condition", self._text, tr("When is it worth another try?"))
        yield field(tr("Reconsider if"), text)
        choices = [
            (joined(plain(test), plain(label, words.QUIET), between="  "), test)
            for test, label in self._offers.items()
        ]
        offers = Select(choices, prompt=tr("choose a test"), compact=True)
        test = line_input("test", self._test, tr("optional"))
        yield field(tr("Checked by"), Horizontal(offers, test, id="tests"))

    def on_select_changed(self, event: Select.Changed) -> None:
        if event.select.selection or event.select.has_focus_within:
            line = self.query_one("#test", Input)
            line.value = str(event.select.selection or "")
            line.action_end()

    @property
    def values(self) -> tuple[str, str]:
        return self.query_one("#condition", Input).value, self.query_one("#test", Input).value
