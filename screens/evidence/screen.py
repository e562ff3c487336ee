"""Evidence: a kernel's profiles, their kernels and findings, and the way on to a hypothesis."""

from functools import partial

from rich.console import RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Grid, Horizontal
from textual.events import DescendantFocus
from textual.screen import Screen
from textual.widgets import DataTable, OptionList, Static

from ktui.api import profiles
from ktui.api.views import KernelState, View
from ktui.display import profile as display
from ktui.display import words
from ktui.display.run import profile_brief
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model import ids
from ktui.model.code import SourceLine
from ktui.model.evidence import ProfileRecord
from ktui.model.kernel_names import names_in, short_name
from ktui.model.profile import Format
from ktui.profiles.comparison import compare
from ktui.profiles.finding import Finding
from ktui.profiles.suggestions import Adviser

from ..widgets.basics import Rows, Scroller, titled
from ..widgets.dialogs import Notice, Picker
from ..widgets.keys import HELP, Guarded, KeyBar, shortcut, why_not
from ..workbench import Workbench
from .adding import AddProfileForm
from .kernels import KernelTable
from .roofline import RooflinePlot

_PAIRS_COMPARED = 12
_ROOMY_FROM = 36


def _narrow_names(record: ProfileRecord | None) -> dict[str, str]:
    """The names that lead the findings' rows. A profile of one kernel needs none."""
    if record is None or len(record.profile.kernels) < 2:
        return {}
    return names_in(record.profile, display.NARROW_NAME_WIDTH)


class _Findings(Rows):
    BINDINGS = [Binding("enter", "screen.bottleneck", show=False)]


