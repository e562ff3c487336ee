"""Where the parts of a memory file lie, as ranges of its lines, counted from 0."""

from dataclasses import dataclass, field
from enum import Enum, auto

from ktui.language import Language


class EntryStyle(Enum):
    """How an entry is written. ktui writes headings, and people write all three."""

    HEADING = auto()
    BULLET = auto()
    ROW = auto()


@dataclass(slots=True)
class TextRange:
    """Text within the lines from `start` to `end`. `columns` counts through them as one string."""

    start: int
    end: int
    columns: slice


@dataclass(slots=True)
class FieldSpan(TextRange):
    """A labelled value, such as "Reason: slower". `columns` is where the value lies."""

    label: str
    value: str
    owns_lines: bool = True
    """False for a field that shares its line, which can be emptied but not removed."""


@dataclass(slots=True)
class EntrySpan:
    """An entry, or a section's heading with what lies before its first entry."""

    id: str
    title: str
    start: int
    end: int = 0
    """Set once the line after its last is found."""
    style: EntryStyle = EntryStyle.HEADING
    title_range: TextRange | None = None
    """Where the title lies in a bullet or a row."""
    header_line: int = 0
    """The first line of a row's table."""
    fields: list[FieldSpan] = field(default_factory=list)


@dataclass
class SectionSpan:
    """One of the five sections. `level` is that of its heading: 2 for `##`."""

    head: EntrySpan
    level: int
    language: Language
    body_start: int
    """The first line under the heading."""
    end: int = 0
    entries: list[EntrySpan] = field(default_factory=list)
