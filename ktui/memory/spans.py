"""Where the parts of a memory file lie, as ranges of its lines."""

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
    """`columns` is where its value lies. A field that shares its lines can only be emptied."""

    label: str
    value: str
    owns_lines: bool = True


@dataclass(slots=True)
class EntrySpan:
    """An entry, or a section's heading with what lies before its first entry."""

    id: str
    title: str
    start: int
    end: int
    form: EntryStyle = EntryStyle.HEADING
    name: TextRange | None = None
    """Where the title lies in a bullet or a row."""
    header: int = 0
    """The first line of a row's table."""
    fields: list[FieldSpan] = field(default_factory=list)


@dataclass
class SectionSpan:
    head: EntrySpan
    level: int
    language: Language
    body: int
    """The first line under the heading."""
    end: int = 0
    entries: list[EntrySpan] = field(default_factory=list)
