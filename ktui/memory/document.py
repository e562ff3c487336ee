"""A memory file's text, and edits that change only their own lines."""

import re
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
"""Values to write. A pair of words is spelt in the file's language; an empty value is left out."""

_LINE_LIMIT = 1_000_000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Document:
    def __init__(self, path: Path, text: str) -> None:
        if text.count("\n") > _LINE_LIMIT:
            raise InputError(
                tr("{path} has more than {limit:,} lines.", path=path, limit=_LINE_LIMIT)
            )
        self.path = path
        self.lines: list[str] = _LINE.findall(text)
        self._newline = "\r\n" if self.lines and self.lines[0].endswith("\r\n") else "\n"

    @property
    def text(self) -> str:
        return "".join(self.lines)

    @cached_property
    def sections(self) -> dict[Section, SectionSpan]:
        return outline(self.path, self.lines)

    @property
    def language(self) -> Language:
        return self.sections[Section.STATE].language

    def append_entry(self, section: Section, entry_id: str, title: str, fields: Fields) -> None:
        self.append_entries(section, [(entry_id, title, fields)])

    def append_entries(self, section: Section, entries: Iterable[tuple[str, str, Fields]]) -> None:
        """Many at once, as the outline is made again after each edit."""
        span, lines = self.sections[section], []
        for entry_id, title, fields in entries:
            lines += ["", f"{'#' * (span.level + 1)} {entry_id}: {escape(one_line(title))}", ""]
            lines += [f"- {self._labelled(name, value)}" for name, value in fields.items() if value]
        if lines:
            end = self.trimmed(span.end)
            self._replace(end, end, lines)

    def remove_entry(self, section: Section, entry_id: str) -> None:
        entry = self._entry(section, entry_id)
        start = self.trimmed(entry.start) if entry.form is EntryStyle.HEADING else entry.start
        self._replace(start, self.trimmed(entry.end), [])

    def retitle(self, section: Section, entry_id: str, title: str) -> None:
        entry, text = self._entry(section, entry_id), escape(one_line(title))
        if entry.name:
            self._overwrite(entry.name, within_bullet(text))
        else:
            self._rename(section, entry, f"{entry_id}: {text}")

    def label_entry(self, section: Section, line: int, entry_id: str) -> None:
        """Give an id to the entry at this line, which was written without one."""
        entry = next(each for each in self.sections[section].entries if each.start == line - 1)
        if entry.name:
            start = entry.name.columns.start
            self._overwrite(TextRange(line - 1, line, slice(start, start)), f"{entry_id}: ")
        else:
            self._rename(section, entry, f"{entry_id}: {entry.title}")

    def _rename(self, section: Section, entry: EntrySpan, heading: str) -> None:
        marks = "#" * (self.sections[section].level + 1)
        self._replace(entry.start, entry.start + 1, [f"{marks} {heading}"])

    def move_entry(self, section: Section, entry_id: str, places: int) -> None:
        """Swap an entry with the one `places` later, if there is one."""
        entries = self.sections[section].entries
        index = entries.index(self._entry(section, entry_id))
        if places == 0 or not 0 <= index + places < len(entries):
            return
        first, second = (entries[each] for each in sorted((index, index + places)))
        if (first.form, first.header) != (second.form, second.header):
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
        """Rewrite, add or drop fields of an entry, or of the section itself, in its own form."""
        for name, value in fields.items():
            span = self._entry(section, entry_id) if entry_id else self.sections[section].head
            if old := next((f for f in span.fields if labels.field_named(f.label) is name), None):
                text = self._spelt(value) if value else ""
                self._change_field(old, text if old.owns_lines else within_bullet(text))
            elif value and span.form is EntryStyle.ROW:
                self._add_cell(span, name, self._spelt(value))
            elif value:
                self._add_bullet(span, self._labelled(name, value))

    def _change_field(self, old: FieldSpan, text: str) -> None:
        if old.owns_lines and not text:
            self._replace(old.start, old.end, [])
        elif text != old.value:
            is_bare = self.lines[old.start][: old.columns.start].endswith(":")
            self._overwrite(old, f" {text}" if is_bare and not old.value else text)

    def _add_bullet(self, span: EntrySpan, text: str) -> None:
        last = next((each for each in reversed(span.fields) if each.owns_lines), None)
        if last and (bullet := markdown_lines.BULLET.match(self.lines[last.start])):
            self._replace(last.end, last.end, [bullet[0] + text])
        elif span.name and (bullet := markdown_lines.BULLET.match(self.lines[span.start])):
            self._replace(span.name.end, span.name.end, [f"{' ' * bullet.end()}- {text}"])
        else:
            end = self.trimmed(span.end)
            self._replace(end, end, ["", f"- {text}"])

    def _add_cell(self, row: EntrySpan, name: Field, text: str) -> None:
        """A table that lacks the column gains it. Markdown lets the other rows stay short."""
        header = self.lines[row.header]
        named = [labels.field_named(header[cell]) for cell in markdown_lines.cells(header)]
        column = named.index(name) if name in named else len(named)
        if name not in named:
            self._extend(row.header, column, labels.spell(name.value, self.language))
            self._extend(row.header + 1, column, "---")
        self._extend(row.start, column, text)

    def _extend(self, number: int, column: int, text: str) -> None:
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
        lines = printable(markdown).strip("\n").split("\n")
        for number, line in enumerate(lines):
            if line.startswith(("<<<<<<<", ">>>>>>>")):
                lines[number] = f" {line}"
        for number, line in list(markdown_lines.structural_lines(lines)):
            heading = markdown_lines.heading(line)
            names_section = number > 0 and labels.section_named(lines[number - 1].strip())
            if (
                (heading and heading[0] <= span.level)
                or (markdown_lines.underline_level(line) and names_section)
                or markdown_lines.opens_block(line)
            ):
                lines[number] = "\\" + line.lstrip()
        body = ["", *lines] if markdown.strip() else []
        self._replace(span.body, self.trimmed(span.end), body)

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
        """`end`, moved back over blank lines."""
        while end and not self.lines[end - 1].strip():
            end -= 1
        return end

    def _overwrite(self, place: TextRange, text: str) -> None:
        old = "".join(self.lines[place.start : place.end])
        new = old[: place.columns.start] + text + old[place.columns.stop :]
        self._replace(place.start, place.end, _LINE.findall(new))

    def _replace(self, start: int, end: int, lines: list[str]) -> None:
        if start and not self.lines[start - 1].endswith("\n"):
            self.lines[start - 1] += self._newline
        self.lines[start:end] = [
            line if line.endswith("\n") else line + self._newline for line in lines
        ]
        self.__dict__.pop("sections", None)
