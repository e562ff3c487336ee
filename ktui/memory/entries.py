"""Finding one section's entries and their fields, be they headings, bullets or table rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ktui.memory import labels, markdown_lines
from ktui.memory.spans import EntrySpan, EntryStyle, FieldSpan, SectionSpan, TextRange
from ktui.model.ids import ID_PATTERN
from ktui.model.markdown import NOTHING
from ktui.model.memory import Section

_LETTERS = {
    Section.STATE: "H",
    Section.BOTTLENECKS: "B",
    Section.DECISIONS: "D",
    Section.ABANDONED: "A",
}
_ID = re.compile(rf"([*_`]{{0,2}})({ID_PATTERN})(\1)?\s*+(?:([:：·])|[-–—]\s|$)(?:\*\*\s)?\s*+")
_BEFORE_LABEL = re.compile(r"[;；—]\s*+|\s-\s++")


@dataclass(frozen=True)
class _Table:
    """Without a `title` column, its rows are not entries."""

    header: int
    labels: list[str]
    id: int | None
    title: int | None


def has_id(title: str) -> bool:
    found = _ID.match(title)
    return bool(found and found[4])


def within_bullet(text: str) -> str:
    """Text for the first line of a bullet, where `; Reason: x` would start a field."""

    def broken_up(mark: re.Match[str]) -> str:
        return mark[0] + (NOTHING if _known_label(mark.string, mark.end()) else "")

    return _BEFORE_LABEL.sub(broken_up, f" {text}")[1:]


class EntryFinder:
    """Is given each structural line of a section in turn, and fills in its span."""

    def __init__(self, lines: Sequence[str], kind: Section, section: SectionSpan) -> None:
        self._lines = lines
        self._kind = kind
        self.section = section
        self._open: EntrySpan | None = section.head
        self._table: _Table | None = None
        self._indent = 0
        self._next = 0
        self._ids: set[str] = set()

    def close(self, number: int) -> None:
        """End the open entry before this line."""
        if self._open:
            self._open.end = number
        self._open = None

    def heading(self, number: int, title: str) -> None:
        entry_id, offset = self._id_in(title, any_letter=True)
        self._table = None
        self._begin(EntrySpan(entry_id, _unemphasised(title[offset:], title), number, 0))

    def line(self, number: int, line: str) -> None:
        if number < self._next or self._kind is Section.CONTRACT:
            return
        if bullet := markdown_lines.BULLET.match(line):
            self._table = None
            self._bullet(number, len(bullet[1].expandtabs(4)), bullet.end())
        elif "|" in line and self._table:
            self._row(number, line, self._table)
        elif self._starts_table(number):
            self._header(number, line)
        else:
            self._table = None
            self._paragraph(number, line)

    def _begin(self, entry: EntrySpan) -> None:
        self.close(entry.start)
        self._open = entry
        self._ids.add(entry.id)
        self.section.entries.append(entry)

    def _id_in(self, text: str, *, any_letter: bool = False) -> tuple[str, int]:
        """The id that the text starts with, and where the rest begins. `L2: misses` has none."""
        found = _ID.match(text)
        if found and (found[2][0] == _LETTERS.get(self._kind) or (any_letter and found[4])):
            return found[2], found.end()
        return "", 0

    def _starts_table(self, number: int) -> bool:
        lines = self._lines
        has_next = "|" in lines[number] and number + 1 < len(lines)
        return has_next and markdown_lines.is_delimiter_row(lines[number + 1])

    def _wrapped(self, number: int) -> tuple[str, int]:
        """The line with those that it wraps onto, and where they end."""
        lines, end = self._lines, number + 1
        while end < len(lines) and not self._breaks(end):
            end += 1
        self._next = end
        return lines[number] if end == number + 1 else "".join(lines[number:end]), end

    def _breaks(self, number: int) -> bool:
        line = self._lines[number]
        return bool(
            line.startswith("- ")
            or not line.strip()
            or markdown_lines.BULLET.match(line)
            or markdown_lines.heading(line)
            or markdown_lines.opens_block(line)
            or markdown_lines.underline_level(line)
            or self._starts_table(number)
        )

    def _bullet(self, number: int, indent: int, offset: int) -> None:
        text, end = self._wrapped(number)
        span, label = self._open, markdown_lines.LABEL.match(text, offset)
        in_bullet = span is not None and span.form is EntryStyle.BULLET
        is_nested = in_bullet and indent > self._indent + 1
        is_known = label and labels.field_named(label[1])
        if not (is_nested or is_known) and indent < 4 and self._is_entry(text[offset:], end):
            self._bullet_entry(number, end, text, offset)
            self._indent = indent
        elif span and label and (in_bullet or indent < 2 or is_known or not span.fields):
            span.fields.append(_field(number, end, text, label, len(text)))

    def _is_entry(self, text: str, end: int) -> bool:
        """Under a heading, a bullet is that entry's own, unless it has an id or fields itself."""
        if entry_id := self._id_in(text)[0]:
            return entry_id not in self._ids
        if self._kind is Section.STATE:
            return False
        span = self._open
        if span is None or span is self.section.head or span.form is EntryStyle.BULLET:
            return True
        following = self._lines[end] if end < len(self._lines) else ""
        bullet = markdown_lines.BULLET.match(following)
        return bool(bullet and len(bullet[1]) > 1 and _known_label(following, bullet.end()))

    def _bullet_entry(self, number: int, end: int, text: str, offset: int) -> None:
        entry_id, skipped = self._id_in(text[offset:])
        marks = _BEFORE_LABEL.finditer(text, offset + skipped)
        inline = [(m.start(), label) for m in marks if (label := _known_label(text, m.end()))]
        stops = [*(start for start, _ in inline), len(text)]
        columns = markdown_lines.stripped(text, offset + skipped, stops[0])
        title = _unemphasised(markdown_lines.unwrapped(text[columns]), text[offset:])
        entry = EntrySpan(
            entry_id, title, number, 0, EntryStyle.BULLET, TextRange(number, end, columns)
        )
        for (_, label), stop in zip(inline, stops[1:], strict=True):
            entry.fields.append(_field(number, end, text, label, stop))
            entry.fields[-1].owns_lines = False
        self._begin(entry)

    def _paragraph(self, number: int, line: str) -> None:
        span = self._open
        if span and span.form is EntryStyle.BULLET and line[:1].strip():
            self.close(number)
        elif span and (label := _known_label(line, 0)):
            span.fields.append(_field(number, number + 1, line, label, len(line)))

    def _header(self, number: int, line: str) -> None:
        names = [line[cell] for cell in markdown_lines.cells(line)]
        id_column = next((n for n, name in enumerate(names) if labels.names_ids(name)), None)
        others = [n for n in range(len(names)) if n != id_column]
        title = next((n for n in others if labels.names_titles(names[n], self._kind)), None)
        has_fields = any(labels.field_named(names[n]) for n in others[1:])
        under_entry = self._open is not None and self._open is not self.section.head
        is_a_list = self._kind is not Section.STATE and not under_entry
        if under_entry and not has_fields:
            title = None
        elif title is None and others and is_a_list and (has_fields or id_column is not None):
            title = others[0]
        if title is not None:
            self.close(number)
        self._table, self._next = _Table(number, names, id_column, title), number + 2

    def _row(self, number: int, line: str, table: _Table) -> None:
        cells = markdown_lines.cells(line)

        def field(label: str, cell: slice) -> FieldSpan:
            return FieldSpan(number, number + 1, cell, label.strip("*_ "), line[cell], False)

        if table.title is None:
            label = line[cells[0]].rstrip(":：") if len(cells) == 2 else ""
            if self._open and labels.field_named(label):
                self._open.fields.append(field(label, cells[1]))
        elif table.title < len(cells) and line[name := cells[table.title]]:
            written = dict(enumerate(cells))
            entry_id, skipped = self._id_in(line[name])
            if table.id in written:
                entry_id = self._id_in(line[written[table.id]])[0] or entry_id
            place = TextRange(number, number + 1, slice(name.start + skipped, name.stop))
            title = _unemphasised(line[place.columns], line[name])
            entry = EntrySpan(entry_id, title, number, 0, EntryStyle.ROW, place, table.header)
            for column, label in enumerate(table.labels):
                if column in written and column not in (table.id, table.title):
                    entry.fields.append(field(label, written[column]))
            self._begin(entry)
            self.close(number + 1)


def _known_label(text: str, offset: int) -> re.Match[str] | None:
    label = None if text.startswith(NOTHING, offset) else markdown_lines.LABEL.match(text, offset)
    return label if label and labels.field_named(label[1]) else None


def _field(start: int, end: int, text: str, label: re.Match[str], stop: int) -> FieldSpan:
    value = text[label.end() : stop].rstrip()
    columns = slice(label.end(), label.end() + len(value))
    return FieldSpan(start, end, columns, label[1].rstrip("*_ "), markdown_lines.unwrapped(value))


def _unemphasised(title: str, whole: str) -> str:
    """The title without the bold marks around it, or around it and its id."""
    if title.endswith("**") and "**" in (title[:2], whole[:2]) and "**" not in title[2:-2]:
        return title.removeprefix("**").removesuffix("**")
    return title
