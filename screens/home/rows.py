"""Each section of the memory file as rows of a pane."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text

from ktui.api.views import Reminder, View, is_next_step, is_of_the_cases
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
    """Make the rows of a section after the first. Dead ends with a reminder come first."""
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


def state_rows(memory: Memory, view: View, width: int) -> Iterator[Row]:
    """Make the current state's rows, with charts of this width in place of the cases' figures."""
    for hypothesis in memory.hypotheses:
        label = plain(tr("Testing"), f"bold {words.UNSURE}")
        yield Row(joined(label, row(hypothesis, memory)), hypothesis.line, hypothesis)
    lines = list(_charts(view, width))
    for name, value in memory.state.fields:
        if view.distances and is_of_the_cases(name):
            continue
        field = joined(plain(name, words.QUIET), plain(one_line(value)))
        if is_next_step(name):
            lines.insert(0, field)
        else:
            lines.append(field)
    yield from (Row(line, memory.state.line) for line in lines)
    yield from (Row(row(note, memory), note.line, note) for note in memory.state_notes)
    yield from _loose(memory.state.notes, memory.state.line)


def _charts(view: View, width: int) -> Iterator[Text]:
    # Imported here, as the first frame has read no run and so draws no chart.
    if view.trend:
        from ktui.display.trend_chart import trend_line

        yield trend_line(view.trend, width)
    if view.distances:
        from ktui.display.distance_bars import distance_lines

        yield from distance_lines(view.distances, width)


def _loose(text: str, line: int) -> list[Row]:
    return [Row(plain(one_line(text[:200]), "italic"), line)] if text.strip() else []
