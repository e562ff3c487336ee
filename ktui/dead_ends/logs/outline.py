"""A Markdown file as a tree of headings, bullets, paragraphs and tables, in plain text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from ktui.dead_ends.logs.tables import LogRow
from ktui.model.text import one_line


class NodeKind(Enum):
    HEADING = auto()
    BULLET = auto()
    PARAGRAPH = auto()
    TABLE = auto()


@dataclass
class OutlineNode:
    kind: NodeKind
    line: int
    text: str = ""
    children: list["OutlineNode"] = field(default_factory=list)
    rows: list[LogRow] = field(default_factory=list)


LABELLED = re.compile(r"([^:：]{1,30}?)\s*[:：]\s*(.*)")


def outline(text: str) -> list[OutlineNode]:
    text = re.sub(r"(?m)^(\s*)[•·●][ \t]*", r"\1- ", text.replace("\xa0", " "))
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    top: list[OutlineNode] = []
    open_headings: list[tuple[str, OutlineNode]] = []
    for node in SyntaxTreeNode(tokens).children:
        if node.type == "heading":
            open_headings = [each for each in open_headings if each[0] < node.tag]
        siblings = open_headings[-1][1].children if open_headings else top
        siblings += _blocks(node)
        if node.type == "heading":
            open_headings.append((node.tag, siblings[-1]))
    return top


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


def _paragraphs(first: int, lines: list[str]) -> list[OutlineNode]:
    """Wrapped lines are joined, but a line such as "Status: kept" starts afresh."""
    blocks: list[OutlineNode] = []
    for number, line in enumerate(lines, first):
        labelled = LABELLED.match(line) and not line[0].islower()
        if not blocks or labelled or re.match(r"\||status|[✅❌⏸]", line):
            blocks.append(OutlineNode(NodeKind.PARAGRAPH, number, line))
        else:
            blocks[-1].text += f" {line}"
    return blocks


def _line(node: SyntaxTreeNode) -> int:
    return node.map[0] + 1 if node.map else 0


def _text(node: SyntaxTreeNode) -> str:
    return " ".join(_lines(node))


def _lines(node: SyntaxTreeNode) -> list[str]:
    inline = node.children[0].token
    text = "".join(map(_spelt, inline.children or ())) if inline else ""
    # Emphasis goes, but a star between operands is a product. Next to Chinese punctuation,
    # bold marks are left as text by the parser.
    text = re.sub(r"(?<![\w*])(\*{1,2})(?=\S)([^*\n]+)(?<=\S)\1(?![a-zA-Z0-9*])", r"\2", text)
    text = re.sub(r"\*\*([^*\n]*[\u3000-\u9fff\uff00-\uffef][^*\n]*)\*\*", r"\1", text)
    return [one_line(line) for line in text.split("\n")]


def _spelt(token: Token) -> str:
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    if token.type == "html_inline":
        # Any other tag is more likely a template argument: `vec<half>`.
        return (
            " " if re.match(r"</?(?:br|b|i|code|sub|sup)\b|<!--", token.content) else token.content
        )
    # `__launch_bounds__` is a name, not bold.
    return token.markup if token.markup in ("__", "*") and token.nesting else token.content
