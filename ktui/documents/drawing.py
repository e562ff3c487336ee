"""An SVG that a code host shows as it is: no script, no fonts, and a background of its own.

It follows the reader's dark mode where the browser tells it. Where not, it stays a light card.
"""

import hashlib
import math
import re
from collections.abc import Callable, Iterable
from xml.sax.saxutils import escape

from rich.cells import cell_len, set_cell_size

from ktui.model.text import one_line

WIDTH = 760
"""Of every plot, in pixels."""
CELL_WIDTH = 7
"""Of one Latin character, in pixels."""
CASE_COLOURS = ("blue", "orange", "purple", "green", "red", "yellow")
Point = tuple[float, float]
Scale = Callable[[float], float]

_LIGHT_AND_DARK = {
    "paper": ("#ffffff", "#0d1117"),
    "ink": ("#1f2328", "#e6edf3"),
    "quiet": ("#59636e", "#9198a1"),
    "grid": ("#dfe4ea", "#2a313c"),
    "blue": ("#0969da", "#4493f8"),
    "green": ("#1a7f37", "#3fb950"),
    "red": ("#cf222e", "#f85149"),
    "yellow": ("#9a6700", "#d29922"),
    "orange": ("#bc4c00", "#f0883e"),
    "purple": ("#8250df", "#ab7df8"),
}
_SEAL = re.compile(r"<!-- ktui plot (\w+) -->\n")


def _digest(svg: str) -> str:
    return hashlib.sha256(svg.strip().encode()).hexdigest()[:12]


def is_untouched(svg: str) -> bool:
    """Whether this is a plot as ktui wrote it."""
    svg = svg.replace("\r\n", "\n")
    seal = _SEAL.search(svg)
    return seal is not None and seal[1] == _digest(svg.replace(seal[0], ""))


def clipped(text: str, cells: int) -> str:
    """Put text on one line, and cut it short if it is wider than `cells`."""
    text = one_line(text)
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1).rstrip() + "…"


def log_scale(low: float, high: float, start: float, end: float) -> Scale:
    """Make a logarithmic axis, with `low` at the pixel `start` and `high` at `end`."""
    return lambda value: start + (end - start) * math.log(value / low) / math.log(high / low)


def log_ticks(low: float, high: float, *, only_decades: bool) -> list[float]:
    """List the round figures in all the decades that reach from `low` to `high`."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    steps = (1,) if only_decades else (1, 2, 5)
    return [step * 10.0**power for power in powers for step in steps]


class Drawing:
    """Collects shapes under a title. Colours go by name, so that they can follow dark mode."""

    def __init__(self, height: float, title: str) -> None:
        self._height = height
        self._title = title
        self._shapes: list[str] = []
        self._colours: dict[str, None] = {}
        self._add(
            "rect", "paper", f'width="{WIDTH}" height="{height:g}" rx="6" fill="currentColor"'
        )
        self.text((16, 24), title, bold=True)

    def _add(self, tag: str, colour: str, attributes: str, content: str = "") -> None:
        self._colours[colour] = None
        end = f">{content}</{tag}>" if content else "/>"
        self._shapes.append(f'<{tag} class="{colour}" {attributes}{end}')

    def line(
        self, points: Iterable[Point], colour: str, width: float = 1, dashed: bool = False
    ) -> None:
        """Draw a line through the points."""
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        dashes = ' stroke-dasharray="3 3"' if dashed else ""
        stroke = f'fill="none" stroke="currentColor" stroke-width="{width:g}"{dashes}'
        self._add("polyline", colour, f'points="{path}" {stroke}')

    def dot(self, at: Point, colour: str, hollow: bool = False) -> None:
        """Draw a filled circle, or a ring."""
        x, y = at
        paint = 'fill="currentColor"'
        if hollow:
            paint = 'fill="none" stroke="currentColor" stroke-width="1.5"'
        self._add("circle", colour, f'cx="{x:.1f}" cy="{y:.1f}" r="4.5" {paint}')

    def cross(self, at: Point, colour: str) -> None:
        """Draw a cross of about a dot's size."""
        x, y = at
        for slope in (4, -4):
            self.line([(x - 4, y - slope), (x + 4, y + slope)], colour, 2)

    def text(
        self, at: Point, text: str, colour: str = "ink", anchor: str = "start", bold: bool = False
    ) -> None:
        """Write one line, which has its start, middle or end at the point."""
        x, y = at
        attributes = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="currentColor"'
        if bold:
            attributes += ' font-weight="600"'
        self._add("text", colour, attributes, _xml(text))

    def svg(self) -> str:
        """Write the file, with a hash by which `is_untouched` knows it again."""
        light, dark = "", ""
        for name in self._colours:
            on_light, on_dark = _LIGHT_AND_DARK[name]
            light += f".{name}{{color:{on_light}}}"
            dark += f".{name}{{color:{on_dark}}}"
        head = (
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{WIDTH}" '
            f'height="{self._height:g}" viewBox="0 0 {WIDTH} {self._height:g}" '
            'font-family="system-ui,sans-serif" font-size="12">'
        )
        style = f"<style>{light}@media(prefers-color-scheme:dark){{{dark}}}</style>"
        body = "\n".join([f"<title>{_xml(self._title)}</title>", style, *self._shapes, "</svg>\n"])
        digest = _digest(f"{head}\n{body}")
        return f"{head}\n<!-- ktui plot {digest} -->\n{body}"


def _xml(text: str) -> str:
    return escape(re.sub("[\ufffe\uffff]", "", one_line(text)))
