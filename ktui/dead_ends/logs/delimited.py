"""A results file with tabs, commas or semicolons between its cells."""

import csv
import io
from pathlib import Path

from ktui.dead_ends.logs.columns import ColumnRole, role_of
from ktui.dead_ends.logs.entries import Found, Skipped
from ktui.dead_ends.logs.fields import NAMING
from ktui.dead_ends.logs.tables import LogRow, is_decision, read_table
from ktui.errors import InputError
from ktui.language import tr
from ktui.model.text import one_line

_DELIMITERS = "\t,;|，"
_HEADER_WITHIN = 30


def read_delimited(path: Path, text: str) -> list[Found] | None:
    """None if no delimiter makes a table of the text."""
    top = text.split("\n")[:_HEADER_WITHIN]
    scores = [
        (_known_columns(_cells(line, delimiter)), -number, delimiter)
        for number, line in enumerate(top)
        for delimiter in _DELIMITERS
    ]
    known, number, delimiter = max(scores)
    if not known:
        return _read_without_header(path, text, top)
    header, *rows = _rows(path, text, delimiter, -number)
    if role_of(header.cells[-1]) in (*NAMING, ColumnRole.REASON):
        rows = [_rejoined(row, len(header.cells), delimiter) for row in rows]
    above = [
        Skipped(at + 1, one_line(line), tr("above the header"))
        for at, line in enumerate(top[:-number])
        if line.strip(f'{_DELIMITERS} "')
    ]
    return [*above, *read_table(header, rows, None)]


def _known_columns(cells: list[str]) -> int:
    roles = {role_of(cell) for cell in cells} - {None, ColumnRole.BOOKKEEPING}
    # A row whose status is "keep" must not pass for a header with a column "Keep?".
    if sum(map(bool, cells)) < 2 or not roles - {ColumnRole.ANSWER}:
        return 0
    return 0 if any(cell[:1].isdigit() and "." in cell for cell in cells) else len(roles)


def _read_without_header(path: Path, text: str, top: list[str]) -> list[Found] | None:
    lines = [line for line in top if line.strip()]
    for delimiter in _DELIMITERS:
        table = [cells for line in lines if len(cells := _cells(line, delimiter)) > 1]
        if 2 * sum(any(map(is_decision, cells)) for cells in table) > len(lines):
            rows = _rows(path, text, delimiter, 0)
            widths = sorted(len(row.cells) for row in rows if row.text)
            return list(read_table(LogRow(1, ("",) * widths[len(widths) // 2]), rows, None))
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    start = line[: csv.field_size_limit() - 1]
    return [one_line(cell) for cell in next(csv.reader([start], delimiter=delimiter), [])]


def _rows(path: Path, text: str, delimiter: str, skip: int) -> list[LogRow]:
    body = text.split("\n", skip)[-1]
    try:
        return _split(path, body, delimiter, skip, quoted=True)
    except InputError:
        if delimiter != "\t":
            raise
        # Scripts append to a TSV without quoting, so a lone quotation mark is only text.
        return _split(path, body, delimiter, skip, quoted=False)


def _split(path: Path, body: str, delimiter: str, skip: int, quoted: bool) -> list[LogRow]:
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in io.StringIO(body)),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows, line = [], skip + 1
    try:
        for cells in reader:
            rows.append(LogRow(line, tuple(map(one_line, cells))))
            line = skip + reader.line_num + 1
    except csv.Error as error:
        message = tr("check the quotation marks in this row ({error}).", error=error)
        raise InputError(f"{path}:{line}: {message}") from None
    return rows


def _rejoined(row: LogRow, width: int, delimiter: str) -> LogRow:
    """Free text in the last column often holds the delimiter, unquoted."""
    last = f"{delimiter.strip()} ".join(filter(None, row.cells[width - 1 :]))
    return LogRow(row.line, (*row.cells[: width - 1], last))
