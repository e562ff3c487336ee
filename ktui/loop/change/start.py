"""What a hypothesis records as it starts: its commit, and the edits that were there already.

The record lies in the git directory, as those edits are this checkout's alone.
"""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ktui.errors import InputError
from ktui.loop.change.checkout import Checkout
from ktui.loop.change.effects import Effect, EffectFolder, next_number
from ktui.model.memory import Hypothesis
from ktui.project.config import Kernel
from ktui.project.contents import Content, Shelf, are_alike, renamed_among
from ktui.project.patching import Conflict, OnConflict, Rewrite, carried_over, lacks
from ktui.project.roots import private_folder
from ktui.storage import files

# The kernel's own files are always saved. These limits are for the tree's other edits.
_MOST_SAVED = 2000
_LARGEST_SAVED_BYTES = 1 << 20
_ALL_SAVED_BYTES = 32 << 20
_MOST_NAMED = 10_000


@dataclass(frozen=True)
class Start:
    """Where a hypothesis started, and what its user has said of files. Its fields are stored."""

    commit: str
    branch: str | None = None
    has_moved: bool = False
    """Whether it comes from another branch or clone. Its work may then have arrived by a merge."""
    time_s: int = 0
    author: tuple[str, str] = ("", "")
    first_effect: int = 0
    """The number of the first decision that was made after it."""
    kernel_files: tuple[str, ...] = ()
    saved: frozenset[str] = frozenset()
    """The files of which it keeps a copy: the kernel's own, and those with uncommitted edits."""
    edited: frozenset[str] = frozenset()
    """Those of them that git saw as edited or new."""
    unsaved: frozenset[str] = frozenset()
    """Edited or new files that were too large or too many to copy. A folder ends in `/`."""
    decided: dict[str, Content | None] = field(default_factory=dict)
    """What earlier decisions had left in the working tree, where no commit had it yet."""
    taken: frozenset[str] = frozenset()
    """Files that the user has taken into the change, with their older edits."""
    left: frozenset[str] = frozenset()
    """Files that the user has left out of it."""
    measured: frozenset[str] = frozenset()
    """Files whose edits were benchmarked as its own. Another hypothesis leaves those alone."""
    rewound: dict[str, str] = field(default_factory=dict)
    """Files whose whole history since the start was taken in, each with HEAD at that time."""

    left_commits: frozenset[str] = frozenset()
    """The user's own commits that are no part of the change, by `route.work_of`."""

    def was_unsaved(self, path: str) -> bool:
        """Whether the file had an edit of which there is no copy."""
        folders = (f"{parent}/" for parent in Path(path).parents)
        return path in self.unsaved or not self.unsaved.isdisjoint(folders)


@dataclass(frozen=True)
class StartFolder:
    """Where a hypothesis's start is kept."""

    kernel: Kernel
    hypothesis: str

    @cached_property
    def path(self) -> Path:
        return private_folder(self.kernel.root) / "hypotheses" / self.kernel.name / self.hypothesis

    @property
    def record(self) -> Path:
        return self.path / "start.json"

    @property
    def copies(self) -> Shelf:
        return Shelf(self.path / "files")

    def write(self, start: Start) -> None:
        """Store the record."""
        files.write_json(self.record, start)

    def remove(self) -> None:
        """Delete the record and its copies."""
        shutil.rmtree(self.path, ignore_errors=True)


def record_start(
    checkout: Checkout, folder: StartFolder, present: Start, kernel_files: Collection[str]
) -> Start:
    """Copy the edits that the tree has now, and return the start. `present` has its commit."""
    edits = checkout.repository.edits(untracked=True).paths
    edited = {path for path in edits if _is_text(path) and not folder.kernel.is_record(path)}
    others = _small_enough(checkout.root, edited.difference(kernel_files))
    saved = {*kernel_files, *others}
    for path in saved:
        folder.copies.put(path, checkout.today(path))
    unsaved = edited - saved
    while len(unsaved) > _MOST_NAMED:
        unsaved = {f"{Path(path).parent}/" for path in unsaved}
    return Start(
        commit=present.commit,
        branch=checkout.git.branch,
        time_s=int(time.time()),
        author=checkout.repository.identity(),
        first_effect=next_number(checkout.root),
        kernel_files=tuple(sorted(kernel_files)),
        saved=frozenset(saved),
        edited=frozenset(edited & saved),
        unsaved=frozenset(unsaved),
        decided=present.decided,
    )


def _is_text(path: str) -> bool:
    """A name that is not UTF-8 cannot be stored, and no kernel imports such a file."""
    return os.fsencode(path).decode(errors="replace") == path


def _small_enough(root: Path, paths: Iterable[str]) -> list[str]:
    """As many of these files as the limits allow, Python first and then the smallest."""
    sizes = {}
    for path in paths:
        with suppress(OSError):
            if not os.path.lexists(root / path):
                sizes[path] = 0
            elif (root / path).is_symlink() or os.access(root / path, os.R_OK):
                sizes[path] = (root / path).lstat().st_size
    small = [path for path, size in sizes.items() if size <= _LARGEST_SAVED_BYTES]
    small.sort(key=lambda path: (not path.endswith(".py"), sizes[path]))
    chosen, total_bytes = [], 0
    for path in small[:_MOST_SAVED]:
        total_bytes += sizes[path]
        if total_bytes <= _ALL_SAVED_BYTES:
            chosen.append(path)
    return chosen


