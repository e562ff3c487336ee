"""A kernel's source with its gutter of heat, its machine code, and the difference an edit made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.syntax import Syntax
from rich.text import Text

from ktui.code import glossary
from ktui.code.costs import KernelCosts, LineCost
from ktui.code.diff import DiffRow, hunks
from ktui.code.ttgir import operation_of
from ktui.code.view import CodeView, KernelCode
from ktui.code.words import LEAST_SHARE, line_figures, percent, stall_in_brief
from ktui.display import words
from ktui.display.ran import change_lines
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model.code import INSTRUCTION_BYTES, CodeStage, SourceLine, opcode_of
from ktui.model.code_words import kinds_in_words, spills_in_words
from ktui.model.text import printable

_EIGHTHS = " ▏▎▍▌▋▊▉█"
_HOT, _WARM = 0.2, 0.05
_FEW_SAMPLES = 200
_LONGEST_HIGHLIGHTED = 400_000


def highlighted(file: str, text: str) -> list[Text]:
    """Each line of a file, in colour."""
    lines = [printable(line.rstrip("\r")).expandtabs(4) for line in text.split("\n")]
    lexer = Syntax("", "python" if file.endswith(".py") else "cuda").lexer
    if lexer is None or len(text) > _LONGEST_HIGHLIGHTED:
        return [Text(line) for line in lines]
    theme = Syntax.get_theme("ansi_dark")
    coloured = [Text()]
    for token, piece in lexer.get_tokens("\n".join(lines)):
        for number, part in enumerate(piece.split("\n")):
            if number:
                coloured.append(Text())
            coloured[-1].append(part, theme.get_style_for_token(token))
    return coloured[: len(text.removesuffix("\n").split("\n"))]


def heat_style(share: float) -> str:
    """The colour of a share of the samples."""
    if share >= _HOT:
        return f"bold {words.BAD}"
    return words.UNSURE if share >= _WARM else words.QUIET


def _bar(part: float, cells: int) -> str:
    full, rest = divmod(max(1, round(part * cells * 8)), 8)
    return (_EIGHTHS[-1] * full + _EIGHTHS[rest]).ljust(cells)[:cells]


class Gutter:
    """What stands before each line of source. A column that no line fills is left out."""

    def __init__(self, costs: KernelCosts, is_roomy: bool) -> None:
        self._costs = costs
        self._is_roomy = is_roomy
        self._bar_cells = 5 if is_roomy else 2
        top = costs.ranking[0] if costs.ranking else None
        self._most = (top.share or len(top.own)) if top else 1
        cells_of = self._sampled if costs.samples else self._counted
        self._cells = {place: cells_of(line) for place, line in costs.lines.items()}
        limits = (4, self._bar_cells, 40 if is_roomy else 20, 14)
        columns = zip(*self._cells.values(), strict=True)
        widths = (max(cell.cell_len for cell in column) for column in columns)
        self._widths = [min(pair) for pair in zip(widths, limits, strict=False)]
        self.cells = sum(width + 1 for width in self._widths if width)

    def of(self, place: SourceLine) -> Text:
        """A line's gutter, which is `cells` wide."""
        gutter = Text()
        for column, cell in enumerate(self._cells.get(place, ())):
            if width := self._widths[column]:
                cell = cell.copy()
                cell.truncate(width, overflow="ellipsis")
                cell.align("left" if column else "right", width)
                gutter.append_text(cell).append(" ")
        gutter.pad_right(self.cells - gutter.cell_len)
        return gutter

    def _sampled(self, line: LineCost) -> list[Text]:
        style = heat_style(line.share)
        figure = bar = remark = Text()
        if line.share >= LEAST_SHARE:
            figure = plain(percent(line.share), style)
            bar = plain(_bar(line.share / self._most, self._bar_cells), style)
            remark = plain(stall_in_brief(line), "" if line.share >= _WARM else words.QUIET)
        awaited = line.awaited
        if awaited and line.share >= _WARM:
            remark = joined(remark, plain(f"←{_near(awaited, line.place)}", words.ACCENT))
        elif awaited:
            remark = plain(tr("waits for {line}", line=_near(awaited, line.place)), words.ACCENT)
        elif line.called > max(line.share, LEAST_SHARE):
            remark = plain(tr("calls {share}", share=percent(line.called)), words.QUIET)
        return [figure, bar, remark, plain(self._waste(line), words.BASELINE)]

    def _waste(self, line: LineCost) -> str:
        if line.conflict_ways:
            wording = tr("{ways:.2g}-way banks") if self._is_roomy else tr("{ways:.2g}-way")
            return wording.format(ways=line.conflict_ways)
        if line.sector_ratio:
            wording = tr("{ratio:.2g}x sectors") if self._is_roomy else "{ratio:.2g}x"
            return wording.format(ratio=line.sector_ratio)
        return ""

    def _counted(self, line: LineCost) -> list[Text]:
        counts = self._costs.census_of(line)
        kinds = kinds_in_words(counts)
        if counts.get("local"):
            kinds.insert(0, tr("{count} local", count=counts["local"]))
        return [
            plain(len(line.own), words.QUIET),
            plain(_bar(len(line.own) / self._most, self._bar_cells), "blue"),
            plain(tr(", ").join(kinds), words.UNSURE if counts.get("local") else ""),
        ]


