"""The little Markdown that the memory file's structure rests on, a line at a time.

A full parser is too slow for a long log. Everything here takes time linear in the text.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

# Pasting and Chinese input leave no-break and full-width spaces, which must not hide an entry.
_SPACE = r"[^\S\r\n]"
_HEADING = re.compile(rf" {{0,3}}(?P<marks>#{{1,6}}){_SPACE}")
_UNDERLINE = re.compile(r" {0,3}(?P<marks>={3,}|-{3,})\s*$")
_FENCE = re.compile(r" {0,3}(?P<marks>`{3,}+(?=[^`]*$)|~{3,})")
_COMMENT_START, _COMMENT_END = "<!--", "-->"
_DELIMITER = re.compile(r"\s*+:?-++:?\s*+")
_ESCAPE_OR_BAR = re.compile(r"\\.|(?P<bar>\|)")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

_DASH = rf"[-*+•]{_SPACE}"
_NUMBER = rf"\d{{1,9}}(?:[.)]{_SPACE}|、)"
BULLET = re.compile(rf"(?P<indent>{_SPACE}*+)(?:{_DASH}|{_NUMBER}){_SPACE}*+")
"""All of a list item that comes before its text."""

_OPENING_EMPHASIS = r"[*_]{0,2}+"
_CLOSING_EMPHASIS = r"(?:[*_]{1,2}(?=\s)|\*\*|__)?"
LABEL = re.compile(
    rf"{_OPENING_EMPHASIS}(?P<name>[^:：;；|—\n]{{1,40}}+)[:：]{_CLOSING_EMPHASIS}{_SPACE}*+"
)
"""All of a field that comes before its value, such as `**Reason:** `."""


class HeadingLine(NamedTuple):
    """A heading. `## Bottlenecks` has level 2."""

    level: int
    title: str


def split_lines(text: str) -> list[str]:
    """The lines with their endings. Unlike in `str.splitlines`, only a line feed ends one."""
    return _LINE.findall(text)


def heading(line: str) -> HeadingLine | None:
    """The heading that this line is, if it starts with `#`."""
    opening = _HEADING.match(line)
    if opening is None:
        return None
    title = line[opening.end() :].strip()
    before_closing_marks = title.rstrip("#")
    if before_closing_marks.endswith((" ", "\t")):
        title = before_closing_marks.rstrip()
    return HeadingLine(len(opening["marks"]), title)


def underline_level(line: str) -> int | None:
    """The level of the heading that this line would make of the one above it."""
    underline = _UNDERLINE.match(line)
    if underline is None:
        return None
    return 1 if "=" in underline["marks"] else 2


def cells(line: str) -> list[slice]:
    """Where the text of each cell of a table's row lies."""
    end = len(line.rstrip())
    bars = [each.start() for each in _ESCAPE_OR_BAR.finditer(line, 0, end) if each["bar"]]
    # The outer bars may be left out.
    if not bars or line[: bars[0]].strip():
        bars.insert(0, -1)
    if bars[-1] != end - 1:
        bars.append(end)
    return [stripped(line, left + 1, right) for left, right in pairwise(bars)]


def stripped(text: str, start: int, stop: int) -> slice:
    """That part of the text, without the space around it."""
    part = text[start:stop]
    if not part.strip():
        inside = min(start + 1, stop)
        return slice(inside, inside)
    return slice(stop - len(part.lstrip()), start + len(part.rstrip()))


def is_delimiter_row(line: str) -> bool:
    """Whether this is the `|---|---|` under a table's header."""
    return "|" in line and all(_DELIMITER.fullmatch(line[cell]) for cell in cells(line))


def unwrapped(text: str) -> str:
    """Wrapped lines as one. Chinese has no space where it was wrapped."""
    if "\n" not in text:
        return text.strip()
    parts: list[str] = []
    for line in filter(None, map(str.strip, text.split("\n"))):
        if parts and not (_is_wide(parts[-1][-1]) and _is_wide(line[0])):
            parts.append(" ")
        parts.append(line)
    return "".join(parts)


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def opens_block(line: str) -> bool:
    """Whether a code fence or a comment starts here."""
    return _opener(line) is not None


def structural_lines(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The lines that are outside code fences and comments, with their numbers.

    One that is never closed hides nothing: a stray fence must not swallow the decision log.
    """
    # Remembered, as looking for each one's end again would take quadratic time.
    never_closed: tuple[str, ...] = ()
    block_end = 0
    for number, line in enumerate(lines):
        if number < block_end:
            continue
        line = line.removeprefix("\ufeff")
        opener = _opener(line)
        if opener and not opener.startswith(never_closed):
            closing = _closing_line(lines, number, opener)
            if closing is not None:
                block_end = closing + 1
                continue
            never_closed += (opener,)
        yield number, line


def _opener(line: str) -> str | None:
    """The marks with which this line opens a code fence or a comment."""
    unindented = line.lstrip(" ")
    if unindented.startswith(_COMMENT_START):
        return _COMMENT_START
    if unindented.startswith(("`", "~")) and (fence := _FENCE.match(line)):
        return fence["marks"]
    return None


def _closing_line(lines: Sequence[str], start: int, opener: str) -> int | None:
    if opener == _COMMENT_START:
        numbers = range(start, len(lines))
        return next((number for number in numbers if _COMMENT_END in lines[number]), None)
    closer = re.compile(rf" {{0,3}}{opener}{opener[0]}*+\s*$")
    numbers = range(start + 1, len(lines))
    return next((number for number in numbers if closer.match(lines[number])), None)
