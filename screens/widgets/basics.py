"""Lists and scrolling areas that also move with j and k, and titles that stay text."""

from typing import TypeVar

from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import OptionList

from ktui.model.text import one_line

from .keys import shortcut

W = TypeVar("W", bound=Widget)


def titled(widget: W, title: str) -> W:
    """Give a widget a border title that stays text."""
    widget.border_title = Content(one_line(title))
    return widget


class Rows(OptionList):
    """A list of rows to pick one from."""

    BINDINGS = [
        shortcut("enter", "select", "open"),
        shortcut("j,down", "cursor_down", "next row", in_bar=False, shown_as="j ↓"),
        shortcut("k,up", "cursor_up", "previous row", in_bar=False, shown_as="k ↑"),
    ]


class Scroller(VerticalScroll):
    """An area that scrolls."""

    BINDINGS = [
        shortcut("j,down", "scroll_down", "scroll down", in_bar=False, shown_as="j ↓"),
        shortcut("k,up", "scroll_up", "scroll up", in_bar=False, shown_as="k ↑"),
    ]