def present_start(
    checkout: Checkout, head: str, edited: Iterable[str], kept: Callable[[], str | None]
) -> Start:
    """The start for work that has no record: HEAD, with what decisions have left uncommitted.

    `kept` finds the last decision's commit. That serves where no decision was recorded here.
    """
    decided: dict[str, Content | None] = {}
    for path in edited:
        effect = checkout.last_acceptances.get(path)
        if effect and not effect.commits:
            decided |= _left_by_effect(checkout, path, effect)
        elif not effect and (commit := kept()):
            decided |= _left_by_commit(checkout, path, commit)
    return Start(head, decided=decided)


def _left_by_effect(checkout: Checkout, path: str, effect: Effect) -> Mapping[str, Content | None]:
    folder = EffectFolder.of(checkout.root, effect)
    accepted = folder.acceptance(path).after
    committed = {each: checkout.load(each, blob) for each, blob in effect.accepted.items()}
    if accepted and path not in checkout.committed and checkout.today(path):
        # If the decision renamed it, git brings in what has arrived since for the other name.
        deleted = {each: committed[each] for each in committed if not folder.acceptance(each).after}
        if other := renamed_among(deleted, accepted):
            with suppress(Conflict):
                arrived = Rewrite(committed[other], checkout.at_head(other))
                return {path: carried_over(checkout.repository, arrived, accepted) or accepted}
    if accepted is None and checkout.today(path) is None:
        return {path: None} if path in checkout.committed else {}
    return _still_there(checkout, path, Rewrite(committed[path], accepted))


def _still_there(checkout: Checkout, path: str, edit: Rewrite) -> Mapping[str, Content | None]:
    """The file at HEAD with this edit, unless the working tree has lost the edit."""
    repository, today, at_head = checkout.repository, checkout.today(path), checkout.at_head(path)
    if lacks(repository, today, edit):
        return {}
    try:
        # Where a later commit has changed the same lines, that commit's stand.
        since = Rewrite(edit.before, at_head)
        accepted = carried_over(repository, since, edit.after, OnConflict.TAKE_THEIRS)
    except Conflict:
        return {}
    return {} if lacks(repository, today, Rewrite(at_head, accepted)) else {path: accepted}


def _left_by_commit(checkout: Checkout, path: str, kept: str) -> Mapping[str, Content | None]:
    then = checkout.blobs(kept).get(path)
    if then is None or then == checkout.committed.get(path):
        return {}
    if parent := _parent_if_aside(checkout, kept):
        before = checkout.load(path, checkout.blobs(parent).get(path))
        return _still_there(checkout, path, Rewrite(before, checkout.load(path, then)))
    # A discard of committed work leaves the file as that commit has it.
    if not checkout.effects and are_alike(checkout.load(path, then), checkout.today(path)):
        return {path: checkout.today(path)}
    return {}


def _parent_if_aside(checkout: Checkout, commit: str) -> str | None:
    """With `commit = false`, a keep's commit is on no branch, and its parent was HEAD."""
    repository = checkout.repository
    is_aside = repository.optional("for-each-ref", f"--points-at={commit}", "refs/ktui")
    return repository.resolve(f"{commit}^") if is_aside else None


def read_start(checkout: Checkout, kernel: Kernel, hypothesis: Hypothesis) -> Start | None:
    """The hypothesis's start. None if it has no record here, and git lacks its commit."""
    folder = StartFolder(kernel, hypothesis.id)
    if folder.record.exists():
        start = files.read_json(folder.record, Start)
        if start.commit == checkout.git.head or checkout.repository.resolve(start.commit):
            return start
    commit = hypothesis.baseline_commit and checkout.repository.resolve(hypothesis.baseline_commit)
    return _unrecorded_start(checkout, kernel, hypothesis, commit) if commit else None


def _unrecorded_start(
    checkout: Checkout, kernel: Kernel, hypothesis: Hypothesis, commit: str
) -> Start:
    """For a hypothesis from another clone, or from ktui 0.1.0, which took every edit in."""
    decided = {}
    if parent := _parent_if_aside(checkout, commit):
        for path, difference in checkout.repository.differences(parent, commit).items():
            if not kernel.is_record(path):
                decided[path] = checkout.load(path, difference.new)
        commit = parent
    # 0.1.0 listed the untracked files as it opened a hypothesis, and recorded no branch.
    listing = kernel.folder / ".untracked"
    if hypothesis.branch or not listing.exists():
        return Start(commit, hypothesis.branch, has_moved=True, decided=decided)
    time_s = int(listing.stat().st_mtime)
    untracked = filter(_is_text, os.fsdecode(files.read_bytes(listing)).split("\0"))
    branch = None
    with suppress(InputError):
        branch = checkout.repository.branch_left_since(time_s)
    if not (branch and checkout.repository.resolve(f"refs/heads/{branch}")):
        branch = checkout.git.branch
    unsaved = frozenset(path for path in untracked if path and path not in decided)
    return Start(commit, branch, unsaved=unsaved, decided=decided)
