"""Finding a memory file's five sections, and refusing a file that cannot be trusted."""

import re
from collections.abc import Sequence
from pathlib import Path

from ktui.errors import InputError
from ktui.language import current_language, tr
from ktui.memory import labels, markdown_lines
from ktui.memory.entries import EntryFinder, has_id
from ktui.memory.markdown_lines import HeadingLine
from ktui.memory.spans import EntrySpan, SectionSpan
from ktui.model.memory import Section
from ktui.storage import files

_FORMAT = re.compile(r"<!--\s*ktui\smemory,\sformat\s(\d{1,9})\b", re.IGNORECASE)
_CONFLICT = re.compile(r"^\ufeff?(<{7}|>{7})( |\r?$)", re.MULTILINE)


class UnresolvedConflict(InputError):
    """The file has git's conflict markers, the first of them at `line`."""

    line = 0


def outline(path: Path, lines: Sequence[str]) -> dict[Section, SectionSpan]:
    """Find the five sections. Raises InputError, with the line, for a file not to be trusted."""
    _require_readable(path, "".join(lines))
    sections: dict[Section, SectionSpan] = {}
    finder: EntryFinder | None = None
    for number, line in markdown_lines.structural_lines(lines):
        heading = _heading(lines, number, line)
        if heading is None:
            if finder:
                finder.read_line(number, line)
            continue
        level, title = heading
        if finder and level > finder.section.level:
            if level == finder.section.level + 1 or has_id(title):
                finder.read_heading(number, title)
            continue
        _end_section(finder, number)
        finder = None
        if named := labels.section_named(title):
            kind, language = named
            if kind in sections:
                message = tr("the section {title} appears twice.", title=title)
                raise InputError(f"{path}:{number + 1}: {message}")
            is_underlined = markdown_lines.heading(line) is None
            body_start = number + 2 if is_underlined else number + 1
            head = EntrySpan("", title, number)
            sections[kind] = SectionSpan(head, level, language, body_start)
            finder = EntryFinder(lines, kind, sections[kind])
    _end_section(finder, len(lines))
    _require_all(path, sections)
    return sections


def _heading(lines: Sequence[str], number: int, line: str) -> HeadingLine | None:
    """The heading at this line, be it marked with `#` or underlined."""
    if line.startswith("- "):
        return None
    if heading := markdown_lines.heading(line):
        return heading
    if number + 1 == len(lines):
        return None
    level = markdown_lines.underline_level(lines[number + 1])
    # An underline makes a heading only of a section's name, as `---` is more often a rule.
    if level and labels.section_named(line.strip()):
        return HeadingLine(level, line.strip())
    return None


def _end_section(finder: EntryFinder | None, number: int) -> None:
    if finder:
        finder.close(number)
        finder.section.end = number


def _require_readable(path: Path, text: str) -> None:
    if version := _FORMAT.search(text):
        files.check_format(path, int(version[1]))
    # Also inside a code fence, as git pays them no heed.
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT.search(text)):
        line = text.count("\n", 0, marker.start()) + 1
        conflict = UnresolvedConflict(
            tr(
                "{path}:{line}: a merge conflict is unresolved. "
                "Run `ktui merge`, which keeps the entries of both sides.",
                path=path,
                line=line,
            )
        )
        conflict.line = line
        raise conflict


def _require_all(path: Path, sections: dict[Section, SectionSpan]) -> None:
    language = next((each.language for each in sections.values()), current_language())
    missing = [
        f'"## {labels.spell(labels.SECTIONS[section], language)}"'
        for section in Section
        if section not in sections
    ]
    if missing:
        raise InputError(
            tr("{path}: a heading is missing: {titles}.", path=path, titles=", ".join(missing))
        )
