"""A table that sorts by any column."""

import asyncio
import heapq
from collections.abc import Sequence
from typing import Any

from rich.text import Text
from textual.widgets import DataTable

from ktui.display import ascend
from ktui.display.tables import TableView
from ktui.display.words import plain
from ktui.language import tr

from .keys import shortcut

# A table of more rows is slow to draw. Sorting still picks them from all.
_SHOWN_ROWS = 300


class SortedTable(DataTable[Text]):
    """One view's rows, at first in the view's own order."""

    BINDINGS = [
        shortcut("enter", "select_cursor", "open"),
        shortcut("s", "sort_by_next", "sort"),
        shortcut("S", "reverse", "reverse the order", in_bar=False),
        shortcut("j,down", "cursor_down", "next row", in_bar=False, shown_as="j ↓"),
        shortcut("k,up", "cursor_up", "previous row", in_bar=False, shown_as="k ↑"),
    ]

    def __init__(self) -> None:
        super().__init__(cursor_type="row", cursor_foreground_priority="renderable", classes="box")
        self._view: TableView[Any] = TableView("", (), ())
        self._sorted_by: int | None = None
        self._descending = True
        self._shown: Sequence[Any] = ()

    @property
    def item(self) -> Any:
        return self._shown[self.cursor_row] if self._shown else None

    def show(self, view: TableView[Any]) -> None:
        self._view, self._descending = view, True
        self._sorted_by = view.columns.index(ascend.WASTE) if ascend.WASTE in view.columns else None
        self._fill(view.items[:_SHOWN_ROWS])

    async def action_sort_by_next(self) -> None:
        await self._sort(0 if self._sorted_by is None else self._sorted_by + 1)

    async def action_reverse(self) -> None:
        await self._sort(self._sorted_by or 0)

    async def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        await self._sort(event.column_index)

    async def _sort(self, index: int) -> None:
        view = self._view
        if not view.items:
            return
        index %= len(view.columns)
        column = view.columns[index]
        self._descending = not self._descending if index == self._sorted_by else column.is_numeric
        self._sorted_by = index
        pick = heapq.nlargest if self._descending else heapq.nsmallest
        items = await asyncio.to_thread(lambda: pick(_SHOWN_ROWS, view.items, key=column.value))
        if view is self._view:
            self._fill(items)

    def _fill(self, items: Sequence[Any]) -> None:
        self._shown = items
        columns = self._view.columns
        self.clear(columns=True)
        for index, column in enumerate(columns):
            arrow = (" ▼" if self._descending else " ▲") if index == self._sorted_by else ""
            self.add_column(_aligned(plain(tr(column.title) + arrow), column.is_numeric))
        for item in items:
            self.add_row(*(_aligned(column.cell(item), column.is_numeric) for column in columns))
        self.border_subtitle = ascend.shown_of(_SHOWN_ROWS, len(self._view.items))


def _aligned(text: Text, is_numeric: bool) -> Text:
    text.justify = "right" if is_numeric else "left"
    return text
