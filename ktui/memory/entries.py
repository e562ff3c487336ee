"""Finding one section's entries and their fields, be they headings, bullets or table rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ktui.memory import labels, markdown_lines
from ktui.memory.spans import EntrySpan, EntryStyle, FieldSpan, SectionSpan, TextRange
from ktui.model.ids import ID_PATTERN
from ktui.model.markdown import NOTHING
from ktui.model.memory import Section

_ID_LETTERS = {
    Section.STATE: "H",
    Section.BOTTLENECKS: "B",
    Section.DECISIONS: "D",
    Section.ABANDONED: "A",
}
_EMPHASISED_ID = rf"(?P<emphasis>[*_`]{{0,2}})(?P<id>{ID_PATTERN})(?P=emphasis)?"
_COLON_DASH_OR_END = r"(?:(?P<colon>[:：·])|[-–—]\s|$)"
_CLOSING_BOLD = r"(?:\*\*\s)?"
_LEADING_ID = re.compile(rf"{_EMPHASISED_ID}\s*+{_COLON_DASH_OR_END}{_CLOSING_BOLD}\s*+")
_FIELD_SEPARATOR = re.compile(r"[;；—]\s*+|\s-\s++")

# Indents, in spaces: the least that nests a bullet, and the least that rules out an entry.
_NESTING_INDENT = 2
_DEEP_INDENT = 4


@dataclass(frozen=True)
class _Table:
    """A table's header. Without a `title_column`, its rows are not entries."""

    header_line: int
    labels: list[str]
    id_column: int | None
    title_column: int | None


def has_id(title: str) -> bool:
    """Whether a heading starts with an id and a colon, as in `D3: Split-K`."""
    leading = _LEADING_ID.match(title)
    return bool(leading and leading["colon"])


def within_bullet(text: str) -> str:
    """Escape text for the first line of a bullet, where `; Reason: x` would start a field."""

    def broken_up(separator: re.Match[str]) -> str:
        starts_field = _known_label(separator.string, separator.end())
        return separator[0] + NOTHING if starts_field else separator[0]

    # In the file a space comes first, which would make a separator of a leading dash.
    return _FIELD_SEPARATOR.sub(broken_up, f" {text}")[1:]


