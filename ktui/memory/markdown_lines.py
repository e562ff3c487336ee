"""The little Markdown that the memory file's structure rests on, a line at a time.

A full parser is too slow for a long log. Everything here takes time linear in the text.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

# Pasting and Chinese input leave no-break and full-width spaces, which must not hide an entry.
_HEADING = re.compile(r" {0,3}(#{1,6})[^\S\r\n]")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})\s*$")
_FENCE = re.compile(r" {0,3}(`{3,}+(?=[^`]*$)|~{3,})")
_DELIMITER = re.compile(r"\s*+:?-++:?\s*+")
_BAR = re.compile(r"\\.|(\|)")
BULLET = re.compile(r"([^\S\r\n]*+)(?:[-*+•][^\S\r\n]|\d{1,9}(?:[.)][^\S\r\n]|、))[^\S\r\n]*+")
LABEL = re.compile(
    r"[*_]{0,2}+([^:：;；|—\n]{1,40}+)[:：](?:[*_]{1,2}(?=\s)|\*\*|__)?[^\S\r\n]*+",
)


def heading(line: str) -> tuple[int, str] | None:
    """The level and the title."""
    marks = _HEADING.match(line)
    if marks is None:
        return None
    title = line[marks.end() :].strip()
    unclosed = title.rstrip("#")
    return len(marks[1]), unclosed.rstrip() if unclosed[-1:] in (" ", "\t") else title


def underline_level(line: str) -> int | None:
    """The level of the heading that this line would make of the one above it."""
    found = _UNDERLINE.match(line)
    return (1 if "=" in found[1] else 2) if found else None


def cells(line: str) -> list[slice]:
    """Where the text of each cell of a table's row lies."""
    end = len(line.rstrip())
    bars = [each.start() for each in _BAR.finditer(line, 0, end) if each[1]]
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
    return bool(_FENCE.match(line)) or line.lstrip(" ").startswith("<!--")


def structural_lines(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines that are outside code fences and comments.

    One that is never closed hides nothing: a stray fence must not swallow the decision log.
    """
    never_closed: set[str] = set()
    number = 0
    while number < len(lines):
        line, last = lines[number].removeprefix("\ufeff"), None
        if line.lstrip()[:1] in ("`", "~", "<") and opens_block(line):
            fence = _FENCE.match(line)
            opener = fence[1] if fence else "<!--"
            if not any(map(opener.startswith, never_closed)):
                last = _closing_line(lines, number, opener)
                never_closed |= set() if last is not None else {opener}
        if last is None:
            yield number, line
        number = (number if last is None else last) + 1


def _closing_line(lines: Sequence[str], start: int, opener: str) -> int | None:
    if opener == "<!--":
        return next((n for n in range(start, len(lines)) if "-->" in lines[n]), None)
    closer = re.compile(rf" {{0,3}}{opener}{opener[0]}*+\s*$")
    return next((n for n in range(start + 1, len(lines)) if closer.match(lines[n])), None)
