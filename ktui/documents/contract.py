"""The memory file's contract, quoted in another folder's document.

Lists, tables, code and emphasis keep their form. HTML and links become text, as a link written
for the memory file's folder leads nowhere from here.
"""

import re
from itertools import groupby
from textwrap import indent

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ktui.documents import markup
from ktui.documents.markup import Markup
from ktui.language import Language
from ktui.loop.setup import template
from ktui.loop.state import KernelState
from ktui.model.markdown import escape, without_deep_emphasis
from ktui.model.text import printable

_COMMENT = re.compile(r"^ *<!--.*?-->[ \t]*$", re.DOTALL | re.MULTILINE)
_LABEL_ALONE = re.compile(r"[^`]*[:：]")


def written_contract(state: KernelState) -> str:
    """The contract without the lines that still stand as ktui set them up."""
    blank = "\n".join(template(f"memory.{each.value}.md") for each in Language)
    for name, value in (("$entry", state.kernel.entry), ("$spec", state.kernel.spec)):
        blank = blank.replace(name, escape(value))
    given = {line for line in blank.split("\n") if line.startswith("- ")}
    return "\n".join(line for line in state.memory.contract.split("\n") if line not in given)


def quoted(contract: str) -> Markup:
    """Quote a contract, without the items that were never filled in."""
    return Markup(_blocks(_parsed(contract), "\n\n"))


def split_opening(contract: str) -> tuple[str, str]:
    """Split off the words that a contract opens with, which say what the kernel computes."""
    paragraph = _opening_paragraph(_parsed(contract))
    if paragraph is None or paragraph.map is None:
        return "", contract
    words = paragraph.children[0].content
    if words.endswith((":", "：")):
        return "", contract  # It introduces what follows.
    _, end_line = paragraph.map
    return words, "\n".join(_visible(contract).split("\n")[end_line:])


def _opening_paragraph(document: SyntaxTreeNode) -> SyntaxTreeNode | None:
    """The first paragraph, or that of a first item which has no label and nothing under it."""
    if not document.children:
        return None
    first = document.children[0]
    if first.type == "bullet_list":
        item = first.children[0]
        if len(item.children) != 1 or re.search("[:：]", _block(item.children[0])):
            return None
        first = item.children[0]
    return first if first.type == "paragraph" else None


def _visible(contract: str) -> str:
    return _COMMENT.sub("", printable(contract))


def _parsed(contract: str) -> SyntaxTreeNode:
    parser = MarkdownIt(options_update={"html": False}).enable("table")
    parser.disable(["link", "image", "autolink", "reference"])
    return SyntaxTreeNode(without_deep_emphasis(parser.parse(_visible(contract))))


def _blocks(parent: SyntaxTreeNode, between: str) -> str:
    return between.join(filter(None, map(_block, parent.children)))


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "paragraph":
            return markup.opening(_inline(node))
        case "heading":
            title = _inline(node)
            return f"**{title}**" if title else ""
        case "fence" | "code_block":
            return markup.fence(node.content, re.sub(r"\W.*", "", node.info.strip()))
        case "bullet_list" | "ordered_list":
            items = (item for item in node.children if _is_filled(item))
            return "\n".join(_item(item) for item in items)
        case "blockquote":
            return indent(_blocks(node, "\n\n"), "> ", lambda _: True)
        case "table":
            rows = [row.children for part in node.children for row in part.children]
            head, *body = ("| " + " | ".join(map(_cell, row)) + " |" for row in rows)
            return "\n".join([head, "|---" * len(rows[0]) + "|", *body])
    return ""


def _is_filled(item: SyntaxTreeNode) -> bool:
    if len(item.children) > 1:
        return True
    words = _blocks(item, "")
    return bool(words) and not _LABEL_ALONE.fullmatch(words)


def _item(item: SyntaxTreeNode) -> str:
    bullet = f"{item.info}. " if item.info else "- "
    is_tight = all(each.type != "paragraph" or each.hidden for each in item.children)
    body = indent(_blocks(item, "\n" if is_tight else "\n\n"), " " * len(bullet))
    return bullet + body.lstrip(" ")


def _cell(node: SyntaxTreeNode) -> str:
    return re.sub(r"\\?\|", r"\\|", _inline(node))


def _inline(node: SyntaxTreeNode) -> Markup:
    parts = []
    for is_text, group in groupby(node.children, _is_text):
        if is_text:
            # Text is escaped as a whole, as what is markup depends on its neighbours.
            words = "".join(each.content if each.type == "text" else " " for each in group)
            parts.append(_escaped(words))
        else:
            parts += map(_span, group)
    return Markup("".join(parts))


def _is_text(node: SyntaxTreeNode) -> bool:
    return node.type.endswith(("text", "break"))


def _escaped(words: str) -> str:
    """Escape text, and keep the spaces that part it from the code or emphasis around it."""
    before = " " if words[:1].isspace() else ""
    after = " " if words[-1:].isspace() else ""
    return f"{before}{markup.text(words)}{after}" if words.strip() else before


def _span(node: SyntaxTreeNode) -> str:
    if node.type == "code_inline":
        return markup.code(node.content)
    return f"{node.markup}{_inline(node)}{node.markup}"
