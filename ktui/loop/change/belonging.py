"""A hypothesis's change: the edited files, and which of them are its own."""

from dataclasses import dataclass
from enum import StrEnum
from typing import final

from ktui.errors import Refusal
from ktui.language import tr, translatable
from ktui.loop.change.past import FileHistory
from ktui.project.patching import Rewrite


class Belonging(StrEnum):
    """Whether an edited file is part of the change, or why not. Scripts may rely on the values."""

    CHANGE = "change"
    SPEC = "spec"
    OLDER = "older"
    NOT_RUN = "not-run"
    LEFT_OUT = "left-out"
    ANOTHERS = "another-hypothesis"
    SHARED = "shared"
    UNLISTED = "unlisted"
    ARRIVED = "arrived"
    TANGLED = "tangled"
    OUTSIDE_GIT = "outside-git"


_REASONS = {
    Belonging.CHANGE: translatable("part of the change"),
    Belonging.SPEC: translatable("part of the spec"),
    Belonging.OLDER: translatable("its edit is older than the hypothesis"),
    Belonging.NOT_RUN: translatable("the kernel is not seen to run it"),
    Belonging.LEFT_OUT: translatable("you left it out"),
    Belonging.ANOTHERS: translatable("it is part of {kernel}'s hypothesis"),
    Belonging.SHARED: translatable("its edit may be {kernel}'s, which has an open hypothesis too"),
    Belonging.UNLISTED: translatable("sources in ktui.toml does not list it"),
    Belonging.ARRIVED: translatable("the edit may be in commits that were not made here by you"),
    Belonging.OUTSIDE_GIT: translatable("git ignores it, or it is in a submodule"),
    Belonging.TANGLED: translatable("your edit cannot be told from another on the same lines"),
}


@final
@dataclass(frozen=True)
class EditedFile:
    """A file with an edit. `why` says its `belonging` in words."""

    path: str
    belonging: Belonging
    why: str
    has_older_edit: bool = False
    """Whether a file of the change also has an edit that is no part of it."""

    @classmethod
    def of(cls, path: str, belonging: Belonging, other_kernel: str = "") -> "EditedFile":
        return cls(path, belonging, tr(_REASONS[belonging], kernel=other_kernel))

    @classmethod
    def partly(cls, path: str) -> "EditedFile":
        """A file of the change that has an older edit too."""
        return cls(path, Belonging.CHANGE, tr("it also has an older edit, which stays out"), True)


@dataclass(frozen=True)
class Change:
    """The edited files that bear on a kernel. Both sides of a run have all but its `own`.

    `entry` is the baseline's `FILE:FUNCTION`, and `kernel_files` are all that either side can run.
    `loaded` are all that a run is known to load, which is certain only if it `has_been_run`.
    """

    files: tuple[EditedFile, ...]
    histories: dict[str, FileHistory]
    entry: str
    kernel_files: frozenset[str]
    loaded: frozenset[str]
    has_been_run: bool

    def paths(self, *belongings: Belonging) -> tuple[str, ...]:
        """The files that stand in one of these ways."""
        return tuple(each.path for each in self.files if each.belonging in belongings)

    @property
    def own(self) -> tuple[str, ...]:
        """The files of the change itself."""
        return self.paths(Belonging.CHANGE)

    @property
    def claimable(self) -> tuple[str, ...]:
        """Shared files that a benchmark makes its own, as it has no other edit to measure."""
        return () if self.own else self.paths(Belonging.SHARED)

    def require_separable(self, kernel_name: str) -> None:
        """Refuse if the change cannot be taken out of a file."""
        if tangled := self.paths(Belonging.TANGLED):
            raise Refusal(
                tr(
                    "In {path}, your edit cannot be told from another on the same lines. "
                    "Leave the file out: ktui change {kernel} --leave {path}. "
                    "Or count all that has happened to it since the start as yours, with --take.",
                    path=tangled[0],
                    kernel=kernel_name,
                )
            )

    def rewrites(self, *belongings: Belonging) -> dict[str, Rewrite]:
        """Those files, each from the baseline to today."""
        histories = {path: self.histories[path] for path in self.paths(*belongings)}
        return {path: Rewrite(each.baseline, each.today) for path, each in histories.items()}
