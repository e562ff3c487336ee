"""One of a few options on one line. An arrow key changes the value at once."""

from collections.abc import Mapping
from typing import Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual.binding import Binding
from textual.message import Message
from textual.widget import Widget

from .keys import shortcut

T = TypeVar("T")


class Choice(Widget, Generic[T], can_focus=True):
    """One of a few options, all on one line."""

    BINDINGS = [
        shortcut("right,l,space", "step(1)", "choose", shown_as="← →"),
        Binding("left,h", "step(-1)"),
    ]

    class Changed(Message):
        pass

    def __init__(self, options: Mapping[T, Text], value: T, id: str) -> None:
        super().__init__(id=id)
        self._options = options
        self.value = value

    def render(self) -> Text:
        line = Text()
        for index, (value, label) in enumerate(self._options.items()):
            chosen = value == self.value
            option = Text.assemble(" ● " if chosen else " ○ ", label.plain, " ", style=label.style)
            option.stylize(Style(bold=chosen, reverse=chosen and self.has_focus, dim=not chosen))
            option.apply_meta({"@mouse.down": f"pick({index})"})
            line += option + Text("  ")
        return line

    @property
    def picks(self) -> list[str]:
        return [str(self.value)]

    def restore(self, picks: list[str]) -> None:
        for index, option in enumerate(self._options):
            if str(option) in picks:
                self.action_pick(index)

    def action_step(self, places: int) -> None:
        self.action_pick((list(self._options).index(self.value) + places) % len(self._options))

    def action_pick(self, index: int) -> None:
        self.value = list(self._options)[index]
        self.refresh()
        self.post_message(self.Changed())

    def watch_has_focus(self, value: bool) -> None:
        super().watch_has_focus(value)
        self.refresh()
