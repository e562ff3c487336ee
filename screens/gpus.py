"""Choosing a card from a live table of loads."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import DataTable

from ktui.api.devices import usable_gpus
from ktui.display import gpus as display
from ktui.errors import InputError
from ktui.language import tr
from ktui.model.gpu import Gpu

from .widgets.basics import titled
from .widgets.dialogs import Dialog
from .widgets.keys import KeyBar, shortcut

_REFRESH_S = 2


class GpuPicker(Dialog[Gpu | None]):
    """A live table of the cards. It is dismissed with the chosen one."""

    BINDINGS = [
        shortcut("enter", "choose", "use this card", priority=True),
        Binding("j", "move(1)"),
        Binding("k", "move(-1)"),
        shortcut("escape,q", "dismiss", "cancel"),
    ]

    def __init__(self, gpus: Sequence[Gpu]) -> None:
        super().__init__()
        self._gpus = gpus
        self._table = DataTable[Text](cursor_type="row", cursor_foreground_priority="renderable")

    def compose(self) -> ComposeResult:
        yield titled(Vertical(self._table, classes="dialog gpus"), tr("GPUs"))
        yield KeyBar()

    def on_mount(self) -> None:
        self._table.add_columns(*display.headings())
        self._show(next((row for row, gpu in enumerate(self._gpus) if gpu.chosen), 0))
        self.set_interval(_REFRESH_S, self._look)

    async def _look(self) -> None:
        with suppress(InputError):
            self._gpus = await asyncio.to_thread(usable_gpus) or self._gpus
            self._show(self._table.cursor_row)

    def _show(self, row: int) -> None:
        self._table.clear().add_rows(map(display.cells, self._gpus))
        self._table.move_cursor(row=row)

    def action_move(self, rows: int) -> None:
        self._table.move_cursor(row=max(0, self._table.cursor_row + rows))

    def action_choose(self) -> None:
        self.dismiss(self._gpus[self._table.cursor_row])
