"""A table's rows as entries, whether it came from Markdown or from a spreadsheet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ktui.dead_ends.logs.columns import ColumnRole, role_of
from ktui.dead_ends.logs.entries import Found, Skipped
from ktui.dead_ends.logs.fields import NAMING, LabelledText, read_record
from ktui.dead_ends.logs.sentences import names_something
from ktui.dead_ends.logs.statuses import Weight, fold, statuses_in
from ktui.language import tr
from ktui.model.memory import Outcome


@dataclass(frozen=True)
class LogRow:
    line: int
    cells: tuple[str, ...]

    @property
    def text(self) -> str:
        return " | ".join(filter(None, self.cells))


def read_table(
    header: LogRow, rows: Sequence[LogRow], inherited: Outcome | None
) -> Iterator[Found]:
    """A header of empty cells stands for none: the columns are then told by what they hold."""
    rows = [row for row in rows if row.text and row.cells != header.cells]
    roles = _roles(header, rows)
    if not any(role in NAMING for role in roles):
        yield Skipped(header.line, header.text, tr("no column says what was tried"))
        return
    found: list[Found] = []
    for row in rows:
        if any(row.cells[len(roles) :]):
            why = tr("more cells than the header has; quote the text that holds a separator")
            found.append(Skipped(row.line, row.text, why))
        else:
            values = [
                LabelledText(*each) for each in zip(roles, header.cells, row.cells, strict=False)
            ]
            found.append(read_record(row.line, values, inherited))
    has_status = ColumnRole.STATUS in roles or ColumnRole.ANSWER in roles
    if not has_status and all(isinstance(each, Skipped) for each in found):
        yield Skipped(header.line, header.text, tr("no column gives a status"))
    else:
        yield from found


def is_decision(cell: str) -> bool:
    found = statuses_in(fold(cell))
    return any(each.weight is Weight.DECISION for each in found) and not names_something(cell)


def _roles(header: LogRow, rows: Sequence[LogRow]) -> list[ColumnRole | None]:
    roles = [role_of(name) if name else None for name in header.cells]
    columns = [[row.cells[at] for row in rows if at < len(row.cells)] for at in range(len(roles))]
    unnamed = [at for at, role in enumerate(roles) if role is None]
    for at in unnamed if ColumnRole.STATUS not in roles else ():
        if 2 * sum(map(is_decision, columns[at])) > len(rows):
            roles[at] = ColumnRole.STATUS
            break
    if ColumnRole.STATUS in roles and not header.text:
        roles[max(unnamed, key=lambda at: len("".join(columns[at])))] = ColumnRole.DESCRIPTION
    return roles
