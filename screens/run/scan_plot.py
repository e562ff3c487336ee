"""A scan's plot, which the run screen shows in place of its charts."""

from rich.text import Text
from textual.app import RenderResult
from textual.widget import Widget

from ktui.display import words
from ktui.display.scan import draw_curves
from ktui.model.scan import ScanCurve


class ScanPlot(Widget):
    """Draws time against size as the command line does, or a note until there are times."""

    _curves: tuple[ScanCurve, ...] = ()
    _placeholder = ""

    def show(self, curves: list[ScanCurve], placeholder: str) -> None:
        """Draw the curves, if they are new. A frame costs tens of milliseconds."""
        if (tuple(curves), placeholder) != (self._curves, self._placeholder):
            self._curves, self._placeholder = tuple(curves), placeholder
            self.refresh()

    def render(self) -> RenderResult:
        width, height = self.size
        if self._curves:
            return draw_curves(self._curves, width, height)
        note = words.plain(self._placeholder, words.QUIET)
        note.align("center", width)
        return Text("\n" * ((height - 1) // 2)) + note
