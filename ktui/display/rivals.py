"""The spec's rivals beside the kernel, in each case of a run."""

from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model import figures
from ktui.model.run import CaseResult, Run
from ktui.model.scan import KernelLead, rival_matchup, rival_names
from ktui.model.text import one_line

LEAD_STYLES = {
    KernelLead.AHEAD: words.GOOD,
    KernelLead.BEHIND: words.BAD,
    KernelLead.UNCLEAR: words.UNSURE,
}
_NAME_CELLS = 24
_GAP_CELLS = 2
_PROBLEM_CHARACTERS = 240

_Column = list[Text]
"""A heading, then a cell for each case."""


def has_rivals(run: Run) -> bool:
    """Whether there is anything for `RivalRows` to show."""
    return not run.problem and any(case.rivals for case in run.cases)


@dataclass(frozen=True)
class RivalRows:
    """A row for each case, with each rival's time and the kernel's speed-up over it.

    Intervals are shown where they take no more rows. Rivals that do not fit go into another table.
    """

    run: Run

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        cases = [case for case in self.run.cases if case.rivals]
        names = [plain(tr("case")), *(plain(case.name, "bold") for case in cases)]
        room_cells = options.max_width - _width_cells(names)
        with_intervals = self._tables(cases, room_cells, shows_intervals=True)
        without = self._tables(cases, room_cells, shows_intervals=False)
        fits = all(sum(map(_width_cells, each)) <= room_cells for each in with_intervals)
        tables = with_intervals if fits and len(with_intervals) == len(without) else without
        for columns in tables:
            yield _table([names, *columns])

    def _tables(
        self, cases: list[CaseResult], room_cells: int, shows_intervals: bool
    ) -> list[list[_Column]]:
        """The rivals' columns, as many to a table as there is room for."""
        tables: list[list[_Column]] = []
        for name in rival_names(self.run):
            columns = _rival_columns(self.run, cases, name, shows_intervals)
            if tables and sum(map(_width_cells, tables[-1] + columns)) <= room_cells:
                tables[-1] += columns
            else:
                tables.append(columns)
        return tables


def _width_cells(column: _Column) -> int:
    return max(cell.cell_len for cell in column) + _GAP_CELLS


def _rival_columns(
    run: Run, cases: list[CaseResult], name: str, shows_intervals: bool
) -> list[_Column]:
    heading = plain(one_line(name))
    heading.truncate(_NAME_CELLS, overflow="ellipsis")
    times, leads = [heading], [plain(tr("kernel is"))]
    for case in cases:
        rival = next((each for each in case.rivals if each.name == name), None)
        matchup = rival_matchup(run, case, rival) if rival else None
        if matchup is None:
            has_failed = rival is not None and rival.problem is not None
            times.append(plain(tr("no time"), words.UNSURE) if has_failed else Text())
            leads.append(Text())
            continue
        interval = None
        if shows_intervals and matchup.interval:
            interval = plain(figures.interval(matchup.interval), words.QUIET)
        ratio = plain(f"{matchup.ratio:.2f}x", "bold")
        times.append(plain(figures.duration(matchup.time_us)))
        leads.append(joined(ratio, plain(matchup.lead.word, LEAD_STYLES[matchup.lead]), interval))
    return [times, leads]


def _table(columns: list[_Column]) -> Table:
    headings, *rows = zip(*columns, strict=True)
    times = range(1, len(columns), 2)
    table = words.table(*(heading.plain for heading in headings), numeric=times)
    for row in rows:
        table.add_row(*row)
    return table


def rival_problems(run: Run) -> list[str]:
    """Say why rivals have no time. Cases with the same cause share a sentence."""
    cases_by_cause: dict[tuple[str, str], list[str]] = {}
    for case in run.cases:
        for rival in case.rivals:
            if rival.problem:
                cases_by_cause.setdefault((rival.name, rival.problem), []).append(case.name)
    sentences = []
    for (name, problem), cases in cases_by_cause.items():
        cause = plain(one_line(problem))
        cause.truncate(_PROBLEM_CHARACTERS, overflow="ellipsis")
        sentence = tr(
            "{rival} has no time in {cases}: {cause}",
            rival=name,
            cases=", ".join(cases),
            cause=cause.plain,
        )
        sentences.append(sentence)
    return sentences
