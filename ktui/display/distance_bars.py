"""A bar for each case, against its roof and its rivals. A longer bar is a faster one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from ktui.api.views import CaseDistance, Distances
from ktui.display import words
from ktui.display.rivals import LEAD_STYLES
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model import figures
from ktui.model.headroom import Headroom
from ktui.model.run import Status
from ktui.model.scan import Matchup
from ktui.model.text import one_line

_FILLED, _TRACK, _ROOF, _RIVAL, _ASSUMED = "━", "┄", "┤", "◆", "*"
_RIVAL_STYLE = "magenta"
_SHORTEST_BAR_CELLS, _GOOD_BAR_CELLS, _LONGEST_BAR_CELLS = 5, 12, 32
_SHORTEST_NAME_CELLS, _RIVAL_NAME_CELLS = 4, 14


def _fitted(name: str, cells: int, style: str = "") -> Text:
    """A name in exactly this many cells. Cases often differ only at the end, so that is kept."""
    whole = plain(one_line(name)).plain
    if cell_len(whole) > cells:
        end = set_cell_size(whole[::-1], (cells - 1) // 2).rstrip()[::-1]
        whole = f"{set_cell_size(whole, cells - 1 - cell_len(end)).rstrip()}…{end}"
    return plain(set_cell_size(whole, cells), style)


def _name_cells(name: str) -> int:
    return plain(one_line(name)).cell_len


def _has_bar(case: CaseDistance) -> bool:
    return bool(case.roof or case.fastest_rival)


def _length(case: CaseDistance, speed: float, cells: int) -> int:
    """The cells for a speed, of which the kernel's is 1. All of them are the roof's, if known."""
    if case.roof:
        full_speed = 1 / case.roof.share
    else:
        assert case.fastest_rival
        full_speed = max(1, 1 / case.fastest_rival[1].ratio)
    return max(1, min(cells, round(cells * speed / full_speed)))


def _bar(case: CaseDistance, speed: float, cells: int, style: str) -> Text:
    """A bar in this many cells, the last of which is the roof's."""
    if not _has_bar(case):
        return Text(" " * cells)
    length = _length(case, speed, cells - 1)
    rest = _TRACK * (cells - 1 - length) + _ROOF if case.roof else " " * (cells - length)
    return joined(plain(_FILLED * length, style), plain(rest, words.QUIET), between="")


def _time(time_us: float, cells: int) -> Text:
    return plain(figures.duration(time_us).rjust(cells))


def _share(roof: Headroom, is_brief: bool = False) -> Text:
    share = f"{roof.share:.0%}" if roof.share >= 0.01 else "<1%"
    said = tr("{share} roof", share=share) if is_brief else tr("{share} of roof", share=share)
    return plain(said + _ASSUMED if roof.is_assumed else said)


def _lead(matchup: Matchup) -> Text:
    return plain(f"{matchup.ratio:.2f}x {matchup.lead.word}", LEAD_STYLES[matchup.lead])


def _key(distances: Distances, marks_rivals: bool) -> Text:
    """What the marks in use stand for."""
    entries = []
    if any(case.roof and case.roof.is_assumed for case in distances.cases):
        entries.append(plain(f"{_ASSUMED} {tr('assumed launch cost')}", words.QUIET))
    if marks_rivals and any(case.fastest_rival for case in distances.cases):
        entries.append(joined(plain(_RIVAL, _RIVAL_STYLE), plain(tr("best rival"), words.QUIET)))
    return joined(*entries, between="  ")


def _is_doubtful(distances: Distances) -> bool:
    return distances.is_of_another_device or distances.run.status is Status.UNSTABLE


def _origin(distances: Distances) -> Text:
    """The run and its device, in a warning's colour if they are to be doubted."""
    run = distances.run
    parts = [run.id]
    if run.status is Status.UNSTABLE:
        parts.append(run.status)
    if run.environment:
        parts.append(run.environment.device_label)
    return plain(", ".join(parts), words.UNSURE if _is_doubtful(distances) else words.QUIET)