class EntryFinder:
    """Fills in a section's span with its entries, as it is given each structural line in turn."""

    def __init__(self, lines: Sequence[str], kind: Section, section: SectionSpan) -> None:
        self.section = section
        self._lines = lines
        self._kind = kind
        self._open_entry: EntrySpan | None = section.head
        self._open_table: _Table | None = None
        self._entry_indent = 0
        self._first_unread = 0
        self._ids: set[str] = set()

    def close(self, number: int) -> None:
        """End the open entry before this line."""
        if self._open_entry:
            self._open_entry.end = number
        self._open_entry = None

    def read_heading(self, number: int, text: str) -> None:
        """Start an entry at this heading."""
        entry_id, title_start = self._leading_id(text, any_letter=True)
        self._open_table = None
        self._begin(EntrySpan(entry_id, _unemphasised(text[title_start:], text), number))

    def read_line(self, number: int, line: str) -> None:
        """Take in a line that is no heading."""
        if number < self._first_unread or self._kind is Section.CONTRACT:
            return
        if bullet := markdown_lines.BULLET.match(line):
            self._open_table = None
            self._read_bullet(number, len(bullet["indent"].expandtabs(4)), bullet.end())
        elif "|" in line and self._open_table:
            self._read_row(number, line, self._open_table)
        elif self._starts_table(number):
            self._read_table_header(number, line)
        else:
            self._open_table = None
            self._read_paragraph(number, line)

    def _begin(self, entry: EntrySpan) -> None:
        self.close(entry.start)
        self._open_entry = entry
        self._ids.add(entry.id)
        self.section.entries.append(entry)

    def _is_under_entry(self) -> bool:
        return self._open_entry is not None and self._open_entry is not self.section.head

    def _is_under_bullet_entry(self) -> bool:
        return self._open_entry is not None and self._open_entry.style is EntryStyle.BULLET

    def _leading_id(self, text: str, *, any_letter: bool = False) -> tuple[str, int]:
        """The id that the text starts with, and where the rest begins. `L2: misses` has none."""
        leading = _LEADING_ID.match(text)
        if leading is None:
            return "", 0
        has_own_letter = leading["id"][0] == _ID_LETTERS.get(self._kind)
        if has_own_letter or (any_letter and leading["colon"]):
            return leading["id"], leading.end()
        return "", 0

    def _read_bullet(self, number: int, indent: int, text_start: int) -> None:
        text, end = self._take_wrapped_lines(number)
        label = markdown_lines.LABEL.match(text, text_start)
        if label and labels.field_named(label["name"]):
            self._add_field(number, end, text, label)
            return
        is_under_bullet = self._is_under_bullet_entry()
        is_nested = is_under_bullet and indent >= self._entry_indent + _NESTING_INDENT
        if not is_nested and indent < _DEEP_INDENT and self._is_entry(text[text_start:], end):
            self._begin(self._bullet_entry(number, end, text, text_start))
            self._entry_indent = indent
        elif label and self._open_entry:
            # An unknown label makes a field too, unless it is nested in a field of a heading.
            is_in_field = indent >= _NESTING_INDENT and bool(self._open_entry.fields)
            if is_under_bullet or not is_in_field:
                self._add_field(number, end, text, label)

    def _add_field(self, start: int, end: int, text: str, label: re.Match[str]) -> None:
        if self._open_entry:
            self._open_entry.fields.append(_field(start, end, text, label, len(text)))

    def _take_wrapped_lines(self, number: int) -> tuple[str, int]:
        """The line with those that it wraps onto, and where they end. They are not read again."""
        end = number + 1
        while end < len(self._lines) and not self._ends_wrapping(end):
            end += 1
        self._first_unread = end
        return "".join(self._lines[number:end]), end

    def _ends_wrapping(self, number: int) -> bool:
        line = self._lines[number]
        return bool(
            line.startswith("- ")  # By far the commonest, and the quickest to tell.
            or not line.strip()
            or markdown_lines.BULLET.match(line)
            or markdown_lines.heading(line)
            or markdown_lines.opens_block(line)
            or markdown_lines.underline_level(line)
            or self._starts_table(number)
        )

    def _is_entry(self, text: str, end: int) -> bool:
        """Whether a bullet with this text, which ends before line `end`, starts an entry."""
        entry_id, _ = self._leading_id(text)
        if entry_id:
            return entry_id not in self._ids
        if self._kind is Section.STATE:
            return False
        if not self._is_under_entry() or self._is_under_bullet_entry():
            return True
        # Under a heading, a bullet is a remark on that entry, unless it has fields of its own.
        following = self._lines[end] if end < len(self._lines) else ""
        bullet = markdown_lines.BULLET.match(following)
        if bullet is None or len(bullet["indent"]) < _NESTING_INDENT:
            return False
        return _known_label(following, bullet.end()) is not None

    def _bullet_entry(self, number: int, end: int, text: str, text_start: int) -> EntrySpan:
        """An entry such as `- A1: Split-K; Reason: slow`, with the fields in its own text."""
        entry_id, id_length = self._leading_id(text[text_start:])
        title_start = text_start + id_length
        field_labels, stops = [], []
        for separator in _FIELD_SEPARATOR.finditer(text, title_start):
            if label := _known_label(text, separator.end()):
                field_labels.append(label)
                stops.append(separator.start())
        title_stop, *value_stops = [*stops, len(text)]

        columns = markdown_lines.stripped(text, title_start, title_stop)
        title = _unemphasised(markdown_lines.unwrapped(text[columns]), text[text_start:])
        title_range = TextRange(number, end, columns)
        entry = EntrySpan(entry_id, title, number, style=EntryStyle.BULLET, title_range=title_range)
        for label, stop in zip(field_labels, value_stops, strict=True):
            field = _field(number, end, text, label, stop)
            field.owns_lines = False
            entry.fields.append(field)
        return entry

    def _read_paragraph(self, number: int, line: str) -> None:
        is_unindented = bool(line[:1].strip())
        if is_unindented and self._is_under_bullet_entry():
            self.close(number)
        elif label := _known_label(line, 0):
            self._add_field(number, number + 1, line, label)

    def _starts_table(self, number: int) -> bool:
        if "|" not in self._lines[number] or number + 1 == len(self._lines):
            return False
        return markdown_lines.is_delimiter_row(self._lines[number + 1])

    def _read_table_header(self, number: int, line: str) -> None:
        names = [line[cell] for cell in markdown_lines.cells(line)]
        id_columns = (column for column, name in enumerate(names) if labels.names_ids(name))
        id_column = next(id_columns, None)
        title_column = self._title_column(names, id_column)
        if title_column is not None:
            self.close(number)
        self._open_table = _Table(number, names, id_column, title_column)
        delimiter_row = number + 1
        self._first_unread = delimiter_row + 1

    def _title_column(self, names: list[str], id_column: int | None) -> int | None:
        """The column of the entries' titles, or None for a table that lists no entries."""
        others = [column for column in range(len(names)) if column != id_column]
        has_fields = any(labels.field_named(names[column]) for column in others[1:])
        if self._is_under_entry() and not has_fields:
            return None
        for column in others:
            if labels.names_titles(names[column], self._kind):
                return column
        if self._kind is Section.STATE or self._is_under_entry() or not others:
            return None
        return others[0] if has_fields or id_column is not None else None

    def _read_row(self, number: int, line: str, table: _Table) -> None:
        cells = markdown_lines.cells(line)
        if table.title_column is None:
            self._read_field_row(number, line, cells)
        elif table.title_column < len(cells) and line[cells[table.title_column]]:
            self._begin(self._row_entry(number, line, cells, cells[table.title_column], table))
            self.close(number + 1)

    def _read_field_row(self, number: int, line: str, cells: list[slice]) -> None:
        """Take a row such as `| Reason | slow |` for a field of the open entry."""
        match cells:
            case [label_cell, value_cell]:
                label = line[label_cell].rstrip(":：")
                if self._open_entry and labels.field_named(label):
                    self._open_entry.fields.append(_cell_field(number, line, label, value_cell))

    def _row_entry(
        self, number: int, line: str, cells: list[slice], title_cell: slice, table: _Table
    ) -> EntrySpan:
        entry_id, id_length = self._leading_id(line[title_cell])
        fields = []
        for column, (label, cell) in enumerate(zip(table.labels, cells, strict=False)):
            if column == table.id_column:
                own_id, _ = self._leading_id(line[cell])
                entry_id = own_id or entry_id
            elif column != table.title_column:
                fields.append(_cell_field(number, line, label, cell))
        columns = slice(title_cell.start + id_length, title_cell.stop)
        return EntrySpan(
            entry_id,
            _unemphasised(line[columns], line[title_cell]),
            number,
            style=EntryStyle.ROW,
            title_range=TextRange(number, number + 1, columns),
            header_line=table.header_line,
            fields=fields,
        )


def _known_label(text: str, offset: int) -> re.Match[str] | None:
    """The label that starts at `offset`, if it names one of ktui's fields."""
    if text.startswith(NOTHING, offset):
        return None
    label = markdown_lines.LABEL.match(text, offset)
    return label if label and labels.field_named(label["name"]) else None


def _field(start: int, end: int, text: str, label: re.Match[str], stop: int) -> FieldSpan:
    """The field whose value runs from its label to `stop` in `text`, which is these lines."""
    value = text[label.end() : stop].rstrip()
    columns = slice(label.end(), label.end() + len(value))
    name = label["name"].rstrip("*_ ")
    return FieldSpan(start, end, columns, name, markdown_lines.unwrapped(value))


def _cell_field(number: int, line: str, label: str, cell: slice) -> FieldSpan:
    return FieldSpan(number, number + 1, cell, label.strip("*_ "), line[cell], owns_lines=False)


def _unemphasised(title: str, whole: str) -> str:
    """The title without the bold marks around it, or around `whole`, which is it and its id."""
    opens_bold = title.startswith("**") or whole.startswith("**")
    if opens_bold and title.endswith("**") and "**" not in title[2:-2]:
        return title.removeprefix("**").removesuffix("**")
    return title
