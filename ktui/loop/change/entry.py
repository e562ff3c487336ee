"""A kernel's `entry` in `ktui.toml`, the one line of that file that can be part of a change."""

import re
from contextlib import suppress
from dataclasses import replace

from ktui.errors import InputError
from ktui.project.config import Kernel, parse_project
from ktui.project.contents import Content, text_of

_ENTRY_VALUE = re.compile(rb"""(?<=["'])[^"'\n]*:\w+(?=["'])""")


def entry_in(config: Content | None, kernel: Kernel) -> str | None:
    """The kernel's `FILE:FUNCTION` in a version of `ktui.toml`, if that has the kernel."""
    with suppress(InputError):
        return parse_project(kernel.root, text_of(config)).kernel(kernel.name).entry
    return None


def with_entry(config: Content, kernel: Kernel, entry: str) -> Content | None:
    """The same `ktui.toml` with another entry for this kernel, and no other byte changed."""
    if entry_in(config, kernel) == entry:
        return config
    for value in _ENTRY_VALUE.finditer(config.data):
        data = config.data[: value.start()] + entry.encode() + config.data[value.end() :]
        if entry_in(edited := replace(config, data=data), kernel) == entry:
            return edited
    return None
