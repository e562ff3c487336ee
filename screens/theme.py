"""The app's colours. Rich's named colours are mapped to the same palette."""

from dataclasses import dataclass

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme


@dataclass(frozen=True, kw_only=True)
class Palette:
    """A theme, and Rich's named colours to go with it."""

    background: str
    surface: str
    panel: str
    cursor: str
    line: str
    text: str
    hues: tuple[str, str, str, str, str, str]
    """Red, green, yellow, blue, magenta and cyan."""

    @property
    def theme(self) -> Theme:
        red, green, yellow, blue, magenta, cyan = self.hues
        return Theme(
            name="ktui",
            primary=cyan,
            secondary=blue,
            accent=magenta,
            success=green,
            warning=yellow,
            error=red,
            foreground=self.text,
            background=self.background,
            surface=self.surface,
            panel=self.panel,
            dark=True,
            variables={
                "border-blurred": self.line,
                "block-cursor-background": self.cursor,
                "block-cursor-foreground": "#ffffff",
                "block-cursor-text-style": "none",
                "scrollbar": self.line,
                "scrollbar-background": self.background,
            },
        )

    @property
    def named_colours(self) -> TerminalTheme:
        named = [Color.parse(colour).rgb for colour in (self.line, *self.hues, self.text)]
        return TerminalTheme(Color.parse(self.background).rgb, named[-1], named, named)


SOFT = Palette(
    background="#14171f",
    surface="#1b1f2a",
    panel="#272d3b",
    cursor="#2f4a63",
    line="#4b5468",
    text="#d5dae5",
    hues=("#f2777a", "#8fd67a", "#f0c674", "#7aa6f7", "#c99bf2", "#5fcfdc"),
)
# With 16 colours, most soft hues would round to white and every panel to grey.
BASIC = Palette(
    background="#000000",
    surface="#000000",
    panel="#0000aa",
    cursor="#0000aa",
    line="#555555",
    text="#ffffff",
    hues=("#ff5555", "#55ff55", "#ffff55", "#5555ff", "#ff55ff", "#55ffff"),
)
