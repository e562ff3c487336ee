"""What the five panes share: rows, a filter, and a selection that survives a reload."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from textual.content import Content

from ktui.api.views import KernelState, View
from ktui.display import words
from ktui.display.words import plain
from ktui.language import tr
from ktui.model.memory import Entry, Memory, Section

from ..widgets.basics import Rows, titled
from ..widgets.keys import Guarded
from ..workbench import Workbench
from .rows import Row, rows_of

if TYPE_CHECKING:
    from ..forms.form import Form

E = TypeVar("E", bound=Entry)


class Pane(Rows, Guarded, Generic[E]):
    """One section of the memory file, as a list whose entries are of type `E`."""

    SECTION: ClassVar[Section]
    TITLE: ClassVar[str]
    WHEN_EMPTY: ClassVar[str]
    NEEDS_ENTRY: ClassVar[tuple[str, ...]] = ()
    """Actions that act on the selected entry."""

    def __init__(self, number: int, workbench: Workbench) -> None:
        super().__init__(id=self.SECTION.value, classes="pane")
        self._number = number
        self.workbench = workbench
        self._all: list[Row] = []
        self._rows: list[Row] = []
        self._memory: Memory | None = None
        self._trimmings: object = None
        self.filter = ""

    @property
    def row(self) -> Row | None:
        index = self.highlighted
        return self._rows[index] if index is not None and index < len(self._rows) else None

    @property
    def entry(self) -> E:
        """The selected entry, for the actions in `NEEDS_ENTRY`."""
        assert self.row and self.row.entry
        return self.row.entry  # type: ignore[return-value]

    @property
    def state(self) -> KernelState:
        assert self.workbench.view.state
        return self.workbench.view.state

    def why_not(self, action: str) -> str | None:
        if action in ("cursor_up", "cursor_down"):
            return None
        view = self.workbench.view
        if view.error or view.state is None:
            return view.error or tr("No kernel is set up yet.")
        if action in self.NEEDS_ENTRY and not (self.row and self.row.entry):
            return tr("No entry is selected.")
        return None

    def show(self, view: View) -> None:
        memory = view.state.memory if view.state else None
        trimmings = self.trimmings(view), tr(self.TITLE)
        if memory is not self._memory or trimmings != self._trimmings:
            self._memory, self._trimmings = memory, trimmings
            self._all = self.make_rows(memory, view) if memory else []
            self.apply_filter(self.filter)

    def trimmings(self, view: View) -> object:
        """All that the rows depend on besides the memory file. A change makes them again."""
        return view.overview.reminders if view.overview else {}

    def make_rows(self, memory: Memory, view: View) -> list[Row]:
        return rows_of(memory, self.SECTION, view.overview.reminders if view.overview else {})

    def apply_filter(self, query: str) -> None:
        selected, place = self.row and self.row.entry, self.highlighted or 0
        self.filter = query
        self._rows = [row for row in self._all if row.matches(query)] if query else self._all
        empty = plain(tr("Nothing matches.") if self._all else tr(self.WHEN_EMPTY), words.QUIET)
        self.set_options([row.text for row in self._rows] or [empty])
        self.highlighted = place
        # A pane that the user is not in stays at its top, where new entries appear.
        if selected and selected.id and (place or self.has_class("current")):
            self.select_entry(selected.id)
        titled(self, f"{self._number} {tr(self.TITLE)}")
        count = f"/{query}  {len(self._rows)}/{len(self._all)}" if query else ""
        self.border_subtitle = Content(plain(count).plain)

    def select_entry(self, entry_id: str | None) -> None:
        for index, row in enumerate(self._rows):
            if row.entry and row.entry.id == entry_id:
                self.highlighted = index

    def ask(self, form: "Form", action: str) -> None:
        """Open the form of this action, then show what it changed."""

        async def closed(entry_id: str | None) -> None:
            await self.workbench.reload()
            self._select_after_reload(entry_id)

        entry_id = self.entry.id if action in self.NEEDS_ENTRY else ""
        self.workbench.open(form, ("pane", self.SECTION.value, action, entry_id), closed)

    async def reopen(self, action: str, entry_id: str) -> None:
        """Go back to where a draft was being typed."""
        self.focus()
        if entry_id:
            self.select_entry(entry_id)
        if not entry_id or (self.row and self.row.entry and self.entry.id == entry_id):
            await self.run_action(action)

    async def change(self, operation: Callable[[], str]) -> None:
        self._select_after_reload(await self.workbench.perform(operation))

    def _select_after_reload(self, entry_id: str | None) -> None:
        self.show(self.workbench.view)
        if entry_id:
            self.select_entry(entry_id)
