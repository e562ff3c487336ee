"""Lists and scrolling areas that also move with j and k, and titles that stay text."""

from typing import TypeVar

from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import OptionList

from ktui.language import translatable
from ktui.model.text import one_line

W = TypeVar("W", bound=Widget)


def titled(widget: W, title: str) -> W:
    """Give a widget a border title that stays text."""
    widget.border_title = Content(one_line(title))
    return widget


class Rows(OptionList):
    """A list of rows to pick one from."""

    BINDINGS = [
        Binding("enter", "select", translatable("open")),
        Binding("j,down", "cursor_down", translatable("next row"), show=False, key_display="j ↓"),
        Binding("k,up", "cursor_up", translatable("previous row"), show=False, key_display="k ↑"),
    ]


class Scroller(VerticalScroll):
    """An area that scrolls."""

    BINDINGS = [
        Binding(
            "j,down", "scroll_down", translatable("scroll down"), show=False, key_display="j ↓"
        ),
        Binding("k,up", "scroll_up", translatable("scroll up"), show=False, key_display="k ↑"),
    ]
