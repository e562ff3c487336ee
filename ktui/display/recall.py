"""Dead ends that an idea resembles."""

from rich.console import Group, RenderableType
from rich.padding import Padding

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model import ids
from ktui.model.memory import Direction


def dead_end(direction: Direction, why: str, kernel: str | None = None) -> RenderableType:
    """A dead end with `why` it matched. `kernel` is given for another kernel's."""
    title = joined(
        plain(kernel or "", words.BASELINE),
        plain(ids.short(direction.id), words.ACCENT),
        plain(direction.title, "bold"),
    )
    rows = [
        (tr("Matched by"), why),
        (tr("Dropped because"), direction.reason),
        (tr("Figures"), direction.figures),
        (tr("Reconsider if"), direction.reconsider_if),
    ]
    return Group(title, Padding(words.facts(rows), (0, 0, 0, 2)))
