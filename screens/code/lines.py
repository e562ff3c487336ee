"""Thousands of lines with a cursor. Only those in sight are ever drawn."""

from collections.abc import Callable

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ..widgets.keys import shortcut

LineParts = Callable[[int], tuple[Text, Text]]
"""Gives a line's gutter, which stays in place, and its text, which moves sideways."""

_MARGIN_LINES = 2
_SIDEWAYS_CELLS, _FURTHEST_CELLS = 16, 800


class Lines(ScrollView, can_focus=True):
    """A box of lines, one of which has the cursor."""

    COMPONENT_CLASSES = {"lines--cursor"}
    BINDINGS = [
        shortcut("j,down", "cursor_by(1)", "next row", in_bar=False, shown_as="j ↓"),
        shortcut("k,up", "cursor_by(-1)", "previous row", in_bar=False, shown_as="k ↑"),
        shortcut(
            "right,l",
            "scroll_sideways(1)",
            "move long lines sideways",
            in_bar=False,
            shown_as="← →",
        ),
        Binding("left", "scroll_sideways(-1)"),
        Binding("pagedown,space", "cursor_by_page(1)"),
        Binding("pageup", "cursor_by_page(-1)"),
        Binding("home,g", "cursor_to_end(-1)"),
        Binding("end,G", "cursor_to_end(1)"),
    ]

    class Moved(Message):
        """A key or the mouse has moved the cursor."""

        def __init__(self, lines: "Lines") -> None:
            super().__init__()
            self._lines = lines

        @property
        def control(self) -> "Lines":
            return self._lines

    def __init__(self, id: str) -> None:
        super().__init__(id=id, classes="box")
        self.count = 0
        self.cursor = 0
        self._parts: LineParts = lambda _: (Text(), Text())
        self._when_empty = Text()
        self._sideways_cells = 0

    def show(
        self, count: int, parts: LineParts, cursor: int = 0, when_empty: Text | None = None
    ) -> None:
        """Show other lines, with the cursor in the middle."""
        self.count, self._parts, self._when_empty = count, parts, when_empty or Text()
        self.virtual_size = Size(1, count)
        self.jump(cursor)

    def jump(self, index: int) -> None:
        """Put the cursor on a line, and that line in the middle."""
        self.cursor = max(0, min(index, self.count - 1))
        self._show_from(self.cursor - self.size.height // 2)

    def on_resize(self) -> None:
        self.jump(self.cursor)

    def _show_from(self, top: int) -> None:
        self.scroll_to(y=max(0, top), animate=False, force=True, immediate=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        if index >= self.count:
            return self._strip(Text() if index else self._when_empty).crop_extend(
                0, width, self.rich_style
            )
        gutter, text = map(self._strip, self._parts(index))
        is_current = index == self.cursor
        # The mark shows the cursor without colour too.
        mark = self._strip(Text("▸" if is_current else " "))
        line = Strip.join([mark, gutter, text.crop(self._sideways_cells)])
        line = line.crop_extend(0, width, self.rich_style)
        if not is_current:
            return line
        cursor = self.get_component_rich_style("lines--cursor").background_style
        return Strip(Segment.apply_style(line, post_style=cursor), width)

    def _strip(self, text: Text) -> Strip:
        segments = Segment.apply_style(
            Text().append_text(text).render(self.app.console), self.rich_style
        )
        return Strip(segments)

    def action_cursor_by(self, lines: int) -> None:
        self.cursor = max(0, min(self.cursor + lines, self.count - 1))
        height = self.size.height
        margin = min(_MARGIN_LINES, (height - 1) // 2)
        top = min(self.scroll_offset.y, self.cursor - margin)
        self._show_from(max(top, self.cursor + margin + 1 - height))
        self.post_message(self.Moved(self))

    def action_cursor_by_page(self, pages: int) -> None:
        self.action_cursor_by(pages * max(1, self.size.height - 1))

    def action_cursor_to_end(self, direction: int) -> None:
        self.action_cursor_by(direction * self.count)

    def action_scroll_sideways(self, steps: int) -> None:
        wanted = self._sideways_cells + steps * _SIDEWAYS_CELLS
        self._sideways_cells = max(0, min(wanted, _FURTHEST_CELLS))
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.action_cursor_by(self.scroll_offset.y + offset.y - self.cursor)
