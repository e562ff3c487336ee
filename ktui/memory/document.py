"""A memory file's text, and edits that change only their own lines."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from ktui.errors import InputError, Refusal
from ktui.language import Language, tr
from ktui.memory import labels, markdown_lines
from ktui.memory.entries import within_bullet
from ktui.memory.labels import Field, Label
from ktui.memory.outline import outline
from ktui.memory.spans import EntrySpan, EntryStyle, FieldSpan, SectionSpan, TextRange
from ktui.model.markdown import Link, escape
from ktui.model.memory import Section
from ktui.model.text import one_line, printable

Fields = Mapping[Field, str | Link | Label | None]
"""Values to write. A `Label` is spelt in the file's language; an empty value is left out."""

_LINE_LIMIT = 1_000_000


class Document:
    """A memory file's text. Edits change it here; `store.py` reads and writes the file."""

    def __init__(self, path: Path, text: str) -> None:
        if text.count("\n") > _LINE_LIMIT:
            raise InputError(
                tr("{path} has more than {limit:,} lines.", path=path, limit=_LINE_LIMIT)
            )
        self.path = path
        self.lines = markdown_lines.split_lines(text)
        self._newline = "\r\n" if self.lines and self.lines[0].endswith("\r\n") else "\n"

    @property
    def text(self) -> str:
        """The whole text, with the edits so far."""
        return "".join(self.lines)

    @cached_property
    def sections(self) -> dict[Section, SectionSpan]:
        """Where the sections and their entries lie. It is found again after each edit."""
        return outline(self.path, self.lines)

    @property
    def language(self) -> Language:
        """The language of the file's own labels."""
        return self.sections[Section.STATE].language

    def append_entry(self, section: Section, entry_id: str, title: str, fields: Fields) -> None:
        """Add an entry at the end of a section."""
        self.append_entries(section, [(entry_id, title, fields)])

    def append_entries(self, section: Section, entries: Iterable[tuple[str, str, Fields]]) -> None:
        """Add entries, each an id, a title and fields, far more quickly than one at a time."""
        lines = []
        for entry_id, title, fields in entries:
            lines += [
                "",
                self._entry_heading(section, f"{entry_id}: {escape(one_line(title))}"),
                "",
            ]
            lines += [f"- {self._labelled(name, value)}" for name, value in fields.items() if value]
        if lines:
            self._insert(self.trimmed(self.sections[section].end), lines)

    def remove_entry(self, section: Section, entry_id: str) -> None:
        """Delete an entry, with the blank lines that set its heading off."""
        entry = self._entry(section, entry_id)
        start = self.trimmed(entry.start) if entry.style is EntryStyle.HEADING else entry.start
        self._replace(start, self.trimmed(entry.end), [])

    def retitle(self, section: Section, entry_id: str, title: str) -> None:
        """Give an entry another title."""
        entry = self._entry(section, entry_id)
        text = escape(one_line(title))
        if entry.title_range:
            self._overwrite(entry.title_range, within_bullet(text))
        else:
            self._rewrite_heading(section, entry, f"{entry_id}: {text}")

    def label_entry(self, section: Section, line: int, entry_id: str) -> None:
        """Give an id to the entry at this line, counted from 1, which has none."""
        entry = next(each for each in self.sections[section].entries if each.start == line - 1)
        if entry.title_range:
            start = entry.title_range.columns.start
            self._overwrite(TextRange(line - 1, line, slice(start, start)), f"{entry_id}: ")
        else:
            self._rewrite_heading(section, entry, f"{entry_id}: {entry.title}")

    def _rewrite_heading(self, section: Section, entry: EntrySpan, text: str) -> None:
        self._replace(entry.start, entry.start + 1, [self._entry_heading(section, text)])

    def _entry_heading(self, section: Section, text: str) -> str:
        marks = "#" * (self.sections[section].level + 1)
        return f"{marks} {text}"

    def move_entry(self, section: Section, entry_id: str, places: int) -> None:
        """Swap an entry with the one `places` later, if there is one."""
        entries = self.sections[section].entries
        index = entries.index(self._entry(section, entry_id))
        if places == 0 or not 0 <= index + places < len(entries):
            return
        first, second = (entries[each] for each in sorted((index, index + places)))
        if (first.style, first.header_line) != (second.style, second.header_line):
            raise Refusal(
                tr(
                    "{path}:{line}: these two entries are not in one table or list. "
                    "Move it by hand.",
                    path=self.path,
                    line=first.start + 1,
                )
            )
        first_end, second_end = self.trimmed(first.end), self.trimmed(second.end)
        swapped = [
            *self.lines[second.start : second_end],
            *self.lines[first_end : second.start],
            *self.lines[first.start : first_end],
        ]
        self._replace(first.start, second_end, swapped)

    def set_fields(self, section: Section, entry_id: str | None, fields: Fields) -> None:
        """Rewrite, add or drop fields of an entry, or of the section itself, in its own style."""
        for name, value in fields.items():
            span = self._entry(section, entry_id) if entry_id else self.sections[section].head
            written = (field for field in span.fields if labels.field_named(field.label) is name)
            if old := next(written, None):
                self._change_field(old, self._spelt(value) if value else "")
            elif value and span.style is EntryStyle.ROW:
                self._add_cell(span, name, self._spelt(value))
            elif value:
                self._add_bullet(span, self._labelled(name, value))

    def _change_field(self, old: FieldSpan, text: str) -> None:
        if not old.owns_lines:
            text = within_bullet(text)
        elif not text:
            self._replace(old.start, old.end, [])
            return
        if text == old.value:
            return
        lacks_space = not old.value and self.lines[old.start][: old.columns.start].endswith(":")
        self._overwrite(old, f" {text}" if lacks_space else text)

    def _add_bullet(self, span: EntrySpan, text: str) -> None:
        """Add a field like the entry's last one, or else under its title, or else at its end."""
        last = next((field for field in reversed(span.fields) if field.owns_lines), None)
        if last and (bullet := markdown_lines.BULLET.match(self.lines[last.start])):
            self._insert(last.end, [bullet[0] + text])
        elif span.title_range and (bullet := markdown_lines.BULLET.match(self.lines[span.start])):
            indent = " " * bullet.end()
            self._insert(span.title_range.end, [f"{indent}- {text}"])
        else:
            self._insert(self.trimmed(span.end), ["", f"- {text}"])

    def _add_cell(self, row: EntrySpan, name: Field, text: str) -> None:
        """Add a field to a row. A table that lacks the column gains it; other rows stay short."""
        header = self.lines[row.header_line]
        columns = [labels.field_named(header[cell]) for cell in markdown_lines.cells(header)]
        if name in columns:
            column = columns.index(name)
        else:
            column = len(columns)
            self._write_cell(row.header_line, column, labels.spell(name.value, self.language))
            self._write_cell(row.header_line + 1, column, "---")
        self._write_cell(row.start, column, text)

    def _write_cell(self, number: int, column: int, text: str) -> None:
        line = self.lines[number]
        cells = markdown_lines.cells(line)
        if column < len(cells):
            self._overwrite(TextRange(number, number + 1, cells[column]), text)
        else:
            empty = " |" * (column - len(cells))
            self._replace(number, number + 1, [f"{line[: cells[-1].stop]} |{empty} {text} |"])

    def set_body(self, section: Section, markdown: str) -> None:
        """Replace a section's free Markdown. Lines that would end the section become text."""
        span = self.sections[section]
        body = ["", *_within_section(markdown, span.level)] if markdown.strip() else []
        self._replace(span.body_start, self.trimmed(span.end), body)

    def _entry(self, section: Section, entry_id: str) -> EntrySpan:
        for entry in self.sections[section].entries:
            if entry.id == entry_id:
                return entry
        raise InputError(tr("{path} has no entry {id}.", path=self.path, id=entry_id))

    def _spelt(self, value: str | Link | Label) -> str:
        return labels.spell(value, self.language) if isinstance(value, tuple) else escape(value)

    def _labelled(self, name: Field, value: str | Link | Label) -> str:
        colon = "：" if self.language is Language.ZH else ": "
        return f"{labels.spell(name.value, self.language)}{colon}{self._spelt(value)}"

    def trimmed(self, end: int) -> int:
        """The line number `end`, moved back over blank lines."""
        while end and not self.lines[end - 1].strip():
            end -= 1
        return end

    def _overwrite(self, place: TextRange, text: str) -> None:
        old = "".join(self.lines[place.start : place.end])
        new = old[: place.columns.start] + text + old[place.columns.stop :]
        self._replace(place.start, place.end, markdown_lines.split_lines(new))

    def _insert(self, before: int, lines: list[str]) -> None:
        self._replace(before, before, lines)

    def _replace(self, start: int, end: int, lines: list[str]) -> None:
        if start and not self.lines[start - 1].endswith("\n"):
            self.lines[start - 1] += self._newline
        self.lines[start:end] = [
            line if line.endswith("\n") else line + self._newline for line in lines
        ]
        # The lines have moved, so the cached outline is out of date.
        self.__dict__.pop("sections", None)


def _within_section(markdown: str, section_level: int) -> list[str]:
    """The lines of `markdown`, escaped where they would end a section or hide the next."""
    lines = printable(markdown).strip("\n").split("\n")
    for number, line in enumerate(lines):
        if line.startswith(("<<<<<<<", ">>>>>>>")):
            lines[number] = f" {line}"
    for number, line in list(markdown_lines.structural_lines(lines)):
        heading = markdown_lines.heading(line)
        ends_section = heading is not None and heading.level <= section_level
        is_under_section_name = number > 0 and labels.section_named(lines[number - 1].strip())
        starts_section = is_under_section_name and markdown_lines.underline_level(line)
        is_unclosed_block = markdown_lines.opens_block(line)
        if ends_section or starts_section or is_unclosed_block:
            lines[number] = "\\" + line.lstrip()
    return lines
