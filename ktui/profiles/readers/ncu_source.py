"""The source page of an Nsight Compute report: what was counted for each instruction."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path

from ktui.model.code import InstructionCounts, SampledKernel, length_without_padding, mnemonic_of
from ktui.profiles.readers.ncu_report import exported

_PAGE = ("--page", "source", "--print-source", "sass")
_WARP = 32
_TRAFFIC = {
    "executed": "Instructions Executed",
    "sectors": "L2 Theoretical Sectors Global",
    "excess_sectors": "L2 Theoretical Sectors Global Excessive",
    "local_sectors": "L2 Theoretical Sectors Local",
    "wavefronts": "L1 Wavefronts Shared",
    "excess_wavefronts": "L1 Wavefronts Shared Excessive",
}
# The page abbreviates the names that these stalls have everywhere else.
_STALLS = {
    "dispatch": "dispatch_stall",
    "imc": "imc_miss",
    "lg": "lg_throttle",
    "long_sb": "long_scoreboard",
    "math": "math_pipe_throttle",
    "mio": "mio_throttle",
    "no_inst": "no_instruction",
    "short_sb": "short_scoreboard",
    "sleep": "sleeping",
    "tex": "tex_throttle",
}


def read_samples(report: Path) -> tuple[SampledKernel, ...]:
    """Have ncu export a report's source page, and read that."""
    with exported(report, _PAGE) as table, table.open(newline="", errors="replace") as lines:
        return samples_in(lines)


def samples_in(lines: Iterable[str]) -> tuple[SampledKernel, ...]:
    """Read the page, and add up the launches of each binary."""
    launches: dict[tuple[str, tuple[str, ...]], list[list[InstructionCounts]]] = {}
    for name, rows in _launches(lines):
        texts = [" ".join(row["Source"].split()) for row in rows]
        length = length_without_padding([mnemonic_of(text) for text in texts])
        counts = [_counts(row) for row in rows[:length]]
        launches.setdefault((name, tuple(texts[:length])), []).append(counts)
    return tuple(
        SampledKernel(name, texts, tuple(map(_total, zip(*each, strict=True))))
        for (name, texts), each in launches.items()
        if texts
    )


def _launches(lines: Iterable[str]) -> list[tuple[str, list[dict[str, str]]]]:
    """Each launch has a heading of its own, with only the columns that apply to it."""
    launches: list[tuple[str, list[dict[str, str]]]] = []
    columns: list[str] = []
    for cells in csv.reader(lines):
        if len(cells) > 1 and cells[0] == "Kernel Name":
            launches.append((cells[1], []))
            columns = []
        elif "Source" in cells and not columns:
            columns = cells
        elif launches and columns and len(cells) == len(columns):
            launches[-1][1].append(dict(zip(columns, cells, strict=True)))
    return launches


def _counts(row: dict[str, str]) -> InstructionCounts:
    def number(column: str) -> int:
        digits = row.get(column, "").replace(",", "")
        return int(digits) if digits.isdecimal() else 0

    stalls = {name: number(column) for column, name in _stall_columns(row) if number(column)}
    if (unnamed := number("# Samples") - sum(stalls.values())) > 0:
        # The page has no column for the wait on a warpgroup's matrix product.
        mnemonic = mnemonic_of(row["Source"])
        name = "gmma" if mnemonic == "WARPGROUP" or mnemonic.endswith("GMMA") else "misc"
        stalls[name] = stalls.get(name, 0) + unnamed
    traffic = {name: number(column) for name, column in _TRAFFIC.items()}
    active = number("Thread Instructions Executed")
    idle_threads = _WARP * traffic["executed"] - active if active else 0
    return InstructionCounts(stalls=stalls, idle_threads=idle_threads, **traffic)


def _stall_columns(row: dict[str, str]) -> Iterator[tuple[str, str]]:
    for column in row:
        if column.startswith("stall_") and " " not in column:
            short = column.removeprefix("stall_")
            yield column, _STALLS.get(short, short)


def _total(launches: tuple[InstructionCounts, ...]) -> InstructionCounts:
    if len(launches) == 1:
        return launches[0]
    stalls = sum((Counter(each.stalls) for each in launches), Counter[str]())
    names = [field.name for field in fields(InstructionCounts) if field.name != "stalls"]
    totals = {name: sum(getattr(each, name) for each in launches) for name in names}
    return InstructionCounts(stalls=dict(stalls), **totals)
