"""Each file as it would be today, had the user done nothing since the hypothesis started.

That is its accepted version, from `replay.py`, with any edit that was there before the start.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ktui.loop.change.checkout import Checkout
from ktui.loop.change.effects import EffectFolder
from ktui.loop.change.replay import Replay
from ktui.loop.change.start import Start, StartFolder
from ktui.project.contents import Content, are_alike, renamed_among
from ktui.project.patching import Conflict, OnConflict, Rewrite, carried_over, lacks
from ktui.project.trees import Reverted


@dataclass(frozen=True)
class FileHistory:
    """One file with and without the user's edits. None stands for no file."""

    today: Content | None
    baseline: Content | None
    """Without what the user has done since the start."""
    accepted: Content | None
    """Without the edits that were older still."""

    @property
    def is_changed(self) -> bool:
        return not are_alike(self.today, self.baseline)

    @property
    def is_edited(self) -> bool:
        """Whether it has any edit, old or new."""
        return self.is_changed or not are_alike(self.today, self.accepted)


class Past:
    """The tree without the user's work."""

    def __init__(self, checkout: Checkout, start: Start, folder: StartFolder) -> None:
        self._checkout = checkout
        self.start = start
        self._folder = folder
        self.replay = Replay(checkout, start, folder)
        self._histories: dict[str, FileHistory] = {}

    @property
    def has_hypothesis(self) -> bool:
        return bool(self._folder.hypothesis)

    def tree(self, replaced: Mapping[str, Content | None]) -> Reverted:
        """Today's tree with these files replaced."""
        return Reverted(self._checkout.root, replaced, self.replay.base, self._checkout.tracked)

    @cached_property
    def suspects(self) -> frozenset[str]:
        """The files that may have an edit, but for new ones that git does not track."""
        checkout, start = self._checkout, self.start
        # A clean filter can hide an edit from git.
        unseen = (
            path
            for path in start.kernel_files
            if checkout.today(path) != self._folder.copies.get(path)
        )
        edited = {*checkout.edits.paths, *self.replay.committed_to, *start.edited, *unseen}
        return frozenset(path for path in edited if not self._folder.kernel.is_record(path))

    def history(self, path: str) -> FileHistory:
        """Work one file out. Raises Conflict if the user's edits cannot be told from others'."""
        if path not in self._histories:
            self._histories[path] = self._work_out(path)
        return self._histories[path]

    def _work_out(self, path: str) -> FileHistory:
        checkout, start = self._checkout, self.start
        today, name_then = checkout.today(path), self._renamed_from.get(path, path)
        # No commit shows that a file has gone which was in none.
        is_uncommitted_file = path in start.saved and path not in checkout.blobs(start.commit)
        has_gone = today is None and is_uncommitted_file
        is_as_committed = path not in self.replay.committed_to and are_alike(
            today, checkout.at_head(path)
        )
        if is_as_committed and not has_gone:
            return FileHistory(today, today, today)
        if path in self.replay.tangled:
            raise Conflict
        accepted = self.replay.accepted(path)
        if {path, name_then} & start.taken:
            return FileHistory(today, accepted, accepted)
        if has_gone:
            return FileHistory(None, accepted or self._folder.copies.get(path), accepted)
        if are_alike(today, accepted):
            return FileHistory(today, accepted, accepted)
        if start.was_unsaved(path):
            return self._of_unsaved(path, accepted)
        baseline = self._without_work(path, name_then, accepted)
        has_commits = path in self.replay.committed_to and path not in self.replay.only_reset
        if has_commits and baseline != accepted:
            is_older_committed = not lacks(
                checkout.repository, checkout.at_head(path), Rewrite(accepted, baseline)
            )
            return FileHistory(today, baseline, baseline if is_older_committed else accepted)
        return FileHistory(today, baseline, accepted)

    def _without_work(self, path: str, name_then: str, accepted: Content | None) -> Content | None:
        today, older = self._checkout.today(path), self._older_edit(path, name_then)
        if older is None:
            return accepted
        if today and not accepted and (old_name := self._renamed_by(older)):
            # Git brings what arrives for the old name into the file under its new one.
            older = Rewrite(self.replay.at_start(old_name), older.after)
            accepted = self.replay.accepted(old_name)
        return self._with_older_edit(older, accepted, today)

    def _renamed_by(self, older: Rewrite) -> str | None:
        """The file that this older edit had renamed, if it is a rename."""
        if older.before or not older.after:
            return None
        deleted = (each for each in self.start.edited if not self._folder.copies.get(each))
        old_name = renamed_among(
            {each: self.replay.at_start(each) for each in deleted}, older.after
        )
        return old_name if old_name and self.replay.accepted(old_name) else None

    def _with_older_edit(
        self, older: Rewrite, accepted: Content | None, today: Content | None
    ) -> Content | None:
        """The accepted file with the older edit, unless that was stashed or checked out since."""
        repository = self._checkout.repository
        is_back = older.after is None and today is not None
        if is_back or lacks(repository, today, older):
            return accepted
        # Where it has met an arrival on the same lines, today's file shows which of them stayed.
        if_it_stayed = self._with(older, accepted)
        if_it_went = self._with(Rewrite(older.before, accepted), older.after)
        has_stayed = lacks(repository, today, Rewrite(if_it_stayed, if_it_went))
        merged = if_it_stayed if has_stayed else if_it_went
        return accepted if lacks(repository, today, Rewrite(accepted, merged)) else merged

    def _of_unsaved(self, path: str, accepted: Content | None) -> FileHistory:
        today = self._checkout.today(path)
        time_s = self.start.time_s
        if today and time_s and (self._checkout.root / path).lstat().st_mtime >= time_s + 1:
            raise Conflict
        return FileHistory(today, today, accepted)

    def _older_edit(self, path: str, name_then: str) -> Rewrite | None:
        """The uncommitted edit that a file had at the start, if any."""
        if name_then not in self.start.saved:
            return None
        before = self.replay.at_start(name_then)
        after = self._folder.copies.get(name_then)
        # Another hypothesis's edit is older than this one, until that is kept or discarded.
        for effect in self.replay.by_others if before != after else ():
            folder = EffectFolder.of(self._checkout.root, effect)
            if path in effect.accepted:
                before, after = (
                    self._with(folder.acceptance(path), each) for each in (before, after)
                )
            if path in effect.rewritten:
                after = self._with(folder.rewrite(path), after)
        return None if before == after else Rewrite(before, after)

    def _with(self, edit: Rewrite, onto: Content | None) -> Content | None:
        return carried_over(self._checkout.repository, edit, onto, OnConflict.TAKE_THEIRS)

    @cached_property
    def _renamed_from(self) -> dict[str, str]:
        """Files with older edits that an arrival has renamed, by their new names."""
        checkout, start = self._checkout, self.start
        uncommitted = (path for path in start.edited if path not in checkout.committed)
        gone = [path for path in uncommitted if (self._folder.copies.folder / path).exists()]
        if not gone or not checkout.git.head or checkout.git.head == start.commit:
            return {}
        moved = checkout.repository.differences(start.commit, checkout.git.head, renames=True)
        replay, names = self.replay, {}
        for path in (each for each in gone if each in moved and replay.accepted(each) is None):
            new_name: str | None = moved[path].path
            if replay.accepted(moved[path].path) is None:
                # The user has renamed it once more.
                others = {each: replay.accepted(each) for each in replay.committed_to}
                new_name = renamed_among(others, replay.at_start(path))
            if new_name:
                names[new_name] = path
        return names
