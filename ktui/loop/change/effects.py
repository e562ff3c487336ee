"""What each decision made in this checkout did to its files, with their exact bytes.

The records lie in the git directory and are never deleted. `ktui undo` reads them, and so does
every open hypothesis, which must not take another decision's work for its own.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ktui.errors import InputError
from ktui.project.contents import Shelf
from ktui.project.patching import Rewrite
from ktui.project.repository import Blob
from ktui.project.roots import private_folder
from ktui.storage import files

_RECORD = "effect.json"


@dataclass(frozen=True)
class Effect:
    """One decision's effect. Its fields are stored.

    It has two parts. It may have `rewritten` files of the working tree. And it may have changed
    what is `accepted`: the version of a file that later hypotheses start from.
    """

    number: int
    decision: str
    hypothesis: str
    branch: str | None
    head: str
    """The commit that was checked out once it was done."""
    commits: bool = False
    """Whether it made that commit."""
    rewritten: tuple[str, ...] = ()
    accepted: dict[str, Blob | None] = field(default_factory=dict)
    """Each file as HEAD had it before."""


@dataclass(frozen=True)
class EffectFolder:
    """Where one decision's record and files are kept."""

    path: Path

    @classmethod
    def of(cls, root: Path, effect: Effect) -> "EffectFolder":
        return cls(_folder(root) / f"{effect.number:06}-{effect.decision}")

    @property
    def before(self) -> Shelf:
        """The working tree's files as they were before they were overwritten or deleted."""
        return Shelf(self.path / "before")

    @property
    def start(self) -> Path:
        """The record of its hypothesis's start, with the files that the user had chosen."""
        return self.path / "start.json"

    def keep_rewrite(self, path: str, rewrite: Rewrite) -> None:
        """Keep a file of the working tree as it is, and as it is about to be."""
        self.before.put(path, rewrite.before, durably=True)
        Shelf(self.path / "after").put(path, rewrite.after)

    def rewrite(self, path: str) -> Rewrite:
        """How a file of the working tree was rewritten."""
        return Rewrite(self.before.get(path), Shelf(self.path / "after").get(path))

    def keep_acceptance(self, path: str, acceptance: Rewrite) -> None:
        """Keep a file's accepted version as it is, and as it is about to be."""
        Shelf(self.path / "accepted-before").put(path, acceptance.before)
        Shelf(self.path / "accepted-after").put(path, acceptance.after)

    def acceptance(self, path: str) -> Rewrite:
        """How a file's accepted version was changed."""
        before, after = (Shelf(self.path / f"accepted-{when}") for when in ("before", "after"))
        return Rewrite(before.get(path), after.get(path))

    def complete(self, effect: Effect) -> None:
        """Record that the decision was made. Until then, its folder is passed over."""
        files.write_json(self.path / _RECORD, effect)


def _folder(root: Path) -> Path:
    return private_folder(root) / "decisions"


def _numbered(root: Path) -> list[tuple[int, Path]]:
    folders = _folder(root).glob("[0-9]*-*")
    return sorted((int(each.name.partition("-")[0]), each) for each in folders)


def next_number(root: Path) -> int:
    """The number that the next decision's effect will have."""
    return max((number for number, _ in _numbered(root)), default=0) + 1


def read_effects(root: Path, first: int = 0) -> list[Effect]:
    """The effects from number `first` on, oldest first."""
    effects = []
    for number, folder in _numbered(root):
        if number >= first:
            with suppress(InputError):
                effects.append(files.read_json(folder / _RECORD, Effect))
    return effects
