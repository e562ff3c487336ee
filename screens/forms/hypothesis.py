"""The hypothesis form, with its live checklist."""

import asyncio
from dataclasses import replace
from functools import partial

from rich.console import Group, RenderableType
from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Input, Select, SelectionList, Static

from ktui.api.hypotheses import Checklist, Mark, PendingHypothesis, percent
from ktui.api.views import KernelState
from ktui.display import words
from ktui.display.recall import dead_end
from ktui.display.words import joined, plain
from ktui.errors import KtuiError
from ktui.language import tr
from ktui.model import ids
from ktui.model.memory import Proposal

from ..widgets.basics import Scroller, titled
from ..widgets.choice import Choice
from .files import FileList, FileRow
from .form import Form, Operation, RunPicker, field, line_input
from .techniques import TechniqueLine

_NEAREST = 2
_MARKS = {
    Mark.BLOCKS: ("✗", words.BAD),
    Mark.REMARK: ("·", words.UNSURE),
    Mark.MET: ("✓", words.GOOD),
}


class HypothesisForm(Form):
    """Opens a hypothesis, and checks it on every key."""

    SIZE = "large"

    def __init__(self, pending: PendingHypothesis) -> None:
        super().__init__(tr("New hypothesis"), tr("Open hypothesis"))
        self._pending = pending
        self._ticks: dict[str, bool] = {}

    def compose_fields(self) -> ComposeResult:
        draft = self._pending.initial
        bottlenecks = [
            (joined(plain(ids.short(each.id), words.ACCENT), plain(each.title)), each.id)
            for each in self._pending.state.memory.bottlenecks
            if each.id and (not each.resolved or each.id == draft.bottleneck)
        ]
        expected = f"{draft.expected_percent:g}" if draft.expected_percent else ""
        yield field(tr("Idea"), line_input("idea", draft.idea, tr("What will you change?")))
        yield field(tr("Expected gain %"), line_input("expect", expected, tr("in percent")))
        chosen = draft.bottleneck or Select.NULL
        select = Select(bottlenecks, prompt=tr("none"), value=chosen, id="bottleneck", compact=True)
        yield field(tr("Bottleneck"), select)
        yield field(tr("Evidence"), RunPicker(self._pending.citable, draft.evidence))
        yield field(tr("Your edits"), FileList())
        names = self._pending.technique_names
        yield field(tr("Techniques"), TechniqueLine(names, draft.techniques))
        answers = {False: plain(tr("something has changed")), True: plain(tr("a different idea"))}
        with Vertical(id="answer"):
            yield field(tr("Go ahead, as"), Choice(answers, False, "different"))
            retry = line_input(
                "retry", draft.retry_because, tr("What has changed, or how does it differ?")
            )
            yield field(tr("Because"), retry)
        with Scroller(id="advice"):
            yield titled(Static(id="repeats"), tr("Tried before"))
            yield titled(Static(id="checklist"), tr("Checklist"))
            yield titled(Static(id="nearby"), tr("Related dead ends, for information"))

    def _proposal(self) -> Proposal:
        try:
            expected = percent(self.text("expect"))
        except ValueError:
            expected = None
        bottleneck = self.query_one(Select).selection
        evidence = tuple(self.query_one(RunPicker).selected)
        asked = self.query_one("#answer").display
        return replace(
            self._pending.initial,
            idea=self.text("idea"),
            evidence=evidence,
            expected_percent=expected,
            bottleneck=bottleneck,
            retry_because=self.text("retry") if asked else "",
            is_different=asked and self.query_one(Choice).value,
            techniques=self.query_one(TechniqueLine).corrected,
            take=tuple(path for path, is_ticked in self._ticks.items() if is_ticked),
            leave=tuple(path for path, is_ticked in self._ticks.items() if not is_ticked),
        )

    def operation(self) -> Operation:
        return partial(self._pending.submit, self._proposal())

    def refused(self, error: KtuiError) -> None:
        # The checklist already shows the rest.
        self.say(str(error).partition("\n")[0])

    def on_mount(self) -> None:
        self._review()

    async def catch_up(self, state: KernelState) -> None:
        await asyncio.to_thread(self._pending.catch_up, state)
        self.query_one(RunPicker).offer(self._pending.citable, self._pending.initial.evidence)
        edited = state.checkout.tracked | set(state.change.own)
        self._ticks = {path: tick for path, tick in self._ticks.items() if path in edited}
        self.say("")
        self._review()

    @on(Input.Changed)
    @on(Choice.Changed)
    @on(SelectionList.SelectedChanged, "#evidence")
    def _review(self) -> None:
        self._show(self._pending.check(self._proposal()))

    @on(SelectionList.SelectionToggled, "FileList")
    def _take_or_leave(self, event: SelectionList.SelectionToggled[str]) -> None:
        path = event.selection.value
        self._ticks[path] = path in event.selection_list.selected
        self._review()

    def _show(self, result: Checklist) -> None:
        taken, staying = (
            result.edits.in_the_change,
            (*result.edits.staying, *result.edits.committed),
        )
        rows = [FileRow(path, True, tr("part of the change")) for path in taken]
        rows += [FileRow(path, False, tr("stays out of it")) for path in staying]
        self.query_one(FileList).show(sorted(rows))
        table = words.table("", "")
        table.show_header = False
        for check in sorted(result.checks, key=lambda check: list(_MARKS).index(check.mark)):
            sign, style = _MARKS[check.mark]
            text_style = style if check.mark is Mark.BLOCKS else ""
            table.add_row(plain(sign, style), plain(check.text, text_style))
        self.query_one("#checklist", Static).update(table)
        found, repeated = result.recalled, {match.direction for match in result.repeats}
        self.query_one(TechniqueLine).show(found.techniques)
        self.query_one("#answer").display = bool(repeated)
        self._list("repeats", [dead_end(match.direction, match.why) for match in result.repeats])
        near = [match for match in found.matches if match.direction not in repeated][:_NEAREST]
        related = [dead_end(match.direction, match.why) for match in near]
        related += [
            dead_end(hint.match.direction, hint.match.why, hint.kernel) for hint in found.hints
        ]
        self._list("nearby", related)

    def _list(self, id: str, entries: list[RenderableType]) -> None:
        box = self.query_one(f"#{id}", Static)
        box.update(Group(*entries))
        box.display = bool(entries)
