"""The edited files, each with a tick for being part of the change."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.binding import Binding
from textual.widgets.selection_list import Selection

from ktui.display import words
from ktui.display.words import joined, plain

from ..widgets.keys import shortcut
from .form import TickList

_PATH_CELLS = 36


class FileRow(NamedTuple):
    """A file, whether it is ticked, and what becomes of it. A fixed one cannot be toggled."""

    path: str
    is_ticked: bool
    remark: str
    is_fixed: bool = False


class FileList(TickList):
    """It has no id, and so is in no draft: the ticks follow the files as they are now."""

    BINDINGS = [
        shortcut("space", "select", "take in, or leave out"),
        Binding("j", "cursor_down"),
        Binding("k", "cursor_up"),
    ]

    def __init__(self) -> None:
        super().__init__(compact=True)
        self._rows: Sequence[FileRow] | None = None

    def show(self, rows: Sequence[FileRow]) -> None:
        """List these, with the cursor where it was. Without any, the field is hidden."""
        if rows == self._rows and set(self.selected) == {row.path for row in rows if row.is_ticked}:
            return
        self._rows, cursor = rows, self.highlighted or 0
        self.clear_options()
        self.add_options([_option(row) for row in rows])
        self.highlighted = min(cursor, len(rows) - 1) if rows else None
        self.query_ancestor(".field").display = bool(rows)


def _option(row: FileRow) -> Selection[str]:
    # A narrow terminal cuts the end off, and a path's start says the least.
    path = row.path if len(row.path) <= _PATH_CELLS else f"…{row.path[1 - _PATH_CELLS :]}"
    label = joined(plain(path), plain(row.remark, words.QUIET), between="  ")
    return Selection(label, row.path, row.is_ticked, disabled=row.is_fixed)
