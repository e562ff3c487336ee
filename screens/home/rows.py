"""Each section of the memory file as rows of a pane."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text

from ktui.api.views import Reminder
from ktui.display import words
from ktui.display.memory import row
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model.markdown import unescape
from ktui.model.memory import Entry, Memory, Section
from ktui.model.text import one_line


@dataclass(frozen=True)
class Row:
    """One row of a pane. `entry` is None for a row of the section's own text."""

    text: Text
    line: int
    entry: Entry | None = None

    def matches(self, query: str) -> bool:
        entry = self.entry
        rest = [entry.id, entry.notes, *(value for _, value in entry.fields)] if entry else []
        haystack = " ".join([self.text.plain, *rest]).casefold()
        return all(word in haystack for word in query.casefold().split())


def rows_of(memory: Memory, section: Section, reminders: Mapping[str, Reminder]) -> list[Row]:
    """Make a section's rows. Dead ends with a reminder come first."""
    if section is Section.STATE:
        return list(_state(memory))
    heading = memory.headings[section]
    if section is Section.CONTRACT:
        lines = (re.sub(r"^\s*[-*+#>]+\s|`", "", line) for line in heading.text.split("\n"))
        return [Row(plain(unescape(line)), heading.line) for line in lines if line.strip()]
    entries: dict[Section, Sequence[Entry]] = {
        Section.BOTTLENECKS: memory.bottlenecks,
        Section.DECISIONS: memory.decisions[::-1],
        Section.ABANDONED: memory.directions[::-1],
    }
    marked, others = [], []
    for entry in entries[section]:
        text = row(entry, memory)
        if reminder := reminders.get(entry.id):
            mark = plain(f"↻ {reminder.label}", f"bold {words.UNSURE}")
            marked.append(Row(joined(mark, text), entry.line, entry))
        else:
            others.append(Row(text, entry.line, entry))
    return marked + others + _loose(heading.text, heading.line)


def _state(memory: Memory) -> Iterator[Row]:
    for hypothesis in memory.hypotheses:
        label = plain(tr("Testing"), f"bold {words.UNSURE}")
        yield Row(joined(label, row(hypothesis, memory)), hypothesis.line, hypothesis)
    for name, value in memory.state.fields:
        yield Row(joined(plain(name, words.QUIET), plain(one_line(value))), memory.state.line)
    yield from (Row(row(note, memory), note.line, note) for note in memory.state_notes)
    yield from _loose(memory.state.notes, memory.state.line)


def _loose(text: str, line: int) -> list[Row]:
    return [Row(plain(one_line(text[:200]), "italic"), line)] if text.strip() else []
