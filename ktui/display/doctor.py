"""The doctor's findings."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.doctor.check import Check, Component, Health
from ktui.language import tr, translatable

_TITLE_CELLS = 15
_MARKS = {
    Health.OK: ("✓", words.GOOD),
    Health.WARNING: ("!", words.UNSURE),
    Health.FAILED: ("✗", words.BAD),
    Health.SKIPPED: ("-", words.QUIET),
}
_COUNTS = {
    Health.OK: translatable("{count} ok"),
    Health.WARNING: translatable("{count} with a warning"),
    Health.FAILED: translatable("{count} failed"),
    Health.SKIPPED: translatable("{count} skipped"),
}


def label(component: Component, state: Health | None) -> Text:
    """A check's mark and title, padded so that what follows lines up.

    Without a state, the component is still to be checked.
    """
    mark, style = _MARKS[state] if state else ("·", words.QUIET)
    title = plain(component.title, words.QUIET if style == words.QUIET else "bold")
    title.align("left", _TITLE_CELLS)
    return joined(plain(mark, style), title)


def found(check: Check) -> Text:
    """What a check found, in colour if it is not well."""
    return plain(check.found, "" if check.state is Health.OK else _MARKS[check.state][1])


def with_remedy(check: Check) -> RenderableType:
    """A check's whole line, with what to do about it underneath."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    remedy = plain(check.remedy) if check.remedy else None
    grid.add_row(label(check.name, check.state), joined(found(check), remedy, between="\n"))
    return grid


def summary(checks: Sequence[Check]) -> Text:
    """How many checks ended in each state."""
    states = [check.state for check in checks]
    counts = (
        plain(tr(text, count=states.count(state)), _MARKS[state][1])
        for state, text in _COUNTS.items()
        if state in states
    )
    return joined(*counts, between=", ")
