"""A table's rows as entries, whether it came from Markdown or from a spreadsheet."""

from collections.abc import Sequence
from dataclasses import dataclass

from ktui.dead_ends.logs.columns import NAMING_ROLES, STATUS_ROLES, ColumnRole, role_of
from ktui.dead_ends.logs.entries import EntryOrSkipped, Skipped
from ktui.dead_ends.logs.fields import LabelledText, read_attempt
from ktui.dead_ends.logs.filler import names_something
from ktui.dead_ends.logs.statuses import has_decision
from ktui.language import tr
from ktui.model.memory import Outcome


@dataclass(frozen=True)
class LogRow:
    """A row of a table, with the line that it starts on."""

    line: int
    cells: tuple[str, ...]

    @property
    def text(self) -> str:
        """The cells that are not empty, as one line."""
        return " | ".join(filter(None, self.cells))


def read_table(
    header: LogRow, rows: Sequence[LogRow], inherited: Outcome | None
) -> list[EntryOrSkipped]:
    """Read each row as an attempt. A table that holds no attempts is skipped as a whole.

    A header of empty cells stands for none: the columns are then told by what they hold.
    """
    rows = [row for row in rows if row.text and row.cells != header.cells]
    roles = _roles(header, rows)
    if not any(role in NAMING_ROLES for role in roles):
        return [Skipped(header.line, header.text, tr("no column says what was tried"))]
    attempts = [_read_row(header, roles, row, inherited) for row in rows]
    has_status = any(role in STATUS_ROLES for role in roles)
    if not has_status and all(isinstance(attempt, Skipped) for attempt in attempts):
        return [Skipped(header.line, header.text, tr("no column gives a status"))]
    return attempts


def is_decision(cell: str) -> bool:
    """Whether the cell holds a decision, such as "keep", and nothing else."""
    return has_decision(cell) and not names_something(cell)


def _read_row(
    header: LogRow, roles: Sequence[ColumnRole | None], row: LogRow, inherited: Outcome | None
) -> EntryOrSkipped:
    if any(row.cells[len(roles) :]):
        why = tr("more cells than the header has; quote the text that holds a separator")
        return Skipped(row.line, row.text, why)
    values = list(map(LabelledText, roles, header.cells, row.cells))
    return read_attempt(row.line, values, inherited)


def _roles(header: LogRow, rows: Sequence[LogRow]) -> list[ColumnRole | None]:
    """Each column's role, by its name, or else by what it holds."""
    roles = [role_of(name) if name else None for name in header.cells]
    unknown = [column for column, role in enumerate(roles) if role is None]

    def cells_of(column: int) -> list[str]:
        return [row.cells[column] for row in rows if column < len(row.cells)]

    if ColumnRole.STATUS not in roles:
        for column in unknown:
            if sum(map(is_decision, cells_of(column))) > len(rows) / 2:
                roles[column] = ColumnRole.STATUS
                break
    if ColumnRole.STATUS in roles and not header.text:
        wordiest = max(unknown, key=lambda column: len("".join(cells_of(column))))
        roles[wordiest] = ColumnRole.DESCRIPTION
    return roles
