"""What Nsight Compute prints to a terminal: a line per launch, then tables and rules."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from ktui.model.profile import Format, Profile
from ktui.model.text import printable
from ktui.profiles.readers.ncu_launch import Cell, NcuLaunch, profile_of

_AFTER_NAME = re.compile(
    r"(?: (?P<grid>\([\d, ]+\))x(?P<block>\([\d, ]+\)))?(?:, \d{4}-\w+-\d+ [\d:]+)?"
    r"(?P<facts>(?:, (?:(?:Green )?Context|Stream|Device|CC|Block Size|Grid Size|Invocations)"
    r" \w(?:[\w.]|,\d)*|, \d+ invocations?){1,8})\s*$"
)
_CAPABILITY = re.compile(r"CC ([\d.]+)")
_INVOCATIONS = re.compile(r"(?<=Invocations )[\d.,]+|\d+(?= invocation)")
_DEVICE, _STREAM = re.compile(r"Device \d+"), re.compile(r"Stream \d+")
_RULER = re.compile(r"\s*-+(?: +-+)+\s*")
_WIDE_SPACE = re.compile(r"\s{2,}|\t")
_RULE = re.compile(r"\s*(?:OPT|INF|WRN|ERR|OK) +(.*)")
_HEADING = re.compile(r"\s*(Section|Table Name) ?: (.*)")


def launch_in(line: str, number: int = 0) -> NcuLaunch | None:
    """The launch that this line opens, if any."""
    if "Stream" not in line and "nvocation" not in line:
        return None
    if not (found := _AFTER_NAME.search(line)):
        return None
    capability, count = _CAPABILITY.search(found["facts"]), _INVOCATIONS.search(found["facts"])
    if not count and "Context" not in found["facts"]:
        return None
    return NcuLaunch(
        name=line[: found.start()].strip(),
        grid=found["grid"] or "",
        block=found["block"] or "",
        capability=capability[1] if capability else "",
        stream=tuple("".join(each.findall(found["facts"])) for each in (_DEVICE, _STREAM)),
        invocations=Cell(count[0].rstrip(","), "", number) if count else None,
    )


def read(path: Path, number: int, lines: Iterator[str]) -> Profile:
    """Read the launches in `lines`, which start one above the first. That is on line `number`."""
    return profile_of(path, Format.NCU_TEXT, _launches(number, lines))


def _launches(first_number: int, lines: Iterator[str]) -> Iterator[NcuLaunch]:
    page = None
    for number, (above, line) in enumerate(pairwise(map(printable, lines)), first_number):
        if launch := launch_in(line, number):
            if page:
                yield page.finish()
            # In pasted text a long name may have a line to itself.
            launch.name = launch.name or above.strip()
            page = _Page(launch)
        elif page:
            page.take(number, line.rstrip())
    if page:
        yield page.finish()


@dataclass
class _Page:
    """The lines under one launch."""

    launch: NcuLaunch
    section: str = ""
    table: str = ""
    ruler: str = ""
    rows: list[tuple[str, Cell]] = field(default_factory=list)
    rule: list[str] = field(default_factory=list)

    def take(self, number: int, line: str) -> None:
        if heading := _HEADING.match(line):
            self.finish()
            self.table = heading[2]
            if heading[1] == "Section":
                self.section = heading[2]
        elif _RULER.fullmatch(line):
            self.finish()
            self.ruler = line
        elif rule := _RULE.match(line):
            self.finish()
            self.rule.append(rule[1])
        elif not line:
            self._end_rule()
        elif self.rule:
            self.rule.append(line)
        elif self.ruler:
            self._take_row(number, line)

    def finish(self) -> NcuLaunch:
        """End the table or the rule in hand."""
        self._end_rule()
        for label, cell in self.rows:
            self.launch.record(label, cell, self.table)
        self.rows, self.ruler = [], ""
        return self.launch

    def _end_rule(self) -> None:
        if self.rule:
            self.launch.advise(self.section, " ".join(self.rule))
        self.rule = []

    def _take_row(self, number: int, line: str) -> None:
        columns = [dashes.span() for dashes in re.finditer("-+", self.ruler)]
        label, *rest = _cells(line, columns)
        if label and any(rest):
            unit = rest[0] if len(rest) > 1 else ""
            self.rows.append((label, Cell(rest[-1], unit, number)))
        elif self.rows:
            # What outgrows its column is wrapped, at a space if it has one.
            name, cell = self.rows[-1]
            if not label:
                space = "" if _fills(cell.text, columns[-1]) else " "
                self.rows[-1] = name, cell._replace(text=cell.text + space + rest[-1])
            elif _fills(name, columns[0]) and "__" not in label:
                self.rows[-1] = name + label, cell


def _fills(text: str, column: tuple[int, int]) -> bool:
    start, end = column
    return len(text) % (end - start) == 0


def _cells(line: str, columns: list[tuple[int, int]]) -> list[str]:
    cells = [line[start:end].strip() for start, end in columns]
    edges = pairwise([(0, 0), *columns, (len(line), len(line))])
    between = "".join(line[end:start] for (_, end), (start, _) in edges)
    if between.strip() or cells[1][:1].isdigit() or any(map(_WIDE_SPACE.search, cells)):
        # Pasted text has lost its alignment, but still has its wide spaces.
        return _WIDE_SPACE.split(line.strip())
    return cells
