"""The `entry` lines of `ktui.toml`, the only ones of that file that can be part of a change."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ktui.errors import InputError
from ktui.project.config import Kernel, parse_project, split_entry
from ktui.project.contents import Content, text_of

_ENTRY_VALUE = re.compile(rb"""(?<=["'])[^"'\n]*:\w+(?=["'])""")


def entries_in(config: Content | None, root: Path) -> dict[str, str]:
    """Each kernel's `FILE:FUNCTION` in a version of `ktui.toml`, if that can be read."""
    with suppress(InputError):
        return {each.name: each.entry for each in parse_project(root, text_of(config)).kernels}
    return {}


def moved_with(kernel: Kernel, then: Mapping[str, str], today: Mapping[str, str]) -> list[str]:
    """The kernel, if its entry has changed, and those in its file that have moved along with it."""
    if then.get(kernel.name, kernel.entry) == kernel.entry:
        return []

    def move(name: str) -> tuple[str, str]:
        return split_entry(then[name])[0], split_entry(today[name])[0]

    changed = (name for name in today if then.get(name, today[name]) != today[name])
    old_file, new_file = own_move = move(kernel.name)
    if old_file == new_file:
        return [kernel.name]
    return [name for name in changed if move(name) == own_move]


def with_entries(config: Content, root: Path, entries: Mapping[str, str]) -> Content | None:
    """The same `ktui.toml` with other entries for these kernels, and no other byte changed."""
    edited: Content | None = config
    for name, entry in entries.items():
        edited = edited and _with_entry(edited, root, name, entry)
    return edited


def _with_entry(config: Content, root: Path, name: str, entry: str) -> Content | None:
    if entries_in(config, root).get(name) == entry:
        return config
    for value in _ENTRY_VALUE.finditer(config.data):
        data = config.data[: value.start()] + entry.encode() + config.data[value.end() :]
        if entries_in(edited := replace(config, data=data), root).get(name) == entry:
            return edited
    return None
