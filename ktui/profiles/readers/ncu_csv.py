"""Nsight Compute's tables: the details, raw and summary pages, and the GUI's two exports."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.profile import Format, Profile
from ktui.profiles.counters import metric_id
from ktui.profiles.readers.ncu_launch import DEVICE_NAME, Cell, NcuLaunch, profile_of
from ktui.profiles.tables import delimiter_of, header_cells, numbered_rows

NumberedRows = Iterator[tuple[int, list[str]]]

_NAMES = ("kernel name", "function name", "demangled name", "mangled name")
# A summary has no ID, and may list one kernel under several NVTX ranges.
_IDENTITY = (
    *("id", "process id", "device", "grid size", "block size", "invocations"),
    "range:pl_type:pl_value:clr_type:color:msg_type:msg",
)
_WITH_UNIT = re.compile(r"(.*?) ?\[([^][]*)\](?: \(.*\))?")
_ID = re.compile(r"\d[\d,.' \u00a0\u202f]*")


def layout_of(header: str) -> Format | None:
    """Which table starts with this line, if any."""
    cells = list(filter(None, header_cells(header)))
    names = {cell.lower() for cell in cells}
    if {"kernel name", "metric name", "invocations", "average"} <= names:
        return Format.NCU_SUMMARY
    if {"id", "kernel name", "metric name", "metric value"} <= names:
        return Format.NCU_DETAILS
    if _is_vertical(cells):
        return Format.NCU_GUI
    if "id" not in names or names.isdisjoint(_NAMES):
        return None
    if "kernel name" in names and not any(map(_WITH_UNIT.fullmatch, cells)):
        return Format.NCU_RAW if any("__" in name for name in names) else None
    return Format.NCU_GUI if any(map(_names_a_counter, cells)) else None


def read(path: Path, layout: Format, number: int, header: str, lines: Iterator[str]) -> Profile:
    """Read the table under `header`, which is line `number`."""
    # The profiler's own messages are not CSV, and a quotation mark in one would open a cell.
    quiet = ("\n" if line.startswith("==") else line for line in chain([header], lines))
    rows = _filled_rows(path, numbered_rows(path, quiet, delimiter_of(header), number))
    if layout in (Format.NCU_DETAILS, Format.NCU_SUMMARY):
        launches = _row_per_metric(rows)
    elif _is_vertical(list(filter(None, header_cells(header)))):
        launches = _column_per_launch(rows)
    else:
        launches = _row_per_launch(rows)
    return profile_of(path, layout, launches)


def _names_a_counter(heading: str) -> bool:
    label, unit = _label_and_unit(heading)
    return "__" in (metric_id(label, unit) or "")


def _is_vertical(cells: list[str]) -> bool:
    return len(cells) > 1 and cells[0] == "ID" and all(map(str.isdecimal, cells[1:]))


def _filled_rows(path: Path, rows: NumberedRows) -> NumberedRows:
    """The rows that are not blank. Raises if the file ends within a launch's quoted cell."""
    line, cells = 0, [""]
    for line, cells in rows:
        if any(cells):
            yield line, [cell.strip() for cell in cells]
    if len(cells) > 1 and _ID.fullmatch(cells[0]) and cells[-1].endswith("\n"):
        raise InputError(f"{path}:{line}: {tr('the file ends in the middle of this row.')}")


def _row_per_metric(rows: NumberedRows) -> Iterator[NcuLaunch]:
    names = [name.lower() for name in next(rows)[1]]
    # Held to the end, as a spreadsheet may have sorted a launch's rows apart.
    launches: dict[tuple[object, ...], NcuLaunch] = {}
    run = 0
    for line, cells in rows:
        if "Metric Name" in cells:
            names, run = [name.lower() for name in cells], run + 1
            continue
        row = dict(zip(names, cells, strict=False))
        name, label = row.get("kernel name"), row.get("metric name")
        if not name or label is None or not _ID.fullmatch(row.get("id", "0")):
            continue
        key = (run, name, *map(row.get, _IDENTITY))
        if key not in launches:
            launches[key] = _launch(row, line)
        if label:
            value = row.get("metric value", row.get("average", ""))
            cell = Cell(value, row.get("metric unit", ""), line)
            launches[key].record(label, cell, row.get("body item label", ""))
        elif description := row.get("rule description"):
            launches[key].advise(row.get("rule name", ""), description)
    yield from launches.values()


def _row_per_launch(rows: NumberedRows) -> Iterator[NcuLaunch]:
    columns = [_label_and_unit(cell) for cell in next(rows)[1]]
    for line, cells in rows:
        if "ID" in cells:
            columns = [_label_and_unit(cell) for cell in cells]
            continue
        row = {
            label: Cell(text, unit, line)
            for (label, unit), text in zip(columns, cells, strict=False)
        }
        if launch := _launch_with_metrics(row):
            yield launch
        elif _holds_units(row):
            columns = [(label, row[label].text if label in row else "") for label, _ in columns]


def _holds_units(row: dict[str, Cell]) -> bool:
    words = {label.lower(): cell.text for label, cell in row.items()}
    return all(words.get(name) == "" for name in ("id", "kernel name"))


def _column_per_launch(rows: NumberedRows) -> Iterator[NcuLaunch]:
    columns: list[dict[str, Cell]] = []
    for line, (key, *values) in rows:
        if key == "ID":
            yield from filter(None, map(_launch_with_metrics, columns))
            columns = [{} for value in values if value]
        label, unit = _label_and_unit(key)
        for column, text in zip(columns, values, strict=False):
            column.setdefault(label, Cell(text, unit, line))
    yield from filter(None, map(_launch_with_metrics, columns))


def _launch_with_metrics(cells: dict[str, Cell]) -> NcuLaunch | None:
    words = {label.lower(): cell.text for label, cell in cells.items() if "__" not in label}
    if not _ID.fullmatch(words.get("id", "")) or not any(map(words.get, _NAMES)):
        return None
    launch = _launch(words, 0)
    for label, cell in cells.items():
        # These two hold three numbers here, and elsewhere their product.
        if label.lower() not in ("grid size", "block size"):
            launch.record(DEVICE_NAME if label.lower() == "device name" else label, cell)
    return launch


def _launch(row: dict[str, str], line: int) -> NcuLaunch:
    return NcuLaunch(
        name=next(filter(None, map(row.get, _NAMES))),
        grid=row.get("grid size", ""),
        block=row.get("block size", ""),
        capability=row.get("cc", ""),
        stream=tuple(row.get(name, "") for name in ("process id", "device", "stream")),
        invocations=Cell(row["invocations"], "", line) if "invocations" in row else None,
    )


def _label_and_unit(heading: str) -> tuple[str, str]:
    found = _WITH_UNIT.fullmatch(heading)
    return (found[1], found[2]) if found else (heading, "")
