"""The techniques recognised in an idea, and correcting them."""

from collections.abc import Mapping, Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Input, SelectionList

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr

from ..widgets.choice import Choice
from ..widgets.keys import shortcut
from .form import Form, Operation, TickList, field, line_input


class TechniqueLine(Widget, can_focus=True):
    """Shows an idea's techniques. `corrected` is None until the user has chosen their own."""

    BINDINGS = [shortcut("enter,space", "correct", "correct them")]

    class Corrected(Choice.Changed):
        pass

    def __init__(self, names: Mapping[str, str], corrected: tuple[str, ...] | None) -> None:
        super().__init__(id="techniques")
        self._names = names
        self._shown: Sequence[str] = ()
        self.corrected = corrected

    @property
    def picks(self) -> list[str] | None:
        return None if self.corrected is None else list(self.corrected)

    def restore(self, picks: list[str]) -> None:
        self.corrected = tuple(each for each in picks if each in self._names)
        self.post_message(self.Corrected())

    def show(self, techniques: Sequence[str]) -> None:
        self._shown = techniques
        self.refresh()

    def render(self) -> Text:
        names = (plain(self._names.get(each, each), words.ACCENT) for each in self._shown)
        return joined(*names, between=", ") or plain(tr("none recognised"), words.QUIET)

    def on_click(self) -> None:
        self.action_correct()

    def action_correct(self) -> None:
        def chosen(ids: str | None) -> None:
            if ids is not None:
                self.corrected = tuple(ids.split())
                self.post_message(self.Corrected())

        self.app.push_screen(TechniqueForm(self._names, self._shown), chosen)


class TechniqueForm(Form):
    """Picks techniques. It is dismissed with their ids, separated by spaces."""

    SIZE = "large"

    def __init__(self, names: Mapping[str, str], chosen: Sequence[str]) -> None:
        super().__init__(tr("Techniques"))
        self._names = dict(sorted(names.items(), key=lambda item: item[0] not in chosen))
        self._chosen = dict.fromkeys(chosen)

    def compose_fields(self) -> ComposeResult:
        yield field(
            tr("Search"), line_input("search", "", tr("Tab goes to the list, Space picks."))
        )
        yield TickList(id="catalogue", compact=True)

    def on_mount(self) -> None:
        self._list("")

    def on_input_changed(self) -> None:
        self._list(self.query_one(Input).value)

    def _list(self, query: str) -> None:
        choices: SelectionList[str] = self.query_one(SelectionList).clear_options()
        choices.add_options(
            (joined(plain(name), plain(id, words.QUIET)), id, id in self._chosen)
            for id, name in self._names.items()
            if all(word in f"{id} {name}".casefold() for word in query.casefold().split())
        )
        choices.highlighted = 0

    def on_selection_list_selection_toggled(
        self, event: SelectionList.SelectionToggled[str]
    ) -> None:
        technique = event.selection.value
        if technique in event.selection_list.selected:
            self._chosen[technique] = None
        else:
            self._chosen.pop(technique, None)

    def operation(self) -> Operation:
        return lambda: " ".join(self._chosen)
