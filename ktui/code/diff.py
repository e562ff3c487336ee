"""The difference between two listings, free of renamed registers and labels."""

from dataclasses import dataclass

from rapidfuzz.distance import Indel

from ktui.code.outline import outline
from ktui.model.code import CodeStage, Listing, SourceLine

_CONTEXT_ROWS = 3


@dataclass(frozen=True)
class DiffRow:
    """A row that was removed (`-`), added (`+`) or left (a space), with its side's source line."""

    sign: str
    text: str
    source: SourceLine | None


def hunks(old: Listing, new: Listing, stage: CodeStage) -> list[list[DiffRow]]:
    """Return each group of changed rows, with a few unchanged ones around it."""
    if not (old.rows(stage) and new.rows(stage)):
        return []
    rows: list[DiffRow] = []

    def add(sign: str, listing: Listing, start: int, end: int) -> None:
        for row in listing.rows(stage)[start:end]:
            rows.append(DiffRow(sign, row.text, row.chain[0] if row.chain else None))

    before, after = outline(old, stage), outline(new, stage)
    old_at = new_at = 0
    for block in Indel.opcodes(before, after).as_matching_blocks():
        add("-", old, old_at, block.a)
        add("+", new, new_at, block.b)
        old_at, new_at = block.a + block.size, block.b + block.size
        add(" ", new, block.b, new_at)

    changed = (index for index, row in enumerate(rows) if row.sign != " ")
    spans: list[range] = []
    for index in changed:
        start, end = max(0, index - _CONTEXT_ROWS), index + _CONTEXT_ROWS + 1
        if spans and start <= spans[-1].stop:
            start = spans.pop().start
        spans.append(range(start, end))
    return [rows[span.start : span.stop] for span in spans]


def line_in_edited(then: str, now: str, line: int) -> int:
    """Follow a line, from 1, of a file's earlier text to where it is now."""
    moved_by = 0
    for block in Indel.opcodes(then.splitlines(), now.splitlines()).as_matching_blocks():
        if block.a < line:
            moved_by = block.b - block.a
    return max(1, line + moved_by)
