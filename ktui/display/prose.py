"""Lessons' and documents' Markdown in the terminal, in the app's colours."""

import re
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import Markdown, TableElement
from rich.segment import Segment, SegmentLines
from rich.table import Table
from rich.theme import Theme

from ktui.display import words
from ktui.display.memory import markdown

CODE_THEME = "ansi_dark"
_PROSE_THEME = Theme(
    {
        "markdown.code": words.ACCENT,
        "markdown.h2": f"bold underline {words.ACCENT}",
        "markdown.h3": f"bold underline {words.UNSURE}",
        "markdown.table.header": words.QUIET,
        "markdown.table.border": words.QUIET,
    }
)
# Rich breaks lines only at white space. This is white space without width, taken out afterwards.
_BREAK = "\x1f"
_AFTER_CHINESE = re.compile(r"(?<=[一-鿿，。；：、])(?=[\w（“])")


class _Table(TableElement):
    """A table that folds its cells. Rich would cut one short that has no space to break at."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                for column in table.columns:
                    column.overflow = "fold"
            yield table


@dataclass(frozen=True)
class _Prose:
    """Markdown without the addresses of its links, and without blank lines around it."""

    text: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        document = markdown(self.text)
        assert isinstance(document, Markdown)
        document.code_theme = CODE_THEME
        document.elements = {**document.elements, "table_open": _Table}  # type: ignore[misc]
        for token in document.parsed:
            if token.children:
                token.children = [
                    child for child in token.children if not child.type.startswith("link_")
                ]
                for child in token.children:
                    child.content = _AFTER_CHINESE.sub(_BREAK, child.content)
        with console.use_theme(_PROSE_THEME):
            rendered = console.render_lines(document, options.update(height=None), pad=False)
        lines = [_without_breaks(line) for line in rendered]
        while lines and _is_blank(lines[0]):
            del lines[0]
        while lines and _is_blank(lines[-1]):
            del lines[-1]
        yield SegmentLines(lines, new_lines=True)


def _without_breaks(line: list[Segment]) -> list[Segment]:
    return [Segment(segment.text.replace(_BREAK, ""), segment.style) for segment in line]


def _is_blank(line: list[Segment]) -> bool:
    return not any(segment.text.strip() for segment in line)


def prose(text: str) -> RenderableType:
    """Render Markdown for the terminal, in which Chinese can break between any two words."""
    return _Prose(text)
