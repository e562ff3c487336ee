"""A Markdown file as a tree of headings, bullets, paragraphs and tables, in plain text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from ktui.dead_ends.logs.tables import LogRow
from ktui.model.markdown import without_deep_emphasis
from ktui.model.text import one_line


class NodeKind(Enum):
    """The kinds of Markdown block that a log's entries are written in."""

    HEADING = auto()
    BULLET = auto()
    PARAGRAPH = auto()
    TABLE = auto()


@dataclass
class OutlineNode:
    """A block with all that is under it. Only a table has `rows`, its header first."""

    kind: NodeKind
    line: int
    text: str = ""
    children: list["OutlineNode"] = field(default_factory=list)
    rows: list[LogRow] = field(default_factory=list)


LABELLED = re.compile(r"(?P<label>[^:：]{1,30}?)\s*[:：]\s*(?P<text>.*)")

_PASTED_BULLET = re.compile(r"^(\s*)[•·●][ \t]*", re.MULTILINE)
_ROW_OR_STATUS = re.compile(r"\||status|[✅❌⏸]")
# A star between operands is a product, and no emphasis.
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,2})(?=\S)(?P<text>[^*\n]+)(?<=\S)\1(?![a-zA-Z0-9*])")
# Next to Chinese punctuation, the parser leaves bold marks as text.
_CHINESE_BOLD = re.compile(r"\*\*(?P<text>[^*\n]*[\u3000-\u9fff\uff00-\uffef][^*\n]*)\*\*")
# Any other tag is more likely a template argument: `vec<half>`.
_HTML = re.compile(r"</?(?:br|b|i|code|sub|sup)\b|<!--")


def outline(text: str) -> list[OutlineNode]:
    """Parse Markdown into its outermost blocks. A heading holds what follows it."""
    text = _PASTED_BULLET.sub(r"\1- ", text.replace("\xa0", " "))
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    outermost: list[OutlineNode] = []
    open_headings: dict[int, OutlineNode] = {}
    siblings = outermost
    for node in SyntaxTreeNode(without_deep_emphasis(tokens)).children:
        if node.type != "heading":
            siblings.extend(_blocks(node))
            continue
        level = int(node.tag.removeprefix("h"))
        open_headings = {above: each for above, each in open_headings.items() if above < level}
        siblings = open_headings[max(open_headings)].children if open_headings else outermost
        (heading,) = _blocks(node)
        siblings.append(heading)
        open_headings[level] = heading
        siblings = heading.children
    return outermost


def _blocks(node: SyntaxTreeNode) -> Iterator[OutlineNode]:
    line = _line(node)
    if node.type == "heading":
        yield OutlineNode(NodeKind.HEADING, line, _text(node))
    elif node.type == "paragraph":
        yield from _paragraphs(line, _lines(node))
    elif node.type == "table":
        rows = [row for part in node.children for row in part.children]
        cells = [LogRow(_line(row), tuple(map(_text, row.children))) for row in rows]
        yield OutlineNode(NodeKind.TABLE, line, rows=cells)
    else:
        inner = [block for child in node.children for block in _blocks(child)]
        if node.type == "list_item" and inner and inner[0].kind is NodeKind.PARAGRAPH:
            yield OutlineNode(NodeKind.BULLET, line, inner[0].text, inner[1:])
        else:
            yield from inner


def _paragraphs(first_line: int, lines: list[str]) -> list[OutlineNode]:
    """Join wrapped lines, but start afresh at one such as "Status: kept"."""
    blocks: list[OutlineNode] = []
    for number, line in enumerate(lines, first_line):
        is_labelled = LABELLED.match(line) and not line[0].islower()
        if not blocks or is_labelled or _ROW_OR_STATUS.match(line):
            blocks.append(OutlineNode(NodeKind.PARAGRAPH, number, line))
        else:
            blocks[-1].text += f" {line}"
    return blocks


def _line(node: SyntaxTreeNode) -> int:
    return node.map[0] + 1 if node.map else 0


def _text(node: SyntaxTreeNode) -> str:
    return " ".join(_lines(node))


def _lines(node: SyntaxTreeNode) -> list[str]:
    """The lines of a paragraph, a heading or a cell, without their markup."""
    inline = node.children[0].token
    text = "".join(map(_plain_text, inline.children or ())) if inline else ""
    text = _EMPHASIS.sub(r"\g<text>", text)
    text = _CHINESE_BOLD.sub(r"\g<text>", text)
    return [one_line(line) for line in text.split("\n")]


def _plain_text(token: Token) -> str:
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    if token.type == "html_inline" and _HTML.match(token.content):
        return " "
    if token.markup in ("__", "*") and token.nesting:
        # `__launch_bounds__` is a name, not bold.
        return token.markup
    return token.content
