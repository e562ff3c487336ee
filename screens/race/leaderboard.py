"""The leaderboard, with a cursor that stays on its variant while the order changes."""

from rich.console import Group, RenderableType
from textual.events import Click, MouseScrollDown, MouseScrollUp
from textual.message import Message
from textual.widget import Widget

from ktui.display import words
from ktui.display.leaderboard import VariantLines
from ktui.display.words import plain
from ktui.language import tr
from ktui.model.race import Race, Variant

from ..widgets.keys import shortcut


class RaceBoard(Widget, can_focus=True):
    """A race's variants, the best first. Only the lines in view are drawn."""

    BINDINGS = [
        shortcut("j,down", "move(1)", "next row", in_bar=False, shown_as="j ↓"),
        shortcut("k,up", "move(-1)", "previous row", in_bar=False, shown_as="k ↑"),
        shortcut("pagedown", "page(1)", "next page", in_bar=False),
        shortcut("pageup", "page(-1)", "previous page", in_bar=False),
        shortcut("home", "move(-100000)", "first row", in_bar=False),
        shortcut("end", "move(100000)", "last row, where the failures are", in_bar=False),
    ]

    class Moved(Message):
        """The cursor is on another variant."""

    def __init__(self) -> None:
        super().__init__(id="board", classes="box")
        self._race: Race | None = None
        self._cursor = self._top = 0

    @property
    def variant(self) -> Variant | None:
        """The one under the cursor."""
        variants = self._race.variants if self._race else ()
        return variants[min(self._cursor, len(variants) - 1)] if variants else None

    def show(self, race: Race) -> None:
        """A cursor on the first line stays there, to follow whoever leads."""
        followed = self.variant if self._cursor else None
        numbers = [each.number for each in race.variants]
        self._race = race
        self._cursor = (
            numbers.index(followed.number) if followed and followed.number in numbers else 0
        )
        self.refresh()

    def action_move(self, lines: int) -> None:
        count = len(self._race.variants) if self._race else 0
        self._cursor = max(0, min(self._cursor + lines, count - 1))
        self.refresh()
        self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 1))

    def on_click(self, event: Click) -> None:
        if place := event.get_content_offset(self):
            self.action_move(self._top + place.y - 1 - self._cursor)

    def on_mouse_scroll_down(self, _: MouseScrollDown) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self, _: MouseScrollUp) -> None:
        self.action_move(-1)

    def render(self) -> RenderableType:
        race, (width, height) = self._race, self.size
        if race is None or not race.variants:
            return plain(tr("No variants yet."), words.QUIET)
        room = max(1, height - 1)
        self._top = max(self._cursor - room + 1, min(self._top, self._cursor))
        layout = VariantLines(race, width)
        lines = [layout.heading()]
        for place, variant in enumerate(race.variants[self._top : self._top + room], self._top):
            lines.append(layout.line(variant))
            if place == self._cursor:
                lines[-1].pad_right(width)
                lines[-1].stylize(f"on {self.app.theme_variables['block-cursor-background']}")
        for line in lines:
            line.truncate(width)
        return Group(*lines)
