"""What a lesson is made of. The app and the written pages show the same blocks."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import groupby
from textwrap import dedent

from ktui.documents.markup import Markup, fence, text
from ktui.model.text import printable

MARK = "▶"
_LINES_SHOWN = 64
_GAP_FILLED = 2
_COMMENT = re.compile(r"\s*(?:$|//|/\*|\* |\*/|#(?:\s|$))")


@dataclass(frozen=True)
class Prose:
    """Markdown. An index only points to other lessons, so it is no first use of a concept."""

    markdown: str
    is_index: bool = False


@dataclass(frozen=True)
class Excerpt:
    """Numbered lines of a source file."""

    file: str
    language: str
    lines: tuple[tuple[int, str], ...]
    marked: frozenset[int]

    @classmethod
    def of(
        cls, file: str, source: str, language: str, shown: Set[int], marked: Set[int]
    ) -> "Excerpt":
        rows = dict(enumerate(source.split("\n"), 1))
        wanted = sorted(each for each in shown & rows.keys() if rows[each].strip())
        wanted = sorted({*wanted, *_closing_braces(rows, wanted)})
        numbers = [
            number
            for first, after in zip(wanted, [*wanted[1:], 0], strict=False)
            for number in range(first, after if 0 < after - first <= _GAP_FILLED + 1 else first + 1)
        ]
        if len(numbers) > _LINES_SHOWN:
            numbers = [each for each in numbers if not _COMMENT.match(rows[each])]
        if len(numbers) > _LINES_SHOWN and marked:
            numbers.sort(key=lambda each: min(abs(each - line) for line in marked))
        numbers = sorted(numbers[:_LINES_SHOWN])
        texts = dedent("\n".join(printable(rows[each]).expandtabs(4) for each in numbers))
        lines = tuple(zip(numbers, texts.split("\n"), strict=False))
        return cls(file, language, lines, frozenset(marked))

    @property
    def rows(self) -> list[tuple[int | None, str]]:
        """The lines, with a row without a number wherever some are left out."""
        rows: list[tuple[int | None, str]] = []
        for number, line in self.lines:
            if rows and rows[-1][0] != number - 1:
                rows.append((None, ""))
            rows.append((number, line))
        return rows

    def gutter(self, number: int | None) -> str:
        width = len(str(self.lines[-1][0]))
        return f"{MARK if number in self.marked else ' '} {number or '⋮':>{width}}  "


def _closing_braces(rows: Mapping[int, str], shown: list[int]) -> Iterator[int]:
    """The lines that only close what the shown ones have opened."""
    depth = 0
    for number in shown:
        depth = max(0, depth + rows[number].count("{") - rows[number].count("}"))
        after = number + 1
        while depth and after not in shown and rows.get(after, "").strip() == "}":
            yield after
            depth, after = depth - 1, after + 1


Passage = Prose | Excerpt


@dataclass(frozen=True)
class Lesson:
    id: str
    title: str
    blocks: tuple[Passage, ...]
    is_optional: bool = False
    """In the menu, but not on the way to the end."""


def runs_of(numbers: Iterable[int]) -> list[list[int]]:
    groups = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    return [[number for _, number in group] for _, group in groups]


def heading(title: object) -> Prose:
    return Prose(f"### {text(title)}", is_index=True)


def listing(content: str, language: str = "text") -> Prose:
    return Prose(fence(content, language), is_index=True)


def paragraph(*sentences: str) -> list[Prose]:
    """Nothing, if there is nothing to say. Chinese sentences need no space between them."""
    whole = re.sub(r"(?<=[。；：]) ", "", " ".join(filter(None, sentences)))
    return [Prose(whole)] if whole else []


def bullets(items: Iterable[str]) -> list[Prose]:
    lines = [f"- {each}" for each in items if each]
    return [Prose("\n".join(lines))] if lines else []


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, is_index: bool = False
) -> list[Prose]:
    """Without the columns that are empty, and nothing at all without rows."""
    cells = [[re.sub(r"(?<!\\)\|", r"\\|", text(cell)) for cell in row] for row in rows]
    used = [at for at in range(len(headings)) if any(row[at] for row in cells)]
    lines = (headings, ["---"] * len(headings), *cells)
    markdown = "\n".join(f"| {' | '.join(line[at] for at in used)} |" for line in lines)
    return [Prose(markdown, is_index)] if cells else []


def as_markdown(blocks: Iterable[Passage]) -> Markup:
    def one(block: Passage) -> str:
        if isinstance(block, Prose):
            return block.markdown
        rows = (f"{block.gutter(number)}{line}".rstrip() for number, line in block.rows)
        return fence("\n".join(rows), block.language)

    return Markup("\n\n".join(map(one, blocks)))
