"""One reading of a project's working tree and of git, which all its kernels can share."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from ktui.errors import Refusal
from ktui.language import tr, translatable
from ktui.loop.change.effects import Effect, read_effects
from ktui.project.contents import Content, read_content
from ktui.project.repository import Blob, Edits, GitState, Repository
from ktui.project.roots import git_folder
from ktui.project.trees import WorkingTree

Stored = Blob | Content | None
"""A version of a file. One that git has is not read until it is needed."""

_MERGE = translatable("A merge is in progress. Finish or abort it first.")
_REBASE = translatable("A rebase, or a `git am`, is in progress. Finish or abort it first.")
# By what git leaves in its directory meanwhile.
_UNFINISHED = {
    "rebase-merge": _REBASE,
    "rebase-apply": _REBASE,
    "MERGE_HEAD": _MERGE,
    "SQUASH_MSG": translatable("A squash merge is not committed yet. Commit or reset it first."),
    "CHERRY_PICK_HEAD": translatable("A cherry-pick is in progress. Finish or abort it first."),
    "REVERT_HEAD": translatable("A revert is in progress. Finish or abort it first."),
    "BISECT_START": translatable("A bisect is in progress. End it first: git bisect reset"),
}


class Checkout:
    """The working tree at one moment. Each part is read when it is first asked for."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.tree = WorkingTree(root)
        self._today: dict[str, Content | None] = {}
        self._loaded: dict[tuple[str, Blob], Content] = {}
        self._blobs: dict[str, dict[str, Blob]] = {}

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.root)

    @cached_property
    def git(self) -> GitState:
        return self.repository.state()

    @cached_property
    def edits(self) -> Edits:
        return self.repository.edits()

    @cached_property
    def effects(self) -> list[Effect]:
        """What each decision made here did, oldest first."""
        return read_effects(self.root)

    @cached_property
    def last_acceptances(self) -> dict[str, Effect]:
        """The last decision that changed each file's accepted version."""
        return {path: effect for effect in self.effects for path in effect.accepted}

    def blobs(self, commit: str) -> dict[str, Blob]:
        """A commit's files."""
        if commit not in self._blobs:
            self._blobs[commit] = self.repository.blobs(commit)
        return self._blobs[commit]

    @property
    def committed(self) -> dict[str, Blob]:
        """HEAD's files."""
        return self.blobs(self.git.head) if self.git.head else {}

    @cached_property
    def tracked(self) -> frozenset[str]:
        """The files that HEAD or the index has."""
        return frozenset({*self.committed, *self.edits.paths})

    def untracked(self, paths: Collection[str]) -> set[str]:
        """Those of `paths` that are there, and that git neither tracks nor ignores."""
        unknown = {path for path in paths if path not in self.tracked}
        if not unknown:
            return set()
        return unknown.intersection(self.repository.visible_files(*unknown))

    def today(self, path: str) -> Content | None:
        """The file as the working tree has it. One that lies beyond a link is not git's."""
        if path not in self._today:
            is_beyond_a_link = self.tree.follow(path)[0] != path
            self._today[path] = None if is_beyond_a_link else read_content(self.root / path)
        return self._today[path]

    def load(self, path: str, version: Stored) -> Content | None:
        """A version of a file as a checkout would write it."""
        if not isinstance(version, Blob):
            return version
        if (path, version) not in self._loaded:
            self._loaded[path, version] = self.repository.checked_out(path, version)
        return self._loaded[path, version]

    def at_head(self, path: str) -> Content | None:
        """The file as HEAD has it."""
        return self.load(path, self.committed.get(path))

    def require_settled(self) -> None:
        """Refuse while git is in the middle of something, as the files are then nobody's."""
        folder = git_folder(self.root)
        for name, message in _UNFINISHED.items():
            if (folder / name).exists():
                raise Refusal(tr(message))
        if self.edits.unmerged:
            raise Refusal(
                tr(
                    "Git has a conflict in {files}. Resolve it and `git add` it first.",
                    files=", ".join(self.edits.unmerged),
                )
            )