def _near(place: SourceLine, here: SourceLine) -> str:
    """A line as seen from another: by its number alone, within one file."""
    return str(place.line) if place.file == here.file else _brief(place)


def _brief(place: SourceLine) -> str:
    return f"{PurePosixPath(place.file).name}:{place.line}"


def origin(view: CodeView, code: KernelCode) -> str:
    """Where the code and its samples come from."""
    architecture = code.listing.facts.architecture
    if view.run is None and code.profile is None:
        return tr("built for {architecture}, not launched", architecture=architecture)
    return " ".join(filter(None, (view.case, code.profile or view.run, architecture)))


def resources(code: KernelCode) -> Text:
    """A kernel's registers, spills, shared memory and occupancy, and then its instructions."""
    counts, fitting = code.counts, code.occupancy
    shared = tr("{count} B of shared memory", count=counts["shared_bytes"])
    parts = [
        plain(tr("{count} registers", count=counts["registers"])),
        plain(spills_in_words(counts), words.UNSURE if counts.get("local") else ""),
        plain(fitting.words) if fitting else None,
        plain(shared) if counts["shared_bytes"] else None,
        plain(tr("{count} instructions", count=counts["instructions"])),
        *(plain(each, words.QUIET) for each in kinds_in_words(counts)),
    ]
    return joined(*parts, between=" · ")


def caveats(code: KernelCode) -> list[str]:
    """What a reader of the gutter should know."""
    costs, found = code.costs, []
    if not code.listing.sources:
        found.append(tr("This binary has no source lines. Build it with -lineinfo."))
    elif costs.unplaced >= _WARM:
        wording = (
            tr("The compiler gave no line to {share} of the samples.")
            if costs.samples
            else tr("The compiler gave no line to {share} of the instructions.")
        )
        found.append(wording.format(share=percent(costs.unplaced)))
    if costs.counts and costs.samples < _FEW_SAMPLES:
        found.append(tr("Only {count} samples: the shares are rough.", count=costs.samples))
    return found