def distances_title(distances: Distances) -> str:
    """What the bars show, which is only the times if there is nothing to hold them against."""
    if any(map(_has_bar, distances.cases)):
        return tr("Distance to roof and rivals")
    return tr("Cases")


def distance_lines(distances: Distances, width: int) -> list[Text]:
    """A line for each case, with its fastest rival as a mark on the bar, and any caveats."""
    cases = distances.cases
    has_bars = any(map(_has_bar, cases))
    time_cells = max(len(figures.duration(case.time_us)) for case in cases)
    longest_name = max(_name_cells(case.name) for case in cases)
    name_room = width // 4 if has_bars else width - time_cells - 1
    name_cells = min(longest_name, max(_SHORTEST_NAME_CELLS, name_room))
    for notes in _notes_from_the_fullest(cases):
        note_cells = max(note.cell_len for note in notes)
        bar_cells = width - name_cells - time_cells - note_cells - len("   ")
        if bar_cells >= _GOOD_BAR_CELLS:
            break
    # What a good bar leaves over goes to names that were cut.
    extra_cells = max(0, min(longest_name - name_cells, bar_cells - _GOOD_BAR_CELLS))
    name_cells += extra_cells
    bar_cells = min(bar_cells - extra_cells, _LONGEST_BAR_CELLS)
    has_bars = has_bars and bar_cells >= _SHORTEST_BAR_CELLS
    lines = [_origin(distances)] if _is_doubtful(distances) else []
    for case, note in zip(cases, notes, strict=True):
        name = _fitted(case.name, name_cells, words.QUIET)
        bar = _bar_with_rival(case, bar_cells) if has_bars else None
        lines.append(joined(name, bar, _time(case.time_us, time_cells), note))
    if key := _key(distances, marks_rivals=has_bars):
        lines.append(key)
    return lines


def _bar_with_rival(case: CaseDistance, cells: int) -> Text:
    bar = _bar(case, 1, cells, words.ACCENT)
    if case.fastest_rival is None:
        return bar
    _, matchup = case.fastest_rival
    at = _length(case, 1 / matchup.ratio, cells - 1) - 1
    return joined(bar[:at], plain(_RIVAL, _RIVAL_STYLE), bar[at + 1 :], between="")


def _notes_from_the_fullest(cases: Sequence[CaseDistance]) -> Iterator[list[Text]]:
    """What could follow each case's time. The last choice is the shortest."""
    shares = [_share(case.roof) if case.roof else Text() for case in cases]
    brief_shares = [_share(case.roof, is_brief=True) if case.roof else Text() for case in cases]
    leads = [_rival_lead(case) for case in cases]
    named_leads = [_rival_lead(case, is_named=True) for case in cases]
    yield _side_by_side(shares, named_leads)
    yield _side_by_side(shares, leads)
    yield _side_by_side(brief_shares, leads)
    yield [share or lead for share, lead in zip(brief_shares, leads, strict=True)]


def _rival_lead(case: CaseDistance, is_named: bool = False) -> Text:
    if case.fastest_rival is None:
        return Text()
    name, matchup = case.fastest_rival
    if not is_named:
        return _lead(matchup)
    label = _fitted(name, min(_name_cells(name), _RIVAL_NAME_CELLS))
    return joined(_lead(matchup), plain(f"{_RIVAL} {label.plain}", _RIVAL_STYLE))


def _side_by_side(lefts: Sequence[Text], rights: Sequence[Text]) -> list[Text]:
    cells = max(left.cell_len for left in lefts)
    padded = [left + " " * (cells - left.cell_len) for left in lefts]
    return [joined(left, right) for left, right in zip(padded, rights, strict=True)]


@dataclass(frozen=True)
class _BarRow:
    """The kernel or a rival in one case. One that has no time has no speed either."""

    name: str
    is_rival: bool
    time_us: float | None
    speed: float | None
    note: Text


