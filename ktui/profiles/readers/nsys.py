"""Nsight Systems' summary of kernels, as CSV or as the columns that it prints."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.profile import Format, Profile, ProfiledKernel
from ktui.profiles.counters import nanoseconds_in
from ktui.profiles.numbers import Notation, NumberError
from ktui.profiles.readers.kernel_totals import KernelTotals, dimensions, size_counters
from ktui.profiles.tables import delimiter_of, header_cells, numbered_rows

NsysRow = dict[str, str]

_TOTAL = re.compile(r"total time ?(?:\((.*)\))?")
_FIGURE = re.compile(r"time|total|avg|average|med|min|max|stddev")
_WITH_UNIT = re.compile(r"(.*\d)\s?(%|[nuµμm]?s)")
_WIDE_SPACE = re.compile(r" {2,}")


def is_header(line: str) -> bool:
    """Whether the line heads a summary of kernels."""
    names = _names(line)
    return {"instances", "name"} <= set(names) and any(map(_TOTAL.fullmatch, names))


def read(path: Path, number: int, header: str, lines: Iterator[str]) -> Profile:
    """Read the table under `header`, which is line `number`."""
    names = _names(header)
    total = next(filter(None, map(_TOTAL.fullmatch, names)))
    # Releases that named no unit wrote only nanoseconds, and spelled "Average" out.
    unit = total[1] or ("ns" if "average" in names else "")
    rows = list(_rows(path, number, header, lines))
    if not rows:
        raise InputError(tr("{path} has a header, but no kernels under it.", path=path))
    figures = chain.from_iterable(_figures(row) for _, row in rows)
    notation = Notation.of(_split_unit(text)[0] for text in figures)
    totals: KernelTotals[NsysRow] = KernelTotals()
    for line, row in rows:
        try:
            total_us = _microseconds(notation, row[total[0]], unit)
            totals.add(row["name"], row, total_us, notation.count(row["instances"]))
        except NumberError as error:
            raise InputError(f"{path}:{line}: {error}") from None
    notes = []
    if any(is_header(line) for line in lines if "Instances" in line):
        notes.append(tr("The file has several summaries of kernels. Only the first was read."))
    return totals.profile(Format.NSYS, _describe, notes=notes)


def _microseconds(notation: Notation, cell: str, column_unit: str) -> float | None:
    text, own_unit = _split_unit(cell)
    unit_ns = nanoseconds_in(own_unit or column_unit)
    time = notation.read(text, whole=unit_ns == 1)
    if time is None or time < 0:
        return None
    if unit_ns is None:
        raise NumberError(tr("the duration has no known unit of time."))
    return time * unit_ns / 1000


def _split_unit(cell: str) -> tuple[str, str]:
    """A cell's number and its unit, which the GUI puts in every cell."""
    found = _WITH_UNIT.fullmatch(cell)
    return (found[1], found[2]) if found else (cell, "")


def _figures(row: NsysRow) -> list[str]:
    return [row[name] for name in row if _FIGURE.match(name)]


def _names(header: str) -> list[str]:
    cells = _WIDE_SPACE.split(header.strip()) if _in_columns(header) else header_cells(header)
    return [unicodedata.normalize("NFKC", cell).lower() for cell in cells]


def _in_columns(header: str) -> bool:
    return delimiter_of(header) not in header


def _rows(
    path: Path, number: int, header: str, lines: Iterator[str]
) -> Iterator[tuple[int, NsysRow]]:
    """The rows up to the next report's title or header. Other reports' rows look the same."""
    names = _names(header)
    if _in_columns(header):
        split = (_WIDE_SPACE.split(line.strip(), len(names) - 1) for line in lines)
        rows: Iterator[tuple[int, list[str]]] = enumerate(split, number + 1)
    else:
        rows = numbered_rows(path, lines, delimiter_of(header), number + 1)
    after_gap = False
    for line, cells in rows:
        row = dict(zip(names, map(str.strip, cells), strict=False))
        words = " ".join(cells).lower()
        if not words.strip(" -+=|:"):
            after_gap = True
        elif sum(figure[:1].isdigit() for figure in _figures(row)) > 1:
            if "name" not in row or any(cells[len(names) :]):
                raise InputError(f"{path}:{line}: {tr('this row does not match the header.')}")
            if row["name"]:
                yield line, row
            after_gap = False
        elif [cell.strip().lower() for cell in cells] == names:
            continue
        elif after_gap or "time" in words or words.startswith("processing"):
            return


def _describe(kernel: ProfiledKernel, row: NsysRow) -> ProfiledKernel:
    grid, block = (dimensions(row.get(name, "")) for name in ("gridxyz", "blockxyz"))
    return replace(kernel, grid=grid, block=block, counters=size_counters(grid, block))
