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
from ktui.language import tr

_LISTED = Binding.Group("ktui")
"""Marks the bindings that `shortcut` made, and so tells them from Textual's own."""

_KEY_NAMES = {"escape": "esc", "slash": "/", "plus": "+"}
_GAP = "  "


def shortcut(
    keys: str,
    action: str,
    label: str,
    explanation: str = "",
    *,
    in_bar: bool = True,
    shown_as: str | None = None,
    priority: bool = False,
) -> Binding:
    """Bind keys that the help and the palette list. A plain `Binding` works, but is not listed.

    `label` is for the key bar, and the longer `explanation` for the help. Both are translated.
    """
    return Binding(
        keys,
        action,
        label,
        show=in_bar,
        key_display=shown_as,
        priority=priority,
        tooltip=explanation,
        group=_LISTED,
    )


HELP = shortcut("question_mark,？,fullwidth_question_mark", "app.keys", "keys", shown_as="?")


class Guarded:
    """A node whose keys cannot always act. The app shows the reason in place of acting."""

    def why_not(self, action: str) -> str | None:
        """Say why this action cannot be taken yet, or return None if it can."""
        return None


def why_not(node: DOMNode, action: str) -> str | None:
    """Say why an action of this node, or of the app, cannot be taken yet. None if it can."""
    owner = node.app if action.startswith("app.") else node
    name = action.removeprefix("app.").partition("(")[0]
    return owner.why_not(name) if isinstance(owner, Guarded) else None


@dataclass(frozen=True)
class Key:
    """A shortcut as it is live on one widget or screen."""

    node: DOMNode
    binding: Binding

    @property
    def name(self) -> str:
        return self.binding.key_display or _KEY_NAMES.get(self.binding.key, self.binding.key)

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
    """List a screen's shortcuts, one for each action, the focused widget's first."""
    first_by_action: dict[tuple[DOMNode, str], Key] = {}
    for active in screen.active_bindings.values():
        if active.binding.group is _LISTED:
            key = Key(active.node, active.binding)
            first_by_action.setdefault((key.node, key.binding.action), key)
    return list(first_by_action.values())


class KeyBar(Widget):
    """A screen's last line: as many of its keys as fit. Those that cannot act yet are dimmed."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Text:
        keys = [key for key in live_keys(self.screen) if key.binding.show]
        help_keys = [key for key in keys if key.binding.action == HELP.action]
        others = [key for key in keys if key not in help_keys]
        right = joined(*map(_hint, help_keys))
        room = self.size.width - right.cell_len
        left = joined(*map(_hint, _fitting(others, room)), between=_GAP)
        left.pad_right(max(0, room - left.cell_len))
        return left + right


def _fitting(keys: list[Key], room: int) -> list[Key]:
    """The keys that fit into `room` cells, in their order. Those that can act get room first."""
    usable = [key for key in keys if key.blocked is None]
    blocked = [key for key in keys if key not in usable]
    chosen = []
    for key in usable + blocked:
        width = _hint(key).cell_len + len(_GAP)
        if width <= room:
            chosen.append(key)
            room -= width
    return [key for key in keys if key in chosen]


def _hint(key: Key) -> Text:
    if key.blocked:
        return plain(f"{key.name} {key.label}", words.QUIET)
    return joined(plain(key.name, f"bold {words.ACCENT}"), plain(key.label))
