"""The five panes, each with the keys that edit its section.

Forms and operations are imported when their key is pressed: the first frame needs neither.
"""

from functools import partial
from typing import Any

from ktui.api.views import View
from ktui.language import tr, translatable
from ktui.model.memory import Bottleneck, Decision, Direction, Entry, Memory, Section

from ..widgets.keys import shortcut
from .pane import Pane
from .rows import Row, state_rows


class StatePane(Pane[Entry]):
    """The current state: the open hypothesis, the next step, and progress as small charts."""

    SECTION = Section.STATE
    TITLE = translatable("Current state")
    WHEN_EMPTY = translatable("Nothing kept yet. Enter notes the next step.")
    BINDINGS = [shortcut("enter", "edit", "note", "edit the next step")]

    def show(self, view: View) -> None:
        self.set_class(bool(view.trend or view.distances), "charted")
        super().show(view)

    def on_resize(self) -> None:
        self.show(self.workbench.view)

    @property
    def _chart_cells(self) -> int:
        """The width beside a scrollbar, so that the charts do not move when one appears."""
        return self.size.width - self.styles.scrollbar_size_vertical

    def trimmings(self, view: View) -> object:
        if not (view.trend or view.distances):
            return None
        return view.trend, view.distances, self._chart_cells

    def make_rows(self, memory: Memory, view: View) -> list[Row]:
        return list(state_rows(memory, view, self._chart_cells))

    def action_edit(self) -> None:
        from ktui.api import notes

        from ..forms.notes import LinesForm

        lines = {tr("Next step"): self.state.memory.next_step}
        self.ask(
            LinesForm(tr("Next step"), lines, partial(notes.set_next_step, self.state.kernel)),
            "edit",
        )


class ContractPane(Pane[Entry]):
    """The data contract and context, a line to a row."""

    SECTION = Section.CONTRACT
    TITLE = translatable("Data contract and context")
    WHEN_EMPTY = translatable("Empty. Enter edits it.")
    BINDINGS = [shortcut("enter", "edit", "edit", "edit the contract")]

    def action_edit(self) -> None:
        from ..forms.notes import ContractForm

        self.ask(ContractForm(self.state), "edit")


class BottlenecksPane(Pane[Bottleneck]):
    """The bottlenecks, by rank."""

    SECTION = Section.BOTTLENECKS
    TITLE = translatable("Bottlenecks")
    WHEN_EMPTY = translatable("None yet. Press a to add one.")
    NEEDS_ENTRY = ("edit", "rank", "resolve")
    BINDINGS = [
        shortcut("a", "add", "add", "add a bottleneck"),
        shortcut("enter", "edit", "edit this bottleneck", in_bar=False),
        shortcut("K,shift+up", "rank(-1)", "up", "rank it higher"),
        shortcut("J,shift+down", "rank(1)", "down", "rank it lower"),
        shortcut("x", "resolve", "resolve", "mark it resolved, or open again"),
    ]

    def action_add(self) -> None:
        from ..forms.notes import BottleneckForm

        self.ask(BottleneckForm(self.state), "add")

    def action_edit(self) -> None:
        from ..forms.notes import BottleneckForm

        self.ask(BottleneckForm(self.state, self.entry), "edit")

    async def action_rank(self, places: int) -> None:
        from ktui.api import notes

        await self.change(partial(notes.rank_bottleneck, self.state.kernel, self.entry, places))

    async def action_resolve(self) -> None:
        from ktui.api import notes

        entry = self.entry
        await self.change(
            partial(notes.resolve_bottleneck, self.state.kernel, entry, not entry.resolved)
        )


class DecisionsPane(Pane[Decision]):
    """The decision log, newest first."""

    SECTION = Section.DECISIONS
    TITLE = translatable("Decision log")
    WHEN_EMPTY = translatable("No decisions yet.")
    NEEDS_ENTRY = ("open_run", "open_code", "void")
    BINDINGS = [
        shortcut("enter", "open_run", "run", "open the run that it cites"),
        shortcut("i", "open_code('code')", "code", "show the code that its run launched"),
        shortcut(
            "I",
            "open_code('code_diff')",
            "show what its edit did to the machine code",
            in_bar=False,
        ),
        shortcut("x", "void", "void", "void it with a new entry"),
        shortcut("a", "accept", "accept changes to past decisions", in_bar=False),
    ]

    def why_not(self, action: str) -> str | None:
        if reason := super().why_not(action):
            return reason
        seen = self.workbench.view.overview
        if action == "accept" and not (seen and seen.altered):
            return tr("No past decision has been edited or deleted.")
        if action in ("open_run", "open_code") and not self.entry.run:
            return tr("This entry cites no run.")
        return None

    def action_accept(self) -> None:
        from ktui.api import notes

        from ..forms.notes import LinesForm

        def accept(reason: str) -> str:
            return notes.accept_alterations(self.state.kernel, reason)[0]

        self.ask(
            LinesForm(tr("Accept changes to past decisions"), {tr("Reason"): ""}, accept), "accept"
        )

    async def action_open_run(self) -> None:
        await self.app.run_action(f"open_run({self.entry.run!r})")

    async def action_open_code(self, action: str) -> None:
        await self.app.run_action(f"{action}({self.entry.id or self.entry.run!r})")

    def action_void(self) -> None:
        from ktui.api import decisions

        from ..forms.notes import LinesForm

        title = tr("Void {id}", id=self.entry.id)
        save = partial(decisions.void, self.state.kernel, self.entry.id)
        self.ask(LinesForm(title, {tr("Reason"): ""}, save), "void")


class AbandonedPane(Pane[Direction]):
    """The dead ends: those worth another look first, then the newest."""

    SECTION = Section.ABANDONED
    TITLE = translatable("Abandoned and shelved")
    WHEN_EMPTY = translatable("None yet. Press a to record an old dead end.")
    NEEDS_ENTRY = ("edit", "apply", "retry")
    BINDINGS = [
        shortcut("a", "add", "add", "record a direction dropped before ktui"),
        shortcut("enter", "edit", "edit its condition", in_bar=False),
        shortcut("R", "retry", "retry", "open a hypothesis with its saved patch"),
        shortcut("p", "apply", "apply patch", "apply its saved patch again"),
    ]

    def why_not(self, action: str) -> str | None:
        if reason := super().why_not(action):
            return reason
        if action == "apply" and not self.entry.patch:
            return tr("{id} has no saved patch.", id=self.entry.id)
        return None

    def action_add(self) -> None:
        from ..forms.notes import DirectionForm

        self.ask(DirectionForm(self.state), "add")

    def action_edit(self) -> None:
        from ..forms.notes import DirectionForm

        self.ask(DirectionForm(self.state, self.entry), "edit")

    async def action_retry(self) -> None:
        await self.app.run_action(f"retry({self.entry.id!r})")

    async def action_apply(self) -> None:
        from ktui.api import decisions

        paths = await self.workbench.perform(
            partial(decisions.apply_patch, self.state.kernel, self.entry.id)
        )
        if paths:
            self.notify(tr("Patched {files}.", files=", ".join(paths)))


PANES: tuple[type[Pane[Any]], ...] = (
    StatePane,
    ContractPane,
    BottlenecksPane,
    DecisionsPane,
    AbandonedPane,
)