def _bar_rows(case: CaseDistance) -> list[_BarRow]:
    rows = [_BarRow(case.name, False, case.time_us, 1, _roof_note(case.roof))]
    for name, matchup in case.rivals.items():
        label = f"{_RIVAL} {name}"
        if matchup is None:
            rows.append(_BarRow(label, True, None, None, plain(tr("no time"), words.UNSURE)))
        else:
            note = joined(plain(tr("kernel is"), words.QUIET), _lead(matchup))
            rows.append(_BarRow(label, True, matchup.time_us, 1 / matchup.ratio, note))
    return rows


def _roof_note(roof: Headroom | None) -> Text:
    if roof is None:
        return Text()
    floor = f"{figures.duration(roof.floor_us)}, {tr(roof.cause.value)}"
    return joined(_share(roof), plain(f"({floor})", words.QUIET))


@dataclass(frozen=True)
class _Columns:
    """The widths that all rows share. A note that has no room beside its row goes under it."""

    width: int
    name_cells: int
    bar_cells: int
    time_cells: int
    notes_fit: bool

    @classmethod
    def fitting(cls, rows: Sequence[_BarRow], width: int) -> "_Columns":
        most_cells = max(width // 3, min(width // 2, _RIVAL_NAME_CELLS + len(f"{_RIVAL} ")))
        # A case whose name is too long has a line for it, and so needs no room here.
        names = [row for row in rows if row.is_rival or _name_cells(row.name) <= most_cells]
        longest_name = max((_name_cells(row.name) for row in names), default=0)
        name_cells = max(1, min(longest_name, most_cells))
        time_cells = max(len(figures.duration(row.time_us)) for row in rows if row.time_us)
        room_cells = width - name_cells - time_cells - len("  ")
        beside_notes = room_cells - max(row.note.cell_len for row in rows) - len("  ")
        notes_fit = beside_notes >= _GOOD_BAR_CELLS
        bar_cells = min(_LONGEST_BAR_CELLS, beside_notes if notes_fit else room_cells)
        return cls(width, name_cells, bar_cells, time_cells, notes_fit)

    def lines(self, case: CaseDistance, row: _BarRow, has_bars: bool) -> Iterator[Text]:
        name = _fitted(row.name, self.name_cells, _RIVAL_STYLE if row.is_rival else "bold")
        if not row.is_rival and _name_cells(row.name) > self.name_cells:
            yield plain(one_line(row.name), "bold")
            name = Text(" " * self.name_cells)
        if row.time_us is None or row.speed is None:
            yield joined(name, row.note)
            return
        bar = None
        if has_bars and self.bar_cells >= _SHORTEST_BAR_CELLS:
            style = _RIVAL_STYLE if row.is_rival else words.ACCENT
            bar = _bar(case, row.speed, self.bar_cells, style)
        line = joined(name, bar, _time(row.time_us, self.time_cells))
        if self.notes_fit or not row.note:
            yield joined(line, row.note, between="  ")
        else:
            yield line
            yield Text(" " * (line.cell_len - row.note.cell_len)) + row.note


@dataclass(frozen=True)
class DistanceBars:
    """Each case in full, with a bar for each of its rivals under its own."""

    distances: Distances

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        cases = self.distances.cases
        groups = [_bar_rows(case) for case in cases]
        columns = _Columns.fitting([row for group in groups for row in group], options.max_width)
        has_bars = any(map(_has_bar, cases))
        for case, group in zip(cases, groups, strict=True):
            for row in group:
                yield from columns.lines(case, row, has_bars)
            if case.rivals:
                yield Text()
        caption = [plain(line, words.QUIET) for line in _caption(cases)]
        key = _key(self.distances, marks_rivals=False)
        yield joined(*caption, key, _origin(self.distances), between="\n")


def _caption(cases: Sequence[CaseDistance]) -> Iterator[str]:
    if any(case.roof for case in cases):
        yield tr("Longer is faster. {mark} estimated roof", mark=_ROOF)
        if not all(case.roof for case in cases):
            yield tr("Without {mark}, no roof is known.", mark=_ROOF)
    elif any(map(_has_bar, cases)):
        yield tr("Longer is faster. No roof is known.")
    else:
        yield tr("No roof is known.")
