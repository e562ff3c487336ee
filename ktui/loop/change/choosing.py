"""The user's word on which files are part of a change."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.change.belonging import Belonging, Change
from ktui.loop.change.checkout import Checkout
from ktui.loop.change.entry import entry_in
from ktui.loop.change.start import Start
from ktui.project.config import CONFIG_NAME, Kernel, inside, split_entry
from ktui.project.trees import matching


@dataclass(frozen=True)
class FileChoice:
    """Files to take into a change, and files to leave out, by their paths from the root."""

    take: tuple[str, ...] = ()
    leave: tuple[str, ...] = ()

    def over(self, start: Start, change: Change, head: str) -> Start:
        """Put this choice over what the user has said before. `change` is what that gave."""
        take, leave = frozenset(self.take), frozenset(self.leave)
        # Nothing of these is the user's by the rules, so taking one means all of it.
        whole = take.intersection(change.paths(Belonging.ARRIVED, Belonging.TANGLED))
        return replace(
            start,
            taken=start.taken | take,
            left=(start.left - take) | leave,
            rewound=start.rewound | dict.fromkeys(whole, head),
        )


def checked_choice(
    kernel: Kernel, checkout: Checkout, change: Change, take: Iterable[str], leave: Iterable[str]
) -> FileChoice:
    """Turn the paths that a user gave into edited files. A folder stands for those in it."""
    listed = [each.path for each in change.files]
    taken = [path for typed in take for path in _edited(kernel, checkout, listed, typed)]
    left = [path for typed in leave for path in _edited(kernel, checkout, listed, typed)]
    entry = entry_in(checkout.at_head(CONFIG_NAME), kernel) if kernel.file in taken else None
    if entry and entry != kernel.entry:
        # A renamed entry comes with its old name, and with its line of the config.
        taken += [split_entry(entry)[0], CONFIG_NAME]
    if both := sorted({*taken} & {*left}):
        raise InputError(tr("{path} cannot be both taken in and left out.", path=both[0]))
    return FileChoice(tuple(taken), tuple(left))


def _edited(kernel: Kernel, checkout: Checkout, listed: Collection[str], typed: str) -> list[str]:
    path = os.path.normpath(typed)
    if Path(path).is_absolute():
        path = os.path.relpath(Path(path).parent.resolve() / Path(path).name, kernel.root)
    path = inside(kernel.root, path)
    if path in listed:
        return [path]
    if kernel.is_record(path) or path == CONFIG_NAME:
        raise InputError(tr("{path} is ktui's own, and is never part of a change.", path=path))
    found = {*matching(listed, [path]), *checkout.repository.edits([path], untracked=True).paths}
    # An edit that is in a commit shows in no status.
    if not found and path in checkout.committed:
        found = {path}
    if not found:
        raise InputError(tr("{path} has no edit, or git ignores it.", path=path))
    return sorted(each for each in found if not kernel.is_record(each) and each != CONFIG_NAME)
