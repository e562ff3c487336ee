"""Forms for what people write into the memory file."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.widgets import TextArea

from ktui import api
from ktui.api import notes
from ktui.api.views import KernelState
from ktui.errors import KtuiError, Refusal
from ktui.language import tr
from ktui.model.memory import Bottleneck, Direction
from ktui.model.text import printable

from .condition import ConditionFields
from .form import Form, Operation, RunPicker, field, line_input


class LinesForm(Form):
    """A few labelled lines, passed in order to `save`."""

    def __init__(self, title: str, lines: dict[str, str], save: Callable[..., str | None]) -> None:
        super().__init__(title)
        self._lines = lines
        self._save = save

    def compose_fields(self) -> ComposeResult:
        for index, (label, value) in enumerate(self._lines.items()):
            yield field(label, line_input(f"line-{index}", value))

    def operation(self) -> Operation:
        return partial(self._save, *(self.text(f"line-{n}") for n in range(len(self._lines))))


class ContractForm(Form):
    """Edits the contract as Markdown."""

    SIZE = "large"

    def __init__(self, state: KernelState) -> None:
        super().__init__(f"{tr('Data contract and context')} (Markdown)")
        self._kernel = state.kernel
        self._replacing = state.memory.contract

    @property
    def basis(self) -> str:
        return self._replacing

    def compose_fields(self) -> ComposeResult:
        yield TextArea(printable(self._replacing), id="contract-text", compact=True)

    def operation(self) -> Operation:
        text = self.query_one(TextArea).text
        return partial(notes.set_contract, self._kernel, text, self._replacing)

    def refused(self, error: KtuiError) -> None:
        super().refused(error)
        if isinstance(error, Refusal):
            # The user has now been told of the other edit, and may replace it.
            self._replacing = KernelState.of(self._kernel).memory.contract


class BottleneckForm(Form):
    """Adds a bottleneck, or changes the given one."""

    def __init__(self, state: KernelState, bottleneck: Bottleneck | None = None) -> None:
        super().__init__(tr("Bottleneck"))
        self._kernel = state.kernel
        self._runs = notes.citable(state)
        self._bottleneck = bottleneck

    @property
    def _cited(self) -> tuple[str, ...]:
        if self._bottleneck:
            return self._bottleneck.evidence
        return tuple(run.id for run in self._runs[:1])

    def compose_fields(self) -> ComposeResult:
        title = self._bottleneck.title if self._bottleneck else ""
        yield field(tr("Bottleneck"), line_input("title", title, tr("What holds the kernel back?")))
        yield field(tr("Evidence"), RunPicker(self._runs, self._cited))

    async def catch_up(self, state: KernelState) -> None:
        self._runs = notes.citable(state)
        self.query_one(RunPicker).offer(self._runs, self._cited)

    def operation(self) -> Operation:
        offered = {run.id for run in self._runs}
        picked = self.query_one(RunPicker).selected
        evidence = (*(each for each in self._cited if each not in offered), *picked)
        title = self.text("title")
        if self._bottleneck:
            return partial(notes.change_bottleneck, self._kernel, self._bottleneck, title, evidence)
        return partial(notes.add_bottleneck, self._kernel, title, evidence)


class DirectionForm(Form):
    """A direction dropped before ktui, or the condition of one that is recorded."""

    def __init__(self, state: KernelState, direction: Direction | None = None) -> None:
        super().__init__(direction.title if direction else tr("A direction dropped before ktui"))
        self._state = state
        self._direction = direction

    def compose_fields(self) -> ComposeResult:
        offers, direction = notes.offered_tests(self._state), self._direction
        if direction:
            yield ConditionFields(offers, direction.reconsider_if, direction.test)
        else:
            yield field(tr("Direction"), line_input("direction"))
            yield field(tr("Reason"), line_input("reason"))
            yield ConditionFields(offers)

    def operation(self) -> Operation:
        kernel = self._state.kernel
        reconsider_if, checked_by = self.query_one(ConditionFields).values
        if self._direction:
            direction_id = self._direction.id
            return partial(notes.change_condition, kernel, direction_id, reconsider_if, checked_by)
        return partial(
            api.abandon,
            kernel,
            self.text("direction"),
            reason=self.text("reason"),
            reconsider_if=reconsider_if,
            checked_by=checked_by,
        )
