"""Pieces of Markdown. Whatever is not a `Markup` is a user's text, and is escaped."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from ktui.model.markdown import escape
from ktui.model.text import one_line, printable

_BLOCK_START = re.compile(r"^(\d*)([#>+=\[-]|(?<=\d)[.)](?= |$))")


class Markup(str):
    """Markdown that is ready to be written."""


def text(value: object) -> Markup:
    """Escape a value and put it on one line, unless it is Markup already. None is nothing."""
    if isinstance(value, Markup):
        return value
    return Markup("" if value is None else escape(one_line(str(value))))


def opening(value: object) -> Markup:
    """Escape text that starts a line, where it could open a heading, a list or a quote."""
    return Markup(_BLOCK_START.sub(r"\1\\\2", text(value)))


def joined(parts: Iterable[object], between: str) -> Markup:
    """Join the parts that are not empty, each as `text`."""
    return Markup(between.join(text(part) for part in parts if part))


def _ticks(content: str, least: int) -> str:
    """Enough backticks to enclose the content, which may have some of its own."""
    longest = max(map(len, re.findall("`+", content)), default=0)
    return "`" * max(least, longest + 1)


def code(content: str) -> Markup:
    """Set text as code within a line."""
    content = one_line(content)
    if not content:
        return Markup()
    ticks = _ticks(content, least=1)
    pad = " " if "`" in content else ""
    return Markup(f"{ticks}{pad}{content}{pad}{ticks}")


def code_cell(content: str) -> Markup:
    """Set text as code in a table, where a pipe ends the cell even between backticks."""
    return Markup(code(content).replace("|", "\\|"))


def fence(content: str, language: str) -> Markup:
    """Set text as a block of code."""
    # Indented, a line of code cannot pass for a section's comment or for a merge conflict.
    content = re.sub(r"(?m)^(?=<!-- ktui|<{7} )", " ", printable(content).strip("\n"))
    ticks = _ticks(content, least=3)
    return Markup(f"{ticks}{language}\n{content}\n{ticks}")


def link(page: Path, label: object, target: Path, anchor: str = "") -> Markup:
    """Make a link from `page` to another file of the repository."""
    relative = os.path.relpath(target, page.parent)
    address = re.sub(r"[^\w./-]", lambda found: quote(found[0]), relative)
    shown = text(label)
    if not isinstance(label, Markup):
        # A bracket could end the label. What is escaped already stays as it is.
        shown = Markup(re.sub(r"(\\.)|[\[\]]", lambda found: found[1] or f"\\{found[0]}", shown))
    return Markup(f"[{shown}]({address}{anchor})")