def line_detail(costs: KernelCosts, line: LineCost) -> RenderableType:
    """A line's figures, the line that it waits for, and what its stall means."""
    figures = [plain(each) for each in line_figures(costs, line)]
    if awaited := line.awaited:
        wording = tr("waits for line {line} in {share} of the samples")
        waiting = wording.format(
            line=_near(awaited, line.place), share=percent(line.awaits[awaited])
        )
        figures.insert(1, plain(waiting, words.ACCENT))
    if callers := costs.callers_of(line):
        places = ", ".join(_near(each, line.place) for each in callers)
        figures.append(plain(tr("inlined at {lines}", lines=places), words.ACCENT))
    is_telling = line.stall and line.share >= LEAST_SHARE
    meaning = glossary.explain_stall(line.stall or "") if is_telling else None
    first_row = joined(*figures, between=" · ")
    first_row.no_wrap, first_row.overflow = True, "ellipsis"
    return Group(first_row, plain(meaning or "", words.QUIET))


def code_row(code: KernelCode, stage: CodeStage, index: int) -> Text:
    """A row of machine code. An instruction has its address, and its share if it has one."""
    text = code.listing.rows(stage)[index].text
    row = _with_opcode_marked(text, stage)
    if stage is not CodeStage.SASS:
        return row
    address = plain(f"{index * INSTRUCTION_BYTES:04x}", words.QUIET)
    if not code.costs.samples:
        return joined(address, row)
    share = code.costs.caused[index]
    figure = percent(share) if share >= LEAST_SHARE else ""
    return joined(plain(f"{figure:>4}", heat_style(share)), address, row)


def _opcode(text: str, stage: CodeStage) -> str:
    return operation_of(text) if stage is CodeStage.TTGIR else opcode_of(text.lstrip("{ "))


def _with_opcode_marked(text: str, stage: CodeStage) -> Text:
    row = plain(text.strip() if stage is CodeStage.TTGIR else text)
    if opcode := _opcode(text, stage):
        start = row.plain.find(opcode)
        row.stylize(words.ACCENT, start, start + len(opcode))
    return row


def mnemonic_detail(text: str, stage: CodeStage) -> Text:
    """A row's mnemonic, explained in a line."""
    explain = {
        CodeStage.SASS: glossary.explain_sass,
        CodeStage.PTX: glossary.explain_ptx,
        CodeStage.TTGIR: glossary.explain_ttgir,
    }
    opcode = _opcode(text, stage)
    if not opcode or text.endswith(":"):
        return Text()
    meaning = explain[stage](opcode) or tr("ktui does not know this one.")
    return joined(plain(opcode, f"bold {words.ACCENT}"), plain(meaning), between="  ")


def summary(view: CodeView) -> Text:
    """What the edit did, if there is one."""
    unedited = plain(tr("There is no edit."), words.UNSURE) if view.is_unedited else None
    return joined(unedited, change_lines(view.change), between="\n")


@dataclass(frozen=True)
class DiffLine:
    """A line of the full diff. One without a `row` is a heading."""

    text: str
    row: DiffRow | None = None


def diff_lines(view: CodeView, stage: CodeStage) -> Iterator[DiffLine]:
    """The changed rows of every kernel that both sides have, under a heading for each group."""
    for old, new in view.pairs:
        for hunk in hunks(old.listing, new.listing, stage):
            removed, added = (sum(row.sign == sign for row in hunk) for sign in "-+")
            yield DiffLine(f"@@ {view.names[new.listing.name]}: -{removed} +{added}")
            yield from (DiffLine(row.text.strip(), row) for row in hunk)


def place_cells(lines: Sequence[DiffLine]) -> int:
    """How wide the column of source lines must be."""
    places = {line.row.source for line in lines if line.row and line.row.source}
    return max((cell_len(_brief(place)) for place in places), default=0)


def diff_line(line: DiffLine, cells: int) -> Text:
    """A line of the diff, after the source line that it comes from on its own side."""
    if line.row is None:
        return plain(line.text, f"bold {words.ACCENT}")
    place = plain(_brief(line.row.source) if line.row.source else "", words.QUIET)
    place.align("left", cells)
    style = {"-": words.BAD, "+": words.GOOD}.get(line.row.sign, words.QUIET)
    return joined(place, plain(f"{line.row.sign} {line.text}", style))
