"""Entries in Markdown: rows of tables, bullets, and headings with fields under them."""

from collections.abc import Iterator, Sequence

from ktui.dead_ends.logs.columns import ColumnRole, role_of
from ktui.dead_ends.logs.entries import Found, LogEntry, Skipped
from ktui.dead_ends.logs.fields import NAMING, LabelledText, read_record, stated_outcomes
from ktui.dead_ends.logs.outline import LABELLED, NodeKind, OutlineNode, outline
from ktui.dead_ends.logs.sentences import group_outcome, names_something, read_sentence
from ktui.dead_ends.logs.tables import read_table
from ktui.language import tr
from ktui.model.memory import Outcome

_TEXT = (NodeKind.BULLET, NodeKind.PARAGRAPH)
_VERDICTS = (ColumnRole.STATUS, ColumnRole.ANSWER)


def read_markdown(text: str) -> list[Found]:
    return list(_read_all(outline(text), None))


def _read_all(blocks: Sequence[OutlineNode], inherited: Outcome | None) -> Iterator[Found]:
    outcome = inherited
    for block in blocks:
        if block.kind in (NodeKind.PARAGRAPH, NodeKind.HEADING):
            outcome = inherited
        if block.kind is NodeKind.PARAGRAPH and (group := group_outcome(block.text)):
            outcome = group  # "Rejected:" above a list.
        else:
            yield from _read(block, outcome)


def _read(block: OutlineNode, inherited: Outcome | None) -> Iterator[Found]:
    if block.kind is NodeKind.TABLE:
        yield from read_table(block.rows[0], block.rows[1:], inherited)
    elif block.text.startswith("|"):
        yield Skipped(block.line, block.text, tr("a table row with no header above it"))
    elif block.kind is NodeKind.PARAGRAPH:
        # Prose is not reported as skipped: most of it was never meant as an entry.
        if read_sentence(block.text).status:
            yield read_record(
                block.line, [LabelledText(ColumnRole.DIRECTION, "", block.text)], None
            )
    elif block.children and (group := group_outcome(block.text)) and not _has_direction(block):
        yield from _read_all(block.children, group)
    elif _is_entry(block, inherited):
        yield read_record(block.line, _values(block), inherited)
        rest = [each for each in block.children if each.kind not in _TEXT]
        yield from (each for each in _read_all(rest, None) if isinstance(each, LogEntry))
    else:
        yield from _read_all(block.children, inherited)


def _has_direction(block: OutlineNode) -> bool:
    return any(each.role in NAMING[:2] for each in _values(block)[1:])


def _is_entry(block: OutlineNode, inherited: Outcome | None) -> bool:
    """Whether the block is one attempt, and not a section or a list that holds several."""
    if not block.children:
        return block.kind is NodeKind.BULLET or bool(inherited or read_sentence(block.text).status)
    title, *body = _values(block)
    if read_sentence(block.text).status and names_something(block.text):
        return True
    if sum(each.role is ColumnRole.STATUS for each in body) > 2:
        return False
    bullets = [each for each in block.children if each.kind is NodeKind.BULLET and not _field(each)]
    sentences = [read_sentence(each.text) for each in bullets]
    tables = (each for each in block.children if each.kind is NodeKind.TABLE)
    if any(each.status and each.direction for each in sentences) or any(
        isinstance(row, LogEntry) for table in tables for row in _read(table, inherited)
    ):
        return any(each.role in _VERDICTS for each in body) and bool(stated_outcomes(body))
    if any(each.role in (*_VERDICTS, ColumnRole.DIRECTION) for each in body):
        return True
    if any(each.kind is NodeKind.HEADING for each in block.children) or not names_something(
        title.text
    ):
        return False
    if stated_outcomes(body) or any(each.status for each in sentences):
        return True
    only_bullets = block.kind is NodeKind.HEADING and len(bullets) == len(block.children) > 1
    return bool(inherited) and not only_bullets


def _values(block: OutlineNode) -> list[LabelledText]:
    """The block's own text, then the text under it."""
    values = [LabelledText(ColumnRole.DIRECTION, "", block.text)]
    for child in block.children:
        if child.kind in _TEXT:
            values.append(_field(child) or LabelledText(ColumnRole.REASON, "", _flattened(child)))
        elif child.kind is NodeKind.HEADING and (role := role_of(child.text)):
            values.append(
                LabelledText(role, child.text, "; ".join(map(_flattened, child.children)))
            )
    return values


def _field(block: OutlineNode) -> LabelledText | None:
    labelled = LABELLED.match(_flattened(block))
    role = role_of(labelled[1]) if labelled else None
    if not labelled or not role or (role is ColumnRole.ANSWER and names_something(labelled[2][3:])):
        return None
    return LabelledText(role, labelled[1], labelled[2].lstrip("; "))


def _flattened(block: OutlineNode) -> str:
    return "; ".join(filter(None, [block.text, *map(_flattened, block.children)]))
