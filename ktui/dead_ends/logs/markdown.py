"""Entries in Markdown: rows of tables, bullets, and headings with fields under them."""

from collections.abc import Iterator, Sequence

from ktui.dead_ends.logs.columns import STATUS_ROLES, ColumnRole, role_of
from ktui.dead_ends.logs.entries import EntryOrSkipped, LogEntry, Skipped
from ktui.dead_ends.logs.fields import LabelledText, read_attempt, stated_outcomes
from ktui.dead_ends.logs.filler import names_something
from ktui.dead_ends.logs.headings import group_outcome
from ktui.dead_ends.logs.outline import LABELLED, NodeKind, OutlineNode, outline
from ktui.dead_ends.logs.sentences import read_sentence
from ktui.dead_ends.logs.tables import read_table
from ktui.language import tr
from ktui.model.memory import Outcome

_TEXT_KINDS = (NodeKind.BULLET, NodeKind.PARAGRAPH)
_MOST_STATUSES_OF_AN_ATTEMPT = 2


def read_markdown(text: str) -> list[EntryOrSkipped]:
    """Read every attempt in a Markdown log."""
    return list(_read_all(outline(text), None))


def _read_all(nodes: Sequence[OutlineNode], inherited: Outcome | None) -> Iterator[EntryOrSkipped]:
    """Read sibling nodes. A paragraph such as "Rejected:" speaks for the list under it."""
    outcome = inherited
    for node in nodes:
        if node.kind in (NodeKind.PARAGRAPH, NodeKind.HEADING):
            outcome = inherited
        if node.kind is NodeKind.PARAGRAPH and (of_group := group_outcome(node.text)):
            outcome = of_group
        else:
            yield from _read(node, outcome)


def _read(node: OutlineNode, inherited: Outcome | None) -> Iterator[EntryOrSkipped]:
    if node.kind is NodeKind.TABLE:
        header, *rows = node.rows
        yield from read_table(header, rows, inherited)
    elif node.text.startswith("|"):
        yield Skipped(node.line, node.text, tr("a table row with no header above it"))
    elif node.kind is NodeKind.PARAGRAPH:
        # Prose is not reported as skipped: most of it was never meant as an entry.
        if read_sentence(node.text).status:
            yield read_attempt(node.line, [_title(node)], None)
    elif of_group := _outcome_for_children(node):
        yield from _read_all(node.children, of_group)
    elif _is_one_attempt(node, inherited):
        yield read_attempt(node.line, [_title(node), *_body(node)], inherited)
        unread = [child for child in node.children if child.kind not in _TEXT_KINDS]
        yield from _entries_in(unread, None)
    else:
        yield from _read_all(node.children, inherited)


def _entries_in(nodes: Sequence[OutlineNode], inherited: Outcome | None) -> list[LogEntry]:
    return [each for each in _read_all(nodes, inherited) if isinstance(each, LogEntry)]


def _outcome_for_children(node: OutlineNode) -> Outcome | None:
    """The outcome that a node such as "Rejected" gives to the attempts under it."""
    outcome = group_outcome(node.text) if node.children else None
    if outcome is None:
        return None
    roles = {value.role for value in _body(node)}
    is_attempt_itself = ColumnRole.DIRECTION in roles or ColumnRole.DESCRIPTION in roles
    return None if is_attempt_itself else outcome


def _is_one_attempt(node: OutlineNode, inherited: Outcome | None) -> bool:
    """Whether the node is one attempt, and not a section or a list that holds several."""
    if not node.children:
        return node.kind is NodeKind.BULLET or bool(inherited or read_sentence(node.text).status)
    if read_sentence(node.text).status and names_something(node.text):
        return True

    body = _body(node)
    roles = [value.role for value in body]
    if roles.count(ColumnRole.STATUS) > _MOST_STATUSES_OF_AN_ATTEMPT:
        return False
    has_status_field = any(role in STATUS_ROLES for role in roles)
    bullets = [bullet for bullet in _children(node, NodeKind.BULLET) if not _field(bullet)]
    sentences = [read_sentence(bullet.text) for bullet in bullets]
    lists_attempts = any(sentence.status and sentence.direction for sentence in sentences)
    if lists_attempts or _entries_in(_children(node, NodeKind.TABLE), inherited):
        return has_status_field and bool(stated_outcomes(body))
    if has_status_field or ColumnRole.DIRECTION in roles:
        return True

    if _children(node, NodeKind.HEADING) or not names_something(node.text):
        return False
    if stated_outcomes(body) or any(sentence.status for sentence in sentences):
        return True
    heads_a_list = node.kind is NodeKind.HEADING and len(bullets) == len(node.children) > 1
    return inherited is not None and not heads_a_list


def _children(node: OutlineNode, kind: NodeKind) -> list[OutlineNode]:
    return [child for child in node.children if child.kind is kind]


def _title(node: OutlineNode) -> LabelledText:
    return LabelledText(ColumnRole.DIRECTION, "", node.text)


def _body(node: OutlineNode) -> list[LabelledText]:
    """The text under a node, as values. What has no known label is a reason."""
    values = []
    for child in node.children:
        if child.kind in _TEXT_KINDS:
            values.append(_field(child) or LabelledText(ColumnRole.REASON, "", _flattened(child)))
        elif child.kind is NodeKind.HEADING and (role := role_of(child.text)):
            text = "; ".join(map(_flattened, child.children))
            values.append(LabelledText(role, child.text, text))
    return values


def _field(node: OutlineNode) -> LabelledText | None:
    """The node as a field such as "Status: kept", if it has a known label."""
    labelled = LABELLED.match(_flattened(node))
    if labelled is None:
        return None
    label, text = labelled["label"], labelled["text"]
    role = role_of(label)
    if role is None:
        return None
    # "Kept: yes" is a field, but "Kept: wider tiles" is an attempt.
    if role is ColumnRole.ANSWER and names_something(text[len("yes") :]):
        return None
    return LabelledText(role, label, text.lstrip("; "))


def _flattened(node: OutlineNode) -> str:
    return "; ".join(filter(None, [node.text, *map(_flattened, node.children)]))
