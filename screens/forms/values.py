"""Reading a form's fields as plain values, and filling them in again."""

from typing import Protocol, runtime_checkable

from textual.widget import Widget
from textual.widgets import Input, Select, SelectionList, TextArea
from textual.widgets.select import InvalidSelectValueError

from .drafts import FormValues


@runtime_checkable
class Picks(Protocol):
    """A widget of ktui's own that holds a choice."""

    @property
    def picks(self) -> list[str] | None: ...

    def restore(self, picks: list[str]) -> None: ...


def values_in(form: Widget) -> FormValues:
    """Read a form's fields, by id. Typed text is a string, and anything chosen is a list."""
    values: FormValues = {}
    for widget in form.query("*"):
        if widget.id and (value := _value_of(widget)) is not None:
            values[widget.id] = value
    return values


def _value_of(widget: Widget) -> str | list[str] | None:
    match widget:
        case Input():
            return widget.value
        case TextArea():
            return widget.text
        case Select():
            return [] if widget.selection is None else [str(widget.selection)]
        case SelectionList():
            return list(widget.selected) if widget.option_count else None
        case Picks():
            return widget.picks
    return None


def fill(form: Widget, values: FormValues) -> None:
    """Put such values back into a form's fields."""
    for widget in form.query("*"):
        match widget, values.get(widget.id or ""):
            case Input() as line, str(text):
                line.value = text
                line.action_end()
            case TextArea() as area, str(text):
                area.load_text(text)
            case Select() as select, list(picks):
                try:
                    select.value = picks[0] if picks else Select.NULL
                except InvalidSelectValueError:
                    select.clear()
            case SelectionList() as options, list(picks):
                offered = (
                    options.get_option_at_index(n).value for n in range(options.option_count)
                )
                for value in offered:
                    (options.select if value in picks else options.deselect)(value)
            case Picks() as own, list(picks):
                own.restore(picks)
