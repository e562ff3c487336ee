"""The live keys of a screen: on its last line, in the help and in the palette."""

from dataclasses import dataclass
from typing import Any

from rich.text import Text
from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widget import Widget

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr, translatable

HELP = Binding(
    "question_mark,？,fullwidth_question_mark", "app.keys", translatable("keys"), key_display="?"
)
_SPELT = {"escape": "esc", "slash": "/", "plus": "+"}


class Guarded:
    """A node whose keys cannot always act. The app shows the reason in place of acting."""

    def why_not(self, action: str) -> str | None:
        return None


def why_not(node: DOMNode, action: str) -> str | None:
    owner = node.app if action.startswith("app.") else node
    name = action.removeprefix("app.").partition("(")[0]
    return owner.why_not(name) if isinstance(owner, Guarded) else None


@dataclass(frozen=True)
class Key:
    node: DOMNode
    binding: Binding

    @property
    def name(self) -> str:
        return self.binding.key_display or _SPELT.get(self.binding.key, self.binding.key)

    @property
    def label(self) -> str:
        return tr(self.binding.description)

    @property
    def explanation(self) -> str:
        return tr(self.binding.tooltip or self.binding.description)

    @property
    def blocked(self) -> str | None:
        return why_not(self.node, self.binding.action)


def live_keys(screen: Screen[Any]) -> list[Key]:
    """ktui's own keys, the focused widget's first. Textual's have descriptions with a capital."""
    found: dict[tuple[DOMNode, str], Key] = {}
    for node, binding, *_ in screen.active_bindings.values():
        if binding.description[:1].islower() and not binding.system:
            found.setdefault((node, binding.action), Key(node, binding))
    return list(found.values())


class KeyBar(Widget):
    """As many of the shown keys as fit. Those that cannot act yet are dimmed."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Text:
        keys = [key for key in live_keys(self.screen) if key.binding.show]
        last = joined(*(_hint(key) for key in keys if key.binding.action == HELP.action))
        room, hints = self.size.width - last.cell_len, []
        for key in sorted(keys, key=lambda key: key.blocked is not None):
            if key.binding.action != HELP.action and _hint(key).cell_len + 2 <= room:
                room -= _hint(key).cell_len + 2
                hints.append(key)
        line = joined(*(_hint(key) for key in keys if key in hints), between="  ")
        line.pad_right(max(0, self.size.width - line.cell_len - last.cell_len))
        return line + last


def _hint(key: Key) -> Text:
    if key.blocked:
        return plain(f"{key.name} {key.label}", words.QUIET)
    return joined(plain(key.name, f"bold {words.ACCENT}"), plain(key.label))