class EvidenceScreen(Screen[None], Guarded):
    """A kernel's profiles, with the selected one's kernels, findings and roofline."""

    CSS_PATH = "evidence.tcss"
    AUTO_FOCUS = "#findings"
    BINDINGS = [
        shortcut("m", "bottleneck", "bottleneck", "make this finding a bottleneck (also Enter)"),
        shortcut("h", "propose", "hypothesis", "propose one for this finding"),
        shortcut("i", "code", "code", "show the source at this finding's line"),
        shortcut("P", "app.collect", "collect", "collect a profile"),
        shortcut("a", "add", "add", "add a profiler's file"),
        shortcut("c", "compare", "compare", "compare with another profile"),
        shortcut("r", "roofline", "roofline", "enlarge the roofline, or put it back"),
        shortcut("U", "app.collect(True)", "collect a profile, with ncu under sudo", in_bar=False),
        shortcut("A", "ascend", "check an Ascend profile against its roofline", in_bar=False),
        shortcut("tab", "app.focus_next", "next box", in_bar=False),
        shortcut("escape,q", "dismiss", "back"),
        HELP,
    ]

    def __init__(self, workbench: Workbench, adviser: Adviser, profile_id: str | None) -> None:
        super().__init__()
        self._workbench = workbench
        self._adviser = adviser
        self._wanted = profile_id
        self._records: tuple[ProfileRecord, ...] = ()
        self._findings: tuple[Finding, ...] = ()
        self._names: dict[str, str] = {}
        self._detailed = "findings"
        self.record: ProfileRecord | None = None

    @property
    def _state(self) -> KernelState:
        assert self._workbench.view.state
        return self._workbench.view.state

    @property
    def finding(self) -> Finding | None:
        index = self.query_one(_Findings).highlighted
        return self._findings[index] if self._findings and index is not None else None

    def compose(self) -> ComposeResult:
        yield Static(id="run-title")
        with Horizontal(id="sources"):
            yield titled(Rows(id="profiles", classes="box"), tr("Profiles"))
            yield titled(KernelTable(), tr("Launched kernels"))
        with Grid(id="diagnosis"):
            yield titled(_Findings(id="findings", classes="box"), tr("Findings"))
            yield Scroller(Static(id="explanation"), id="detail")
            yield titled(RooflinePlot(classes="box"), tr("Roofline: TFLOP/s against FLOP/byte"))
        yield KeyBar()

    def on_mount(self) -> None:
        self.query_one(_Findings).border_subtitle = display.legend()
        self._workbench.changed.subscribe(self, self._show, immediate=True)
        self._show(self._workbench.view)

    def _show(self, view: View) -> None:
        if view.state is None:
            return
        self._records = view.state.profiles[::-1]
        wanted = self._wanted or (self.record and self.record.id)
        self._wanted = None
        record = next((each for each in self._records if each.id == wanted), None)
        record = record or next(iter(self._records), None)
        usable = view.overview.profiles if view.overview else self._records
        rows = self.query_one("#profiles", Rows)
        rows.set_options([_profile_row(each, each in usable) for each in self._records])
        rows.highlighted = self._records.index(record) if record else None
        self._select(record)

    def _select(self, record: ProfileRecord | None) -> None:
        rows = self.query_one(_Findings)
        place = rows.highlighted if record == self.record else 0
        if record != self.record:
            self.record = record
            self._findings = profiles.findings_of(record) if record else ()
            self._names = _narrow_names(record)
            self.query_one(KernelTable).show_profile(record)
        rows.set_options([self._finding_row(rank) for rank in range(len(self._findings))])
        rows.highlighted = (place or 0) if self._findings else None
        title = joined(
            plain(f" {self._state.kernel.name} ", f"bold reverse {words.ACCENT}"),
            plain(tr("Evidence"), "bold"),
            record and joined(plain(record.id, words.ACCENT), profile_brief(record)),
            record and plain(record.device or "", words.QUIET),
            between="  ",
        )
        self.query_one("#run-title", Static).update(title)
        self._show_detail()

    def _finding_row(self, index: int) -> Text:
        assert self.record
        finding = self._findings[index]
        made = profiles.bottleneck_of(self._state.memory, self.record, finding)
        name = self._names.get(finding.kernel or "", "")
        return display.finding_row(index + 1, finding, ids.short(made.id) if made else "", name)

    @on(OptionList.OptionHighlighted, "#profiles")
    def _follow_profile(self) -> None:
        index = self.query_one("#profiles", Rows).highlighted
        if index is not None and self._records[index] != self.record:
            self._select(self._records[index])

    @on(OptionList.OptionSelected, "#profiles")
    def _go_to_findings(self) -> None:
        self.query_one(_Findings).focus()

    @on(DataTable.RowSelected)
    def _go_to_the_kernels_finding(self) -> None:
        rows, kernels = self.query_one(_Findings), [each.kernel for each in self._findings]
        if (name := self.query_one(KernelTable).item.name) in kernels:
            rows.highlighted = kernels.index(name)
            rows.focus()

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        if event.widget.id != "detail":
            self._detailed = event.widget.id or ""
            self._show_detail()

    @on(OptionList.OptionHighlighted, "#findings")
    @on(DataTable.RowHighlighted)
    def _show_detail(self) -> None:
        title, body, kernel = self._detail()
        self.query_one("#explanation", Static).update(body)
        titled(self.query_one("#detail"), title)
        self.query_one(RooflinePlot).show_profile(self.record, kernel)
        self.refresh_bindings()

    def _detail(self) -> tuple[str, RenderableType, str | None]:
        """A title, a body, and the kernel that they are about."""
        record, finding, kernel = self.record, self.finding, self.query_one(KernelTable).item
        if record is None:
            text = tr("No profile yet. Press P to collect one, or a to add a profiler's file.")
            return tr("Detail"), plain(text), None
        if self._detailed == "kernels" and kernel:
            return tr("Metrics"), display.kernel_metrics(kernel), kernel.name
        if self._detailed == "findings" and finding:
            roomy = self.app.size.height >= _ROOMY_FROM
            body = display.finding_body(finding, self._adviser.suggest(finding), roomy)
            return finding.headline, body, finding.kernel
        nothing = None if self._findings else display.no_findings()
        return tr("Profile"), words.spaced(nothing, display.about(record.profile, record)), None

    def why_not(self, action: str) -> str | None:
        if action == "bottleneck" and self.finding is None:
            return tr("There is no finding to act on.")
        if action == "code" and not (self.record and self.record.lines):
            return tr("This profile has no machine code of this project's kernels.")
        name, _ = self._place_in_code()
        if action == "code" and self.record and name and not self.record.lines_of(name):
            return tr("This profile has no machine code for {kernel}.", kernel=short_name(name))
        if action == "compare" and len(self._records) < 2:
            return tr("Comparing needs a second profile.")
        return why_not(self, "app.propose") if action in ("propose", "bottleneck", "add") else None

    async def _make_bottleneck(self) -> str | None:
        record, finding = self.record, self.finding
        if not (record and finding):
            return None
        make = partial(profiles.make_bottleneck, self._state.kernel, record, finding)
        return await self._workbench.perform(make)

    async def action_bottleneck(self) -> None:
        if made := await self._make_bottleneck():
            self.notify(tr("It is bottleneck {id}. Press h for a hypothesis.", id=made))

    async def action_propose(self) -> None:
        bottleneck = await self._make_bottleneck() or ""
        await self.app.run_action(f"propose({bottleneck!r})")

    def _place_in_code(self) -> tuple[str | None, SourceLine | None]:
        """The kernel and the line that the detail is about."""
        finding, item = self.finding, self.query_one(KernelTable).item
        if self._detailed == "kernels" or finding is None:
            return item.name if item else None, None
        return finding.kernel, finding.lines[0] if finding.lines else None

    async def action_code(self) -> None:
        assert self.record
        name, line = self._place_in_code()
        kernel = self.record.lines_of(name) if name else None
        arguments = self.record.id, kernel.kernel if kernel else "", tuple(line) if line else None
        await self.app.run_action(f"code{arguments!r}")

    def action_add(self) -> None:
        async def added(profile_id: str | None) -> None:
            if profile_id:
                await self._workbench.reload()
                self._wanted = profile_id
                self._show(self._workbench.view)

        self.app.push_screen(AddProfileForm(self._state.kernel), added)

    def action_compare(self) -> None:
        def picked(other: ProfileRecord | None) -> None:
            if other and self.record:
                old, new = sorted((other, self.record), key=self._state.profiles.index)
                names = ids.short(old.id), ids.short(new.id)
                table = display.comparison(
                    compare(old.profile, new.profile), names, _PAIRS_COMPARED
                )
                self.app.push_screen(Notice(" → ".join(names), table, "help"))

        others = [each for each in self._records if each != self.record]
        if len(others) == 1:
            picked(others[0])
        else:
            choices = [(_profile_row(each, True), each) for each in others]
            self.app.push_screen(Picker(tr("Compare with"), choices), picked)

    def action_roofline(self) -> None:
        self.toggle_class("plotting")

    async def action_ascend(self) -> None:
        record = self.record
        is_ascend = record and record.profile.format in (
            Format.ASCEND_DETAILS,
            Format.ASCEND_SUMMARY,
        )
        path = profiles.raw_file(self._state.kernel, record) if record and is_ascend else None
        await self.app.run_action(f"ascend({str(path or '')!r})")


def _profile_row(record: ProfileRecord, is_usable: bool) -> Text:
    outdated = None if is_usable else plain(tr("outdated"), words.QUIET)
    return joined(plain(ids.short(record.id), words.ACCENT), outdated, profile_brief(record))
